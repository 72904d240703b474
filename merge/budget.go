package merge

import (
	"context"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// budgetWait is what a pull request's task waits for in GitHub's limits. When its
// time comes it takes that budget before it reads, so that it does not read in vain.
type budgetWait string

const (
	mergeBudget budgetWait = "merge"
	// readBudget is for a task that was stopped while it read, and may have nothing to merge.
	readBudget budgetWait = "read"
)

// plainPayload replaces a task's payload, which an empty one would keep.
const plainPayload = "-"

func (w budgetWait) need() ratelimit.Need {
	if w == readBudget {
		// The diff, and then the merge or the check run.
		return ratelimit.Need{GraphQL: 1, REST: 2}
	}
	return ratelimit.Need{GraphQL: 1, REST: 1, Writes: 1, Content: 1}
}

// orFail turns a rate limit into a wait, and leaves any other error a failure.
func (w budgetWait) orFail(err error) (store.Again, error) {
	until, limited := github.WaitUntil(err)
	if !limited {
		return store.Again{}, err
	}
	again := store.Again{At: until, Payload: fmt.Sprintf("%s %d", w, until.UnixMilli()), Why: err.Error()}
	if w == mergeBudget {
		again.Priority = store.Normal
	}
	return again, nil
}

// dueBudget is empty for a task that waits for none, or that was woken before its time.
func dueBudget(task store.Task) (w budgetWait) {
	var at int64
	if _, err := fmt.Sscan(task.Payload, &w, &at); err != nil || at > time.Now().UnixMilli() || task.Priority == store.Urgent {
		return ""
	}
	return w
}

// reserve sets the budget for a merge aside.
func (p *pass) reserve(ctx context.Context) error {
	reserved, release, err := p.Limiter.Admit(ratelimit.WithPriority(ctx, ratelimit.Merge), p.Repo.Installation, ratelimit.Need{REST: 1, Writes: 1, Content: 1})
	if err == nil {
		p.Budget, p.reserved, p.release = true, reserved, release
	}
	return err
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
