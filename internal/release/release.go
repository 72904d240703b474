// Package release judges the releases that a pull request brings in: their age, their
// advisories, blocks and waves. It is pure. Package fleet stores and gathers the facts,
// and package sources asks OSV and deps.dev for them.
package release

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// ID names a release. Without a version it names every release of a package.
type ID = deps.Release

// Key is equal for every spelling of one release. Facts are stored by it.
func Key(id ID) string { return id.Key().String() }

// FactsKey is Key, except that a private package shares no facts with a public one of its name.
func FactsKey(in deps.Arrival) string {
	if in.OtherHost {
		return "private " + Key(in.Release)
	}
	return Key(in.Release)
}

// Replaced returns the release whose place an arrival takes, if there is one.
func Replaced(in deps.Arrival) (id ID, found bool) {
	return deps.New(in.Ecosystem, in.Name, in.Replaces), in.Replaces != ""
}

// Loose is what blocks and searches match by. Beyond Key it ignores letter case and
// build metadata, which people leave out: a block had better catch too much.
type Loose struct{ Registry, Name, Version string }

// Loosely returns a release's Loose form.
func Loosely(id ID) Loose {
	key := id.Key()
	version, _, _ := strings.Cut(key.Version, "+")
	return Loose{key.Ecosystem, strings.ToLower(key.Name), strings.ToLower(version)}
}

// Package leaves the version out.
func (l Loose) Package() Loose { return Loose{Registry: l.Registry, Name: l.Name} }

// String has the form that Parse reads.
func (l Loose) String() string {
	return ID{Ecosystem: l.Registry, Name: l.Name, Version: l.Version}.String()
}

// The registries that deps.dev and OSV know.
var (
	datedRegistries   = []string{"npm", "gomod", "pip", "cargo", "bundler", "maven", "nuget"}
	advisedRegistries = slices.Concat(datedRegistries, []string{"composer", "mix", "pub", "github-actions"})
)
