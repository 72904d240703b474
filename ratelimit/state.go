package ratelimit

import (
	"slices"
	"time"
)

// An instant is the time since 1970: compact to store, and plain to add to.
type instant = time.Duration

func instantOf(t time.Time) instant { return instant(t.UnixNano()) }
func timeOf(i instant) time.Time    { return time.Unix(0, int64(i)).UTC() }

// The budgets that callers ask for and are shown.
const (
	rest = iota
	graphql
	writes
	content
	budgetCount
)

// The budgets whose use follows from those.
const (
	restPoints = budgetCount + iota
	graphqlPoints
	cpu
	graphqlCPU
	meterCount
)

var budgetNames = [meterCount]string{"rest", "graphql", "writes", "content", "points", "points", "cpu", "cpu"}

const (
	concurrencyName = "concurrency"
	secondaryName   = "secondary"

	leaseLife = time.Minute
)

// tokens is an amount in each budget that callers ask for, and load one in every budget.
type (
	tokens [budgetCount]int
	load   [meterCount]int
)

func (t tokens) plus(other tokens) tokens {
	for b, n := range other {
		t[b] += n
	}
	return t
}

// A meter is one budget's arithmetic.
type meter interface {
	// size is the most that can be spent at once, or 0 if there is no limit.
	size() int
	// reserve is what only urgent work may spend. It is small enough for a backlog
	// to use 95% of the limit, so a tiny limit has none, and there a click gets the next token.
	reserve() int
	// ready is when need can be spent, after keep for others and with held already promised.
	ready(now instant, need, keep, held int, urgent bool) instant
}

// A counter is a meter that can say what is left.
type counter interface {
	meter
	left(now instant) (n int, reset instant)
}

// state is all that is known of one installation, and all that replicas share.
type state struct {
	Version int     `json:"v"`
	REST    bucket  `json:"rest,omitzero"`
	GraphQL bucket  `json:"graphql,omitzero"`
	Writes  window  `json:"writes,omitzero"`
	Content window  `json:"content,omitzero"`
	Minute  minute  `json:"minute,omitzero"`
	Leases  []lease `json:"leases,omitempty"`
	Pause   pause   `json:"pause,omitzero"`
	Lines   lines   `json:"lines,omitzero"`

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

func (s *state) counted(b int) counter {
	return [budgetCount]counter{&s.REST, &s.GraphQL, &s.Writes, &s.Content}[b]
}

func (s *state) meter(b int) meter {
	m := &s.Minute
	return [meterCount]meter{&s.REST, &s.GraphQL, &s.Writes, &s.Content, &m.RESTPoints, &m.GraphQLPoints, &m.CPU, &m.GraphQLCPU}[b]
}

// advance applies the passing of time.
func (s *state) advance(config Config) {
	s.now = instantOf(config.now())
	s.REST.advance(s.now)
	s.GraphQL.advance(s.now)
	s.Writes.advance(s.now, writesShape(config.WritesPerMinute))
	s.Content.advance(s.now, contentShape(config.ContentPerHour))
	s.Minute.advance(s.now, config)
	s.Lines.advance(s.now)
	s.Leases = slices.DeleteFunc(s.Leases, func(l lease) bool {
		if l.Expires <= s.now && l.Flying {
			s.Writes.spend(l.Expires, l.Tokens[writes])
			s.Content.spend(l.Expires, l.Tokens[content])
		}
		return l.Expires <= s.now
	})
	// A lease that ran out long ago has left its window too.
	s.Writes.forget(s.now)
	s.Content.forget(s.now)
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
		*sum = sum.plus(l.Tokens)
		h.quiet = min(h.quiet, s.now-(l.Expires-leaseLife))
	}
	return h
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
	s.Minute.spend(s.now, cost, o.took)
	if cost[rest] > 0 {
		s.REST.observe(s.now, o)
	}
	if cost[graphql] > 0 {
		s.GraphQL.learnCost(s.GraphQL.observe(s.now, o), flying[graphql])
	}
	s.Pause.observe(s.now, cost, o)
}
