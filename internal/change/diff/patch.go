package diff

import (
	"bytes"
	"fmt"
	"strings"

	anchored "github.com/rogpeppe/go-internal/diff"
)

const (
	contextLines = 3
	// anchorBytes of equal text are taken to show that two files are in step again.
	anchorBytes = 2048
	// pieceBytes bounds what the library compares at once.
	pieceBytes = 1 << 20
)

var lineFeed = []byte{'\n'}

// Patch returns the unified hunks that turn before into after, as File.Patch
// holds them. It is empty when the two are equal or either is binary.
//
// Only the stretches that differ go to the diff library, which needs several
// times its input in memory.
func Patch(before, after []byte) string {
	if bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0 {
		return ""
	}
	var out strings.Builder
	var oldLine, newLine int
	advance := func(i, j int) {
		oldLine += bytes.Count(before[:i], lineFeed)
		newLine += bytes.Count(after[:j], lineFeed)
		before, after = before[i:], after[j:]
	}
	for !bytes.Equal(before, after) {
		same := skippable(before, after)
		advance(same, same)
		i, j := inStep(before, after)
		for pieces := (i+j)/pieceBytes + 1; pieces > 0; pieces-- {
			m, n := lineEnd(before[:i], i/pieces), lineEnd(after[:j], j/pieces)
			writeHunks(&out, anchored.Diff("a", before[:m], "b", after[:n]), oldLine, newLine)
			advance(m, n)
			i, j = i-m, j-n
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// WithContents returns the file with a patch made from its two versions. The
// counts are replaced too, since GitHub's may come from another alignment.
func (f File) WithContents(before, after []byte) File {
	if patch := Patch(before, after); patch != "" {
		f.Patch = patch
		f.Additions, f.Deletions = f.count()
	}
	return f
}

// lineEnd returns the offset just past the line that holds the given one.
func lineEnd(text []byte, at int) int {
	if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n + 1
	}
	return len(text)
}

// skippable measures the leading lines that a and b share, less those needed as context.
func skippable(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for range contextLines + 1 {
		if n = bytes.LastIndexByte(a[:n], '\n'); n < 0 {
			return 0
		}
	}
	return n + 1
}

// inStep finds line starts in a and b from which both go on alike, or else their ends.
func inStep(a, b []byte) (i, j int) {
	for reach := 2 * anchorBytes; reach+anchorBytes < len(a); reach *= 2 {
		anchor := a[reach : reach+anchorBytes]
		window := b[:min(len(b), 4*reach)]
		// Text that repeats could put the files out of step.
		if at := bytes.Index(window, anchor); at >= 0 && !bytes.Contains(window[at+1:], anchor) {
			if cut := bytes.LastIndexByte(anchor, '\n') + 1; cut > 0 {
				return reach + cut, at + cut
			}
		}
	}
	return len(a), len(b)
}

// writeHunks copies the library's hunks without its file header, moved down by the lines that came before.
func writeHunks(out *strings.Builder, unified []byte, oldLine, newLine int) {
	started := false
	for line := range bytes.Lines(unified) {
		if Op(line[0]) == Hunk {
			var oldStart, oldCount, newStart, newCount int
			// The library always writes all four numbers.
			_, _ = fmt.Sscanf(string(line), "@@ -%d,%d +%d,%d @@", &oldStart, &oldCount, &newStart, &newCount)
			fmt.Fprintf(out, "@@ -%d,%d +%d,%d @@\n", oldStart+oldLine, oldCount, newStart+newLine, newCount)
			started = true
		} else if started {
			out.Write(line)
		}
	}
}
