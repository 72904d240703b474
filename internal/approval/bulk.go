package approval

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// MaxBulk is the most ids that one bulk call takes.
const MaxBulk = 1000

const bulkParallelism = 8

// Result is what Resolve returned for one id.
type Result struct {
	ID       string
	Approval *stored.Approval
	Err      error
}

// Bulk is one ordinary Resolve for each id, with a result for each, in order.
func (in *Inbox) Bulk(ctx context.Context, actor Actor, ids []string, decision Decision, note string) ([]Result, error) {
	if len(ids) > MaxBulk {
		return nil, reason.TooMany.Refuse("Nothing was decided: one call takes at most %d ids, and this has %d. Send them in several calls.", MaxBulk, len(ids))
	}
	if err := decision.check(); err != nil {
		return nil, err
	}
	actor.inBulk = len(ids) > 1
	ctx = context.WithValue(ctx, onceKey{}, &askOnce{Directory: in.Directory})
	results := make([]Result, len(ids))
	var group errgroup.Group
	group.SetLimit(bulkParallelism)
	for i, id := range ids {
		group.Go(func() error {
			a, err := in.Resolve(ctx, actor, Answer{ID: id, Decision: decision, Note: note})
			results[i] = Result{id, a, err}
			return nil
		})
	}
	return results, group.Wait()
}

type onceKey struct{}

func (in *Inbox) directory(ctx context.Context) Directory {
	if once, ok := ctx.Value(onceKey{}).(*askOnce); ok {
		return once
	}
	return in.Directory
}

// askOnce spares GitHub the same question within one bulk call, which has one actor.
type askOnce struct {
	Directory
	roles memo[policy.Role]
	teams memo[bool]
}

func (o *askOnce) Role(ctx context.Context, repo stored.Repo, login string) (policy.Role, error) {
	return o.roles.get(repo.Name, func() (policy.Role, error) { return o.Directory.Role(ctx, repo, login) })
}

func (o *askOnce) InTeam(ctx context.Context, installation int64, org, team, login string) (bool, error) {
	return o.teams.get(fmt.Sprint(installation, org, "/", team), func() (bool, error) { return o.Directory.InTeam(ctx, installation, org, team, login) })
}

type memo[T any] struct{ answers sync.Map }

func (m *memo[T]) get(key string, ask func() (T, error)) (T, error) {
	answer, _ := m.answers.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}
