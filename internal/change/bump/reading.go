package bump

import (
	"slices"
	"strings"
)

// maxEntries bounds the work of matching sources with each other.
const maxEntries = 1000

// entry is a dependency with the worst that any source says of it.
type entry struct {
	claim
	// floor comes from text that others can edit. It raises a size and never establishes one.
	floor size
	// swapped marks a dependency whose version is swapped in a file that is no manifest.
	swapped bool
}

type unnamedMove struct {
	move
	size size
}

// reading reconciles the sources.
type reading struct {
	ecosystem string
	entries   []*entry
	// unnamed holds what moves although the bot's text leaves it out.
	unnamed []unnamedMove
	floor   size
	refresh bool
	// group reports a subject that announces updates without naming them.
	group bool
}

// sameName allows for letter case and for the separators that Python treats alike.
func sameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	return strings.EqualFold(a, b) || strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

var separators = strings.NewReplacer("_", "-", ".", "-")

func (r *reading) named(name string) []*entry {
	var found []*entry
	for _, e := range r.entries {
		if sameName(e.name, name) {
			found = append(found, e)
		}
	}
	return found
}

func (r *reading) add(c claim) {
	if len(r.entries) < maxEntries {
		r.entries = append(r.entries, &entry{claim: c})
	} else {
		r.floor = max(r.floor, unknown)
	}
}

func (r *reading) addUnnamed(m move, s size) {
	if len(r.unnamed) >= maxEntries {
		r.floor = max(r.floor, unknown)
	} else if !slices.ContainsFunc(r.unnamed, func(u unnamedMove) bool { return u.name == m.name && u.from == m.from && u.to == m.to }) {
		r.unnamed = append(r.unnamed, unnamedMove{m, s})
	}
}

func (r *reading) measure(c claim) size { return measure(c.from, c.to, r.ecosystem) }

// establish builds the entries from sources that only the bot can write.
func (r *reading) establish(said statements, seen changes) {
	for _, c := range said.claims {
		if c.from != "" && c.to != "" {
			r.addMove(c)
		}
	}
	for _, c := range said.claims {
		if c.from == "" || c.to == "" {
			r.addPartial(c)
		}
	}
	if r.refresh = said.refresh; r.refresh && seen.beyondLocks {
		r.floor = max(r.floor, unknown)
	}

	r.group = said.group
	listed := len(r.entries) > 0
	if !listed {
		r.takeFromDiff(said.headlines, seen)
	}
	for _, h := range said.headlines {
		r.addHeadline(h)
	}
	r.checkNamedMoves(seen)
	others := r.checkManifests(seen.manifests)
	for _, e := range r.entries {
		r.checkLocks(e, seen)
	}
	r.checkDirect(seen.direct)
	r.checkToolchain(seen.toolchain, said)
	for _, m := range others {
		// A lock file knows the installed version, where a manifest has only a range.
		if !slices.ContainsFunc(r.unnamed, func(u unnamedMove) bool { return sameName(u.name, m.name) }) {
			r.addUnnamed(m, measure(m.from, m.to, m.ecosystem))
		}
	}
	for _, e := range r.entries {
		// Dependabot calls 0.3 to 0.4 minor, and 0.0.3 to 0.0.4 a patch.
		if e.from == "" && (e.size == minor && strings.HasPrefix(bare(e.to), "0.") || e.size == patch && strings.HasPrefix(bare(e.to), "0.0.")) {
			e.size = major
		}
	}
}

func (r *reading) addMove(c claim) {
	c.size = max(c.size, r.measure(c))
	for _, e := range r.named(c.name) {
		if bare(e.from) == bare(c.from) && bare(e.to) == bare(c.to) {
			e.size = max(e.size, c.size)
			return
		}
	}
	r.add(c)
}

// addPartial takes in a claim that lacks a version, as the metadata block's always do.
func (r *reading) addPartial(c claim) {
	entries := r.named(c.name)
	if c.removed {
		if !slices.ContainsFunc(entries, func(e *entry) bool { return e.removed }) {
			r.add(c)
		}
		return
	}
	if len(entries) == 0 {
		r.add(c)
		return
	}
	if exact := reaching(entries, c.to); len(exact) > 0 {
		entries = exact
	}
	for _, e := range entries {
		if e.removed {
			continue
		}
		// With no versions on either side, nothing shows that the two are one move.
		if e.from == "" && (e.size == silent) != (c.size == silent) {
			r.add(c)
			return
		}
		e.size = max(e.size, c.size)
		r.follow(e, c.to)
	}
}

func reaching(entries []*entry, target string) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !reaches(e.to, target) })
}

// beyond sizes the move to a target that lies past the entry's own. Stale sources name one short of it.
func (r *reading) beyond(e *entry, target string) size {
	floor := func(text string) string {
		if isRange(text) {
			return Lowest(text, r.ecosystem)
		}
		return bare(text)
	}
	step := measure(floor(e.to), floor(target), r.ecosystem)
	if reaches(e.to, target) || !step.measured() || step == downgrade {
		return silent
	}
	if whole := measure(floor(e.from), floor(target), r.ecosystem); whole.measured() {
		return max(step, whole)
	}
	return step
}

// follow takes the entry on to a target that lies past its own.
func (r *reading) follow(e *entry, target string) {
	further := r.beyond(e, target)
	e.size = max(e.size, further)
	retarget := further != silent
	// The target is part of the Key, and stored keys have a range in it only if its last term is a major further.
	if isRange(e.to) || isRange(target) {
		step := measure(lastTerm(e.to), lastTerm(target), r.ecosystem)
		retarget = !reaches(e.to, target) && (step == major || step == prerelease)
	}
	if retarget {
		e.to = target
	}
}

// addHeadline checks Renovate's subject against the entries.
func (r *reading) addHeadline(h claim) {
	if len(r.named(h.name)) > 0 {
		h.size = silent
		r.addPartial(h)
	} else if len(reaching(r.entries, h.to)) == 0 {
		r.add(h)
	}
}

// takeFromDiff lists the dependencies of a pull request whose trusted text has no list.
func (r *reading) takeFromDiff(headlines []claim, seen changes) {
	single := false
	for _, h := range headlines {
		if slices.ContainsFunc(seen.manifests, func(m move) bool { return m.concerns(h.name) }) {
			single = true
		}
	}
	for _, m := range seen.manifests {
		if m.indirect && !slices.ContainsFunc(headlines, func(h claim) bool { return m.concerns(h.name) || reaches(m.to, h.to) }) && (single || seen.hasDirect()) {
			continue
		}
		c := claim{name: m.name, from: m.from, to: m.to}
		for _, h := range headlines {
			if m.concerns(h.name) || m.loose && reaches(m.to, h.to) {
				c.name, c.size = h.name, h.size
			}
		}
		r.addMove(c)
	}
	// A group is known only through the diff, so all of it must be understood.
	if len(r.entries)+len(seen.direct) > 0 && (seen.partial || seen.unexplained && !single) {
		r.floor = max(r.floor, unknown)
	}
}

// checkManifests raises the reading where a manifest moves further than the text says. It returns the moves that no entry stands for.
func (r *reading) checkManifests(moves []move) (others []move) {
	stated := slices.Clone(r.entries)
	worst := silent
	for _, e := range stated {
		worst = max(worst, e.size)
	}
	for _, m := range moves {
		s := measure(m.from, m.to, r.ecosystem)
		if !s.measured() {
			continue
		}
		var entries []*entry
		for _, e := range stated {
			if !e.removed && (m.concerns(e.name) || m.loose && e.from != "" && bare(e.from) == bare(m.from)) {
				entries = append(entries, e)
			}
		}
		if len(entries) == 0 {
			switch {
			case m.indirect || m.ecosystem == "":
			case !m.loose && s > worst:
				r.addMove(claim{name: m.name, from: m.from, to: m.to})
			case !m.loose || s > worst:
				others = append(others, m)
			}
			continue
		}
		if exact := reaching(entries, m.to); len(exact) > 0 {
			entries = exact
			// The old range already admitted the installed version, which the text names.
			if m.caret && s == minor && exact[0].from != "" {
				continue
			}
		}
		for _, e := range entries {
			if e.from == "" {
				e.from, e.to = m.from, m.to
			} else {
				r.follow(e, m.to)
			}
			e.size = max(e.size, s)
		}
	}
	return others
}

// raise applies text that a writer may have edited. It changes no name or version, so it cannot change a Key.
func (r *reading) raise(said statements) {
	if said.refresh {
		r.floor = max(r.floor, lockfile)
	}
	for _, c := range said.all() {
		s := c.size
		if c.from != "" && c.to != "" {
			s = max(s, r.measure(c))
		}
		entries := r.named(c.name)
		if len(entries) == 0 {
			r.floor = max(r.floor, s)
		}
		if exact := reaching(entries, c.to); len(exact) > 0 {
			entries = exact
		}
		for _, e := range entries {
			e.floor = max(e.floor, s, r.beyond(e, c.to))
		}
	}
}
