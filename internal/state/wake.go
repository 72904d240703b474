package state

import (
	"context"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// TaskWake is the kind of task that wakes one repository's pull requests.
const TaskWake = "wake"

// WakePullsLater has a task wake a repository's open pull requests that wait for a reason, or all if it is empty.
// It reads nothing, so one change can do it for thousands of repositories.
func WakePullsLater(tx *store.Tx, repo stored.Repo, priority store.Priority, why reason.Code) error {
	return tx.Wake(Task(repo.Task(TaskWake, string(why)), priority))
}

// WakeHandler runs TaskWake.
func WakeHandler(db *store.DB) store.Handler {
	return func(ctx context.Context, task store.Task) (store.Again, error) {
		id, why, err := stored.ParseRepoTask(task.Key)
		if err != nil {
			return store.Again{}, err
		}
		return store.Again{}, db.Write(store.WithScope(ctx, task.Lane), func(tx *store.Tx) error {
			repo, err := RepoByID(tx, id)
			if err != nil || repo == nil {
				return err
			}
			return WakePulls(tx, *repo, task.Priority, func(p *stored.PullSummary) bool { return why == "" || p.Status.Reason == reason.Code(why) })
		})
	}
}
