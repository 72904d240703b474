package api_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

const (
	ownerToken = "the-token-of-the-owner"
	agentToken = "the-token-of-an-agent"
)

// bare is the routes over a database alone, for what needs no GitHub.
type bare struct {
	caller
	config *api.Config
}

func newBare(t *testing.T, token string) bare {
	db, err := store.Open(t.Context(), dbtest.Location(t))
	if err != nil {
		t.Fatal(err)
	}
	server := &config.Server{Agents: []config.Agent{{Name: "coder", TokenHash: config.HashToken(agentToken)}}}
	s := &api.Config{
		Settings: config.Settings{OwnerToken: token, Server: server},
		DB:       db, Inbox: &approval.Inbox{DB: db, Server: server}, Log: slog.New(slog.DiscardHandler),
	}
	s.Policies = lookup.NewFinder(s.Settings)
	mux := http.NewServeMux()
	for _, route := range api.Routes(s) {
		mux.Handle(route.Method+" "+route.Path, route.Handler)
	}
	listening := httptest.NewServer(mux)
	t.Cleanup(func() { listening.Close(); db.Close() })
	return bare{caller{t, listening.URL, token}, s}
}

// raise puts a record in the inbox. The rule "stale" marks a policy bug.
func (b bare) raise(repo, kind, rule string, dependencies ...string) string {
	b.Helper()
	draft := stored.Approval{
		Key: stored.Key(append(dependencies, repo, kind, rule)...), Kind: kind, Target: stored.Target{Repo: repo}, Bump: new(bump.Bump),
		Verdict: desk.Verdict{Lane: desk.OperatorApprove, Reason: reason.RuleHolds, Rule: rule, PolicyBug: rule == "stale"},
	}
	for _, name := range dependencies {
		draft.Bump.Dependencies = append(draft.Bump.Dependencies, bump.Dependency{Name: name, UpdateType: bump.Major})
	}
	var a *stored.Approval
	if err := b.config.DB.Write(b.Context(), func(tx *store.Tx) (err error) {
		a, _, err = approval.Raise(tx, draft)
		return err
	}); err != nil {
		b.Fatal(err)
	}
	return a.ID
}

func ids(page api.Page) (all []string) {
	for _, a := range page.Approvals {
		all = append(all, a.ID)
	}
	return all
}

func TestOnlyTheOwnerTokenGetsIn(t *testing.T) {
	for configured, strangers := range map[string][]string{ownerToken: {"", "wrong", ownerToken + "x", agentToken}, "": {"", " ", ownerToken}} {
		b := newBare(t, configured)
		id := b.raise("acme/shop", "deploy", "")
		fill := strings.NewReplacer("{id}", id, "{owner}", "acme", "{repo}", "shop", "{number}", "1")
		for _, route := range api.Routes(b.config) {
			for _, b.token = range strangers {
				body := map[string]any{"id": id, "ids": []string{id}, "decision": "approve", "scope": "*"}
				if status, _ := b.send(route.Method, fill.Replace(route.Path), body); status != http.StatusUnauthorized {
					t.Errorf("%s %s with token %q: %d", route.Method, route.Path, b.token, status)
				}
			}
		}
		if a, err := state.ApprovalByID(b.config.DB.Reader(t.Context()), id); err != nil || a.State != desk.Pending {
			t.Errorf("the record is %+v, %v", a, err)
		}
	}
}

func TestWrongTokensAreLoggedOnceAndLockNobodyOut(t *testing.T) {
	b := newBare(t, ownerToken)
	var log strings.Builder
	b.config.Log = slog.New(slog.NewTextHandler(&log, nil))
	b.token = "a-guess"
	for range 50 {
		b.send(http.MethodGet, "/api/pauses", nil)
	}
	b.token = ownerToken
	get[api.Pauses](b.caller, "/api/pauses")
	if got := log.String(); strings.Count(got, "wrong owner token") != 1 || strings.Contains(got, "a-guess") {
		t.Errorf("the log is %q", got)
	}
}

func TestListFiltersAndCounts(t *testing.T) {
	b := newBare(t, ownerToken)
	if _, answer := b.send(http.MethodGet, "/api/approvals?limit=", nil); !strings.Contains(string(answer), `"approvals":[]`) {
		t.Errorf("an empty inbox: %s", answer)
	}
	shop, site := b.raise("acme/shop", "self-merge", "stale", "lodash", "react"), b.raise("acme/site", "self-merge", "majors", "lodash-es")
	deploy, gone := b.raise("other/app", "deploy", ""), b.raise("acme/shop", "deploy", "stale")
	post[api.Result](b.caller, "/api/approvals/resolve", api.Answer{ID: gone, Decision: approval.Reject}, http.StatusOK)
	for query, want := range map[string][]string{
		"": {shop, site, deploy}, "state=all": {shop, site, deploy, gone}, "state=rejected": {gone}, "repo=ACME/Shop": {shop}, "repo=acme": {shop, site},
		"rule=majors": {site}, "dependency=lodash": {shop}, "dependency=react": {shop}, "kind=deploy": {deploy}, "kind=deploy&repo=acme": nil, "repo=%00": nil,
		"repo=acm": nil, "repo=acme/sho": nil, "repo=%25": nil, "dependency=lod_sh": nil, "dependency=LODASH-ES&rule=Majors": {site}, "rule=%27%3F": nil,
	} {
		if page := get[api.Page](b.caller, "/api/approvals?"+query); !slices.Equal(ids(page), want) || page.Total != len(want) {
			t.Errorf("%s: got %v of %d, want %v", query, ids(page), page.Total, want)
		}
	}
	if page := get[api.Page](b.caller, "/api/approvals?limit=1"); page.Total != 3 || page.PolicyBugCount != 1 || !slices.Equal(page.Rules, []string{"majors", "stale"}) {
		t.Errorf("the counts must cover all pages: %+v", page)
	}
}

func TestPagingSkipsNothingWhileRecordsAreDecided(t *testing.T) {
	b := newBare(t, ownerToken)
	var want, got []string
	for i := range 6 {
		want = append(want, b.raise(fmt.Sprint("acme/r", i), "deploy", ""))
	}
	pages := 0
	for after := new("0"); after != nil; pages++ {
		page := get[api.Page](b.caller, "/api/approvals?limit=2&after="+*after)
		post[api.Results](b.caller, "/api/approvals/bulk", api.Answers{IDs: ids(page), Decision: approval.Approve}, http.StatusOK)
		got, after = append(got, ids(page)...), page.Next
	}
	if !slices.Equal(got, want) || pages != 3 {
		t.Errorf("got %v in %d pages, want %v in 3", got, pages, want)
	}
}

func TestBadCallsAreRefusedAndChangeNothing(t *testing.T) {
	b := newBare(t, ownerToken)
	id := b.raise("acme/shop", "deploy", "")
	for _, c := range []struct {
		call   string
		body   any
		status int
		code   reason.Code
	}{
		{"GET /api/approvals?limit=many", nil, 400, reason.InvalidRequest},
		{"GET /api/approvals?limit=-1", nil, 400, reason.InvalidRequest},
		{"GET /api/approvals?state=open", nil, 400, reason.InvalidRequest},
		{"GET /api/approvals?after=x", nil, 400, reason.InvalidRequest},
		{"GET /api/approvals?repo=50%", nil, 400, reason.InvalidRequest},
		{"GET /api/approvals/latest", nil, 404, reason.UnknownApproval},
		{"GET /api/explain/acme/shop/0", nil, 400, reason.InvalidRequest},
		{"GET /api/audit?since=yesterday", nil, 400, reason.InvalidRequest},
		{"POST /api/approvals/resolve", "{", 400, reason.InvalidRequest},
		{"POST /api/approvals/resolve", api.Answer{Decision: approval.Approve}, 400, reason.InvalidRequest},
		{"POST /api/approvals/resolve", api.Answer{ID: id}, 400, reason.InvalidRequest},
		{"POST /api/approvals/resolve", api.Answer{ID: id, Decision: "maybe"}, 400, reason.InvalidRequest},
		{"POST /api/approvals/resolve", api.Answer{ID: "latest", Decision: approval.Approve}, 404, reason.UnknownApproval},
		{"POST /api/approvals/resolve", api.Answer{ID: id, Decision: approval.Approve, Note: strings.Repeat("x", 2<<20)}, 413, reason.BodyTooLarge},
		{"POST /api/approvals/bulk", api.Answers{Decision: approval.Approve}, 400, reason.InvalidRequest},
		{"POST /api/approvals/bulk", api.Answers{IDs: slices.Repeat([]string{id}, 1001), Decision: approval.Approve}, 413, reason.TooMany},
		{"POST /api/approvals/settle", api.Answer{ID: id}, 400, reason.InvalidRequest},
		{"POST /api/approvals/settle", api.Answer{ID: id, Done: new(true)}, 409, reason.WrongState},
		{"POST /api/approvals/ask-again", api.Answer{ID: id}, 409, reason.WrongState},
		{"POST /api/pause", `{"repo": "acme/shop", "revoke": true}`, 400, reason.InvalidRequest},
		{"POST /api/resume", api.Switch{Scope: "*"}, 409, reason.NotPaused},
		{"POST /api/policy/replay", view.Trial{}, 400, reason.InvalidRequest},
		{"POST /api/policy/replay", view.Trial{Policy: "tool_approvals: {}"}, 400, reason.PolicyInvalid},
		{"POST /api/policy/replay", view.Trial{Policy: "dry_run: true", Level: new(7)}, 400, reason.InvalidRequest},
		{"POST /api/policy/replay", view.Trial{Policy: "dry_run: true", Repo: "acme/shpo"}, 404, reason.UnknownRepo},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		status, answer := b.send(method, path, c.body)
		if status != c.status || decode[httpjson.Problem](t, answer).Reason != c.code {
			t.Errorf("%s: %d %s, want %d %s", c.call, status, answer, c.status, c.code)
		}
	}
	if d := get[view.Detail](b.caller, "/api/approvals/"+id); d.State != desk.Pending || len(d.History) != 1 {
		t.Errorf("the record changed: %+v", d)
	}
}

func TestASecondDecisionGetsTheFirstOutcome(t *testing.T) {
	b := newBare(t, ownerToken)
	first, second := b.raise("acme/shop", "deploy", ""), b.raise("acme/site", "deploy", "")
	post[api.Result](b.caller, "/api/approvals/resolve", api.Answer{ID: first, Decision: approval.Reject, Note: "not today"}, http.StatusOK)
	late := post[api.Result](b.caller, "/api/approvals/resolve", api.Answer{ID: first, Decision: approval.Approve}, http.StatusConflict)
	if late.State != desk.Rejected || late.Reason != reason.AlreadyDecided || late.Approval.Outcome.Text != "owner rejected it: not today" {
		t.Errorf("the late answer: %+v", late)
	}
	var got []string
	for _, r := range post[api.Results](b.caller, "/api/approvals/bulk", api.Answers{IDs: []string{first, "none", second}, Decision: approval.Approve}, http.StatusOK).Results {
		got = append(got, fmt.Sprintf("%s %v %d %s", r.ID, r.OK, r.Status, r.State))
	}
	if want := []string{first + " false 409 rejected", "none false 404 ", second + " true 200 approved"}; !slices.Equal(got, want) {
		t.Errorf("bulk: %q, want %q", got, want)
	}
}

func TestSettlingEndsAnUncertainRecord(t *testing.T) {
	b := newBare(t, ownerToken)
	for done, want := range map[bool]desk.State{true: desk.Executed, false: desk.Failed} {
		var a *stored.Approval
		if err := b.config.DB.Write(t.Context(), func(tx *store.Tx) (err error) {
			a, err = approval.OpenUncertain(tx, stored.Approval{Key: string(want), Verdict: desk.Verdict{Lane: desk.OperatorApprove, Reason: reason.Uncertain}}, "No answer came.")
			return err
		}); err != nil {
			t.Fatal(err)
		}
		if d := get[view.Detail](b.caller, "/api/approvals/"+a.ID); d.Waiting.Reason != reason.Uncertain {
			t.Errorf("waits for %+v", d.Waiting)
		}
		if got := post[api.Result](b.caller, "/api/approvals/settle", api.Answer{ID: a.ID, Done: &done}, http.StatusOK); got.State != want {
			t.Errorf("done=%v gives %s", done, got.State)
		}
	}
}

func TestAnExportCanBeVerifiedAsTheManualSays(t *testing.T) {
	b := newBare(t, ownerToken)
	id := b.raise("acme/shop", "deploy", "")
	post[api.Result](b.caller, "/api/approvals/resolve", api.Answer{ID: id, Decision: approval.Approve, Note: `<é> & "so on"`}, http.StatusOK)
	_, export := b.send(http.MethodGet, "/api/audit?since=1h", nil)
	head := ""
	for line := range strings.Lines(string(export)) {
		row, hashed := decode[store.AuditRow](t, []byte(line)), ""
		for _, field := range []string{head, fmt.Sprint(row.Seq), fmt.Sprint(row.At.UnixMilli()), row.Action, row.Actor, row.Repo, row.Subject, row.Approval, string(row.Data)} {
			hashed += fmt.Sprintf("%d:%s", len(field), field)
		}
		head = fmt.Sprintf("%x", sha256.Sum256([]byte(hashed)))
	}
	if got, want := get[view.Verification](b.caller, "/api/audit/verify"), (view.Verification{Intact: true, Rows: 2, Head: head}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAStoreThatFailsIsNotAnEmptyInbox(t *testing.T) {
	b := newBare(t, ownerToken)
	if err := b.config.DB.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(`DROP TABLE approvals`) }); err != nil {
		t.Fatal(err)
	}
	if status, answer := b.send(http.MethodGet, "/api/approvals", nil); status != http.StatusServiceUnavailable || strings.Contains(string(answer), "no such table") {
		t.Errorf("%d %s", status, answer)
	}
}
