// Package input owns the reading of a command's FILE argument.
package input

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of a file, or for "-" of standard input, that is at most limit bytes as saved.
// A byte order mark chooses the encoding, and is left out.
func Read(cmd *cobra.Command, path string, limit int) (string, error) {
	source, name := cmd.InOrStdin(), "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source, name = file, path
	}
	saved, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(saved) > limit {
		return "", fmt.Errorf("%s is over the limit of %d KB; shorten it", name, limit>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return string(text), err
}
