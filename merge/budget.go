package merge

import (
	"context"
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// budgetWait is what a pull request's task waits for in GitHub's limits, and the task's payload.
// When its time comes it takes that budget before it reads, so that it does not read in vain.
type budgetWait struct {
	Need  ratelimit.Need `json:"need"`
	Rank  stored.Rank    `json:"rank"`
	Until time.Time      `json:"until"`
}

// plainPayload replaces a task's payload, which an empty one would keep.
const plainPayload = "-"

// firstLook is the query, the diff and two versions of a lock file.
var firstLook = ratelimit.Need{GraphQL: 1, REST: 3}

// doubled is for a pass that ran out of budget while it read. With the same again it would stop at the same place for ever.
func (w budgetWait) doubled() budgetWait {
	const most = 100
	w.Need = ratelimit.Need{GraphQL: min(max(2*w.Need.GraphQL, firstLook.GraphQL), most), REST: min(max(2*w.Need.REST, firstLook.REST), most)}
	return w
}

func (w budgetWait) forMerge() bool { return w.Need.Content > 0 }

// orFail turns a rate limit into a wait, and leaves any other error a failure.
func (w budgetWait) orFail(err error) (store.Again, error) {
	var limited bool
	if w.Until, limited = github.WaitUntil(err); !limited {
		return store.Again{}, err
	}
	payload, failure := json.Marshal(w)
	return store.Again{At: w.Until, Priority: state.Priority(w.Rank), Payload: string(payload), Why: err.Error()}, failure
}

// dueBudget is empty for a task that waits for none, or that something has woken before its time or at a higher rank.
func dueBudget(task store.Task) (w budgetWait) {
	if json.Unmarshal([]byte(task.Payload), &w) != nil || w.Until.After(clock.Now()) || task.Priority < state.Priority(w.Rank) {
		return budgetWait{Rank: rankOf(task.Priority)}
	}
	return w
}

// reserve sets the budget for a merge aside.
func (p *pass) reserve(ctx context.Context, merge decide.NeedBudget) error {
	need := ratelimit.Need{REST: 1, Writes: 1, Content: 1}
	if merge.Review {
		need = ratelimit.Need{REST: 2, Writes: 2, Content: 2}
	}
	if merge.Check {
		need.REST, need.Writes = need.REST+1, need.Writes+1
	}
	reserved, release, err := p.Limiter.Admit(at(ctx, merge.Rank), p.Repo.Installation, need)
	if err == nil {
		p.Budget, p.reserved, p.release = true, reserved, release
	}
	need.GraphQL++
	p.wanted = budgetWait{Need: need, Rank: merge.Rank}
	return err
}

// at gives a context's requests a rank.
func at(ctx context.Context, rank stored.Rank) context.Context {
	return ratelimit.WithPriority(ctx, [...]ratelimit.Priority{
		ratelimit.Stop, ratelimit.Click, ratelimit.Button, ratelimit.Merge, ratelimit.Status, ratelimit.Courtesy,
	}[rank-stored.RankStop])
}

func rankOf(priority store.Priority) stored.Rank {
	for rank := stored.RankStop; rank < stored.RankUpkeep; rank++ {
		if priority <= state.Priority(rank) {
			return rank
		}
	}
	return stored.RankUpkeep
}
