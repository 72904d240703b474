// Package ratelimit keeps the App inside GitHub's limits, as HTTP transport
// middleware. Each installation has four budgets: GitHub's own for REST and
// for GraphQL, learnt from its responses, and the configured ones for writes
// and for content, which GitHub enforces and does not report. Points a minute,
// CPU time and requests in flight are kept inside github.com's limits too.
//
// Nothing here sleeps for long. Work that must wait gets a place in line, by
// its [Priority], and a [WaitError], which says when to come back.
package ratelimit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
)

// Config sets up a Limiter.
type Config struct {
	// WritesPerMinute and ContentPerHour hold over any window of that length. Zero is no limit.
	// Points and CPU time are paced while WritesPerMinute is from 1 to 180, the most that github.com's points allow.
	WritesPerMinute, ContentPerHour int
	// Ledger shares the budgets between replicas. Nil keeps them in memory.
	Ledger Ledger

	// now is the clock. Nil is clock.Now.
	now func() time.Time
}

// Limiter holds the budgets of every installation. It is safe for concurrent use.
type Limiter struct {
	config Config

	mu      sync.Mutex
	states  map[int64]*state
	written map[int64]written
}

// New returns a Limiter.
func New(config Config) *Limiter {
	if config.now == nil {
		config.now = clock.Now
	}
	return &Limiter{config: config, states: map[int64]*state{}, written: map[int64]written{}}
}

// WaitError says that GitHub did not act, and when to try again.
type WaitError struct {
	// Until is when to ask again. A caller that is half a minute late loses its
	// place in line. Without a [Waiter], asking early lengthens the line.
	Until time.Time
	// Budget is rest, graphql, writes, content, points, cpu, concurrency or secondary.
	Budget string
	// Estimate is when the caller will be served if all who are ahead of it
	// take their turns and nothing more urgent comes. It is not before Until.
	Estimate time.Time
}

func (e *WaitError) Error() string {
	until := e.Until
	if e.Estimate.After(until) {
		until = e.Estimate
	}
	return fmt.Sprintf("waiting for GitHub's %s rate limit until about %s", e.Budget, until.UTC().Format(time.RFC3339))
}

// Expected says what a waiter is in line for, with a fresh Estimate, or returns nil if it has no place.
func (l *Limiter) Expected(ctx context.Context, installation int64, w Waiter) (wait *WaitError, err error) {
	if err := l.update(ctx, installation, func(s *state) { wait = s.expected(w) }); err != nil {
		return nil, err
	}
	return wait, nil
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
// A need larger than a whole budget is cut to fit. A lone click is admitted while
// one token is left in each budget that it needs, so that it can at least be
// answered. After an error the context is ctx and release does nothing.
func (l *Limiter) Admit(ctx context.Context, installation int64, need Need) (_ context.Context, release func(), err error) {
	c := l.claim(ctx, installation, tokens{max(need.REST, 0), max(need.GraphQL, 0), max(need.Writes, 0), max(need.Content, 0)})
	if err := l.acquire(ctx, installation, c); err != nil {
		return ctx, func() {}, err
	}
	release = sync.OnceFunc(func() {
		l.record(ctx, installation, func(s *state) { s.drop(c.id) })
	})
	return context.WithValue(ctx, admissionKey{l, installation}, c.id), release, nil
}

func (l *Limiter) claim(ctx context.Context, installation int64, need tokens) claim {
	c := claim{id: rand.Uint64(), priority: priorityOf(ctx), tokens: need}
	c.waiter, _ = ctx.Value(waiterKey{}).(Waiter)
	c.admission, _ = ctx.Value(admissionKey{l, installation}).(uint64)
	return c
}

// Tokens that are only held, and places in flight, come back within moments,
// so they are worth a short wait in place.
const (
	busyTries = 4
	busySleep = 10 * time.Millisecond
)

// acquire takes a lease for the claim.
func (l *Limiter) acquire(ctx context.Context, installation int64, c claim) error {
	for try := 0; ; try++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		var wait *WaitError
		var again bool
		err := l.update(ctx, installation, func(s *state) {
			wait, again = nil, false
			switch turn, block, granted := s.take(c); {
			case granted:
			case block.busy && try < busyTries:
				again = true
			default:
				wait = s.enqueue(turn)
			}
		})
		switch {
		case err != nil:
			return err
		case wait != nil:
			return wait
		case !again:
			return nil
		}
		time.Sleep(busySleep)
	}
}

// record notes what has already happened, even if ctx has ended. A failure
// is not the caller's: the lease runs out and the next response corrects the rest.
func (l *Limiter) record(ctx context.Context, installation int64, change func(*state)) {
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
			if m := s.counted(b); m.size() > 0 {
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
