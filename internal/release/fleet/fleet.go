// Package fleet keeps track of releases across all repositories. It stores what each pull
// request brings in, looks releases up, watches waves, and blocks and recalls.
// Package release does the judging.
package fleet

import (
	"errors"
	"log/slog"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release/sources"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Fleet runs the tasks, and takes owners' orders. Its methods refuse with a *reason.Refusal.
type Fleet struct {
	DB       *store.DB
	Inbox    *approval.Inbox
	GitHub   *github.Client
	Policies *lookup.Finder
	Sources  *sources.Client
	// Interval is how long an answer from OSV counts.
	Interval time.Duration
	AppID    int64
	Log      *slog.Logger
}

// Handlers returns the handler of each kind of task that this package runs.
func (f *Fleet) Handlers() map[string]store.Handler {
	return map[string]store.Handler{
		stored.TaskAges:       f.lookUpAges,
		stored.TaskAdvisories: f.lookUpAdvisories,
		stored.TaskRecheck:    f.recheckMerges,
		stored.TaskRejudge:    f.rejudge,
		stored.TaskSoak:       f.readBases,
		stored.TaskBlocked:    f.announceBlock,
		stored.TaskRecall:     f.openRevert,
	}
}

// Start wakes the tasks whose times rest on Interval, which a restart may have changed.
func Start(tx *store.Tx) error {
	return errors.Join(tx.Wake(store.Task{Key: stored.TaskAdvisories}), tx.Wake(store.Task{Key: stored.TaskRecheck, Priority: store.Low}))
}

func (f *Fleet) mustBeOwner(actor approval.Actor, verb string) error {
	if f.Inbox.IsOwner(actor) {
		return nil
	}
	return reason.OwnerOnly.Refuse("%s cannot %s a release, since that reaches every repository. Ask an owner of this server.", actor.Login, verb)
}
