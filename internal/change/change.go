// Package change reads a pull request's change: the bump that it is, the
// releases that it brings in, and what the scan finds in it.
//
// Read works on what it is given, and asks for the files that it lacks.
// Package load fetches and remembers those.
package change

import (
	"fmt"
	"path"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/lockfile"
	"github.com/approvebot/approvebot/internal/change/scan"
)

// maxFiles bounds the files that are read whole for one pull request.
const maxFiles = 100

// Input is what is known of a pull request.
type Input struct {
	Diff diff.Diff
	// Paths lists the changed paths, which can be more than a truncated Diff has. MorePaths reports that even it lacks some.
	Paths     []string
	MorePaths bool
	// Bot is what a dependency bot says of its own verified commits, and nil for anyone else.
	// Read fills in its Diff, Locks and VersionSwaps.
	Bot      *bump.Input
	Settings scan.Settings
	// Files holds, by path, the files that an earlier Read asked for.
	Files map[string]deps.Edit
}

// Need is a file to be read whole, at the merge base and at the head.
type Need struct {
	Format lockfile.Format
	// File is the diff's entry. It has only a Path if the change leaves the file alone.
	File diff.File
}

// Reading is what a change is.
type Reading struct {
	// Bump is nil unless Input.Bot was set.
	Bump     *bump.Bump
	Updates  []desk.Update
	Incoming deps.Incoming
}

// Scan gives the scan of a change whose bump, if it is one, has been read, or else the files that it needs first.
// It is apart from Read because it takes far longer, and can come after the merge.
func Scan(in Input, b *bump.Bump) (desk.Scan, []Need) {
	locks, _, needs := in.edits(b != nil)
	if len(needs) > 0 {
		return desk.Scan{}, needs
	}
	return scan.Pull(scan.Input{Diff: in.Diff, Bump: b, Locks: locks, Settings: in.Settings}), nil
}

// Read gives the reading, or else the files that it needs first.
func Read(in Input) (Reading, []Need) {
	locks, manifests, needs := in.edits(in.Bot != nil)
	if len(needs) > 0 {
		return Reading{}, needs
	}
	var r Reading
	if in.Bot != nil {
		r.Bump = in.readBump(locks)
		if needs = in.addDirect(locks, r.Bump); len(needs) > 0 {
			return Reading{}, needs
		}
		// Now with the direct dependencies of every lock file.
		r.Bump = in.readBump(locks)
		r.Updates = updates(r.Bump)
	}
	r.Incoming = in.incoming(locks, manifests, r.Bump)
	return r, nil
}

// edits gathers the files that are read whole. A bump's manifests are not, since its text and lines name every move.
func (in Input) edits(isBump bool) (locks, manifests []deps.Edit, needs []Need) {
	for _, f := range in.Diff.Files {
		format, known := lockfile.FormatOf(f.Path)
		isLock := bump.IsLockFile(f.Path)
		if !known || f.Status == "removed" || !isLock && isBump && f.Whole() {
			continue
		}
		edit, have := in.Files[f.Path]
		if len(locks)+len(manifests) >= maxFiles {
			edit.After.Unreadable = fmt.Sprintf("the change has more than %d lock files and manifests", maxFiles)
		} else if !have {
			needs = append(needs, Need{format, f})
		}
		edit.Path, edit.Ecosystem = f.Path, format.Ecosystem
		// Some tools write files that look partial, so only one that has become so is taken for cut short.
		// The packages that it does list still count.
		if edit.After.Partial && !edit.Before.Partial {
			edit.After.Unreadable = "it is cut short, or lacks a package that it refers to"
		}
		if isLock {
			locks = append(locks, edit)
		} else {
			manifests = append(manifests, edit)
		}
	}
	return locks, manifests, needs
}

func (in Input) readBump(locks []deps.Edit) *bump.Bump {
	bot := *in.Bot
	bot.Locks, bot.VersionSwaps, bot.Diff = locks, in.Settings.VersionSwaps, in.Diff
	// Vendored and generated files are full of versions that are not the project's.
	bot.Diff.Files = slices.DeleteFunc(slices.Clone(in.Diff.Files), func(f diff.File) bool {
		return in.Settings.IsBumpPath(f) && bump.EcosystemOf(f.Path) == ""
	})
	found := bump.Read(bot)
	for i, d := range found.Dependencies {
		found.Dependencies[i].Name, found.Dependencies[i].From, found.Dependencies[i].To = scan.Redact(d.Name), scan.Redact(d.From), scan.Redact(d.To)
	}
	return &found
}

// addDirect takes the direct dependencies of a lock file that does not list them from the manifest beside it.
// That costs a request, so it is done only where it could raise the update type.
func (in Input) addDirect(locks []deps.Edit, b *bump.Bump) (needs []Need) {
	for i, lock := range locks {
		format, _ := lockfile.FormatOf(lock.Path)
		if format.Manifest == "" || !lock.Readable() || lock.Before.ListsDirect && lock.After.ListsDirect || !movesOthers(lock, b) {
			continue
		}
		file := diff.File{Path: path.Join(path.Dir(lock.Path), format.Manifest)}
		if at := slices.IndexFunc(in.Diff.Files, func(f diff.File) bool { return f.Path == file.Path }); at >= 0 {
			file = in.Diff.Files[at]
		}
		manifest, have := in.Files[file.Path]
		if !have {
			format, _ = lockfile.FormatOf(file.Path)
			needs = append(needs, Need{format, file})
		}
		locks[i].Before, locks[i].After = withDirect(lock.Before, manifest.Before, lock.Ecosystem), withDirect(lock.After, manifest.After, lock.Ecosystem)
	}
	return needs
}

// movesOthers reports whether a package that the bump does not name moves further than the bump, or than a minor.
func movesOthers(lock deps.Edit, b *bump.Bump) bool {
	before, expected := versionsByName(lock.Before, lock.Ecosystem), -1
	for _, d := range b.Dependencies {
		if !d.Unnamed {
			delete(before, deps.NameKey(lock.Ecosystem, d.Name))
			expected = min(bump.Severity(b.UpdateType), bump.Severity(bump.Minor))
		}
	}
	return slices.ContainsFunc(lock.After.Packages, func(p deps.Package) bool {
		had := before[deps.NameKey(lock.Ecosystem, p.Name)]
		// Any of the copies could have been the direct one.
		return !slices.Contains(had, p.Version) && slices.ContainsFunc(had, func(from string) bool {
			return bump.Severity(bump.UpdateType(from, p.Version, lock.Ecosystem)) > expected
		})
	})
}

func versionsByName(file deps.File, ecosystem string) map[string][]string {
	versions := map[string][]string{}
	for _, p := range file.Packages {
		name := deps.NameKey(ecosystem, p.Name)
		versions[name] = append(versions[name], p.Version)
	}
	return versions
}

// withDirect counts every package as direct when the manifest cannot be read.
func withDirect(lock, manifest deps.File, ecosystem string) deps.File {
	lock.Direct, lock.ListsDirect = nil, true
	if manifest.Unreadable != "" {
		for _, p := range lock.Packages {
			lock.Direct = append(lock.Direct, deps.Use{Name: p.Name, Version: p.Version})
		}
	}
	versions := versionsByName(lock, ecosystem)
	for _, p := range manifest.Packages {
		if have := versions[deps.NameKey(ecosystem, p.Name)]; len(have) > 0 {
			lock.Direct = append(lock.Direct, deps.Use{Name: p.Name, Version: bump.Best(have, p.Version, ecosystem), Development: p.Development})
		}
	}
	return lock
}

func updates(b *bump.Bump) (list []desk.Update) {
	for _, d := range b.Dependencies {
		list = append(list, desk.Update{
			Ecosystem: d.Ecosystem, Name: d.Name, From: d.From, To: d.To,
			UpdateType: d.UpdateType, Direct: d.Direct, Development: d.Development,
		})
	}
	return list
}
