package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestPathsHoldBothNamesOfARename(t *testing.T) {
	d := Diff{Files: []File{{Path: "new", PreviousPath: "old"}, {Path: "old"}, {Path: "other"}}}
	if got := d.Paths(); !slices.Equal(got, []string{"new", "old", "other"}) {
		t.Errorf("got %q", got)
	}
}

func TestWhole(t *testing.T) {
	for name, c := range map[string]struct {
		file File
		want bool
	}{
		"full patch":     {File{Patch: "@@ -1 +1 @@\n-a\n+b", Additions: 1, Deletions: 1}, true},
		"short of added": {File{Patch: "@@ -1 +1 @@\n-a\n+b", Additions: 2, Deletions: 1}, false},
		"short of gone":  {File{Patch: "@@ -1 +1 @@\n-a\n+b", Additions: 1, Deletions: 2}, false},
		"oversized":      {File{Status: "modified", Additions: 9000}, false},
		"binary":         {File{Status: "added", BlobSHA: "abc"}, false},
		"empty file":     {File{Status: "added", BlobSHA: emptyBlob}, true},
		"pure rename":    {File{Status: "renamed"}, true},
		"edited rename":  {File{Status: "renamed", Deletions: 9000}, false},
		"deletion":       {File{Status: "removed", Deletions: 9000}, true},
	} {
		if got := c.file.Whole(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestFingerprint(t *testing.T) {
	const patch = "@@ -1,2 +1,2 @@\n x\n-a\n+b"
	edit, logo := File{Path: "f", Status: "modified", Patch: patch, BlobSHA: "1"}, File{Path: "logo", Status: "added", BlobSHA: "2"}
	of := func(files ...File) string { return Diff{Files: files}.Fingerprint() }
	want := of(edit, logo)
	rebased := File{Path: "f", Status: "modified", Patch: "@@ -40,2 +41,2 @@ func\n-a\n+b\n y\n\\ No newline at end of file", BlobSHA: "3"}
	if want == "" || of(logo, rebased) != want {
		t.Error("context, position and file order must not count")
	}
	for name, change := range map[string]func(edit, logo *File){
		"path":        func(f, _ *File) { f.Path = "g" },
		"old path":    func(f, _ *File) { f.PreviousPath = "g" },
		"status":      func(f, _ *File) { f.Status = "added" },
		"white space": func(f, _ *File) { f.Patch += " " },
		"order":       func(f, _ *File) { f.Patch = "+b\n-a" },
		"line ending": func(f, _ *File) { f.Patch += "\n\\ No newline at end of file" },
		"blob":        func(_, f *File) { f.BlobSHA = "4" },
	} {
		a, b := edit, logo
		change(&a, &b)
		if got := of(a, b); got == want || got == "" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for name, got := range map[string]string{
		"truncated": Diff{Files: []File{edit}, Truncated: true}.Fingerprint(),
		"no files":  of(),
		"no blob":   of(File{Path: "f"}),
		"cut patch": of(File{Path: "f", Patch: patch, Additions: 5, BlobSHA: "1"}),
	} {
		if got != "" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestPatch(t *testing.T) {
	for _, c := range [][3]string{
		{"a\nb\n", "a\nc\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c"},
		{"", "a\n", "@@ -0,0 +1,1 @@\n+a"},
		{"a\n", "a", "@@ -1,1 +1,1 @@\n-a\n+a\n\\ No newline at end of file"},
		{"a\n", "a\n", ""},
		{"a\n", "a\x00", ""},
	} {
		if got := Patch([]byte(c[0]), []byte(c[1])); got != c[2] {
			t.Errorf("%q to %q: got %q", c[0], c[1], got)
		}
	}
}

func lockLines(packages int) []string {
	var lines []string
	for i := range packages {
		lines = append(lines, fmt.Sprintf(`    "node_modules/package-%d": {`, i), `      "version": "1.0.0",`,
			fmt.Sprintf(`      "integrity": "sha512-%088d",`, i), `      "dev": true,`, `      "license": "MIT"`, `    },`)
	}
	return lines
}

func join(lines []string) []byte { return []byte(strings.Join(lines, "\n") + "\n") }

func TestPatchRebuildsTheNewFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	before := lockLines(500)
	for round := range 100 {
		after := slices.Clone(before)
		if round == 99 {
			// So large and so different that it is compared in pieces.
			before, after = lockLines(6000), lockLines(5000)
			for i := 1; i < len(after); i += 6 {
				after[i] += " "
			}
		}
		for edit := range 1 + random.IntN(8) {
			at := random.IntN(len(after))
			fresh := slices.Repeat([]string{fmt.Sprint("new ", edit)}, 1+random.IntN(200))
			after = slices.Replace(after, at, min(len(after), at+random.IntN(200)), fresh...)
		}
		f := File{Additions: 1 << 20}.WithContents(join(before), join(after))
		var rebuilt []string
		next := 0
		for line := range f.Lines() {
			if line.Op == Hunk {
				skipped := line.Number - 1 - len(rebuilt)
				rebuilt = append(rebuilt, before[next:next+skipped]...)
				next += skipped
				continue
			}
			if line.Op != Added {
				if before[next] != line.Text {
					t.Fatalf("round %d: old line %d is not %q", round, next+1, line.Text)
				}
				next++
			}
			if line.Op != Removed {
				rebuilt = append(rebuilt, line.Text)
			}
		}
		if !slices.Equal(append(rebuilt, before[next:]...), after) || !f.Whole() {
			t.Fatalf("round %d: the patch does not give the new file", round)
		}
	}
}

func BenchmarkPatch20MB(b *testing.B) {
	lines := lockLines(88000)
	before := join(lines)
	for i := 1; i < len(lines); i += len(lines) / 100 {
		lines[i] = `      "version": "1.0.1",`
	}
	after := join(lines)
	b.SetBytes(int64(len(after)))
	b.ReportAllocs()
	for b.Loop() {
		Patch(before, after)
	}
}

func BenchmarkPatch20MBRewritten(b *testing.B) {
	before := join(lockLines(88000))
	after := []byte(strings.ReplaceAll(string(before), "1.0.0", "1.0.1"))
	b.ReportAllocs()
	for b.Loop() {
		Patch(before, after)
	}
}
