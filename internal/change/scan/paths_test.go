package scan

import (
	"testing"

	"github.com/approvebot/approvebot/internal/change/diff"
)

func TestABumpPathCoversWhatItMatchesAndWhatIsInside(t *testing.T) {
	for _, c := range []struct {
		glob, file string
		covered    bool
	}{
		{"gradlew*", "gradlew", true},
		{"gradlew*", "gradlew.bat", true},
		{"**/Dockerfile*", "api/Dockerfile", true},
		{"vendor", "vendor/a/b.go", true},
		{"vendor/", "vendor/a/b.go", true},
		{"vendor/**", "vendor/a/b.go", true},
		{"vendor", "vendored.go", false},
		{"gradlew*", "tools/gradlew", false},
		{"{vendor", "vendor", false},
		{"**", ".github/CODEOWNERS", false},
	} {
		settings := Settings{BumpPaths: []string{c.glob}}
		if got := settings.IsBumpPath(diff.File{Path: c.file}); got != c.covered {
			t.Errorf("%s covers %s: %t", c.glob, c.file, got)
		}
	}
}
