package input

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAFileAndStandardInputReadAlike(t *testing.T) {
	const limit = 1 << 10
	full := strings.Repeat("x", limit)
	for saved, want := range map[string]string{
		"": "", "é": "é", "\ufeffé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "caf\xe9": "caf\xe9",
		full: full, full + "x": " is over the limit of 1 KB; shorten it",
	} {
		file := filepath.Join(t.TempDir(), "saved")
		if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		for path, name := range map[string]string{file: file, "-": "standard input"} {
			cmd := new(cobra.Command)
			cmd.SetIn(strings.NewReader(saved))
			got, err := Read(cmd, path, limit)
			if err != nil {
				got = strings.TrimPrefix(err.Error(), name)
			}
			if got != want {
				t.Errorf("%.20q from %s: got %.60q", saved, name, got)
			}
		}
	}
}
