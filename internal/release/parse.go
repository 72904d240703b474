package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
)

const (
	maxName    = 300
	maxVersion = 128
)

// otherNames are what OSV and package URLs call the ecosystems, and what people call their tools.
var otherNames = map[string]string{
	"pypi": "pip", "python": "pip", "poetry": "pip", "go": "gomod", "golang": "gomod", "yarn": "npm", "pnpm": "npm", "node": "npm",
	"gem": "bundler", "rubygems": "bundler", "crates": "cargo", "rust": "cargo", "packagist": "composer", "hex": "mix", "actions": "github-actions",
}

var (
	namePattern    = regexp.MustCompile(`^@?\w[\w.~+/:-]*$`)
	versionPattern = regexp.MustCompile(`^\w[\w.+!:-]*$`)
	wildcard       = regexp.MustCompile(`(?i)^[v\d.]+\.x$`)
	threeParts     = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+].*)?$`)
	startsAsNumber = regexp.MustCompile(`^(v?\d|dev-)`)
)

// Parse reads "ecosystem:name@version", or "ecosystem:name" for every version. Its error is a *reason.Refusal.
func Parse(typed string) (ID, error) {
	typed = strings.TrimSpace(typed)
	ecosystem, rest, found := strings.Cut(typed, ":")
	if !found {
		return ID{}, mistyped("%s names no ecosystem", quoted(typed))
	}
	id := ID{Ecosystem: ecosystem, Name: strings.TrimSpace(rest)}
	// An npm scope starts with an at sign too.
	if at := strings.LastIndexByte(id.Name, '@'); at > 0 {
		if id.Name, id.Version = id.Name[:at], id.Name[at+1:]; id.Version == "" {
			return ID{}, mistyped("%s has no version after its @", quoted(typed))
		}
	}
	return Checked(id)
}

// Checked tidies what a person typed, and refuses what would match nothing: a block on that would only seem to hold.
func Checked(id ID) (ID, error) {
	id = ID{Ecosystem: strings.ToLower(strings.TrimSpace(id.Ecosystem)), Name: strings.TrimSpace(id.Name), Version: strings.TrimSpace(id.Version)}
	switch known := bump.Ecosystems(); {
	case id.Ecosystem == "":
		return ID{}, mistyped("the ecosystem is missing")
	case otherNames[id.Ecosystem] != "":
		return ID{}, mistyped("the ecosystem %s is called %s here", id.Ecosystem, otherNames[id.Ecosystem])
	case !slices.Contains(known, id.Ecosystem):
		return ID{}, mistyped("%s is no ecosystem (%s)", quoted(id.Ecosystem), names.Hint(id.Ecosystem, known))
	case !hasPlainName(id):
		return ID{}, mistyped("%s is not one package's name", quoted(id.Name))
	case id.Version != "" && !hasExactVersion(id):
		return ID{}, mistyped("%s is not one exact version", quoted(id.Version))
	}
	return deps.New(id.Ecosystem, id.Name, id.Version), nil
}

func hasPlainName(id ID) bool {
	// A colon in the last segment would start a version, except between Maven's group and artifact.
	colons := strings.Count(id.Name[strings.LastIndexByte(id.Name, '/')+1:], ":")
	if deps.Registry(id.Ecosystem) == "maven" {
		colons--
	}
	return len(id.Name) <= maxName && namePattern.MatchString(id.Name) && colons <= 0
}

func hasExactVersion(id ID) bool {
	if len(id.Version) > maxVersion || !versionPattern.MatchString(id.Version) {
		return false
	}
	switch deps.Registry(id.Ecosystem) {
	case "npm", "cargo", "gomod":
		return threeParts.MatchString(id.Version)
	case "pip", "nuget", "bundler", "composer":
		return startsAsNumber.MatchString(id.Version) && !wildcard.MatchString(id.Version)
	}
	return !wildcard.MatchString(id.Version)
}

func quoted(typed string) string { return fmt.Sprintf("%q", text.Clip(typed, 80)) }

func mistyped(format string, args ...any) error {
	return reason.InvalidRequest.Refuse("That is not a release: %s. Write it as ECOSYSTEM:NAME@VERSION, like npm:lodash@4.17.21.", fmt.Sprintf(format, args...))
}
