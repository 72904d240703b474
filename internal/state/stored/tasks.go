package stored

import (
	"fmt"
	"strings"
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
	TaskPause         = "pause"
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

// Task names work that can be woken.
type Task struct {
	Key          string `json:"key"`
	Lane         string `json:"lane,omitempty"`
	Installation int64  `json:"installation,omitempty"`
}

// Task makes a task in the repository's lane. All work on one repository runs one
// task at a time, which makes merges serial per base and writes to a check run orderly.
func (r Repo) Task(kind, name string) Task {
	return Task{Key: fmt.Sprintf("%s:%d:%s", kind, r.ID, name), Lane: fmt.Sprintf("repo:%d", r.ID), Installation: r.Installation}
}

// ParseRepoTask undoes Repo.Task.
func ParseRepoTask(key string) (repoID int64, name string, err error) {
	_, rest, _ := strings.Cut(key, ":")
	id, name, _ := strings.Cut(rest, ":")
	_, err = fmt.Sscan(id, &repoID)
	return repoID, name, err
}

// PullTask reads, decides and acts on one pull request.
func (r Repo) PullTask(number int) Task { return r.Task(TaskPull, fmt.Sprint(number)) }
