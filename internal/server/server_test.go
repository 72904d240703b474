package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

const agentToken = "agent-token-for-tests-only"

var withAgent = harness.Config(fmt.Sprintf("agents:\n  - {name: builder, token_hash: %q, person: developer, mode: issues-and-prs}\n", config.HashToken(agentToken)))

func TestOnlyTheseRoutesArePublic(t *testing.T) {
	t.Parallel()
	var public []string
	for _, route := range harness.Start(t).Server.Routes() {
		if route.Public != "" {
			public = append(public, route.Method+" "+route.Path)
		}
	}
	slices.Sort(public)
	want := []string{"GET /healthz", "GET /login", "GET /login/callback", "GET /login/github", "GET /metrics", "GET /readyz", "GET /static/{file}", "POST /login"}
	if !slices.Equal(public, want) {
		t.Errorf("the public routes are\n%q, want\n%q", public, want)
	}
}

func TestEveryOtherRouteRefusesAStrangerAndPublicOnesNameNothing(t *testing.T) {
	for name, c := range map[string]struct {
		options []harness.Option
		tokens  []string
	}{
		"with tokens set": {[]harness.Option{withAgent}, []string{"", "wrong", harness.OwnerToken[:10], harness.OwnerToken + "x", config.HashToken(agentToken), agentToken}},
		"with none set":   {[]harness.Option{harness.Env("OWNER_TOKEN", "")}, []string{"", " ", harness.OwnerToken}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t, c.options...)
			pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "5.0.0"})
			pr.PassCI()
			id := w.Asks(pr).ID
			audited := len(w.Audit(store.AuditFilter{}))
			fill := strings.NewReplacer("{$}", "", "{id}", id, "{owner}", "acme", "{repo}", "shop", "{name}", "shop", "{number}", "1", "{file}", "absent.css")
			body := fmt.Sprintf(`{"id": %q, "decision": "approve"}`, id)
			for _, route := range w.Server.Routes() {
				for _, token := range c.tokens {
					if token == agentToken && strings.HasPrefix(route.Path, protocol.Requests) {
						continue
					}
					status, answer := w.Call(token, route.Method, fill.Replace(route.Path), body)
					if route.Public == "" && status != http.StatusUnauthorized {
						t.Errorf("%s %s with the token %q answers %d, want 401", route.Method, route.Path, token, status)
					}
					// A sign-in page may repeat the path that it was asked for.
					if strings.Contains(answer, "lodash") || route.Public != "" && strings.Contains(answer, "acme") {
						t.Errorf("%s %s tells a stranger: %s", route.Method, route.Path, answer)
					}
				}
			}
			if record := w.Asks(pr); record.State != desk.Pending || len(w.Audit(store.AuditFilter{})) != audited {
				t.Errorf("a stranger changed something: the record is %s", record.State)
			}
		})
	}
}

func TestAnAgentCannotReadOrUseAPullRequestsRecord(t *testing.T) {
	t.Parallel()
	w := harness.Start(t, withAgent)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "5.0.0"})
	record := protocol.Requests + "/" + w.Asks(pr).ID
	for _, call := range [][3]string{
		{http.MethodGet, record, ""},
		{http.MethodPost, record + "/claim", `{"tool": "Bash", "arguments": {"command": "make"}}`},
		{http.MethodPost, record + "/report", `{"use": 1, "outcome": "done"}`},
	} {
		if status, answer := w.Call(agentToken, call[0], call[1], call[2]); status != http.StatusNotFound || strings.Contains(answer, "lodash") {
			t.Errorf("%s %s answers %d %s", call[0], call[1], status, answer)
		}
	}
}

func TestReadinessFollowsTheDatabaseAndNotGitHub(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	w.GitHub.Fail(fixtures.Fault{Status: http.StatusServiceUnavailable})
	mux := http.NewServeMux()
	for _, route := range w.Server.Routes() {
		mux.Handle(route.Method+" "+route.Path, route.Handler)
	}
	expect := func(when, path string, want int) {
		t.Helper()
		answer := httptest.NewRecorder()
		if mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil)); answer.Code != want {
			t.Errorf("%s, %s answers %d, want %d", when, path, answer.Code, want)
		}
	}
	alter := func(statement string) {
		w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(statement) }))
	}
	expect("with GitHub down", "/healthz", http.StatusOK)
	expect("with GitHub down", "/readyz", http.StatusOK)
	alter("ALTER TABLE settings RENAME TO damaged")
	expect("with the database damaged", "/healthz", http.StatusOK)
	expect("with the database damaged", "/readyz", http.StatusServiceUnavailable)
	alter("ALTER TABLE damaged RENAME TO settings")
	expect("with the database mended", "/readyz", http.StatusOK)
	w.Stop()
	expect("once stopped", "/readyz", http.StatusServiceUnavailable)
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	patch := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"})
	approved := repo.OpenBump(fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"})
	waiting := repo.OpenBump(fixtures.Bump{Name: "express", From: "4.21.2", To: "5.1.0"})
	patch.PassCI()
	approved.PassCI()
	w.Asks(waiting)
	w.Asks(approved)
	approved.Click("maintainer", "Approve")
	w.Merges(patch, approved)
	w.Call("", http.MethodPost, "/api/github/hook", "{}")
	_, page := w.Call("", http.MethodGet, "/metrics", "")
	for _, want := range []string{
		`approvebot_merges_total{lane="security-scan"} 1`, `approvebot_merges_total{lane="operator-approve"} 1`, `approvebot_merges_total{lane="auto-approve"} 0`,
		`approvebot_verdicts_total{lane="operator-approve"} 2`, `approvebot_approvals{state="pending"} 1`, `approvebot_store_up 1`,
		`approvebot_deliveries_total{event="other",outcome="refused"} 1`, `approvebot_task_failures_total{kind="pull"} 0`,
	} {
		if !strings.Contains(page, "\n"+want+"\n") {
			series, _, _ := strings.Cut(want, " ")
			_, got, _ := strings.Cut(page, "\n"+series)
			t.Errorf("want %s, got%.10q", want, got)
		}
	}
}
