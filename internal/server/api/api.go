// Package api owns the operator's HTTP API. Every route takes the owner token,
// and every decision goes through package approval.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/server/route"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// maxBody leaves room for the largest policy after JSON has escaped it.
const maxBody = 2 << 20

// Config is what the API needs.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	Limiter  *ratelimit.Limiter
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Fleet    *fleet.Fleet
	Log      *slog.Logger
}

type api struct {
	*Config
	// guesses keeps wrong tokens from flooding the log.
	guesses *rate.Sometimes
}

// handler answers by itself, or returns an error before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

// Routes lists the operator's routes. docs/openapi.yaml describes them.
func Routes(s *Config) []route.Route {
	a := api{s, &rate.Sometimes{Interval: time.Minute}}
	get := func(path string, h handler) route.Route {
		return route.Route{Method: http.MethodGet, Path: path, Handler: a.forOwner(h)}
	}
	post := func(path string, h handler) route.Route {
		return route.Route{Method: http.MethodPost, Path: path, Handler: a.forOwner(h)}
	}
	releases := releaseRoutes{s.Fleet}
	return []route.Route{
		get("/api/approvals", a.list),
		get("/api/approvals/{id}", a.show),
		post("/api/approvals/resolve", a.resolve),
		post("/api/approvals/bulk", a.bulk),
		post("/api/approvals/revoke", a.revoke),
		post("/api/approvals/ask-again", a.askAgain),
		post("/api/approvals/settle", a.settle),
		get("/api/explain/{owner}/{repo}/{number}", a.explain),
		get("/api/pulls", a.pulls),
		get("/api/report", a.report),
		get("/api/pauses", a.pauses),
		post("/api/pause", a.pause),
		post("/api/resume", a.resume),
		get("/api/releases", releases.list),
		get("/api/blocks", releases.blocks),
		post("/api/blocks", releases.block),
		post("/api/unblock", releases.unblock),
		post("/api/recall", releases.recall),
		get("/api/audit", a.exportAudit),
		get("/api/audit/verify", a.verifyAudit),
		post("/api/policy/replay", a.replay),
	}
}

// forOwner locks nobody out after wrong tokens, since a stranger could then keep the owner from the kill switch.
func (a api) forOwner(next handler) http.Handler {
	// Hashes are compared, so that the time taken does not tell the token's length either.
	want := sha256.Sum256([]byte(a.Settings.OwnerToken))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := sha256.Sum256([]byte(httpjson.Bearer(r)))
		var err error
		if subtle.ConstantTimeCompare(got[:], want[:]) == 1 && a.Settings.OwnerToken != "" {
			err = next(w, r)
		} else {
			if httpjson.Bearer(r) != "" {
				a.guesses.Do(func() { a.Log.Warn("a wrong owner token was tried", "route", r.Pattern, "from", r.RemoteAddr) })
			}
			err = reason.Unauthorized.Refuse(`Nothing was done: this route takes the owner token. Set APPROVEBOT_OWNER_TOKEN on the server, and send the same as "Authorization: Bearer TOKEN".`)
		}
		if err != nil {
			httpjson.Fail(w, a.Log, err)
		}
	})
}

// actor tells the command line from other callers, for the record only. Both hold the same token.
func actor(r *http.Request) approval.Actor {
	if strings.HasPrefix(r.UserAgent(), client.UserAgent) {
		return approval.OwnerToken(approval.ByCLI)
	}
	return approval.OwnerToken(approval.ByAPI)
}

// query refuses a malformed query, where net/http would drop the filter and so widen the answer.
func query(r *http.Request) (url.Values, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, reason.InvalidRequest.Refuse("Nothing was read: the query is malformed. Percent-encode its values.")
	}
	for _, list := range values {
		list[0] = strings.TrimSpace(text.Plain(list[0]))
	}
	return values, nil
}

func ok[T any](w http.ResponseWriter, answer T, err error) error {
	if err == nil {
		httpjson.Write(w, http.StatusOK, answer)
	}
	return err
}
