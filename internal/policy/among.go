package policy

import (
	"slices"

	"github.com/approvebot/approvebot/internal/text/names"
)

// Among reports whether a policy file is among some paths.
func Among(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return names.Contains(Paths, path) })
}
