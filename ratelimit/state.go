package ratelimit

import (
	"slices"
	"time"
)

// An instant is the time since 1970: compact to store, and plain to add to.
type instant = time.Duration

func instantOf(t time.Time) instant { return instant(t.UnixNano()) }
func timeOf(i instant) time.Time    { return time.Unix(0, int64(i)).UTC() }

const (
	rest = iota
	graphql
	writes
	content
	budgetCount
)

var budgetNames = [budgetCount]string{"rest", "graphql", "writes", "content"}

const (
	concurrencyName = "concurrency"
	secondaryName   = "secondary"

	// GitHub allows 100 requests at once. The last few places are for clicks.
	maxInFlight   = 50
	clickInFlight = 4

	leaseLife = time.Minute
)

// tokens is an amount in each budget.
type tokens [budgetCount]int

// A meter is one budget's arithmetic.
type meter interface {
	// size is the limit, or 0 if there is none.
	size() int
	period() time.Duration
	// interval is the time between requests that would just use the limit up.
	interval() time.Duration
	left(now instant) (n int, reset instant)
	// ready is when need can be spent with keep left over and held already promised.
	ready(now instant, need, keep, held int, click bool) instant
}

// reserve is what only clicks may spend. It is small enough for a backlog to
// use 95% of the limit, so a limit under 30 has none, and there a waiting
// click gets the next token.
func reserve(limit int) int { return min(limit/30, 50) }

// state is all that is known of one installation, and all that replicas share.
type state struct {
	Version int                          `json:"v"`
	REST    bucket                       `json:"rest,omitzero"`
	GraphQL bucket                       `json:"graphql,omitzero"`
	Writes  window                       `json:"writes,omitzero"`
	Content window                       `json:"content,omitzero"`
	Leases  []lease                      `json:"leases,omitempty"`
	Pause   pause                        `json:"pause,omitzero"`
	Queues  [lineCount][priorities]queue `json:"queues,omitzero"`

	now instant
}

// A lease holds tokens for a request in flight or for an admitted job. It runs
// out, so that a replica's crash does not lose them.
type lease struct {
	ID      uint64  `json:"id"`
	Tokens  tokens  `json:"n"`
	Flying  bool    `json:"flying,omitempty"`
	Expires instant `json:"exp"`
}

// A claim asks for a lease.
type claim struct {
	id uint64
	// admission is the lease to draw on first, if any.
	admission uint64
	priority  Priority
	tokens    tokens
	flying    bool
}

// A block is why a claim must wait, and the earliest that could change.
type block struct {
	line   int
	budget string
	ready  instant
	need   int
}

func (s *state) meter(b int) meter {
	return [budgetCount]meter{&s.REST, &s.GraphQL, &s.Writes, &s.Content}[b]
}

// advance applies the passing of time.
func (s *state) advance(config Config) {
	s.now = instantOf(config.now())
	s.Writes.limit, s.Writes.length = max(config.WritesPerMinute, 0), time.Minute
	s.Content.limit, s.Content.length = max(config.ContentPerHour, 0), time.Hour
	s.Leases = slices.DeleteFunc(s.Leases, func(l lease) bool {
		if l.Expires <= s.now && l.Flying {
			s.Writes.spend(l.Expires, l.Tokens[writes])
			s.Content.spend(l.Expires, l.Tokens[content])
		}
		return l.Expires <= s.now
	})
	s.REST.advance(s.now)
	s.GraphQL.advance(s.now)
	s.Writes.advance(s.now)
	s.Content.advance(s.now)
	s.forgetIdleQueues()
}

type holdings struct {
	flying, aside tokens
	requests      int
	// quiet is how long ago a lease was last taken or drawn on.
	quiet time.Duration
}

func (s *state) holdings() holdings {
	h := holdings{quiet: leaseLife}
	for _, l := range s.Leases {
		sum := &h.aside
		if l.Flying {
			sum = &h.flying
			h.requests++
		}
		for b, n := range l.Tokens {
			sum[b] += n
		}
		h.quiet = min(h.quiet, s.now-(l.Expires-leaseLife))
	}
	return h
}

// take grants the claim whole, or changes nothing and says what blocks it.
func (s *state) take(c claim) (block, bool) {
	if s.now < s.Pause.Until {
		return block{line: pauseLine, budget: s.Pause.Budget, ready: s.Pause.Until}, true
	}
	admission := slices.IndexFunc(s.Leases, func(l lease) bool { return l.ID == c.admission })
	var drawn, fresh tokens
	for b, n := range c.tokens {
		if admission >= 0 {
			drawn[b] = min(n, s.Leases[admission].Tokens[b])
		}
		fresh[b] = n - drawn[b]
	}
	held := s.holdings()
	fresh = s.fit(fresh, c.priority, held)
	if block, blocked := s.check(c, fresh, held); blocked {
		return block, true
	}
	granted := lease{ID: c.id, Flying: c.flying, Expires: s.now + leaseLife}
	for b := range budgetCount {
		granted.Tokens[b] = drawn[b] + fresh[b]
		s.served(b, c.priority, fresh[b])
		if admission >= 0 {
			s.Leases[admission].Tokens[b] -= drawn[b]
			s.Leases[admission].Expires = granted.Expires
		}
	}
	s.Leases = append(s.Leases, granted)
	return block{}, false
}

// fit cuts a need to what could ever be granted, and a click's to what is there now.
func (s *state) fit(need tokens, p Priority, held holdings) tokens {
	for b := range need {
		m := s.meter(b)
		if m.size() == 0 {
			continue
		}
		most := m.size() - reserve(m.size())
		if p == Click {
			left, _ := m.left(s.now)
			most = max(left-held.flying[b]-held.aside[b], 1)
		}
		need[b] = min(need[b], most)
	}
	return need
}

// check finds the budget that blocks the claim for longest.
func (s *state) check(c claim, need tokens, held holdings) (block, bool) {
	click := c.priority == Click
	longest := block{ready: s.now}
	busy := ""
	for b, n := range need {
		m := s.meter(b)
		if n == 0 || m.size() == 0 {
			continue
		}
		keep, outranked := s.precedence(b, c.priority)
		ready := m.ready(s.now, n, keep, held.flying[b], click)
		if outranked {
			ready = max(ready, s.now+overbooking*s.step(b, n))
		}
		if ready > longest.ready {
			longest = block{line: b, budget: budgetNames[b], ready: ready, need: n}
		}
		// What others may yet cost is known when they are done, so it is no reason to wait for the reset.
		others := held.flying[b] + held.aside[b]
		if m.ready(s.now, n, keep, others, click) > s.now || b == graphql && !click && others > 0 && s.GraphQL.couldOverrun(n+others) {
			busy = budgetNames[b]
		}
	}
	if longest.ready > s.now {
		return longest, true
	}
	if c.flying && held.requests >= maxInFlight-clickInFlight && (!click || held.requests >= maxInFlight) {
		busy = concurrencyName
	}
	// Holders that have gone quiet may have crashed, so ask less and less often.
	retry := min(max(held.quiet, 50*time.Millisecond), 2*time.Second)
	return block{line: busyLine, budget: busy, ready: s.now + retry}, busy != ""
}

func (s *state) drop(id uint64) {
	s.Leases = slices.DeleteFunc(s.Leases, func(l lease) bool { return l.ID == id })
}

// finish ends a request's lease and learns from its outcome. Writes are dated
// now, the latest that GitHub can have counted them, so that no delay on the
// network can squeeze two windows together.
func (s *state) finish(id uint64, cost tokens, o outcome) {
	flying := s.holdings().flying
	s.drop(id)
	s.Writes.spend(s.now, cost[writes])
	s.Content.spend(s.now, cost[content])
	if cost[rest] > 0 {
		s.correct(rest, &s.REST, o)
	}
	if cost[graphql] > 0 {
		s.GraphQL.learnCost(s.correct(graphql, &s.GraphQL, o), flying[graphql])
	}
	s.Pause.observe(s.now, cost, o)
}

// correct is [bucket.observe]. If the budget comes back early, those who sleep
// until the old reset lose their places, so that nobody lines up behind them.
func (s *state) correct(line int, b *bucket, o outcome) (fell int) {
	before := *b
	fell = b.observe(s.now, o)
	if s.now < before.Reset && (b.Remaining > before.Remaining || b.Reset < before.Reset) {
		for p, q := range s.Queues[line] {
			if q.Last >= before.Reset {
				s.Queues[line][p] = queue{}
			}
		}
	}
	return fell
}

// A pause stops a whole installation after GitHub has refused it.
type pause struct {
	Until  instant `json:"until"`
	Budget string  `json:"budget"`
	// Strikes counts refusals in a row, and Write says whether the last was of a write.
	Strikes int  `json:"strikes,omitempty"`
	Write   bool `json:"write,omitempty"`
}

const (
	firstPause = time.Minute
	// maxDoublings stops the growth at 16 minutes.
	maxDoublings = 4
)

func (p *pause) observe(now instant, cost tokens, o outcome) {
	// Requests that were in flight together are refused together: one strike.
	fresh := o.sent >= p.Until
	if !o.limited {
		// A read that passes says nothing of a limit on writes.
		if fresh && o.succeeded && (cost[writes] > 0 || !p.Write) {
			*p = pause{}
		}
		return
	}
	if fresh {
		p.Strikes++
		p.Write = cost[writes] > 0
	}
	until, budget := now+firstPause<<min(max(p.Strikes-1, 0), maxDoublings), secondaryName
	if o.quota.limit > 0 && o.quota.remaining == 0 && o.quota.reset+resetMargin > now {
		until, budget = min(o.quota.reset, now+time.Hour)+resetMargin, budgetNames[rest]
		if cost[graphql] > 0 {
			budget = budgetNames[graphql]
		}
	}
	if o.retryAfter > 0 {
		until = now + o.retryAfter
	}
	if until > p.Until {
		p.Until, p.Budget = until, budget
	}
}
