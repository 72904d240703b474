package ratelimit

import (
	"cmp"
	"slices"
	"time"
)

const (
	// GitHub allows 100 requests at once. The last few of ours are for urgent work.
	maxInFlight    = 50
	urgentInFlight = 4
	// spacing keeps those who wait for one moment from all waking in it.
	spacing = 5 * time.Millisecond
	// A wait behind others that is longer than this is looked at again halfway, since some of them will drop out.
	shortWait = 4 * time.Second
)

// A claim asks for a lease.
type claim struct {
	id uint64
	// admission is the lease to draw on first, if any.
	admission uint64
	priority  Priority
	waiter    Waiter
	tokens    tokens
	flying    bool
}

// A turn is a claim, weighed against the state as it is now.
type turn struct {
	claim
	// need is what no admission covers.
	need  tokens
	held  holdings
	at    position
	ahead ahead
}

// A block is why a claim must wait, and the earliest that could change.
type block struct {
	budget int
	name   string
	ready  instant
	// busy means that it waits only for requests in flight, or for tokens that may yet be given back.
	busy bool
}

func (s *state) turnOf(c claim, need tokens) turn {
	t := turn{claim: c, held: s.holdings(), at: s.Lines.find(c, s.now)}
	t.need = s.fit(need, t)
	t.ahead = s.Lines.ahead(t.at, s.Minute.load(t.need), s.now)
	return t
}

// take grants the claim whole, or changes nothing and says what blocks it.
func (s *state) take(c claim) (turn, block, bool) {
	admission := slices.IndexFunc(s.Leases, func(l lease) bool { return l.ID == c.admission })
	var drawn, fresh tokens
	for b, n := range c.tokens {
		if admission >= 0 {
			drawn[b] = min(n, s.Leases[admission].Tokens[b])
		}
		fresh[b] = n - drawn[b]
	}
	t := s.turnOf(c, fresh)
	if block := s.check(t, t.ahead.soon); block.ready > s.now {
		return t, block, false
	}
	if t.need != (tokens{}) {
		s.Lines.serve(t.at, s.Minute.load(t.need))
	}
	granted := lease{ID: c.id, Tokens: drawn.plus(t.need), Flying: c.flying, Expires: s.now + leaseLife}
	if admission >= 0 {
		for b, n := range drawn {
			s.Leases[admission].Tokens[b] -= n
		}
		s.Leases[admission].Expires = granted.Expires
	}
	s.Leases = append(s.Leases, granted)
	return t, block{}, true
}

// fit cuts a need to what could ever be granted, and a lone urgent one's to what is there now.
func (s *state) fit(need tokens, t turn) tokens {
	for b := range need {
		m := s.counted(b)
		if m.size() == 0 {
			continue
		}
		most := m.size() - m.reserve()
		if t.priority.urgent() && t.at.index == 0 {
			left, _ := m.left(s.now)
			most = max(left-t.held.flying[b]-t.held.aside[b]-s.forStops(b, t.priority), 1)
		}
		need[b] = min(need[b], most)
	}
	return need
}

// forStops is the part of a reserve that clicks must leave. Nothing that stops a merge creates content.
func (s *state) forStops(b int, p Priority) int {
	if p != Click || b == content || b == writes && s.Writes.refillsSoon(s.now) {
		return 0
	}
	return min(s.meter(b).reserve()/2, 5)
}

// check finds what blocks a turn for longest, if others get the tokens in before.
func (s *state) check(t turn, before tokens) block {
	// Every request takes CPU time, so that is the budget of a wait that all share.
	longest, busy := block{budget: cpu, ready: s.now}, block{budget: cpu}
	urgent := t.priority.urgent() || t.ahead.amongUrgent
	kept, flying, held := s.Minute.load(before), s.Minute.load(t.held.flying), s.Minute.load(t.held.flying.plus(t.held.aside))
	// The quickest requests answer first, so those still out may well take longer than usual.
	held[cpu], held[graphqlCPU] = 2*held[cpu], 2*held[graphqlCPU]
	for b, n := range s.Minute.load(t.need) {
		m := s.meter(b)
		// CPU time is only a guess, which is no reason to keep a person waiting.
		if n == 0 || m.size() == 0 || t.priority.urgent() && b >= cpu {
			continue
		}
		if b >= budgetCount {
			n = min(n, m.size()-m.reserve())
		}
		keep := kept[b] + s.forStops(b, t.priority)
		if ready := m.ready(s.now, n, keep, flying[b], urgent); ready > longest.ready {
			longest = block{budget: b, name: budgetNames[b], ready: ready}
		}
		// What others may yet cost is known when they are done, so it is no reason to wait for the reset.
		if m.ready(s.now, n, keep, held[b], urgent) > s.now || b == graphql && !urgent && held[b] > 0 && s.GraphQL.couldOverrun(n+held[b]) {
			busy = block{budget: b, name: budgetNames[b], busy: true}
		}
	}
	if until, name := s.Pause.end(t.claim); until > s.now && until >= longest.ready {
		longest.name, longest.ready = name, until
	}
	if first, waits := s.Lines.pressing(); waits && t.priority == Courtesy && t.need != (tokens{}) && longest.ready == s.now {
		longest = block{budget: first.budget, name: budgetNames[first.budget], ready: max(first.due, s.now+time.Second)}
	}
	if t.flying && t.held.requests >= maxInFlight-urgentInFlight && (!urgent || t.held.requests >= maxInFlight) {
		busy.name, busy.busy = concurrencyName, true
	}
	if longest.ready > s.now || !busy.busy {
		return longest
	}
	// Holders that have gone quiet may have crashed, so ask less and less often.
	busy.ready = s.now + min(max(t.held.quiet, 50*time.Millisecond), 2*time.Second)
	return busy
}

// forecast is when a turn will come if all who are ahead of it take theirs, and when to look again.
func (s *state) forecast(t turn) (served block, look instant) {
	alone, served := s.check(t, tokens{}).ready, s.check(t, t.ahead.all)
	served.ready = max(served.ready, alone+time.Duration(t.ahead.count)*spacing)
	if behind := served.ready - alone; behind > shortWait {
		return served, served.ready - behind/2
	}
	return served, served.ready
}

// enqueue gives a blocked turn its place in line, and its appointment.
func (s *state) enqueue(t turn) *WaitError {
	served, look := s.forecast(t)
	if t.priority != Courtesy {
		s.Lines.keep(t.at, place{Waiter: t.waiter, need: t.need, budget: served.budget, due: look})
	}
	return &WaitError{Until: timeOf(look), Budget: served.name, Estimate: timeOf(served.ready)}
}

// expected describes a waiter's most urgent place, or is nil.
func (s *state) expected(w Waiter) *WaitError {
	for i, l := range s.Lines {
		for _, p := range l.Places {
			if p.Waiter == w {
				served, _ := s.forecast(s.turnOf(claim{priority: priorityIn(i), waiter: w, tokens: p.need}, p.need))
				return &WaitError{Until: timeOf(p.due), Budget: cmp.Or(served.name, budgetNames[p.budget]), Estimate: timeOf(max(served.ready, p.due))}
			}
		}
	}
	return nil
}
