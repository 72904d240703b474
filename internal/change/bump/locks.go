package bump

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// formatName stands for a lock file's format among the dependencies.
const formatName = "lockfileVersion"

var goNames = regexp.MustCompile(`(?i)^(?:go|golang|toolchain)(?: |$)`)

func lockKey(name string) string { return separators.Replace(strings.ToLower(name)) }

// Replaced finds the version that a new one takes the place of: the nearest below it, or else the lowest.
func Replaced(version string, gone []string, ecosystem string) string {
	// No real file drops more copies of one package.
	gone = gone[:min(len(gone), 20)]
	compare := compareVersions(ecosystem)
	if below := slices.DeleteFunc(slices.Clone(gone), func(v string) bool { return compare(v, version) > 0 }); len(below) > 0 {
		return slices.MaxFunc(below, compare)
	} else if len(gone) > 0 {
		return slices.MinFunc(gone, compare)
	}
	return ""
}

// usage is one user's versions of one package.
type usage struct{ by, name string }

// movesBetween pairs each version that is new under a key with one that has gone from it.
func movesBetween(before, after map[usage]map[string]bool, ecosystem string) (moves []move) {
	only := func(a, b map[string]bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(v string) bool { return b[v] })
	}
	for key, versions := range after {
		gone := only(before[key], versions)
		for _, to := range only(versions, before[key]) {
			moves = append(moves, move{name: key.name, from: Replaced(to, gone, ecosystem), to: to, ecosystem: ecosystem})
		}
	}
	slices.SortFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.to, b.to), cmp.Compare(a.from, b.from))
	})
	return slices.Compact(moves)
}

func versionsIn(file deps.File) (all, direct map[usage]map[string]bool) {
	all, direct = map[usage]map[string]bool{}, map[usage]map[string]bool{}
	note := func(in map[usage]map[string]bool, key usage, version string) {
		if in[key] == nil {
			in[key] = map[string]bool{}
		}
		in[key][version] = true
	}
	for _, p := range file.Packages {
		note(all, usage{name: p.Name}, p.Version)
	}
	for _, use := range file.Direct {
		note(direct, usage{use.By, use.Name}, use.Version)
	}
	return all, direct
}

// readLocks compares each lock file's two versions.
func (c *changes) readLocks(edits []deps.Edit) {
	for _, edit := range edits {
		if !edit.Readable() {
			continue
		}
		allBefore, directBefore := versionsIn(edit.Before)
		allAfter, directAfter := versionsIn(edit.After)
		for _, m := range movesBetween(allBefore, allAfter, edit.Ecosystem) {
			c.locked[lockKey(m.name)] = append(c.locked[lockKey(m.name)], m)
		}
		for _, m := range movesBetween(directBefore, directAfter, edit.Ecosystem) {
			if m.from != "" {
				c.direct = append(c.direct, m)
			}
		}
		if from, to := edit.Before.Format, edit.After.Format; from != "" && to != "" && distance(from, to) >= major {
			c.direct = append(c.direct, move{name: formatName, from: from, to: to, ecosystem: edit.Ecosystem})
		}
	}
	if len(c.direct) > 10*maxEntries {
		c.direct, c.partial = c.direct[:10*maxEntries], true
	}
}

// checkLocks follows a named dependency into the lock files.
func (r *reading) checkLocks(e *entry, seen changes) {
	if e.removed {
		return
	}
	moves := seen.locked[lockKey(e.name)]
	arrived := slices.ContainsFunc(moves, func(m move) bool { return reaches(m.to, e.to) })
	found := e.from != ""
	for _, m := range moves {
		switch s := r.measure(claim{from: m.from, to: m.to}); {
		case !found && s.measured() && (!arrived || reaches(m.to, e.to)):
			if s > e.size || e.from == "" {
				e.from, e.to = m.from, m.to
			}
			e.size = max(e.size, s)
		case found && !arrived && bare(m.from) == bare(e.from):
			r.follow(e, m.to)
		}
	}
}

// checkDirect counts each direct dependency that moves in a lock file, named or not. Other packages there are transitive.
func (r *reading) checkDirect(moves []move) {
	for _, m := range moves {
		s := measure(m.from, m.to, m.ecosystem)
		entries := r.named(m.name)
		if exact := reaching(entries, m.to); len(exact) > 0 {
			entries = exact
		}
		for _, e := range entries {
			e.from, e.size = cmp.Or(e.from, m.from), max(e.size, s)
		}
		if len(entries) > 0 || s == silent {
			continue
		}
		r.addUnnamed(m, s)
		// Renovate's subject can name a group, as in "react monorepo".
		for _, e := range reaching(r.entries, m.to) {
			if strings.Contains(e.name, " ") && e.from == "" {
				e.size = max(e.size, s)
			}
		}
	}
}

// checkToolchain counts a newer Go that the bot does not name. Everyone who builds the module would need it.
func (r *reading) checkToolchain(moves []move, said statements) {
	for _, m := range moves {
		if slices.ContainsFunc(said.all(), func(c claim) bool { return goNames.MatchString(c.name) && reaches(m.to, c.to) }) {
			continue
		}
		switch s := measure(m.from, m.to, ""); {
		case m.from == "" || s == minor:
			r.addUnnamed(m, major)
		case s != silent:
			r.addUnnamed(m, s)
		}
	}
}

// checkNamedMoves doubts a text whose dependencies all stay where they were, while others move.
func (r *reading) checkNamedMoves(seen changes) {
	others := len(seen.locked) > 0 || len(seen.direct) > 0 || slices.ContainsFunc(seen.manifests, func(m move) bool { return !m.loose })
	if others && len(r.entries) > 0 && !slices.ContainsFunc(r.entries, seen.shows) {
		r.floor = max(r.floor, unknown)
	}
}

// shows reports whether the files move the dependency, perhaps under a longer or shorter name.
func (c changes) shows(e *entry) bool {
	name := lockKey(e.name)
	return e.removed || len(c.locked[name]) > 0 || slices.ContainsFunc(slices.Concat(c.manifests, c.direct), func(m move) bool {
		alike := strings.Contains(name, " ") || strings.Contains(name, lockKey(m.name)) || strings.Contains(lockKey(m.name), name)
		return m.concerns(e.name) || reaches(m.to, e.to) && (m.loose || alike)
	})
}
