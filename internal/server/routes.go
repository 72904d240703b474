package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/request"
	"github.com/approvebot/approvebot/internal/request/deploys"
	"github.com/approvebot/approvebot/internal/request/plans"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/route"
	"github.com/approvebot/approvebot/internal/server/web"
	"github.com/approvebot/approvebot/webhook"
)

// Routes is the whole route table.
func (s *Server) Routes() []route.Route {
	intake := webhook.Handler(webhook.Config{
		Secrets: []string{s.Settings.WebhookSecret, s.Settings.PreviousWebhookSecret}, AppID: s.Settings.AppID,
		DB: s.DB, Log: s.Log, Observe: s.metrics.Delivery,
		Recorders: map[string]webhook.Recorder{"issues": plans.Record, "deployment_protection_rule": deploys.Record},
	})
	return slices.Concat([]route.Route{
		{Method: http.MethodPost, Path: config.HookPath, Handler: intake},
		{Method: http.MethodGet, Path: "/healthz", Public: "It says only that the process runs.", Handler: http.HandlerFunc(healthy)},
		{Method: http.MethodGet, Path: "/readyz", Public: "It says only whether the database can be written.", Handler: http.HandlerFunc(s.ready)},
		{Method: http.MethodGet, Path: "/metrics", Public: "It holds counts, and no names.", Handler: s.metrics.Handler()},
	},
		api.Routes(&api.Config{Settings: s.Settings, DB: s.DB, Limiter: s.Limiter, Inbox: s.Inbox, Policies: s.Policies, Fleet: s.Fleet, Log: s.Log}),
		request.Routes(s.Requests, &s.afterwards),
		web.Routes(&web.Config{Settings: s.Settings, DB: s.DB, GitHub: s.GitHub, Limiter: s.Limiter, Inbox: s.Inbox, Policies: s.Policies, Fleet: s.Fleet, Log: s.Log}),
	)
}

func healthy(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

// ready needs the database to be writable. GitHub being down does not count: webhooks can still be recorded.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if s.stopping.Load() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	if err := s.DB.Ready(ctx); err != nil {
		s.Log.Error("not ready", "error", err)
		http.Error(w, "the database cannot be written", http.StatusServiceUnavailable)
		return
	}
	healthy(w, r)
}
