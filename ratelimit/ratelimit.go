// Package ratelimit keeps the App inside GitHub's limits, as HTTP transport
// middleware. Each installation has four budgets: GitHub's own for REST and
// for GraphQL, learnt from its responses, and the configured ones for writes
// and for content, which GitHub enforces and does not report.
//
// Nothing here sleeps for long. Work that must wait gets a [WaitError], which
// says when to come back.
package ratelimit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Config sets up a Limiter.
type Config struct {
	// WritesPerMinute and ContentPerHour hold over any window of that length. Zero is no limit.
	WritesPerMinute, ContentPerHour int
	// Ledger shares the budgets between replicas. Nil keeps them in memory.
	Ledger Ledger

	// now is the clock. Nil is time.Now.
	now func() time.Time
}

// Limiter holds the budgets of every installation. It is safe for concurrent use.
type Limiter struct {
	config Config

	mu     sync.Mutex
	states map[int64]*state
	// turns admits one call to the Ledger at a time for each installation.
	turns map[int64]chan struct{}
}

// New returns a Limiter.
func New(config Config) *Limiter {
	if config.now == nil {
		config.now = time.Now
	}
	return &Limiter{config: config, states: map[int64]*state{}, turns: map[int64]chan struct{}{}}
}

// Priority orders work when a budget is short.
type Priority int

// The priorities, most urgent first. A waiting priority holds back those after
// it, which still get about a tenth of the budget so that none starves.
const (
	Click Priority = iota
	Merge
	Status
	Sweep

	priorities = iota
)

type priorityKey struct{}

// WithPriority sets the priority of requests and admissions made with the context. The default is Merge.
func WithPriority(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, min(max(p, Click), Sweep))
}

func priorityOf(ctx context.Context) Priority {
	if p, ok := ctx.Value(priorityKey{}).(Priority); ok {
		return p
	}
	return Merge
}

// WaitError says that GitHub did not act, and when to try again.
type WaitError struct {
	// Until is this caller's slot. Each refusal hands out another, so asking
	// again early lengthens the queue.
	Until time.Time
	// Budget is rest, graphql, writes, content, concurrency or secondary.
	Budget string
}

func (e *WaitError) Error() string {
	return fmt.Sprintf("waiting for GitHub's %s rate limit until %s", e.Budget, e.Until.UTC().Format(time.RFC3339))
}

// Need is what a job may spend. A merge is one each of REST, Writes and Content.
type Need struct{ REST, GraphQL, Writes, Content int }

// An admission belongs to one installation of one Limiter.
type admissionKey struct {
	limiter      *Limiter
	installation int64
}

// Admit sets aside what a job needs, so that it does not spend a read only to
// find no write left. Requests made with the returned context draw on that
// first, and release gives back the rest, as does a minute without a request.
//
// A need larger than a whole budget is cut to fit. A click is admitted while
// one token is left in each budget that it needs, so that it can at least be
// answered. After an error the context is ctx and release does nothing.
func (l *Limiter) Admit(ctx context.Context, installation int64, need Need) (_ context.Context, release func(), err error) {
	id, err := l.acquire(ctx, installation, claim{
		tokens: tokens{max(need.REST, 0), max(need.GraphQL, 0), max(need.Writes, 0), max(need.Content, 0)},
	})
	if err != nil {
		return ctx, func() {}, err
	}
	release = sync.OnceFunc(func() {
		l.settle(ctx, installation, func(s *state) { s.drop(id) })
	})
	return context.WithValue(ctx, admissionKey{l, installation}, id), release, nil
}

// Tokens that are only held, and places in flight, come back within moments,
// so they are worth a short wait in place.
const (
	busyTries = 4
	busySleep = 10 * time.Millisecond
)

// acquire takes a lease for the claim and returns its id.
func (l *Limiter) acquire(ctx context.Context, installation int64, c claim) (uint64, error) {
	c.id = rand.Uint64()
	c.priority = priorityOf(ctx)
	c.admission, _ = ctx.Value(admissionKey{l, installation}).(uint64)
	for try := 0; ; try++ {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		var wait *WaitError
		var again bool
		err := l.update(ctx, installation, func(s *state) {
			wait, again = nil, false
			switch block, blocked := s.take(c); {
			case !blocked:
			case block.line == busyLine && try < busyTries:
				again = true
			default:
				wait = s.enqueue(c.priority, block)
			}
		})
		switch {
		case err != nil:
			return 0, err
		case wait != nil:
			return 0, wait
		case !again:
			return c.id, nil
		}
		time.Sleep(busySleep)
	}
}

// settle records what has already happened, even if ctx has ended. A failure
// is not the caller's: the lease runs out and the next response corrects the rest.
func (l *Limiter) settle(ctx context.Context, installation int64, change func(*state)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = l.update(ctx, installation, change)
}

// Budget is the state of one limit.
type Budget struct {
	// Name is rest, graphql, writes or content.
	Name  string `json:"name"`
	Limit int    `json:"limit"`
	// Remaining leaves out what is in flight or set aside.
	Remaining int `json:"remaining"`
	// Reset is when the budget is whole again if nothing more is spent.
	Reset time.Time `json:"reset"`
}

// Budgets lists the installation's budgets that have a limit.
func (l *Limiter) Budgets(ctx context.Context, installation int64) ([]Budget, error) {
	var budgets []Budget
	err := l.update(ctx, installation, func(s *state) {
		budgets = nil
		held := s.holdings()
		for b := range budgetCount {
			if m := s.meter(b); m.size() > 0 {
				left, reset := m.left(s.now)
				budgets = append(budgets, Budget{budgetNames[b], m.size(), max(left-held.flying[b]-held.aside[b], 0), timeOf(reset)})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return budgets, nil
}
