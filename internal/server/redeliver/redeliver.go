// Package redeliver asks GitHub again for webhooks that did not arrive. The
// sweep makes up for most events, but only its payload knows of a click or a review.
package redeliver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const (
	// The wait between two requests for one webhook triples, so that
	// eight of them span most of a day at the default interval.
	urgentAttempts = 8
	otherAttempts  = 3
	batchSize      = 50
	batchPause     = time.Second
	// withoutLog is how often to look again at a GitHub that shows no deliveries.
	withoutLog = time.Hour
)

// Config is what redelivery needs.
type Config struct {
	DB     *store.DB
	GitHub *github.Client
	Log    *slog.Logger
	// Interval is the time between two looks at GitHub's log.
	Interval time.Duration
}

type redeliverer struct {
	*Config
	mentionNoLog sync.Once

	mu sync.Mutex
	// listAfter keeps the short runs that drain a backlog from each listing again.
	listAfter time.Time
}

// Handler runs stored.TaskRedeliver, and always asks for another run.
func Handler(c *Config) store.Handler { return (&redeliverer{Config: c}).run }

func (r *redeliverer) run(ctx context.Context, _ store.Task) (store.Again, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if clock.Now().After(r.listAfter) {
		if err := r.noteHook(ratelimit.WithPriority(ctx, ratelimit.Sweep)); err != nil {
			return store.Again{}, err
		}
		switch complete, err := r.list(ratelimit.WithPriority(ctx, ratelimit.Sweep)); {
		case errors.Is(err, github.ErrNoLog):
			r.mentionNoLog.Do(func() { r.Log.Info("failed webhooks cannot be asked for again", "why", err) })
			return after(max(withoutLog, r.Interval), err.Error()), nil
		case err != nil:
			return store.Again{}, fmt.Errorf("listing webhook deliveries: %w", err)
		case !complete:
			return after(batchPause, "more deliveries to list"), nil
		}
		r.listAfter = clock.Now().Add(r.Interval)
	}
	due, err := state.MissedDue(r.DB.Reader(ctx), clock.Now(), batchSize)
	if err != nil {
		return store.Again{}, err
	}
	for _, missed := range due {
		if err := r.ask(ctx, missed); err != nil {
			return store.Again{}, fmt.Errorf("asking again for delivery %s: %w", missed.GUID, err)
		}
	}
	if len(due) == batchSize {
		return after(batchPause, "more deliveries to ask for"), nil
	}
	r.listAfter = time.Time{}
	return after(r.Interval, ""), nil
}

// noteHook keeps checks from showing buttons whose clicks would never arrive.
func (r *redeliverer) noteHook(ctx context.Context) error {
	off := r.GitHub.HookIsOff(ctx)
	return r.DB.Write(ctx, func(tx *store.Tx) error { return state.SaveWebhooksOff(tx, off) })
}

func after(wait time.Duration, why string) store.Again {
	return store.Again{At: clock.Now().Add(wait), Priority: store.Low, Why: why}
}

func (r *redeliverer) ask(ctx context.Context, missed state.Missed) error {
	// GitHub also lists as failed what was recorded and answered too late.
	arrived, err := state.Delivered(r.DB.Reader(ctx), missed.GUID)
	if err != nil {
		return err
	}
	missed.Next = time.Time{}
	if !arrived {
		priority := ratelimit.Status
		if missed.Urgent {
			priority = ratelimit.Click
		}
		err = r.GitHub.Redeliver(ratelimit.WithPriority(ctx, priority), missed.Delivery)
		if _, limited := github.WaitUntil(err); limited {
			return err
		}
		if err == nil {
			r.Log.Info("asked GitHub to repeat a webhook", "delivery", missed.GUID, "attempt", missed.Asked+1)
		} else if refusal := github.Refused(err); refusal != nil {
			err = nil
			r.Log.Warn("GitHub will not repeat a webhook", "delivery", missed.GUID, "error", refusal.Message)
		}
		// A request that fails counts too, so that one delivery cannot hold up the rest.
		missed.Asked++
		missed.Next = nextAttempt(missed, r.Interval)
	}
	return errors.Join(err, r.DB.Write(ctx, func(tx *store.Tx) error { return state.SaveMissed(tx, missed) }))
}

// nextAttempt is zero when the webhook has been asked for often enough.
func nextAttempt(missed state.Missed, wait time.Duration) time.Time {
	if missed.Asked >= urgentAttempts || !missed.Urgent && missed.Asked >= otherAttempts {
		return time.Time{}
	}
	for range missed.Asked - 1 {
		wait = min(3*wait, window)
	}
	return clock.Now().Add(wait)
}
