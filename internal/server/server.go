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

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server/metrics"
	"github.com/approvebot/approvebot/internal/service"
	"github.com/approvebot/approvebot/store"
)

const drainTimeout = 10 * time.Second

// Server is approvebot with its database open.
type Server struct {
	*service.Services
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
	services := service.New(settings, db, log)
	s := &Server{Services: services, metrics: metrics.New(services)}
	services.OnVerdict = s.metrics.Verdict
	if err := errors.Join(s.restoreBudgets(ctx), db.Write(ctx, wakeAtStart)); err != nil {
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
	err := errors.Join(group.Wait(), s.Afterwards.Wait())
	s.saveBudgets(context.WithoutCancel(ctx))
	return errors.Join(err, s.DB.Close())
}
