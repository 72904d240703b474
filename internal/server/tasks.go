package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/state/clock"

	"github.com/approvebot/approvebot/internal/approval/notify"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/request/deploys"
	"github.com/approvebot/approvebot/internal/request/plans"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/server/redeliver"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge"
	"github.com/approvebot/approvebot/store"
)

// wakeAtStart begins the tasks that then keep themselves going.
func wakeAtStart(tx *store.Tx) error {
	return errors.Join(
		tx.Wake(store.Task{Key: stored.TaskInstallations, Payload: "start"}),
		tx.Wake(store.Task{Key: stored.TaskRedeliver}),
		tx.Wake(store.Task{Key: stored.TaskExpire}),
		tx.Wake(store.Task{Key: notify.TaskWatch, Priority: store.Background}),
		tx.Wake(store.Task{Key: stored.TaskPrune, Priority: store.Background}),
		fleet.Start(tx),
	)
}

// followPublicURL has the check runs written again when the address that they link to has changed.
func (s *Server) followPublicURL(ctx context.Context) error {
	const setting = "public-url"
	q, now := s.DB.Reader(ctx), "at "+s.Settings.PublicURL
	was, err := state.Setting(q, setting)
	if err != nil || was == now {
		return err
	}
	var repos []*stored.Repo
	if was != "" {
		repos, err = state.Repos(q)
	}
	for _, repo := range repos {
		err = errors.Join(err, s.DB.Write(ctx, func(tx *store.Tx) error {
			return state.WakePulls(tx, *repo, store.Background, func(p *stored.PullSummary) bool { return p.Managed })
		}))
	}
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *store.Tx) error { return state.SaveSetting(tx, setting, now) })
}

// handler picks the handler for a task's kind. A rate limit is a wait, not a failure.
func (s *Server) handler() store.Handler {
	handlers := merge.Handlers(merge.Config{
		Settings: s.Settings, DB: s.DB, Limiter: s.Limiter, GitHub: s.GitHub, Inbox: s.Inbox, Policies: s.Policies, Log: s.Log,
		OnVerdict: s.metrics.Verdict, OnMerge: s.metrics.Merge,
		SweepPlans: func(ctx context.Context, repo stored.Repo) error { return plans.Sweep(ctx, s.Requests, repo) },
	})
	maps.Copy(handlers, s.Fleet.Handlers())
	maps.Copy(handlers, s.hookHandlers())
	handlers[stored.TaskExpire] = s.Inbox.Expire
	handlers[stored.TaskPause] = s.Inbox.FinishPause
	handlers[state.TaskWake] = state.WakeHandler(s.DB)
	handlers[stored.TaskPrune] = s.prune
	handlers[stored.TaskNotify] = notify.Handler(notify.Config{Settings: s.Settings, DB: s.DB, Log: s.Log})
	handlers[stored.TaskRedeliver] = redeliver.Handler(&redeliver.Config{DB: s.DB, GitHub: s.GitHub, Log: s.Log, Interval: s.Settings.SweepInterval})
	handlers[stored.TaskPlan] = plans.Handler(s.Requests)
	handlers[stored.TaskDeploy] = deploys.Handler(s.Requests)
	handlers[state.TaskLostScan] = ruling.LostScanHandler(s.Requests)
	return func(ctx context.Context, task store.Task) (store.Again, error) {
		kind := stored.TaskKind(task.Key)
		handle := handlers[kind]
		if handle == nil {
			return store.Again{}, fmt.Errorf("this release has no task of kind %q", kind)
		}
		if kind == stored.TaskPull || kind == stored.TaskCheck || kind == stored.TaskMerged {
			// These change one repository only, so on PostgreSQL they need not wait for the others.
			ctx = store.WithScope(ctx, task.Lane)
		}
		if suspended, err := state.Suspended(s.DB.Reader(ctx), task.Installation); err != nil || suspended {
			return store.Again{At: clock.Now().Add(s.Settings.SweepInterval), Why: "the App's installation is suspended"}, err
		}
		started := clock.Now()
		again, err := handle(ctx, task)
		if until, limited := github.WaitUntil(err); limited {
			again, err = store.Again{At: until, Why: "waiting for GitHub's rate limit"}, nil
		}
		s.metrics.Task(kind, clock.Since(started), err != nil)
		return again, err
	}
}

func (s *Server) prune(ctx context.Context, _ store.Task) (store.Again, error) {
	return store.Again{At: clock.Now().Add(time.Hour)}, s.DB.Write(ctx, func(tx *store.Tx) error { return state.Prune(tx, clock.Now().Add(-s.Settings.Retention)) })
}
