package approval

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// spreadBatch keeps each transaction short, so that webhooks are not held up behind a large pause.
const spreadBatch = 100

// spread is what is left to do once a pause is stored. It is the payload of stored.TaskPause.
type spread struct {
	Pause  stored.Pause
	Actor  Actor
	Revoke bool
}

// FinishPause runs stored.TaskPause.
func (in *Inbox) FinishPause(ctx context.Context, task store.Task) (store.Again, error) {
	var s spread
	if err := json.Unmarshal([]byte(task.Payload), &s); err != nil {
		return store.Again{}, err
	}
	_, err := in.spread(ctx, s)
	return store.Again{}, err
}

// spread wakes the pull requests that could still merge through a green check or the merge queue, and then revokes.
func (in *Inbox) spread(ctx context.Context, s spread) (revoked int, err error) {
	q := in.DB.Reader(ctx)
	repos, err := coveredRepos(q, &s.Pause)
	if err != nil {
		return 0, err
	}
	err = inBatches(ctx, in.DB, repos, func(tx *store.Tx, repo *stored.Repo) error {
		return errors.Join(
			state.WakePulls(tx, *repo, store.Normal, func(p *stored.PullSummary) bool { return p.Permitted }),
			state.WakePulls(tx, *repo, store.Stop, func(p *stored.PullSummary) bool { return p.Granted || p.Status.Reason == reason.InMergeQueue }))
	})
	if err != nil || !s.Revoke {
		return 0, err
	}
	// In this order, a record that is approved meanwhile is in one of the lists.
	pending, err := state.Briefs(q, desk.Pending, 0, 0)
	if err != nil {
		return 0, err
	}
	approved, err := state.Briefs(q, desk.Approved, 0, 0)
	if err != nil {
		return 0, err
	}
	claimed, err := state.Briefs(q, desk.Executing, 0, 0)
	if err != nil {
		return 0, err
	}
	err = inBatches(ctx, in.DB, append(append(approved, claimed...), pending...), func(tx *store.Tx, brief state.Brief) error {
		a, err := find(tx, brief.ID)
		if err != nil || !a.Live() && !ClaimedWindow(a) || !s.Pause.Covers(a.Target) || a.CreatedAt.After(s.Pause.At) {
			return err
		}
		revoked++
		return errors.Join(revoke(tx, a, s.Actor, said(s.Actor, "revoked it with the kill switch", s.Pause.Why)), wake(tx, a, store.Low))
	})
	return revoked, err
}

func coveredRepos(q store.Querier, pause *stored.Pause) ([]*stored.Repo, error) {
	repos, err := state.Repos(q)
	return slices.DeleteFunc(repos, func(repo *stored.Repo) bool { return !pause.Covers(repo.Target()) }), err
}

func inBatches[T any](ctx context.Context, db *store.DB, all []T, change func(*store.Tx, T) error) error {
	for batch := range slices.Chunk(all, spreadBatch) {
		err := db.Write(ctx, func(tx *store.Tx) error {
			for _, item := range batch {
				if err := change(tx, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
