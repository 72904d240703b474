package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
	"github.com/approvebot/approvebot/store"
)

// TaskWatch is the task for what only the clock brings about: hooks on stuck, and digests.
const TaskWatch = "watch"

const (
	// EventDigest is the event of a daily digest. No hook can be on it.
	EventDigest = "digest"
	// watchInterval bounds how late a newly stuck pull request, or a reloaded target, is noticed.
	watchInterval = 5 * time.Minute
)

// Stuck is a pull request that will not move by itself.
type Stuck struct {
	Repo   stored.Repo
	Number int
	Title  string
	Reason reason.Code
	// Since is zero for one that could never be read.
	Since time.Time
}

// Watcher runs TaskWatch.
type Watcher struct {
	Settings config.Settings
	DB       *store.DB
	Policies *lookup.Finder
	// Stuck lists them, the longest wait first.
	Stuck func(store.Querier) ([]Stuck, error)
}

// Handle implements store.Handler.
func (w Watcher) Handle(ctx context.Context, _ store.Task) (store.Again, error) {
	now := clock.Now()
	stuck := sync.OnceValues(func() ([]Stuck, error) { return w.Stuck(w.DB.Reader(ctx)) })
	next := now.Add(min(watchInterval, w.Settings.SweepInterval))
	var errs []error
	for _, target := range w.Settings.Server.Current().Targets {
		if target.Digest == nil {
			continue
		}
		due := target.Digest.On(now)
		if !now.Before(due) {
			errs = append(errs, w.digest(ctx, target, due, stuck))
		} else if due.Before(next) {
			next = due
		}
	}
	return store.Again{At: next}, errors.Join(append(errs, w.fireStuck(ctx, now, stuck))...)
}

func (w Watcher) fireStuck(ctx context.Context, now time.Time, list func() ([]Stuck, error)) error {
	stuck, err := list()
	if err != nil {
		return err
	}
	q := w.DB.Reader(ctx)
	policies := w.Policies.Batch(q)
	for _, s := range stuck {
		under, err := policies.Stored(s.Repo.Name, &s.Repo)
		if err != nil {
			return err
		}
		if !under.Policy.HasHook(policy.OnStuck) || s.Since.IsZero() {
			continue
		}
		pull, err := state.FindPull(q, s.Repo.ID, s.Number)
		if err != nil {
			return err
		}
		if pull == nil {
			continue
		}
		e := stuckEvent(s, pull, now)
		due, err := hooks.Due(q, under.Effective, e)
		if err == nil && due {
			err = w.DB.Write(ctx, func(tx *store.Tx) error { return fire(tx, under.Effective, e) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fire has the pull request decided again where a hook may now hold it, since only its own task writes its check.
func fire(tx *store.Tx, under config.Effective, e hooks.Event) error {
	holds := func(h policy.Hook) bool { return h.On == e.On && h.Action == policy.ActionEnqueueApproval }
	if err := hooks.Fire(tx, under, e); err != nil || !slices.ContainsFunc(under.Policy.Hooks, holds) {
		return err
	}
	return tx.Wake(state.Task(e.Task, store.Low))
}

func stuckEvent(s Stuck, pull *stored.Pull, now time.Time) hooks.Event {
	e := hooks.Event{
		On: policy.OnStuck, Subject: stored.PullSubject(s.Repo.ID, s.Number), Occasion: pull.Head + string(s.Reason), Target: s.Repo.Target(),
		Title: pull.Title, URL: pull.URL, Reason: s.Reason, Text: "It keeps failing to be read.", Lasted: now.Sub(s.Since),
		Author: pull.Author, Involved: pull.Involved, Task: s.Repo.PullTask(s.Number),
	}
	if len(e.Involved) == 0 {
		e.Involved = []string{pull.Author}
	}
	e.Target.Number, e.Target.Head, e.Target.Base = s.Number, pull.Head, pull.Base
	if pull.Status.Reason == s.Reason {
		e.Text = pull.Status.Text
	}
	if pull.Change != nil {
		e.Bump = pull.Change.Bump
	}
	return e
}

// digest sends a target's digest once for the day of due. A day with nothing to tell has none.
func (w Watcher) digest(ctx context.Context, target config.Target, due time.Time, list func() ([]Stuck, error)) error {
	q := w.DB.Reader(ctx)
	subject := EventDigest + ":" + strings.ToLower(target.Name)
	id := stored.Key(subject, due.Format(time.DateOnly))[:32]
	if sent, err := state.HookEventTime(q, id); err != nil || !sent.IsZero() {
		return err
	}
	covers := func(repo string) bool {
		return len(target.Digest.Repositories) == 0 || names.MatchAny(target.Digest.Repositories, repo)
	}
	waiting, waitingItems, err := waitingIn(q, covers)
	if err != nil {
		return err
	}
	stuck, err := list()
	if err != nil {
		return err
	}
	stuck = slices.DeleteFunc(slices.Clone(stuck), func(s Stuck) bool { return !covers(s.Repo.Name) })
	note := hooks.Notification{
		ID: id, Hook: EventDigest, To: target.Name, At: clock.Now().UTC(), Items: waitingItems, Pages: []string{inboxPage, "/pulls?stuck=true"},
		Event: hooks.Event{On: EventDigest, Subject: subject, Title: fmt.Sprintf("%d waiting for a person, %d stuck", waiting, len(stuck))},
	}
	for _, s := range stuck[:min(len(stuck), maxDigestItems)] {
		note.Items = append(note.Items, hooks.Item{Target: fmt.Sprintf("%s#%d", s.Repo.Name, s.Number), Title: s.Title, Reason: s.Reason, Stuck: true,
			URL: fmt.Sprintf("%s/%s/pull/%d", w.Settings.GitHubURL, s.Repo.Name, s.Number)})
	}
	note.More = waiting + len(stuck) - len(note.Items)
	return w.DB.Write(ctx, func(tx *store.Tx) error {
		if fresh, err := state.RecordHookEvent(tx, id, subject); err != nil || !fresh || len(note.Items) == 0 {
			return err
		}
		return hooks.Send(tx, note)
	})
}

// waitingIn counts the pending requests, and lists those that have waited longest.
func waitingIn(q store.Querier, covers func(repo string) bool) (n int, items []hooks.Item, err error) {
	briefs, err := state.Briefs(q, desk.Pending, 0, 0)
	if err != nil {
		return 0, nil, err
	}
	briefs = slices.DeleteFunc(briefs, func(b state.Brief) bool { return !covers(b.Repo) })
	for _, brief := range briefs[:min(len(briefs), maxDigestItems)] {
		a, err := state.ApprovalByID(q, brief.ID)
		if err != nil {
			return 0, nil, err
		}
		if a != nil {
			items = append(items, hooks.Item{Target: a.Target.String(), Title: a.Title, URL: a.URL, Reason: a.Verdict.Reason, Approval: a.ID})
		}
	}
	return len(briefs), items, nil
}
