package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// historyLag is how long GitHub may take to show a merge in its base's history.
const historyLag = time.Minute

// readBases reads how a repository's bases have fared since the merges that later waves wait on.
// It asks for no further run: the pull requests that still wait do.
func (f *Fleet) readBases(ctx context.Context, task store.Task) (again store.Again, err error) {
	ctx = ratelimit.WithPriority(ctx, ratelimit.Status)
	q := f.DB.Reader(ctx)
	repo, _, err := repoOf(q, task)
	if err != nil || repo == nil || !repo.Active {
		return again, err
	}
	watched, err := state.WatchedMerges(q, repo.ID, clock.Now())
	if err != nil {
		return again, err
	}
	under, err := f.Policies.Stored(q, repo.Name, repo)
	if err != nil {
		return again, err
	}
	rules := checks.Rules{OwnApp: f.AppID, Ignore: under.Policy.Merge.IgnoreChecks, AllowNone: under.Policy.Merge.AllowNoChecks}
	byBase := map[string][]state.WatchedMerge{}
	for _, m := range watched {
		byBase[m.Pull.Base] = append(byBase[m.Pull.Base], m)
	}
	for base, merges := range byBase {
		err = errors.Join(err, f.readBase(ctx, *repo, base, merges, rules))
	}
	return again, err
}

func repoOf(q store.Querier, task store.Task) (repo *stored.Repo, name string, err error) {
	id, name, err := stored.ParseRepoTask(task.Key)
	if err == nil {
		repo, err = state.RepoByID(q, id)
	}
	return repo, name, err
}

// readBase costs two requests, however many merges there are. They come oldest first.
func (f *Fleet) readBase(ctx context.Context, repo stored.Repo, base string, merges []state.WatchedMerge, rules checks.Rules) error {
	now, remote := clock.Now().UTC(), f.GitHub.In(repo)
	history, err := remote.BaseCI(ctx, base)
	if err != nil {
		return err
	}
	var messages []string
	if oldest := merges[0].Commit; oldest != "" && len(history) > 0 && history[0].SHA != oldest {
		since, _, err := remote.Since(ctx, base, oldest)
		if err != nil {
			return err
		}
		for _, commit := range since {
			messages = append(messages, commit.Message)
		}
	}
	return f.DB.Write(ctx, func(tx *store.Tx) error {
		errs := []error{state.NoteReverts(tx, repo, base, messages)}
		for _, m := range merges {
			commits, gone := sinceMerge(history, m, now)
			var ci []checks.Judgement
			for _, commit := range slices.Backward(commits) {
				ci = append(ci, checks.Judge(commit.Results, nil, rules))
			}
			if errs = append(errs, state.SaveBase(tx, repo.ID, m.Pull.Number, m.Base.After(ci, m.Pull.EndedAt, now))); gone {
				errs = append(errs, state.MarkReverted(tx, repo.ID, m.Pull.Number))
			}
		}
		return errors.Join(errs...)
	})
}

// sinceMerge cuts a base's history, newest first, at a merge. gone means that the base was rewritten without it.
func sinceMerge(history []ghdata.Landed, m state.WatchedMerge, now time.Time) (commits []ghdata.Landed, gone bool) {
	switch i := slices.IndexFunc(history, func(c ghdata.Landed) bool { return c.SHA == m.Commit }); {
	case i >= 0:
		return history[:i+1], false
	case now.Sub(m.Pull.EndedAt) < historyLag:
		return nil, false
	case m.Commit == "":
		return history[:min(1, len(history))], false
	case len(history) < ghdata.BaseWindow:
		return nil, true
	}
	return history, false
}
