// Package server wires the parts into one running server, and stops it gracefully.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/release/sources"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/server/metrics"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const drainTimeout = 10 * time.Second

// Server is approvebot with its database open.
type Server struct {
	Settings config.Settings
	DB       *store.DB
	Limiter  *ratelimit.Limiter
	GitHub   *github.Client
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Requests *ruling.Config
	Fleet    *fleet.Fleet
	Log      *slog.Logger

	// afterwards runs work that outlasts its request. A stopping server waits for it.
	afterwards   errgroup.Group
	metrics      *metrics.Metrics
	stopping     atomic.Bool
	savedBudgets string
}

// Open opens and migrates the database. It sends nothing to GitHub.
func Open(ctx context.Context, settings config.Settings, log *slog.Logger) (*Server, error) {
	db, err := store.Open(ctx, settings.Database)
	if err != nil {
		return nil, fmt.Errorf("APPROVEBOT_DATABASE: %w", err)
	}
	limits := ratelimit.Config{WritesPerMinute: settings.WritesPerMinute, ContentPerHour: settings.ContentPerHour}
	if db.Shared() {
		limits.Ledger = ledger{db}
	}
	s := &Server{Settings: settings, DB: db, Limiter: ratelimit.New(limits), Policies: lookup.NewFinder(settings), Log: log}
	s.GitHub, s.metrics = github.New(settings, s.Limiter), metrics.New(db, s.Limiter, s.Policies)
	s.Inbox = &approval.Inbox{DB: db, Directory: s.GitHub, Server: settings.Server}
	s.Fleet = &fleet.Fleet{
		DB: db, Inbox: s.Inbox, GitHub: s.GitHub, Policies: s.Policies, Log: log,
		Sources: sources.New(settings.OSVURL, settings.DepsDevURL), Interval: settings.AdvisoryInterval, AppID: settings.AppID,
	}
	s.Requests = &ruling.Config{Settings: settings, DB: db, GitHub: s.GitHub, Inbox: s.Inbox, Policies: s.Policies, Log: log, OnVerdict: s.metrics.Verdict}
	if err := errors.Join(s.restoreBudgets(ctx), db.Write(ctx, wakeAtStart), s.followPublicURL(ctx)); err != nil {
		return nil, errors.Join(fmt.Errorf("APPROVEBOT_DATABASE: %w", err), db.Close())
	}
	return s, nil
}

// Serve answers requests and does the work until ctx ends. It then finishes what is under way and closes the database.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	mux := http.NewServeMux()
	for _, route := range s.Routes() {
		mux.Handle(route.Method+" "+route.Path, route.Handler)
	}
	web := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		// Long polls end with the server.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	group.Go(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		s.stopping.Store(true)
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		_ = web.Shutdown(drain)
		return web.Close()
	})
	group.Go(func() error { return s.DB.Work(ctx, s.Log, s.handler()) })
	group.Go(func() error { s.keepBudgets(ctx); return nil })
	err := errors.Join(group.Wait(), s.afterwards.Wait())
	s.saveBudgets(context.WithoutCancel(ctx))
	return errors.Join(err, s.DB.Close())
}
