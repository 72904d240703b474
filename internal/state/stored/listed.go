package stored

import (
	"cmp"
	"strings"

	"github.com/approvebot/approvebot/desk"
)

// ListedLength is how many bytes of a title or a command a list shows and searches.
const ListedLength = 300

// HeldBy names the rule behind a verdict, or else what decided in its place, such as a finding of the scan.
func HeldBy(v desk.Verdict) string {
	return cmp.Or(v.Rule, strings.ReplaceAll(string(v.Reason), "_", " "))
}
