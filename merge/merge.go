// Package merge owns the work on pull requests. It reads GitHub and the store, asks
// package decide, and carries out the answer. It also owns the sweep that finds what webhooks missed.
package merge

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/load"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// Config sets up the work.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	Limiter  *ratelimit.Limiter
	GitHub   *github.Client
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Log      *slog.Logger
	// OnVerdict and OnMerge count for the metrics.
	OnVerdict func(desk.Lane)
	OnMerge   func(desk.Lane)
	// SweepPlans looks for missed plans in a repository whose policy has them.
	SweepPlans func(context.Context, stored.Repo) error
}

type engine struct {
	Config
	changes *load.Loader
	diffs   *lru.Cache[string, diff.Diff]
	// noWebhooks is a stored setting, which asked has read again now and then.
	noWebhooks atomic.Bool
	asked      rate.Sometimes
}

// Handlers returns the handler of each kind of task that this package runs.
func Handlers(c Config) map[string]store.Handler {
	diffs, _ := lru.New[string, diff.Diff](cachedDiffs) // fails only for a size below 1
	e := &engine{Config: c, changes: load.New(c.DB), diffs: diffs, asked: rate.Sometimes{Interval: time.Second}}
	return map[string]store.Handler{
		stored.TaskPull:          e.runPull,
		stored.TaskCheck:         e.runCheck,
		stored.TaskMerged:        e.runPostMerge,
		stored.TaskPolicy:        e.runPolicy,
		stored.TaskSurvey:        e.runSurvey,
		stored.TaskSweep:         e.runSweep,
		stored.TaskInstallations: e.runInstallations,
	}
}
