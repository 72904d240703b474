package diff

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // Git names blobs by it.
	"encoding/hex"
	"fmt"
	"strings"
)

// BlobSHA is Git's name for a file's content.
func BlobSHA(content []byte) string {
	sum := sha1.New() //nolint:gosec // Git names blobs by it.
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil))
}

// Before undoes the patch on the file's content at the head, which saves fetching
// the older version. It reports false if the patch is not whole, or does not fit.
func (f File) Before(after []byte) ([]byte, bool) {
	if f.Patch == "" || !f.Whole() {
		return nil, false
	}
	before := make([]byte, 0, len(after))
	next, last := 1, Hunk
	take := func() []byte {
		line := after[:lineEnd(after, 0)]
		after, next = after[len(line):], next+1
		return line
	}
	for line := range f.Lines() {
		switch line.Op {
		case Hunk:
			// A hunk with no new lines gives the number of the line before it.
			for strings.Contains(line.Text, ",0 @@") && !strings.Contains(line.Text, "+0,0") && next <= line.Number || next < line.Number {
				if len(after) == 0 {
					return nil, false
				}
				before = append(before, take()...)
			}
		case Removed:
			before = append(append(before, line.Text...), '\n')
		case Note:
			if last == Removed {
				before = before[:len(before)-1]
			}
		case Added, Context:
			got := take()
			if len(got) == 0 || string(bytes.TrimSuffix(got, lineFeed)) != line.Text {
				return nil, false
			}
			if line.Op == Context {
				before = append(before, got...)
			}
		}
		last = line.Op
	}
	return append(before, after...), true
}
