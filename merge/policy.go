package merge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

var errPolicyLags = errors.New("GitHub does not show a push to the policy yet")

// lagRetry paces the reads of a policy that GitHub shows late.
const lagRetry = 2 * time.Second

// runPolicy is the task that reads a repository's policy after a push that may have changed it.
func (e *engine) runPolicy(ctx context.Context, task store.Task) (store.Again, error) {
	repo, _, err := e.repoOf(ctx, task)
	if err != nil || repo == nil || !repo.Active {
		return store.Again{}, err
	}
	files, err := e.GitHub.Policies(ctx, []stored.Repo{*repo})
	if err != nil || files[0] == nil {
		// The sweep comes back to a repository that could not be read.
		return store.Again{}, err
	}
	own, shared := *files[0], *files[0]
	if own.Path == "" && !isShared(*repo) {
		if shared, err = e.GitHub.In(*repo).SharedPolicy(ctx); err != nil {
			return store.Again{}, err
		}
	}
	if err = e.keepPolicies(ctx, repo, own, shared, 0); errors.Is(err, errPolicyLags) {
		return store.Again{At: time.Now().Add(lagRetry)}, nil
	}
	return store.Again{}, err
}

func isShared(repo stored.Repo) bool { return strings.HasSuffix(repo.Name, "/"+github.SharedRepo) }

// keepPolicies stores the files that a read found. reading is the pull request that is being decided now, or 0.
func (e *engine) keepPolicies(ctx context.Context, repo *stored.Repo, own, shared stored.PolicyFile, reading int) error {
	if err := e.keepPolicy(ctx, repo, own, reading); err != nil {
		return err
	}
	if isShared(*repo) {
		shared = own
	} else if own.Path != "" {
		return nil
	}
	return e.keepSharedPolicy(ctx, *repo, shared, reading)
}

// keepPolicy stores a repository's own file if it is new, and has its pull requests decided again.
func (e *engine) keepPolicy(ctx context.Context, repo *stored.Repo, own stored.PolicyFile, reading int) error {
	if err := e.provePolicy(ctx, *repo, repo.Name, own); err != nil || repo.Policy != nil && repo.Policy.Same(own) {
		return err
	}
	return e.DB.Write(ctx, func(tx *store.Tx) error {
		known := repo.Policy != nil
		repo.Policy = &own
		if err := state.SavePolicy(tx, repo.ID, own); err != nil {
			return err
		}
		if !known && reading != 0 {
			return nil
		}
		return e.reconsider(tx, *repo, reading)
	})
}

// keepSharedPolicy does the same for the file of the repository's owner.
func (e *engine) keepSharedPolicy(ctx context.Context, of stored.Repo, shared stored.PolicyFile, reading int) error {
	if err := e.provePolicy(ctx, of, of.Owner()+"/"+github.SharedRepo, shared); err != nil {
		return err
	}
	known, err := state.SharedPolicy(e.DB.Reader(ctx), of.Owner())
	if err != nil || known != nil && known.Same(shared) {
		return err
	}
	return e.DB.Write(ctx, func(tx *store.Tx) error {
		if err := state.SaveSharedPolicy(tx, of.Owner(), shared); err != nil || known == nil {
			return err
		}
		repos, err := state.ReposOf(tx, of.Installation)
		for _, repo := range repos {
			if err == nil && repo.Policy != nil && repo.Policy.Path == "" {
				skip := 0
				if repo.ID == of.ID {
					skip = reading
				}
				err = e.reconsider(tx, *repo, skip)
			}
		}
		return err
	})
}

// reconsider wakes the pull requests that were decided under another policy.
func (e *engine) reconsider(tx *store.Tx, repo stored.Repo, except int) error {
	governing, err := e.Policies.Stored(tx, repo.Name, &repo)
	if err != nil {
		return err
	}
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
		shown := push.ShownBy(file, time.Now())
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
