package diff

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Op is the first character of a line of a patch.
type Op byte

// The kinds of line.
const (
	Context Op = ' '
	Added   Op = '+'
	Removed Op = '-'
	// Hunk starts a new stretch of the file.
	Hunk Op = '@'
	// Note says that the line before it has no line ending.
	Note Op = '\\'
)

// emptyBlob is Git's name for a file of no bytes.
const emptyBlob = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

// Line is one line of a patch.
type Line struct {
	Op Op
	// Text is the line without its Op and line feed.
	Text string
	// Number counts from 1 in the new file. Lines that are not in it have the number of the next one that is.
	Number int
}

// Changed reports whether the line was added or removed.
func (l Line) Changed() bool { return l.Op == Added || l.Op == Removed }

// Lines walks the patch.
func (f File) Lines() iter.Seq[Line] {
	return func(yield func(Line) bool) {
		number := 1
		for raw := range strings.Lines(f.Patch) {
			line := Line{Op: Context, Text: strings.TrimSuffix(raw, "\n"), Number: number}
			switch op := Op(raw[0]); op {
			case Context, Added, Removed, Hunk, Note:
				line.Op, line.Text = op, line.Text[1:]
			}
			switch line.Op {
			case Hunk:
				_, rest, _ := strings.Cut(raw, "+")
				start, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))])
				number = max(start, 1)
				line.Number = number
			case Context, Added:
				number++
			}
			if !yield(line) {
				return
			}
		}
	}
}

func (f File) count() (additions, deletions int) {
	for line := range f.Lines() {
		switch line.Op {
		case Added:
			additions++
		case Removed:
			deletions++
		}
	}
	return additions, deletions
}

// Whole reports whether the patch shows all that the change brings in.
// A deletion, an empty file and a pure rename bring in nothing, so they need no patch.
func (f File) Whole() bool {
	if f.Patch != "" {
		additions, deletions := f.count()
		return additions+deletions > 0 && additions >= f.Additions && deletions >= f.Deletions
	}
	if f.Additions > 0 {
		return false
	}
	switch f.Status {
	case "removed":
		return true
	case "renamed", "copied", "unchanged":
		return f.Deletions == 0
	}
	return f.BlobSHA == emptyBlob
}

// Paths lists every path touched, once each, with both names of a rename.
func (d Diff) Paths() []string {
	paths := make([]string, 0, len(d.Files))
	seen := map[string]bool{"": true}
	for _, f := range d.Files {
		for _, path := range []string{f.Path, f.PreviousPath} {
			if !seen[path] {
				seen[path] = true
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Fingerprint is equal for two diffs exactly when they change the same lines of
// the same files, wherever those lines sit. It is empty when that cannot be
// told, and an empty fingerprint matches nothing.
func (d Diff) Fingerprint() string {
	if d.Truncated || len(d.Files) == 0 {
		return ""
	}
	sum := sha256.New()
	var record []byte
	// The length keeps one field from passing for two.
	write := func(tag Op, text string) {
		record = fmt.Appendf(record[:0], "%c%d:%s", tag, len(text), text)
		sum.Write(record)
	}
	for _, f := range slices.SortedFunc(slices.Values(d.Files), func(a, b File) int { return strings.Compare(a.Path, b.Path) }) {
		write('p', f.Path)
		write('o', f.PreviousPath)
		write('s', f.Status)
		switch {
		case f.Patch == "" && f.BlobSHA != "":
			write('b', f.BlobSHA)
		case f.Patch == "" || !f.Whole():
			return ""
		}
		afterChange := false
		for line := range f.Lines() {
			if line.Changed() || line.Op == Note && afterChange {
				write(line.Op, line.Text)
			}
			afterChange = line.Changed()
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
