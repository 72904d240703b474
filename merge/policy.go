package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

var errPolicyLags = errors.New("GitHub does not show a push to the policy yet")

// lagRetry paces the reads of a policy that GitHub shows late.
const lagRetry = 2 * time.Second

// afterShared names the policy task that follows up on a change of the owner's file, which is stored already.
const afterShared = "shared"

// runPolicy is the task that reads a repository's policy after a push that may have changed it.
func (e *engine) runPolicy(ctx context.Context, task store.Task) (store.Again, error) {
	repo, name, err := e.repoOf(ctx, task)
	if err != nil || repo == nil || !repo.Active {
		return store.Again{}, err
	}
	if name == afterShared {
		return store.Again{}, e.DB.Write(ctx, func(tx *store.Tx) error {
			governing, err := e.Policies.Stored(tx, repo.Name, repo)
			if err != nil {
				return err
			}
			return reconsider(tx, *repo, governing, 0)
		})
	}
	// The new policy may stop what is in the merge queue.
	ctx = at(ctx, stored.RankStop)
	file, err := e.GitHub.In(*repo).ReadPolicy(ctx)
	if err != nil || file == nil {
		// The sweep comes back to a repository that could not be read.
		return store.Again{}, err
	}
	if err = e.keepPolicy(ctx, repo, *file, 0); err == nil && !lookup.IsShared(repo.Name) {
		err = e.refreshSharedPolicy(ctx, *repo)
	}
	if errors.Is(err, errPolicyLags) {
		return store.Again{At: clock.Now().Add(lagRetry)}, nil
	}
	return store.Again{}, err
}

// refreshSharedPolicy reads and stores the file of a repository's owner. If GitHub
// will not show it, the stored one stands: an owner who never locked anything stops nobody.
func (e *engine) refreshSharedPolicy(ctx context.Context, of stored.Repo) error {
	shared, err := e.GitHub.In(of).SharedPolicy(ctx)
	if _, limited := github.WaitUntil(err); !limited && errors.As(err, new(github.QueryError)) {
		e.Log.Warn("cannot read the owner's policy", "owner", of.Owner(), "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	return e.keepSharedPolicy(ctx, of, shared)
}

// policyOf stores the files that a read of a pull request found, and returns the policy that they make.
func (p *pass) policyOf(ctx context.Context, live *github.Pull) (lookup.Governing, error) {
	shared := &live.Shared
	err := p.keepPolicy(ctx, &p.Repo, live.Policy, p.Pull.Number)
	if live.SharedErr != nil {
		shared = nil
	} else if err == nil && !lookup.IsShared(p.Repo.Name) {
		err = p.keepSharedPolicy(ctx, p.Repo, live.Shared)
	}
	// The decision sees for itself that a read lags a push.
	if err != nil && !errors.Is(err, errPolicyLags) {
		return lookup.Governing{}, err
	}
	governing, err := p.Policies.Fresh(p.DB.Reader(ctx), p.Repo.Name, live.Policy, shared)
	if err == nil && shared == nil && governing.UsesOwner {
		err = fmt.Errorf("reading the owner's policy: %w", live.SharedErr)
	}
	return governing, err
}

// keepPolicy stores a repository's own file if it is new, and has its pull requests decided again if it
// means something else. reading is the pull request that is being decided now, or 0.
func (e *engine) keepPolicy(ctx context.Context, repo *stored.Repo, own stored.PolicyFile, reading int) error {
	err := e.provePolicy(ctx, *repo, repo.Name, own)
	if err == nil && (repo.Policy == nil || !repo.Policy.Same(own)) {
		err = e.DB.Write(ctx, func(tx *store.Tx) error { return e.savePolicy(tx, repo, own, reading) })
	}
	if err != nil || !lookup.IsShared(repo.Name) {
		return err
	}
	return e.keepSharedPolicy(ctx, *repo, own)
}

func (e *engine) savePolicy(tx *store.Tx, repo *stored.Repo, own stored.PolicyFile, reading int) error {
	policies, known := e.Policies.Batch(tx), repo.Policy != nil
	before, beforeErr := policies.Stored(repo.Name, repo)
	repo.Policy = &own
	after, afterErr := policies.Stored(repo.Name, repo)
	err := errors.Join(beforeErr, afterErr, state.SavePolicy(tx, repo.ID, own))
	if err != nil || known && before.Revision() == after.Revision() || !known && reading != 0 {
		return err
	}
	return reconsider(tx, *repo, after, reading)
}

// keepSharedPolicy does the same for the file of the repository's owner.
func (e *engine) keepSharedPolicy(ctx context.Context, of stored.Repo, shared stored.PolicyFile) error {
	if err := e.provePolicy(ctx, of, of.Owner()+"/"+github.SharedRepo, shared); err != nil {
		return err
	}
	known, err := state.SharedPolicy(e.DB.Reader(ctx), of.Owner())
	if err != nil || known != nil && known.Same(shared) {
		return err
	}
	// The file belongs to all of the owner's repositories. Each does its own reads, so that this write stays short.
	return e.DB.Write(store.WithScope(ctx, ""), func(tx *store.Tx) error {
		changed, err := e.Policies.SaveShared(tx, of, shared)
		for _, repo := range changed {
			err = errors.Join(err, tx.Wake(state.Task(repo.Task(stored.TaskPolicy, afterShared), store.Normal)))
		}
		return err
	})
}

// reconsider wakes the pull requests that were decided under another policy.
func reconsider(tx *store.Tx, repo stored.Repo, governing lookup.Governing, except int) error {
	if governing.Enabled() {
		// Where the App was off, only GitHub knows which pull requests there are.
		if err := tx.Wake(state.Task(repo.Task(stored.TaskSurvey, ""), store.Normal)); err != nil {
			return err
		}
	}
	return state.WakePulls(tx, repo, store.Low, func(p *stored.PullSummary) bool { return p.Revision != governing.Revision() && p.Number != except })
}

// provePolicy returns errPolicyLags unless a read of holder's policy is at least as new as the pushes that webhooks told of.
// Where the branch has moved on, that takes one request for each push, and the answer is kept.
func (e *engine) provePolicy(ctx context.Context, reader stored.Repo, holder string, file stored.PolicyFile) error {
	pushes, err := state.PolicyPushes(e.DB.Reader(ctx), holder)
	if err != nil {
		return err
	}
	reader.Name = holder
	var proven []string
	for _, push := range pushes {
		shown := push.ShownBy(file, clock.Now())
		if !shown && file.Commit != push.Before {
			if shown, err = e.GitHub.In(reader).Contains(ctx, file.Commit, push.After); err != nil {
				return err
			}
		}
		if !shown {
			return errPolicyLags
		}
		if push.Version == nil || *push.Version != file.Version {
			proven = append(proven, push.After)
		}
	}
	if len(proven) == 0 {
		return nil
	}
	if lookup.IsShared(holder) {
		ctx = store.WithScope(ctx, "")
	}
	return e.DB.Write(ctx, func(tx *store.Tx) error {
		return state.ChangePolicyPushes(tx, holder, func(pushes []stored.PolicyPush) []stored.PolicyPush {
			for i := range pushes {
				if slices.Contains(proven, pushes[i].After) {
					pushes[i].Version = &file.Version
				}
			}
			return pushes
		})
	})
}
