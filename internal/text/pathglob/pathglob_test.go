package pathglob

import "testing"

func TestAGlobCoversAFileOrItsFolder(t *testing.T) {
	for _, tc := range []struct {
		glob, file string
		want       bool
	}{
		{"docs", "docs/guide/try.md", true},
		{"docs", "docs.md", false},
		{"*.md", "README.md", true},
		// Matching alone would stop at the first choice, and never see the fault.
		{"{docs,[]}", "docs", false},
	} {
		if got := Covers(tc.glob, tc.file); got != tc.want {
			t.Errorf("Covers(%q, %q) = %v", tc.glob, tc.file, got)
		}
	}
}
