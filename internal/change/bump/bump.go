// Package bump reads what a dependency bot's pull request changes: which
// dependencies, in which ecosystem, and how far. Where its sources disagree,
// the most severe reading wins.
package bump

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/diff"
)

// The update types, mildest first. Nothing bounds what a refreshed lock file
// or a new digest brings in, so both rank above a minor version.
const (
	Patch      = "patch"
	Minor      = "minor"
	Lockfile   = "lockfile"
	Digest     = "digest"
	Major      = "major"
	Prerelease = "prerelease"
	Unknown    = "unknown"
)

// Input is what is known of a bot's pull request.
type Input struct {
	// Bot is the author's login, such as "dependabot[bot]".
	Bot string
	// Title can be edited by any writer, so it can only make a reading more severe.
	Title  string
	Body   string
	Branch string
	// BodyTrusted reports that nobody but the bot edited the body.
	BodyTrusted bool
	// Messages are those of the bot's own verified commits.
	Messages []string
	Diff     diff.Diff
}

// Bump is the reading of one pull request.
type Bump struct {
	// Ecosystem is Dependabot's package-ecosystem value. Several are sorted and joined by commas.
	Ecosystem    string       `json:"ecosystem,omitempty"`
	UpdateType   string       `json:"update_type"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// Dependency is one move of one package. A package can move twice, from different versions.
type Dependency struct {
	Name       string `json:"name"`
	From       string `json:"from,omitempty"`
	To         string `json:"to,omitempty"`
	UpdateType string `json:"update_type"`
	// Removed marks a package that the other updates made unnecessary.
	Removed bool `json:"removed,omitempty"`
}

// Read works out the bump. Whatever it cannot establish is Unknown.
func Read(in Input) Bump {
	bot := strings.ToLower(in.Bot)
	renovate := strings.Contains(bot, "renovate")
	if len(in.Messages) == 0 || !renovate && !strings.Contains(bot, "dependabot") {
		return Bump{Ecosystem: ecosystemOf(in, nil), UpdateType: Unknown}
	}

	var trusted, editable statements
	for _, message := range in.Messages {
		subject, rest, _ := strings.Cut(strings.TrimSpace(message), "\n")
		trusted.readSubject(subject, renovate)
		trusted.readProse(rest)
		trusted.readMetadata(message)
	}
	editable.readSubject(in.Title, renovate)
	if in.BodyTrusted {
		trusted.readProse(ownWords(in.Body))
	} else {
		editable.readProse(ownWords(in.Body))
	}

	r := reading{ecosystem: ecosystemOf(in, trusted.names()), floor: max(trusted.floor, editable.floor)}
	r.establish(trusted, readChanges(in.Diff))
	r.raise(editable)
	b := r.bump()
	b.Ecosystem = ecosystemOf(in, b.Names())
	return b
}

// Names lists the dependencies, sorted and once each.
func (b Bump) Names() []string {
	names := make([]string, len(b.Dependencies))
	for i, d := range b.Dependencies {
		names[i] = d.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Key is equal for bumps of the same dependencies to the same versions. It is
// empty when a target is unknown, and an empty key matches nothing.
func (b Bump) Key() string {
	var targets []string
	for _, d := range b.Dependencies {
		if d.To == "" && !d.Removed {
			return ""
		}
		targets = append(targets, fmt.Sprintf("%q%q", d.Name, strings.TrimPrefix(d.To, "v")))
	}
	if len(targets) == 0 {
		return ""
	}
	slices.Sort(targets)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(targets), ""))))
}

// Label describes the bump in a few words, such as "lodash 4.17.20 to 4.17.21".
func (b Bump) Label() string {
	names := b.Names()
	switch {
	case len(names) == 0 && b.UpdateType == Lockfile:
		return "lock file maintenance"
	case len(names) == 0:
		return "dependency update"
	case len(names) == 2:
		return names[0] + " and " + names[1]
	case len(names) > 2:
		return fmt.Sprintf("%s, %s and %d more", names[0], names[1], len(names)-2)
	case len(b.Dependencies) > 1:
		return fmt.Sprintf("%s (%d versions)", names[0], len(b.Dependencies))
	}
	d := b.Dependencies[0]
	switch {
	case d.Removed:
		return d.Name + " removed"
	case d.To == "":
		return d.Name
	case d.From == "":
		return d.Name + " to " + short(d.To)
	}
	return d.Name + " " + short(d.From) + " to " + short(d.To)
}

func short(version string) string {
	if m := digestPattern.FindStringSubmatch(version); m != nil && len(m[1]) >= 40 {
		return m[1][:7]
	}
	return version
}

func (r *reading) bump() Bump {
	overall := r.floor
	if r.refresh {
		overall = max(overall, lockfile)
	}
	established := r.refresh
	for _, e := range r.entries {
		if !e.removed {
			established = true
			overall = max(overall, cmp.Or(e.size, unknown), e.floor)
		}
	}
	if !established {
		overall = unknown
	}
	b := Bump{UpdateType: overall.String()}
	for _, e := range r.entries {
		size := max(cmp.Or(e.size, unknown), e.floor)
		if e.removed || len(r.entries) == 1 {
			size = overall
		}
		b.Dependencies = append(b.Dependencies, Dependency{e.name, e.from, e.to, size.String(), e.removed})
	}
	return b
}
