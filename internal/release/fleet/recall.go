package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const (
	// recallPatience is how long a caller waits. GitHub's limits can spread a large recall over hours.
	recallPatience = 15 * time.Second
	// maxFailures is how often a revert is tried in a row before it is listed as failed.
	maxFailures = 8
	maxTitle    = 200
)

// Recall opens a revert for each merge that brought a release in, and lists those merges. Each merge gets
// one revert, ever: another call tries again only where there is none. The reverts wait for a person.
func (f *Fleet) Recall(ctx context.Context, actor approval.Actor, id release.ID) (merges []Pull, err error) {
	if err := f.mustBeOwner(actor, "recall"); err != nil {
		return nil, err
	}
	if id, err = release.Checked(id); err != nil {
		return nil, err
	}
	if id.Version == "" {
		return nil, reason.InvalidRequest.Refuse("Nothing was recalled: a recall takes one version. Write it like %s@1.2.3.", id)
	}
	if err := f.DB.Write(ctx, func(tx *store.Tx) error { return startRecall(tx, actor, id) }); err != nil {
		return nil, err
	}
	poll(ctx, recallPatience, func() bool {
		var seen []state.Sighting
		seen, err = mergesOf(f.DB.Reader(ctx), id)
		merges = pullsOf(seen)
		return err != nil || !slices.ContainsFunc(merges, func(p Pull) bool { return p.Recall != nil && p.Recall.State == stored.RecallPending })
	})
	return merges, err
}

func mergesOf(q store.Querier, id release.ID) ([]state.Sighting, error) {
	seen, err := state.Sightings(q, release.Loosely(id))
	return slices.DeleteFunc(seen, func(s state.Sighting) bool { return s.Pull.State != release.Merged }), err
}

func startRecall(tx *store.Tx, actor approval.Actor, id release.ID) error {
	merges, err := mergesOf(tx, id)
	if err != nil {
		return err
	}
	started := 0
	for _, s := range merges {
		if s.Reverted || s.Recall != nil && s.Recall.State != stored.RecallFailed {
			continue
		}
		recall := &stored.Recall{RepoID: s.Repo.ID, Number: s.Pull.Number, Release: id, State: stored.RecallPending}
		if s.Recall != nil {
			recall.SentAt = s.Recall.SentAt
		}
		if err := errors.Join(state.SaveRecall(tx, recall), tx.Wake(state.Task(s.Repo.Task(stored.TaskRecall, strconv.Itoa(s.Pull.Number)), store.Normal))); err != nil {
			return err
		}
		started++
	}
	what := fmt.Sprintf("%s recalled %s. Merges to revert: %d.", actor.Login, id, started)
	return audit(tx, "release_recalled", actor.Login, id, stored.Detail{Reason: reason.Recall, Text: what, Channel: actor.Channel})
}

// openRevert runs in the repository's lane, so the revert is known as one before its own task reads it.
func (f *Fleet) openRevert(ctx context.Context, task store.Task) (again store.Again, err error) {
	ctx = ratelimit.WithPriority(ctx, ratelimit.Merge)
	q := f.DB.Reader(ctx)
	repo, name, err := repoOf(q, task)
	if err != nil || repo == nil {
		return again, err
	}
	number, err := strconv.Atoi(name)
	if err != nil {
		return again, err
	}
	recall, err := state.RecallOf(q, repo.ID, number)
	if err != nil || recall == nil || recall.State != stored.RecallPending {
		return again, err
	}
	if settles := recall.SentAt.Add(ghdata.LongestCall); clock.Now().Before(settles) {
		return store.Again{At: settles, Why: "GitHub may still be working on the last call"}, nil
	}
	revert, err := f.revert(ctx, *repo, recall)
	_, limited := github.WaitUntil(err)
	switch problem := problemIn(err); {
	case err == nil:
		recall.State, recall.Revert, recall.URL = stored.RecallOpened, revert.Number, revert.URL
	case errors.As(err, new(*reason.Refusal)):
		return approval.AfterPause(), nil
	case limited || problem == "" && task.Failures < maxFailures:
		return again, err
	case problem == "":
		recall.State, recall.Problem = stored.RecallFailed, "GitHub kept failing to answer."
	default:
		recall.State, recall.Problem = stored.RecallFailed, problem
	}
	return again, f.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return endRecall(tx, *repo, recall) })
}

var errOutOfReach = errors.New("the repository is out of the App's reach")

// revert finds the revert of an earlier call, or else opens one. A *reason.Refusal is a pause.
func (f *Fleet) revert(ctx context.Context, repo stored.Repo, recall *stored.Recall) (revert github.Revert, err error) {
	if !repo.Active {
		return revert, errOutOfReach
	}
	if err := approval.NotPaused(f.DB.Reader(ctx), repo.Target()); err != nil {
		return revert, err
	}
	remote, firstLine := f.GitHub.In(repo), fmt.Sprintf("Reverts %s#%d", repo.Name, recall.Number)
	if !recall.SentAt.IsZero() {
		if revert, err = remote.FindRevert(ctx, firstLine); err != nil || revert.Number != 0 {
			return revert, err
		}
	}
	node, err := remote.PullNode(ctx, recall.Number)
	if err != nil {
		return revert, err
	}
	earlier := recall.SentAt
	recall.SentAt = clock.Now().UTC()
	save := func(tx *store.Tx) error { return state.SaveRecall(tx, recall) }
	if err := f.DB.Write(ctx, func(tx *store.Tx) error { return errors.Join(approval.NotPaused(tx, repo.Target()), save(tx)) }); err != nil {
		return revert, err
	}
	call, cancel := context.WithTimeout(ctx, clock.Until(recall.SentAt.Add(ghdata.LongestCall)))
	defer cancel()
	title := text.Clip(fmt.Sprintf("Revert #%d: recall %s", recall.Number, recall.Release), maxTitle)
	revert, err = remote.Revert(call, node, title, fmt.Sprintf("%s\n\nThat brought in %s, which was recalled. This waits for a person to approve it.", firstLine, text.Code(recall.Release.String())))
	if err != nil && github.NotDone(err) {
		recall.SentAt = earlier
		err = errors.Join(err, f.DB.Write(ctx, save))
	}
	return revert, err
}

// problemIn says why there can be no revert. It is empty for an error that may pass.
func problemIn(err error) string {
	said := ""
	if query, found := errors.AsType[github.QueryError](err); found {
		said = query.Message
	} else if refusal := github.Refused(err); refusal != nil {
		said = refusal.Message
	} else if errors.Is(err, errOutOfReach) {
		return "The repository is archived, or out of the App's reach."
	} else {
		return ""
	}
	return "GitHub cannot revert it: " + text.Clip(text.Plain(said), maxWhy)
}

func endRecall(tx *store.Tx, repo stored.Repo, recall *stored.Recall) error {
	entry := stored.Entry{Action: "revert_failed", Actor: stored.Self, Subject: stored.PullSubject(repo.ID, recall.Number)}
	entry.Detail = stored.Detail{Reason: reason.Recall, Text: recall.Problem, Target: repo.Target()}
	entry.Target.Number = recall.Number
	if recall.State == stored.RecallOpened {
		entry.Action, entry.Text = "revert_opened", fmt.Sprintf("#%d reverts it, since %s was recalled.", recall.Revert, recall.Release)
		if err := tx.Wake(state.Task(repo.PullTask(recall.Revert), store.Normal)); err != nil {
			return err
		}
	}
	return errors.Join(state.SaveRecall(tx, recall), state.Audit(tx, entry))
}
