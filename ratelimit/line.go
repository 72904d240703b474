package ratelimit

import (
	"slices"
	"time"
)

const (
	// yieldRatio is how many turns go to earlier lines for each of a later one.
	yieldRatio = 9
	// Tokens are kept for a waiter only this close to its appointment. Further
	// from it they would lie idle, and the waiter may never come back.
	punctuality = 5 * time.Second
	// grace is how long a place is kept after its appointment.
	grace = 30 * time.Second
	// After so many missed appointments in a row, the rest of a line is taken to be gone too.
	maxMissed = 10
	// maxPlaces bounds the state. Those who find a line full wait behind it without a place.
	maxPlaces = 5000
)

// Each priority has a line for each kind of work, so that a pull request can
// be read while it waits to merge. Work that is further along goes first.
const (
	creating = iota
	writing
	reading
	kinds
)

func lineOf(p Priority, need tokens) int {
	switch first := p.rank() * kinds; {
	case need[content] > 0:
		return first + creating
	case need[writes] > 0:
		return first + writing
	default:
		return first + reading
	}
}

func priorityIn(line int) Priority { return byUrgency[line/kinds] }

// lines hold all who wait, the most urgent line first.
type lines [priorities * kinds]line

type line struct {
	// Places are in the order of service.
	Places places `json:"places,omitempty"`
	// Passed counts the turns of earlier lines since this one's last.
	Passed int `json:"passed,omitempty"`
	// Missed counts the places that have lapsed since a waiter last came back.
	Missed int `json:"missed,omitempty"`
}

type place struct {
	Waiter
	// round makes repositories take turns: each has at most one place in a round.
	round int
	need  tokens
	// budget is the one that it waits for longest. It is in the way only of those who need that one.
	budget int
	// due is when it was told to come back.
	due instant
}

func (ls *lines) advance(now instant) {
	for i := range ls {
		l := &ls[i]
		before := len(l.Places)
		l.Places = slices.DeleteFunc(l.Places, func(p place) bool { return p.due+grace < now })
		if l.Missed += before - len(l.Places); l.Missed >= maxMissed || len(l.Places) == 0 {
			*l = line{}
		}
	}
}

// A position is where a waiter stands in its line, or would if it joined.
type position struct {
	line, index, round int
	joined             bool
}

func (ls *lines) find(c claim, now instant) position {
	at := position{line: lineOf(c.priority, c.tokens)}
	places := ls[at.line].Places
	for i, p := range places {
		// Waiters without a name are alike, so one that arrives stands for the first that is expected.
		if p.Waiter == c.waiter && (c.waiter != Waiter{} || p.due <= now) {
			return position{at.line, i, p.round, true}
		}
		// Nobody joins the round that is being served, which would then never end.
		if i == 0 || p.Repo == c.waiter.Repo {
			at.round = p.round + 1
		}
		if p.round <= at.round {
			at.index = i + 1
		}
	}
	return at
}

// ahead sums up the waiters who go first.
type ahead struct {
	count int
	// all is what they need, and soon the part of it that is kept for them now.
	all, soon tokens
	// amongUrgent marks a turn that a flood of urgent work must give up, along with the reserve that it lives on.
	amongUrgent bool
}

// add counts up to most of the places that wait for a budget in uses, and returns how many it did.
func (a *ahead) add(places places, uses load, most int, now instant) (added int) {
	for _, p := range places {
		if added == most {
			break
		}
		if uses[p.budget] == 0 {
			continue
		}
		// The first always counts, or smaller needs could pass it for ever.
		if a.all = a.all.plus(p.need); added == 0 || (p.due-now).Abs() <= punctuality {
			a.soon = a.soon.plus(p.need)
		}
		added++
	}
	a.count += added
	return added
}

// yields reports whether later lines get their turns from this one. A few clicks make way for nobody.
func (ls *lines) yields(line int) bool {
	p := priorityIn(line)
	return !p.urgent() || p == Click && len(ls[line].Places) > yieldRatio
}

func (ls *lines) ahead(at position, uses load, now instant) (a ahead) {
	own := a.add(ls[at.line].Places[:at.index], uses, maxPlaces, now)
	turns := max(yieldRatio*(own+1)-ls[at.line].Passed, 0)
	for i, l := range ls {
		switch {
		case i < at.line && !ls.yields(i):
			a.add(l.Places, uses, maxPlaces, now)
		case i < at.line:
			a.amongUrgent = a.amongUrgent || turns == 0 && priorityIn(i) == Click && uses[l.Places[0].budget] > 0
			turns -= a.add(l.Places, uses, turns, now)
		case i > at.line && ls.yields(at.line):
			a.add(l.Places, uses, (own+l.Passed)/yieldRatio, now)
		}
	}
	return a
}

// pressing returns the first place from Stop to Merge, if there is one.
func (ls *lines) pressing() (place, bool) {
	for _, l := range ls[:Status.rank()*kinds] {
		if len(l.Places) > 0 {
			return l.Places[0], true
		}
	}
	return place{}, false
}

// keep gives a waiter its place, or renews it.
func (ls *lines) keep(at position, p place) {
	p.round = at.round
	switch l := &ls[at.line]; {
	case at.joined:
		l.Places[at.index], l.Missed = p, 0
	case len(l.Places) < maxPlaces:
		l.Places = slices.Insert(l.Places, at.index, p)
	}
}

// serve notes that a waiter has had its turn.
func (ls *lines) serve(at position, uses load) {
	l := &ls[at.line]
	if l.Passed = 0; at.joined {
		l.Places, l.Missed = slices.Delete(l.Places, at.index, at.index+1), 0
	}
	for i := at.line + 1; i < len(ls); i++ {
		if slices.ContainsFunc(ls[i].Places, func(p place) bool { return uses[p.budget] > 0 }) {
			ls[i].Passed = min(ls[i].Passed+1, yieldRatio)
		}
	}
}
