package policy

import (
	"slices"
	"strings"
	"unicode"

	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/text/names"
)

// Releases says what must be known about the releases that a bump brings in.
type Releases struct {
	MinAge     Duration `json:"min_age" help:"How old every release that a bump brings in must be, transitive ones included, to merge without a person. Names and versions are sent to deps.dev."`
	Advisories bool     `json:"advisories" help:"Deny malware, and send a bump that introduces a vulnerability to a person. Names and versions are sent to OSV."`
	Trusted    []string `json:"trusted,omitempty" jsonschema:"maxItems=500" help:"Patterns of your own packages' names, such as @acme/*. They are not looked up, and are exempt from min_age."`
	Waves      []Wave   `json:"waves,omitempty" jsonschema:"maxItems=20" help:"The order in which repositories take a release. One that no wave names goes last."`
}

// Wave is a group of repositories that takes a release before the later ones.
type Wave struct {
	Repositories []string `json:"repositories" jsonschema:"required,maxItems=500" help:"Patterns of repositories, such as acme/canary-*."`
	Soak         Duration `json:"soak" help:"How long their base branches must stay green before the next wave starts."`
}

// Trusts reports whether a package is one of the owner's own.
func (r Releases) Trusts(name string) bool { return names.MatchAny(r.Trusted, name) }

// WaveOf returns the index of the first wave that names repo, or len(r.Waves) for the last.
func (r Releases) WaveOf(repo string) int {
	if i := slices.IndexFunc(r.Waves, func(w Wave) bool { return names.MatchAny(w.Repositories, repo) }); i >= 0 {
		return i
	}
	return len(r.Waves)
}

// Check refuses a trusted pattern that would exempt everybody's packages.
func (r *Releases) Check(at strictyaml.Place) {
	for i, typed := range r.Trusted {
		pattern, at := strings.TrimSpace(typed), at.Key("trusted").Index(i)
		switch {
		case !names.ValidPattern(pattern) || strings.ContainsAny(pattern, "[]{},!") || strings.ContainsFunc(pattern, unicode.IsSpace):
			at.Errorf(`%q is not a pattern of package names; write one such as "@acme/*", where * is any text`, typed)
		case !strings.ContainsFunc(pattern, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
			at.Errorf(`%q would trust everybody's packages; name your own, such as "@acme/*"`, typed)
		}
		r.Trusted[i] = pattern
	}
}

// Check refuses a wave that no repository can be in.
func (w *Wave) Check(at strictyaml.Place) {
	if len(w.Repositories) == 0 {
		at.Key("repositories").Errorf(`name at least one, like acme/api or "acme/canary-*"`)
	}
	for i, pattern := range w.Repositories {
		w.Repositories[i] = strings.TrimSpace(pattern)
		CheckRepoPattern(at.Key("repositories").Index(i), w.Repositories[i])
	}
}

// CheckRepoPattern refuses a pattern that no owner/name can match.
func CheckRepoPattern(at strictyaml.Place, pattern string) {
	if !names.ValidPattern(pattern) || !strings.ContainsAny(pattern, "/*") || strings.Count(pattern, "/") > 1 ||
		strings.ContainsAny(pattern, " {},:") || strings.Trim(pattern, "/") != pattern {
		at.Errorf(`%q matches no repository; write it like acme/api or "acme/*"`, pattern)
	}
}
