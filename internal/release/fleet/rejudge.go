package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

const rejudgeBatch = 200

// rejudge judges the stale pull requests from what is stored, and wakes only those whose outcome changes.
// So new facts about a release cost no request to GitHub where they make no difference.
func (f *Fleet) rejudge(ctx context.Context, _ store.Task) (again store.Again, err error) {
	q := f.DB.Reader(ctx)
	if moved, err := state.MovedRepos(q); err != nil {
		return again, err
	} else if len(moved) > 0 {
		if err := f.DB.Write(ctx, tellLaterWaves); err != nil {
			return again, err
		}
	}
	stale, err := state.StalePulls(q, rejudgeBatch)
	if err != nil || len(stale) == 0 {
		return again, err
	}
	changed, looks, err := judgeAll(q, stale, f.Interval)
	if err != nil {
		return again, err
	}
	if len(stale) == rejudgeBatch {
		again.At = clock.Now()
	}
	return again, f.DB.Write(ctx, func(tx *store.Tx) error {
		var errs []error
		for _, pull := range stale {
			errs = append(errs, pull.Judged(tx))
		}
		for _, pull := range changed {
			errs = append(errs, wake(tx, pull.Repo, pull.TrackedPull))
		}
		for look := range looks {
			repo, err := state.RepoByID(tx, look.RepoID)
			if errs = append(errs, err); repo != nil {
				errs = append(errs, state.WatchBase(tx, *repo, look.Number, look.At))
			}
		}
		return errors.Join(errs...)
	})
}

func judgeAll(q store.Querier, stale []state.StalePull, interval time.Duration) (changed []state.StalePull, looks map[release.Look]bool, err error) {
	facts, looks := newLoader(q), map[release.Look]bool{}
	for _, pull := range stale {
		c := pull.Case
		if c == nil {
			continue
		}
		if c.Facts, err = facts.load(pull.RepoID, pull.Number, *c); err != nil {
			return nil, nil, err
		}
		c.Now, c.Interval = clock.Now(), interval
		j := release.Judge(*c)
		if outcome(j, pull.TrackedPull) != pull.Outcome {
			changed = append(changed, pull)
		}
		for _, look := range j.Looks {
			if !look.Again || pull.Status.Reason == reason.WaveWait {
				looks[look] = true
			}
		}
	}
	return changed, looks, nil
}

// tellLaterWaves passes over a repository in the last wave, on which nobody waits.
func tellLaterWaves(tx *store.Tx) error {
	moved, err := state.MovedRepos(tx)
	if err != nil {
		return err
	}
	inUse, err := state.WavesInUse(tx)
	if err != nil {
		return err
	}
	for _, waves := range inUse {
		var p policy.Releases
		if err := json.Unmarshal([]byte(waves), &p.Waves); err != nil {
			return err
		}
		if slices.ContainsFunc(moved, func(repo string) bool { return p.WaveOf(repo) < len(p.Waves) }) {
			if err := state.MarkStaleUnder(tx, waves); err != nil {
				return err
			}
		}
	}
	return state.ClearMoved(tx)
}
