package state

import (
	"fmt"

	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Task makes work that is due now.
func Task(t stored.Task, priority store.Priority) store.Task {
	return store.Task{Key: t.Key, Lane: t.Lane, Installation: t.Installation, Priority: priority}
}

// SweepTask looks over one installation.
func SweepTask(installation int64) store.Task {
	return store.Task{Key: fmt.Sprintf("%s:%d", stored.TaskSweep, installation), Installation: installation, Priority: store.Low}
}

// WakePulls wakes those of a repository's open pull requests that wanted picks.
func WakePulls(tx *store.Tx, repo stored.Repo, priority store.Priority, wanted func(*stored.PullSummary) bool) error {
	open, err := OpenPulls(tx, repo.ID)
	if err != nil {
		return err
	}
	for _, pull := range open {
		if wanted(pull) {
			task := Task(repo.PullTask(pull.Number), priority)
			if pull.Granted {
				// Whatever has changed may have to take that back.
				task.Priority = store.Stop
			}
			if err := tx.Wake(task); err != nil {
				return err
			}
		}
	}
	return nil
}

// Priority is the queue's for a rank.
func Priority(rank stored.Rank) store.Priority {
	return [...]store.Priority{store.Stop, store.Urgent, store.Normal, store.Low, store.Background, store.Background}[rank-stored.RankStop]
}
