// Package merge owns the work on pull requests. For each it reads GitHub and the
// store, decides in pure functions, and then acts. It also owns the sweep that
// finds what webhooks missed.
package merge

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// Config sets up the work.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	Limiter  *ratelimit.Limiter
	GitHub   *github.Client
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Log      *slog.Logger
	// OnVerdict and OnMerge count for the metrics.
	OnVerdict func(desk.Lane)
	OnMerge   func(desk.Lane)
	// SweepPlans looks for missed plans in a repository whose policy has them.
	SweepPlans func(context.Context, stored.Repo) error
}

type engine struct {
	Config
	diffs diffCache
}

// Handlers returns the handler of each kind of task that this package runs.
func Handlers(c Config) map[string]store.Handler {
	e := &engine{Config: c}
	return map[string]store.Handler{
		stored.TaskPull:          e.runPull,
		stored.TaskCheck:         e.runCheck,
		stored.TaskMerged:        e.runAftermath,
		stored.TaskPolicy:        e.runPolicy,
		stored.TaskSurvey:        e.runSurvey,
		stored.TaskSweep:         e.runSweep,
		stored.TaskInstallations: e.runInstallations,
	}
}

// pass is one round of read, decide and act on one pull request.
type pass struct {
	*engine
	view
	github github.Repo
	task   store.Task
	log    *slog.Logger
	// before is the summary as it was last saved.
	before  stored.PullSummary
	signals []*stored.Signal
	readAt  time.Time
	diff    *diff.Diff
	// admitted means that the budget for a merge was set aside before the read.
	admitted bool
	// awaitsReview means that a review's webhook came before GitHub's API showed it.
	awaitsReview bool
	dequeued     bool
	// passedHead is an earlier head whose check still shows success.
	passedHead string
	// planned means that the pass got as far as acting, and confirmed that the plan kept the check passing.
	planned, confirmed bool
	// unfinished marks a pass that failed, whose signals have yet to be dealt with.
	unfinished bool
}

// quickRetries are taken without giving up the repository's turn. After a merge GitHub
// needs a moment, and if every sibling asked in that moment, reads would grow quadratically.
var quickRetries = []time.Duration{200 * time.Millisecond, 500 * time.Millisecond, time.Second}

func (e *engine) runPull(ctx context.Context, task store.Task) (store.Again, error) {
	ctx = ratelimit.WithPriority(ctx, urgency(task.Priority))
	awaited := dueSlot(task)
	if awaited != "" {
		reserved, release, err := e.Limiter.Admit(ctx, task.Installation, awaited.need())
		if until, limited := github.WaitUntil(err); limited {
			return awaited.await(until, err), nil
		}
		if err != nil {
			return store.Again{}, err
		}
		defer release()
		ctx = reserved
	}
	for attempt := 0; ; attempt++ {
		p, err := e.load(ctx, task)
		if err != nil || p == nil {
			return store.Again{}, err
		}
		p.admitted = awaited == mergeSlot && attempt == 0
		s, err := p.run(ctx)
		if errors.Is(err, github.ErrGone) {
			// It was renamed, moved or removed, and the sweep finds out which.
			return store.Again{At: time.Now().Add(time.Minute), Why: err.Error()}, e.DB.Write(ctx, func(tx *store.Tx) error {
				return tx.Wake(state.SweepTask(p.github.Installation))
			})
		}
		if errors.Is(err, errLags) {
			return store.Again{At: time.Now().Add(time.Second)}, p.stumbled(ctx, err)
		}
		if err != nil {
			err = p.failed(ctx, err)
			if until, limited := github.WaitUntil(err); limited {
				return readSlot.await(until, err), nil
			}
			return store.Again{}, err
		}
		if !s.passing || attempt == len(quickRetries) || p.pull.Refusals > len(quickRetries) {
			return p.again(s), p.show(ctx, s)
		}
		select {
		case <-time.After(quickRetries[attempt]):
		case <-ctx.Done():
			return store.Again{}, ctx.Err()
		}
	}
}

// failed returns the pass's own error, which decides whether the task waits or backs off.
func (p *pass) failed(ctx context.Context, cause error) error {
	if err := p.stumbled(ctx, cause); err != nil {
		p.log.Warn("cannot show that the work has stalled", "error", err)
	}
	return cause
}

func urgency(priority store.Priority) ratelimit.Priority {
	switch priority {
	case store.Urgent:
		return ratelimit.Click
	case store.Normal:
		return ratelimit.Merge
	default:
		return ratelimit.Status
	}
}

func (p *pass) again(s step) store.Again {
	if s.limit != nil {
		return mergeSlot.await(s.wakeAt, s.limit)
	}
	if p.awaitsReview {
		s.wakeAt = earliest(s.wakeAt, time.Now().Add(2*time.Second))
	}
	return store.Again{At: s.wakeAt, Priority: store.Normal, Payload: plainPayload}
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// run reads, decides and acts, and returns where that leaves the pull request.
func (p *pass) run(ctx context.Context) (step, error) {
	if p.pull.Merged {
		return step{}, p.dropSignals(ctx)
	}
	if wait := p.outcomeKnownAt(); time.Now().Before(wait) {
		return step{wakeAt: wait}, nil
	}
	if !p.github.Active {
		return p.end(ctx)
	}
	if err := p.read(ctx); errors.Is(err, github.ErrNoPull) {
		return p.end(ctx)
	} else if err != nil {
		return step{}, err
	}
	if err := p.settle(ctx); err != nil || p.pull.Merged {
		return step{}, err
	}
	if p.intent != nil && p.intent.State == stored.Sending {
		return step{wakeAt: p.intent.InFlightUntil}, nil
	}
	if !p.live.Open || p.live.Archived {
		return p.end(ctx)
	}
	for _, stage := range []func(context.Context) error{p.study, p.keepRecords, p.takeAnswers} {
		if err := stage(ctx); err != nil {
			return step{}, err
		}
	}
	s := plan(&p.view)
	if s.action == readBase {
		if err := p.readBase(ctx); err != nil {
			return step{}, err
		}
		s = plan(&p.view)
	}
	s, err := p.act(ctx, s)
	if err != nil || p.pull.Merged {
		return s, err
	}
	return s, p.save(ctx, s, nil)
}
