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

	"github.com/approvebot/approvebot/internal/change/deps"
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
	// Locks holds the changed lock files, read whole.
	Locks []deps.Edit
	// VersionSwaps is the policy's scan.version_swaps.
	VersionSwaps bool
}

// Bump is the reading of one pull request.
type Bump struct {
	// Ecosystem is Dependabot's package-ecosystem value. Several are sorted and joined by commas.
	Ecosystem    string       `json:"ecosystem,omitempty"`
	UpdateType   string       `json:"update_type"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Swapped lists the files that belong to the bump because they only swap its versions.
	Swapped []string `json:"swapped,omitempty"`
}

// Dependency is one move of one package. A package can move twice, from different versions.
type Dependency struct {
	Name       string `json:"name"`
	From       string `json:"from,omitempty"`
	To         string `json:"to,omitempty"`
	UpdateType string `json:"update_type"`
	// Removed marks a package that the other updates made unnecessary.
	Removed bool `json:"removed,omitempty"`
	// Unnamed marks a move that only the files show. It counts toward the update type, and is no part of the Key.
	Unnamed bool `json:"unnamed,omitempty"`
	// Usage is not stored with the bump, but as request.updates.
	Usage `json:"-"`
}

// Usage is how the project uses a dependency.
type Usage struct {
	// Ecosystem is empty when no manifest or lock file shows which it is.
	Ecosystem           string
	Direct, Development bool
	// Swapped marks a version that is swapped in a file which is no manifest.
	Swapped bool
}

// IsDependencyBot reports whether a login is that of a bot whose pull requests are bumps.
func IsDependencyBot(login string) bool {
	login = strings.ToLower(login)
	return strings.Contains(login, "renovate") || strings.Contains(login, "dependabot")
}

// Read works out the bump. Whatever it cannot establish is Unknown.
func Read(in Input) Bump {
	renovate := strings.Contains(strings.ToLower(in.Bot), "renovate")
	if len(in.Messages) == 0 || !IsDependencyBot(in.Bot) {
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
	seen := readChanges(in.Diff, in.Locks)
	r.establish(trusted, seen)
	names := make([]string, len(r.entries))
	for i, e := range r.entries {
		names[i] = e.name
	}
	ecosystem := ecosystemOf(in, names)
	swapped := r.checkSwaps(in, trusted, ecosystem)
	r.raise(editable)
	b := r.bump()
	b.Ecosystem, b.Swapped = ecosystem, swapped
	b.describeUsage(trusted, seen, in.Locks)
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
		if d.Unnamed {
			continue
		}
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

// Covers reports whether whoever accepted this bump has seen all that matters of a later
// reading: the same targets, and no further move that is larger than a minor.
func (b Bump) Covers(later Bump) bool {
	return b.Key() != "" && b.Key() == later.Key() && !slices.ContainsFunc(later.Dependencies, func(d Dependency) bool {
		return d.Unnamed && Severity(d.UpdateType) > Severity(Minor) &&
			!slices.ContainsFunc(b.Dependencies, func(seen Dependency) bool { return seen.Name == d.Name && seen.To == d.To })
	})
}

// Severity orders the update types, mildest first.
func Severity(updateType string) int {
	return slices.Index([]string{Patch, Minor, Lockfile, Digest, Major, Prerelease, Unknown}, updateType)
}

// Label describes the bump in a few words, such as "lodash 4.17.20 to 4.17.21".
func (b Bump) Label() string {
	names := b.Names()
	switch {
	case b.UpdateType == Lockfile && !slices.ContainsFunc(b.Dependencies, func(d Dependency) bool { return !d.Unnamed }):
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
	// A group whose text lists nothing can be known by its direct dependencies alone.
	if !established && (!r.group || len(r.entries) > 0 || len(r.unnamed) == 0) {
		overall = unknown
	}
	var b Bump
	for _, e := range r.entries {
		size := max(cmp.Or(e.size, unknown), e.floor)
		if e.removed || len(r.entries) == 1 {
			size = overall
		}
		b.Dependencies = append(b.Dependencies, Dependency{
			Name: e.name, From: e.from, To: e.to, UpdateType: size.String(), Removed: e.removed, Usage: Usage{Swapped: e.swapped},
		})
	}
	for _, u := range r.unnamed {
		overall = max(overall, u.size)
		b.Dependencies = append(b.Dependencies, Dependency{
			Name: u.name, From: u.from, To: u.to, UpdateType: u.size.String(), Unnamed: true, Usage: Usage{Ecosystem: u.ecosystem},
		})
	}
	b.UpdateType = overall.String()
	return b
}
