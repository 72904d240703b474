// Package service bundles what every part of a running server shares.
package service

import (
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// Services are safe for concurrent use.
type Services struct {
	Settings config.Settings
	DB       *store.DB
	Limiter  *ratelimit.Limiter
	GitHub   *github.Client
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Log      *slog.Logger
	// OnVerdict counts a verdict for the metrics. It is never nil.
	OnVerdict func(desk.Lane)
	// Afterwards runs work that outlasts its request. A stopping server waits for it.
	Afterwards *errgroup.Group
}

// New connects the services to an open database.
func New(settings config.Settings, db *store.DB, log *slog.Logger) *Services {
	limits := ratelimit.Config{WritesPerMinute: settings.WritesPerMinute, ContentPerHour: settings.ContentPerHour}
	if db.Shared() {
		limits.Ledger = ledger(db.UpdateBudget)
	}
	limiter := ratelimit.New(limits)
	github := github.New(settings, limiter)
	return &Services{
		Settings: settings, DB: db, Limiter: limiter, GitHub: github, Log: log,
		Inbox:    &approval.Inbox{DB: db, Directory: github, Server: settings.Server},
		Policies: lookup.NewFinder(settings), OnVerdict: func(desk.Lane) {}, Afterwards: new(errgroup.Group),
	}
}

// DetailsURL links to a page of the web inbox. It is empty without a public address.
func (s *Services) DetailsURL(path string) string {
	if s.Settings.PublicURL == "" {
		return ""
	}
	return s.Settings.PublicURL + path
}
