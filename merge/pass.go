package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/internal/change/load"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// maxDecisions ends a pass whose facts change faster than it can commit. The task is then tried again.
const maxDecisions = 200

// pass is the executor. It rests on one read of a pull request, and carries out decisions until one has no effect.
type pass struct {
	*engine
	decide.Snapshot
	github github.Repo
	task   store.Task
	log    *slog.Logger
	// diff is kept for the scan. wanted is the budget for a merge; reserved carries it once it is set aside, and release gives it back.
	wanted   budgetWait
	diff     *load.Pull
	reserved context.Context
	release  func()
}

// runPull is the task of one pull request.
func (e *engine) runPull(ctx context.Context, task store.Task) (store.Again, error) {
	p, err := e.load(ctx, task)
	if err != nil || p == nil {
		return store.Again{}, err
	}
	awaited := dueBudget(task)
	if p.Pull.Head == "" && awaited.Need == (ratelimit.Need{}) {
		awaited.Need = firstLook
	} else if awaited.forMerge() && len(p.Facts.Signals) > 0 {
		// What a webhook has said does not wait for the budget of a merge.
		awaited.Need = ratelimit.Need{}
	}
	ctx = ratelimit.WithWaiter(at(ctx, awaited.Rank), ratelimit.Waiter{Repo: p.Repo.ID, Number: p.Pull.Number})
	if awaited.Need != (ratelimit.Need{}) && awaited.Rank > stored.RankPerson || awaited.forMerge() {
		reserved, release, err := e.Limiter.Admit(ctx, task.Installation, awaited.Need)
		if err != nil {
			return awaited.orFail(err)
		}
		defer release()
		ctx, p.Budget = reserved, awaited.forMerge()
	}
	for {
		wake, err := p.run(ctx)
		switch err = errors.Join(err, wake.Failure); {
		case errors.Is(err, github.ErrGone):
			// It was renamed, moved or removed, and the sweep finds out which.
			return store.Again{At: clock.Now().Add(time.Minute), Why: github.ErrGone.Error()}, e.DB.Write(ctx, func(tx *store.Tx) error {
				return tx.Wake(state.SweepTask(p.Repo.Installation))
			})
		case err != nil:
			return awaited.doubled().orFail(err)
		case wake.Budget != nil:
			return cmp.Or(p.wanted, budgetWait{Need: awaited.Need, Rank: p.Pull.Rank}).orFail(wake.Budget)
		case wake.Retry == 0:
			again := store.Again{At: wake.At, Priority: state.Priority(p.Pull.Rank), Payload: plainPayload}
			if clock.Until(wake.At) < stored.TieLimit {
				// It is still about what woke it.
				again.Priority = min(again.Priority, task.Priority)
			}
			return again, nil
		}
		select {
		case <-time.After(wake.Retry):
		case <-ctx.Done():
			return store.Again{}, ctx.Err()
		}
		if p, err = e.load(ctx, task); err != nil || p == nil {
			return store.Again{}, err
		}
	}
}

// run is the loop: decide, then fetch the input that is missing, or commit and perform.
func (p *pass) run(ctx context.Context) (decide.Wake, error) {
	defer func() { p.release() }()
	// What an effect did must be written down, even during a shutdown.
	durable := context.WithoutCancel(ctx)
	for range maxDecisions {
		p.Now = clock.Now()
		d, err := p.decide(durable)
		switch {
		case err != nil:
			return decide.Wake{}, err
		case d.Need != nil:
			p.Failure = describeFailure(p.fetch(ctx, d.Need))
			continue
		case d.Pull == nil:
			return d.Wake, nil
		}
		switch err := p.commit(durable, d); {
		case errors.Is(err, errFactsChanged):
			continue
		case err != nil:
			return decide.Wake{}, err
		}
		unwritten := p.writeChecks(ctx, d.Checks)
		if d.Effect == nil {
			if d.Wake.Retry > 0 {
				return d.Wake, nil
			}
			return d.Wake, errors.Join(unwritten, p.show(ctx))
		}
		p.Outcomes = append(p.Outcomes, p.perform(ctx, d.Effect))
		if err := p.loadFacts(p.DB.Reader(durable)); err != nil {
			return decide.Wake{}, err
		}
	}
	return decide.Wake{}, errFactsChanged
}

// repoOf finds the repository in a task's key. It is nil if that is unknown.
func (e *engine) repoOf(ctx context.Context, task store.Task) (repo *stored.Repo, name string, err error) {
	id, name, err := stored.ParseRepoTask(task.Key)
	if err != nil {
		return nil, "", err
	}
	repo, err = state.RepoByID(e.DB.Reader(ctx), id)
	return repo, name, err
}

// load starts a pass on the pull request that a task names. It is nil for an unknown repository.
func (e *engine) load(ctx context.Context, task store.Task) (*pass, error) {
	repo, name, err := e.repoOf(ctx, task)
	if err != nil || repo == nil {
		return nil, err
	}
	number, err := strconv.Atoi(name)
	if err != nil {
		return nil, err
	}
	p, err := e.newPass(ctx, *repo, number)
	p.task, p.FailedPasses, p.log = task, task.Failures, p.log.With("delivery", task.Delivery)
	return p, err
}

func (e *engine) newPass(ctx context.Context, repo stored.Repo, number int) (*pass, error) {
	p := &pass{engine: e, github: e.GitHub.In(repo), log: e.Log.With("pull_request", fmt.Sprintf("%s#%d", repo.Name, number)), release: func() {}}
	p.Repo, p.Pull.RepoID, p.Pull.Number, p.Now = repo, repo.ID, number, clock.Now()
	p.Server = decide.Server{
		AppID: e.Settings.AppID, PublicURL: e.Settings.PublicURL, AdvisoryInterval: e.Settings.AdvisoryInterval,
	}
	q := e.DB.Reader(ctx)
	p.Server.NoButtons = e.webhooksOff(q)
	known, err := state.FindPull(q, repo.ID, number)
	if known != nil {
		p.Pull = *known
	}
	return p, errors.Join(err, p.loadFacts(q))
}

// loadFacts reads what is stored about the pull request, and about the head that was read.
func (p *pass) loadFacts(q store.Querier) (err error) {
	head, since := p.Pull.Head, p.Now
	if p.Read != nil && p.Read.Pull != nil {
		head, since = p.Read.Pull.Head, p.Read.At
	} else if !p.Facts.Since.IsZero() {
		since = p.Facts.Since
	}
	p.Facts, err = state.LoadFacts(q, p.Repo, p.Pull.Number, head, since)
	return err
}

// webhooksOff reports whether GitHub is known to send none, so that a click on a check would never arrive.
func (e *engine) webhooksOff(q store.Querier) bool {
	ask := func() {
		off, err := state.WebhooksOff(q, clock.Now())
		e.noWebhooks.Store(off && err == nil)
	}
	if e.noWebhooks.Load() {
		// A delivery overrules it at once.
		ask()
	} else {
		e.asked.Do(ask)
	}
	return e.noWebhooks.Load()
}
