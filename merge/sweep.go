package merge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// sweepShare is the part of each hourly budget that sweeps may use. It is a little under the promised tenth.
const sweepShare = 0.09

// groupRetries is how often a group of repositories may fail before the sweep goes on to the others.
const groupRetries = 2

// runInstallations is the task that keeps one sweep going for each installation. Its payload is set at start, when all sweep at once.
func (e *engine) runInstallations(ctx context.Context, task store.Task) (store.Again, error) {
	known, err := state.Installations(e.DB.Reader(ctx))
	if err != nil {
		return store.Again{}, err
	}
	listed, err := e.GitHub.Installations(ratelimit.WithPriority(ctx, ratelimit.Sweep))
	if err != nil {
		return store.Again{}, err
	}
	return store.Again{At: clock.Now().Add(e.Settings.SweepInterval), Payload: plainPayload}, e.DB.Write(ctx, func(tx *store.Tx) error {
		for _, installation := range listed {
			sweep := state.SweepTask(installation.ID)
			going, err := store.FindTask(tx, sweep.Key)
			if err != nil {
				return err
			}
			if going != nil && task.Payload == plainPayload && slices.Contains(known, installation) {
				continue
			}
			if err := errors.Join(state.SaveInstallation(tx, installation), tx.Wake(sweep)); err != nil {
				return err
			}
			if slices.Contains(known, stored.Installation{ID: installation.ID, Account: installation.Account, Suspended: true}) && !installation.Suspended {
				if err := tx.WakeWaiting(installation.ID); err != nil {
					return err
				}
			}
		}
		for _, installation := range known {
			if !slices.ContainsFunc(listed, func(i stored.Installation) bool { return i.ID == installation.ID }) {
				if err := state.DeleteInstallation(tx, installation.ID); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// progress lets a sweep that must wait go on where it was.
type progress struct {
	// After is the last repository done.
	After   int64 `json:"after"`
	REST    int   `json:"rest"`
	GraphQL int   `json:"graphql"`
}

// runSweep is the task that finds what webhooks missed in one installation.
func (e *engine) runSweep(ctx context.Context, task store.Task) (store.Again, error) {
	ctx = ratelimit.WithPriority(ctx, ratelimit.Sweep)
	var done progress
	if task.Payload != "" {
		if err := json.Unmarshal([]byte(task.Payload), &done); err != nil {
			return store.Again{}, err
		}
	}
	if done.REST == 0 {
		pages, err := e.syncRepos(ctx, task.Installation)
		if done.REST = pages; err != nil {
			return store.Again{}, e.unlessUninstalled(ctx, task.Installation, err)
		}
	}
	repos, err := state.ReposOf(e.DB.Reader(ctx), task.Installation)
	if err != nil {
		return store.Again{}, err
	}
	// A group may use up the task's time, and the sweep must still get past it.
	durable := context.WithoutCancel(ctx)
	s, began := &survey{engine: e}, done.After
	// A group of batches shares its second look, so that those queries are full too.
	for group := range slices.Chunk(slices.DeleteFunc(repos, func(r *stored.Repo) bool { return r.ID <= done.After }), 4*github.BatchSize) {
		err := s.runWhole(ctx, task.Installation, group)
		done.GraphQL, s.cost = done.GraphQL+s.cost, 0
		until, limited := github.WaitUntil(err)
		switch {
		case err == nil || limited:
		case done.After != began:
			// A task that fails keeps its old payload, and would pay for the finished groups again.
			e.Log.Warn("the sweep was interrupted", "installation", task.Installation, "error", err)
			until = clock.Now().Add(time.Second)
		case task.Failures >= groupRetries && len(repos) > len(group):
			e.Log.Error("the sweep passes over repositories that keep failing", "installation", task.Installation, "from", group[0].Name, "error", err)
			err = s.passOver(durable, group, err)
		}
		if !until.IsZero() {
			payload, _ := json.Marshal(done)
			return store.Again{At: until, Payload: string(payload), Why: err.Error()}, nil
		}
		if err != nil {
			return store.Again{}, e.unlessUninstalled(ctx, task.Installation, err)
		}
		done.After = group[len(group)-1].ID
	}
	budgets, err := e.Limiter.Budgets(durable, task.Installation)
	return store.Again{At: clock.Now().Add(sweepInterval(e.Settings.SweepInterval, done, budgets)), Priority: store.Background, Payload: "{}"}, err
}

func (s *survey) passOver(ctx context.Context, group []*stored.Repo, cause error) error {
	for _, repo := range group {
		if err := s.noteProblem(ctx, *repo, cause.Error()); err != nil {
			return err
		}
	}
	return s.flush(ctx)
}

// runWhole sets the budget aside first, since a group that must wait halfway starts again.
func (s *survey) runWhole(ctx context.Context, installation int64, group []*stored.Repo) error {
	// Enough for the listings, and for a second look at five pull requests in each repository.
	ctx, release, err := s.Limiter.Admit(ctx, installation, ratelimit.Need{GraphQL: 2 + len(group)/4})
	if err != nil {
		return err
	}
	defer release()
	return s.run(ctx, group)
}

// unlessUninstalled ends the sweep of an installation that is gone.
func (e *engine) unlessUninstalled(ctx context.Context, id int64, cause error) error {
	known, err := state.Installations(e.DB.Reader(ctx))
	if err != nil || slices.ContainsFunc(known, func(i stored.Installation) bool { return i.ID == id }) {
		return cause
	}
	return nil
}

// sweepInterval stretches the configured interval until sweeps fit their share of each budget.
func sweepInterval(least time.Duration, cost progress, budgets []ratelimit.Budget) time.Duration {
	for _, budget := range budgets {
		spent := map[string]int{"rest": cost.REST, "graphql": cost.GraphQL}[budget.Name]
		if budget.Limit > 0 {
			least = max(least, time.Duration(float64(time.Hour)*float64(spent)/(sweepShare*float64(budget.Limit))))
		}
	}
	return least
}

// syncBatch keeps each transaction short, so that a new installation's repositories do not hold up webhooks.
const syncBatch = 50

// syncRepos brings the installation's repositories up to date, and returns how many requests that took.
func (e *engine) syncRepos(ctx context.Context, installation int64) (requests int, err error) {
	// Read before the listing, so that one added meanwhile is not taken for removed.
	known, err := state.ReposOf(e.DB.Reader(ctx), installation)
	if err != nil {
		return 0, err
	}
	listed := map[int64]stored.Repo{}
	missing := func(r *stored.Repo) bool { return listed[r.ID].ID == 0 }
	// A repository can slip between two pages, so one that is missing is looked for twice.
	for round := 0; round == 0 || round == 1 && slices.ContainsFunc(known, missing); round++ {
		repos, err := e.GitHub.Repositories(ctx, installation)
		if requests += len(repos)/100 + 1; err != nil {
			return requests, err
		}
		for _, repo := range repos {
			listed[repo.ID] = repo
		}
	}
	var changes []func(*store.Tx) error
	for _, repo := range known {
		if now := listed[repo.ID]; !now.Active || now.Name != repo.Name {
			changes = append(changes, func(tx *store.Tx) error { return syncKnown(tx, *repo, now) })
		}
		delete(listed, repo.ID)
	}
	for _, repo := range listed {
		changes = append(changes, func(tx *store.Tx) error { return saveAndWake(tx, repo) })
	}
	for batch := range slices.Chunk(changes, syncBatch) {
		if err := e.writeAll(ctx, batch); err != nil {
			return requests, err
		}
	}
	return requests, nil
}

func syncKnown(tx *store.Tx, known, listed stored.Repo) error {
	// A transfer may have moved it to another installation since.
	if now, err := state.RepoByID(tx, known.ID); err != nil || now.Installation != known.Installation {
		return err
	}
	if !listed.Active {
		return state.RetireRepo(tx, known)
	}
	return saveAndWake(tx, listed)
}

// saveAndWake records a repository under its present name and installation, and lets the work that needed those go on.
func saveAndWake(tx *store.Tx, repo stored.Repo) error {
	known, err := state.RepoByID(tx, repo.ID)
	if err = errors.Join(err, state.SaveRepo(tx, repo)); err != nil || known == nil || !repo.Active {
		return err
	}
	if err := tx.WakeWaitingFor(github.ErrGone.Error()); err != nil {
		return err
	}
	return state.WakePulls(tx, repo, store.Low, func(p *stored.PullSummary) bool { return p.Managed })
}
