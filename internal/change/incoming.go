package change

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/lockfile"
	"github.com/approvebot/approvebot/internal/change/scan"
)

// maxReleases bounds what is stored and looked up for one pull request.
const maxReleases = 10_000

// arrivals gathers what a change brings in, each release once.
type arrivals struct {
	byKey  map[deps.Release]deps.Arrival
	unread []deps.Unread
	// locked holds each package's copies in the changed lock files at the head.
	locked map[deps.Release][]lockedCopy
	// public says, of each package whose host is known, whether any copy is from the default one.
	public map[deps.Release]bool
}

type lockedCopy struct{ folder, version string }

func packageKey(ecosystem, name string) deps.Release {
	return deps.Release{Ecosystem: ecosystem, Name: name}.Key()
}

// incoming takes the lock files' word first. A manifest or the bot's text adds only a requirement that those do not meet.
func (in Input) incoming(locks, manifests []deps.Edit, b *bump.Bump) deps.Incoming {
	a := arrivals{byKey: map[deps.Release]deps.Arrival{}, locked: map[deps.Release][]lockedCopy{}, public: map[deps.Release]bool{}}
	for _, lock := range locks {
		a.addLock(lock)
	}
	for _, manifest := range manifests {
		a.addManifest(manifest)
	}
	for _, f := range in.Diff.Files {
		if _, whole := lockfile.FormatOf(f.Path); whole && bump.IsLockFile(f.Path) || f.Status == "removed" {
			continue
		} else if ecosystem := bump.EcosystemOf(f.Path); ecosystem != "" && !whole && !f.Whole() {
			a.cannotRead(ecosystem, f.Path, "GitHub shows no diff of it")
		} else if slices.Contains(unreadLocks, ecosystem) && bump.IsLockFile(f.Path) {
			a.cannotRead(ecosystem, f.Path, "approvebot has no reader for its format")
		}
		for _, pin := range bump.Pins(f) {
			a.addPin(f.Path, pin, false)
		}
	}
	if b != nil {
		a.addNamed(b)
	}
	if in.Diff.Truncated {
		a.addUnlisted(in)
	}
	return a.sorted()
}

// unreadLocks are the ecosystems whose lock files list further packages, and have no reader.
var unreadLocks = []string{"bazel", "deno", "julia", "nix"}

func (a *arrivals) cannotRead(ecosystem, file, why string) {
	a.unread = append(a.unread, deps.Unread{Ecosystem: ecosystem, Path: scan.Redact(file), Why: why})
}

// add merges two sightings of a release so that neither hides the other from a lookup or a rule.
func (a *arrivals) add(arrival deps.Arrival) {
	key := arrival.Key()
	if old, seen := a.byKey[key]; seen {
		arrival = deps.Arrival{
			Release: old.Release, Replaces: cmp.Or(old.Replaces, arrival.Replaces),
			Named: old.Named || arrival.Named, Direct: old.Direct || arrival.Direct, Development: old.Development && arrival.Development,
			OtherHost: old.OtherHost && arrival.OtherHost, MovedToDefaultHost: old.MovedToDefaultHost || arrival.MovedToDefaultHost,
		}
	}
	a.byKey[key] = arrival
}

func (a *arrivals) addLock(lock deps.Edit) {
	// A release from another host is another release, even under the same name and version.
	type copyOf struct {
		name, version string
		otherHost     bool
	}
	hosts := map[string]bool{}
	identify := func(p deps.Package) copyOf {
		if _, judged := hosts[p.Source]; !judged {
			hosts[p.Source] = !scan.IsDefaultHost(lock.Ecosystem, p.Source)
		}
		return copyOf{p.Name, p.Version, hosts[p.Source]}
	}
	noteHosts := func(file deps.File) {
		for _, p := range file.Packages {
			key := packageKey(lock.Ecosystem, p.Name)
			a.public[key] = a.public[key] || !identify(p).otherHost
		}
	}
	if noteHosts(lock.After); lock.After.Unreadable != "" {
		a.cannotRead(lock.Ecosystem, lock.Path, lock.After.Unreadable)
		noteHosts(lock.Before)
	}
	before, after, direct := map[copyOf]bool{}, map[copyOf]bool{}, map[copyOf]deps.Use{}
	for _, p := range lock.After.Packages {
		after[identify(p)] = true
	}
	gone, fromOtherHost := map[string][]string{}, map[string]bool{}
	for _, p := range lock.Before.Packages {
		c, name := identify(p), deps.NameKey(lock.Ecosystem, p.Name)
		before[c], fromOtherHost[name] = true, fromOtherHost[name] || c.otherHost
		if !after[c] {
			gone[name] = append(gone[name], p.Version)
		}
	}
	for _, use := range lock.After.Direct {
		c := copyOf{name: use.Name, version: use.Version}
		if old, listed := direct[c]; !listed || old.Development {
			direct[c] = use
		}
	}
	for _, p := range lock.After.Packages {
		c, key := identify(p), packageKey(lock.Ecosystem, p.Name)
		a.locked[key] = append(a.locked[key], lockedCopy{path.Dir(lock.Path), p.Version})
		if before[c] || p.Version == "" {
			continue
		}
		use, isDirect := direct[copyOf{name: p.Name, version: p.Version}]
		a.add(deps.Arrival{
			Release: deps.New(lock.Ecosystem, p.Name, p.Version), Replaces: bump.Replaced(p.Version, gone[key.Name], lock.Ecosystem),
			Direct: isDirect, Development: p.Development || use.Development,
			OtherHost: c.otherHost, MovedToDefaultHost: !c.otherHost && fromOtherHost[key.Name],
		})
	}
}

func (a *arrivals) addManifest(manifest deps.Edit) {
	if manifest.After.Unreadable != "" {
		a.cannotRead(manifest.Ecosystem, manifest.Path, manifest.After.Unreadable)
	}
	before, direct := versionsByName(manifest.Before, manifest.Ecosystem), map[string]bool{}
	for _, use := range manifest.After.Direct {
		direct[use.Name] = true
	}
	for _, p := range manifest.After.Packages {
		if had := before[deps.NameKey(manifest.Ecosystem, p.Name)]; !slices.Contains(had, p.Version) {
			pin := bump.Pin{Ecosystem: manifest.Ecosystem, Name: p.Name, From: bump.Replaced(p.Version, had, manifest.Ecosystem), To: p.Version, Indirect: !direct[p.Name]}
			a.addPin(manifest.Path, pin, p.Development)
		}
	}
}

// addPin counts a requirement's lowest version, unless a lock file beside or above the manifest has one that meets it.
func (a *arrivals) addPin(file string, pin bump.Pin, development bool) {
	from, to := bump.Lowest(pin.From, pin.Ecosystem), bump.Lowest(pin.To, pin.Ecosystem)
	// go.mod pins exactly, and go.sum may have held the version all along.
	if to == "" || to == from || pin.Ecosystem != "gomod" && slices.ContainsFunc(a.locked[packageKey(pin.Ecosystem, pin.Name)], func(c lockedCopy) bool {
		return (c.folder == "." || strings.HasPrefix(file, c.folder+"/")) && bump.Admits(pin.To, c.version, pin.Ecosystem)
	}) {
		return
	}
	a.add(deps.Arrival{
		Release: deps.New(pin.Ecosystem, pin.Name, to), Replaces: from,
		Direct: !pin.Indirect, Development: development, OtherHost: a.mayBePrivate(pin.Ecosystem, pin.Name),
	})
}

// mayBePrivate reports whether the lock files have a package from other hosts only, or the one that would tell could not be read.
func (a *arrivals) mayBePrivate(ecosystem, name string) bool {
	if public, known := a.public[packageKey(ecosystem, name)]; known {
		return !public
	}
	return slices.ContainsFunc(a.unread, func(u deps.Unread) bool { return u.Hides(ecosystem) })
}

// addNamed marks the releases that the bot names, and adds those that no file has shown.
func (a *arrivals) addNamed(b *bump.Bump) {
	arriving := map[deps.Release][]deps.Release{}
	for key := range a.byKey {
		arriving[packageKey(key.Ecosystem, key.Name)] = append(arriving[packageKey(key.Ecosystem, key.Name)], key)
	}
	for _, d := range b.Dependencies {
		// A name with a space is a group's.
		version, name := bump.Lowest(d.To, d.Ecosystem), packageKey(d.Ecosystem, d.Name)
		if d.Unnamed || d.Removed || version == "" || strings.Contains(d.Name, " ") {
			continue
		}
		release := deps.New(d.Ecosystem, d.Name, version)
		keys := arriving[name]
		if _, exact := a.byKey[release.Key()]; exact {
			keys = []deps.Release{release.Key()}
		} else if d.Swapped || len(keys) == 0 && !slices.ContainsFunc(a.locked[name], func(c lockedCopy) bool { return bump.Admits(d.To, c.version, d.Ecosystem) }) {
			a.add(deps.Arrival{Release: release, OtherHost: a.mayBePrivate(d.Ecosystem, d.Name)})
			keys = []deps.Release{release.Key()}
		}
		// Where the bot names a range, its release is the one that the lock file got.
		for _, key := range keys {
			arrival := a.byKey[key]
			arrival.Named, arrival.Direct, arrival.Development = true, arrival.Direct || d.Direct, arrival.Development || d.Development
			arrival.Replaces = cmp.Or(arrival.Replaces, bump.Lowest(d.From, d.Ecosystem))
			a.byKey[key] = arrival
		}
	}
}

// addUnlisted notes the files that GitHub left out of the diff.
func (a *arrivals) addUnlisted(in Input) {
	const why = "GitHub left it out of the diff"
	if in.MorePaths || len(in.Paths) == 0 {
		a.cannotRead("", "", "GitHub does not list all of the change's files")
		return
	}
	listed := in.Diff.Paths()
	for _, file := range in.Paths {
		if ecosystem := bump.EcosystemOf(file); ecosystem != "" && !slices.Contains(listed, file) {
			a.cannotRead(ecosystem, file, why)
		}
	}
}

func (a *arrivals) sorted() deps.Incoming {
	releases := slices.SortedFunc(maps.Values(a.byKey), func(x, y deps.Arrival) int {
		return cmp.Or(cmp.Compare(x.Ecosystem, y.Ecosystem), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Version, y.Version))
	})
	if len(releases) > maxReleases {
		releases = releases[:maxReleases]
		a.cannotRead("", "", fmt.Sprintf("the change brings in more than %d releases", maxReleases))
	}
	for i, r := range releases {
		releases[i].Name, releases[i].Version, releases[i].Replaces = scan.Redact(r.Name), scan.Redact(r.Version), scan.Redact(r.Replaces)
	}
	return deps.Incoming{Releases: releases, Unread: a.unread}
}
