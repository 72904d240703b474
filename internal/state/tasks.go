package state

import (
	"fmt"
	"strings"

	"github.com/approvebot/approvebot/store"
)

// Kinds of task. A task's key starts with its kind.
const (
	TaskPull          = "pull"
	TaskCheck         = "check"
	TaskMerged        = "merged"
	TaskSweep         = "sweep"
	TaskSurvey        = "survey"
	TaskPolicy        = "policy"
	TaskInstallations = "installations"
	TaskExpire        = "expire"
	TaskPrune         = "prune"
	TaskNotify        = "notify"
	TaskRedeliver     = "redeliver"
	TaskPlan          = "plan"
	TaskDeploy        = "deploy"
)

// TaskKind returns the kind in a task's key.
func TaskKind(key string) string {
	kind, _, _ := strings.Cut(key, ":")
	return kind
}

// Task makes a task in the repository's lane. All work on one repository runs one
// task at a time, which makes merges serial per base and writes to a check run orderly.
func (r Repo) Task(kind, name string) store.Task {
	return store.Task{Key: fmt.Sprintf("%s:%d:%s", kind, r.ID, name), Lane: fmt.Sprintf("repo:%d", r.ID), Installation: r.Installation}
}

// ParseRepoTask undoes Repo.Task.
func ParseRepoTask(key string) (repoID int64, name string, err error) {
	_, rest, _ := strings.Cut(key, ":")
	id, name, _ := strings.Cut(rest, ":")
	_, err = fmt.Sscan(id, &repoID)
	return repoID, name, err
}

// PullTask reads, decides and acts on one pull request.
func (r Repo) PullTask(number int, priority store.Priority) store.Task {
	task := r.Task(TaskPull, fmt.Sprint(number))
	task.Priority = priority
	return task
}

// SweepTask looks over one installation.
func SweepTask(installation int64) store.Task {
	return store.Task{Key: fmt.Sprintf("%s:%d", TaskSweep, installation), Installation: installation, Priority: store.Low}
}

// WakePulls wakes those of a repository's open pull requests that wanted picks.
func WakePulls(tx *store.Tx, repo Repo, priority store.Priority, wanted func(*PullSummary) bool) error {
	open, err := OpenPulls(tx, repo.ID)
	if err != nil {
		return err
	}
	for _, pull := range open {
		if wanted(pull) {
			if err := tx.Wake(repo.PullTask(pull.Number, priority)); err != nil {
				return err
			}
		}
	}
	return nil
}
