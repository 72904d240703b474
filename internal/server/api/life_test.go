package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

var major = fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"}

func start(t *testing.T, options ...harness.Option) (*harness.World, caller) {
	t.Parallel()
	w := harness.Start(t, options...)
	return w, caller{t, w.URL, harness.OwnerToken}
}

func (c caller) approve(id string, want int) api.Result {
	c.Helper()
	return post[api.Result](c, "/api/approvals/resolve", api.Answer{ID: id, Decision: approval.Approve}, want)
}

func (c caller) record(id string) view.Detail {
	c.Helper()
	return get[view.Detail](c, "/api/approvals/"+id)
}

// explains checks the reason that a pull request is given, and returns the whole answer.
func (c caller) explains(repo string, number int, want reason.Code) view.Explanation {
	c.Helper()
	e := get[view.Explanation](c, fmt.Sprintf("/api/explain/%s/%d", repo, number))
	if e.Reason != want || e.Text == "" {
		c.Errorf("%s#%d: %s, want reason=%s", repo, number, e.Reason.Line(e.Text), want)
	}
	return e
}

func TestBulkOfFiftyGivesFiftyMerges(t *testing.T) {
	w, c := start(t)
	var prs []*fixtures.PR
	for r := range 5 {
		repo := w.Repo(fmt.Sprint("acme/r", r), fixtures.ManualPolicy)
		for i := range 10 {
			pr := repo.OpenBump(fixtures.Bump{Name: fmt.Sprint("package-", i), From: "1.0.0", To: "2.0.0"})
			pr.PassCI()
			prs = append(prs, pr)
		}
	}
	w.Idle()
	waiting := ids(get[api.Page](c, "/api/approvals"))
	results := post[api.Results](c, "/api/approvals/bulk", api.Answers{IDs: waiting, Decision: approval.Approve}, http.StatusOK).Results
	if len(results) != 50 || slices.ContainsFunc(results, func(r api.Result) bool { return !r.OK }) {
		t.Fatalf("results: %+v", results)
	}
	w.Merges(prs...)
	if executed := get[api.Page](c, "/api/approvals?state=executed"); executed.Total != 50 {
		t.Errorf("%d records are executed", executed.Total)
	}
}

func TestRevokeThenAskAgainThenMerge(t *testing.T) {
	w, c := start(t)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(major)
	pr.StartCI()
	first := w.Asks(pr).ID
	if got := c.approve(first, http.StatusOK).Approval; got.Head != pr.Head().SHA || got.Number != pr.Number || got.UpdateType != "major" {
		t.Errorf("approved %+v", got)
	}
	w.Idle()
	if waiting := c.record(first).Waiting; waiting.Reason != reason.CIPending {
		t.Errorf("waits for %+v", waiting)
	}
	post[api.Result](c, "/api/approvals/revoke", api.Answer{ID: first, Note: "too soon"}, http.StatusOK)
	pr.PassCI()
	w.Waits(pr, "failure", reason.Revoked)
	c.approve(first, http.StatusConflict)

	second := post[api.Result](c, "/api/approvals/ask-again", api.Answer{ID: first}, http.StatusOK).Approval
	if twice := post[api.Result](c, "/api/approvals/ask-again", api.Answer{ID: first}, http.StatusOK).Approval; twice.ID != second.ID || second.Reopens != first {
		t.Errorf("asking twice gave %+v and %+v", second, twice)
	}
	c.approve(second.ID, http.StatusOK)
	w.Merges(pr)
	var history []string
	for _, e := range c.record(first).History {
		history = append(history, strings.TrimSpace(e.Action+" "+e.Actor+" "+e.Channel))
	}
	if want := []string{"approval_pending approvebot", "approval_approved owner api", "approval_revoked owner api"}; !slices.Equal(history, want) {
		t.Errorf("history: %q, want %q", history, want)
	}
	post[api.Result](c, "/api/approvals/revoke", api.Answer{ID: second.ID}, http.StatusConflict)
}

func TestAnUnusedApprovalExpires(t *testing.T) {
	w, c := start(t)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy+"approvals: {expires: 1s}\n").OpenBump(major)
	pr.StartCI()
	id := w.Asks(pr).ID
	c.approve(id, http.StatusOK)
	w.Eventually("the approval to expire", func() bool { return w.Record(pr).State == desk.Expired })
	pr.PassCI()
	w.Idle()
	if late := c.approve(id, http.StatusConflict); late.State != desk.Expired || pr.Merged() {
		t.Errorf("%+v; merged is %t", late, pr.Merged())
	}
	c.explains("acme/shop", pr.Number, reason.Expired)
}

func TestAPushSupersedesTheRecord(t *testing.T) {
	w, c := start(t)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(major)
	old := w.Asks(pr).ID
	pr.Rebase().PassCI()
	current := w.Asks(pr).ID
	if late := c.approve(old, http.StatusConflict); late.State != desk.Superseded || !slices.Equal(ids(get[api.Page](c, "/api/approvals")), []string{current}) {
		t.Errorf("%+v", late)
	}
}

func TestTheOwnerTokenCountsOnce(t *testing.T) {
	w, c := start(t)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy+"approvals: {count: 2}\n").OpenBump(major)
	pr.PassCI()
	id := w.Asks(pr).ID
	c.approve(id, http.StatusOK)
	if twice := c.approve(id, http.StatusConflict); twice.Reason != reason.AlreadyApproved || twice.State != desk.Pending {
		t.Errorf("%+v", twice)
	}
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
	if approvers := c.record(id).Approvers; !slices.Equal(approvers, []string{"owner", "maintainer"}) {
		t.Errorf("approvers: %q", approvers)
	}
}

func TestAPauseOutlastsARestartAndStopsMerges(t *testing.T) {
	w, c := start(t)
	shop, other := w.Repo("acme/shop", fixtures.QuickPolicy), w.Repo("other/app", fixtures.QuickPolicy)
	approved := shop.OpenBump(major)
	c.approve(w.Asks(approved).ID, http.StatusOK)
	if paused := post[api.Paused](c, "/api/pause", api.Switch{Scope: "ACME", Why: "an incident"}, http.StatusOK); paused.Repositories != 1 || paused.Revoked != 0 {
		t.Errorf("%+v", paused)
	}
	w.Restart()
	patch := fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"}
	automatic, elsewhere := shop.OpenBump(patch), other.OpenBump(patch)
	for _, pr := range []*fixtures.PR{approved, automatic, elsewhere} {
		pr.PassCI()
	}
	w.Merges(elsewhere)
	if pauses := get[api.Pauses](c, "/api/pauses").Pauses; approved.Merged() || automatic.Merged() || len(pauses) != 1 || pauses[0].Why != "an incident" {
		t.Fatalf("merged %t and %t under %+v", approved.Merged(), automatic.Merged(), pauses)
	}
	c.explains("acme/shop", automatic.Number, reason.Paused)
	post[api.Pauses](c, "/api/resume", api.Switch{Scope: "acme"}, http.StatusOK)
	w.Merges(approved, automatic)
}

func TestAPauseCanRevokeEverything(t *testing.T) {
	w, c := start(t)
	repo := w.Repo("acme/shop", fixtures.ManualPolicy)
	approved, pending := repo.OpenBump(major), repo.OpenBump(fixtures.Bump{Name: "vue", From: "2.7.0", To: "3.0.0"})
	c.approve(w.Asks(approved).ID, http.StatusOK)
	w.Asks(pending)
	if paused := post[api.Paused](c, "/api/pause", api.Switch{Scope: "*", Revoke: true}, http.StatusOK); paused.Revoked != 2 {
		t.Errorf("%+v", paused)
	}
	post[api.Pauses](c, "/api/resume", api.Switch{Scope: "*"}, http.StatusOK)
	approved.PassCI()
	w.Waits(approved, "failure", reason.Revoked)
	w.Waits(pending, "failure", reason.Revoked)
}

func TestExplainAlwaysHasAnAnswer(t *testing.T) {
	w, c := start(t)
	shop := w.Repo("acme/shop", fixtures.QuickPolicy)
	held, human := shop.OpenBump(major), shop.OpenPR(fixtures.Pull{})
	red, green := shop.OpenBump(fixtures.Bump{Name: "a", From: "1.0.0", To: "1.0.1"}), shop.OpenBump(fixtures.Bump{Name: "b", From: "1.0.0", To: "1.0.1"})
	off, broken := w.Repo("acme/off", "dry_run: false\n").OpenBump(major), w.Repo("acme/broken", "tool_approvals: {}\n").OpenBump(major)
	held.PassCI()
	red.FailCI()
	green.PassCI()
	w.Merges(green)

	e := c.explains("ACME/Shop", held.Number, reason.NoRule)
	if e.Approval.ID != w.Record(held).ID || len(e.Verdict.Layers) == 0 || len(e.Unmet) != 1 || !strings.Contains(e.Unmet[0].Conditions[0], "update_type") {
		t.Errorf("%+v", e)
	}
	c.explains("acme/shop", red.Number, reason.CIFailed)
	c.explains("acme/shop", green.Number, reason.Merged)
	c.explains("acme/shop", human.Number, reason.NotManaged)
	c.explains("acme/shop", 999, reason.NotSeen)
	c.explains("acme/off", off.Number, reason.NotEnabled)
	c.explains("acme/broken", broken.Number, reason.PolicyInvalid)
	c.explains("acme/none", 1, reason.UnknownRepo)
}

func TestExplainSaysWhenAFailedReadIsTriedAgain(t *testing.T) {
	w, c := start(t)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteGraphQL}, Status: http.StatusBadGateway})
	pr := repo.OpenBump(major)
	w.Eventually("the error to be explained", func() bool {
		retry := c.explains("acme/shop", pr.Number, reason.NotSeen).Retry
		return retry != nil && retry.Failures > 0 && strings.Contains(retry.Why, "502")
	})
}

func TestReplayUsesTheServersLimits(t *testing.T) {
	w, c := start(t, harness.Config(`floors: {rules: [{name: careful, expr: 'request.repo == "acme/bank"', action: operator-approve}]}`))
	for _, name := range []string{"acme/shop", "acme/bank"} {
		w.Asks(w.Repo(name, fixtures.QuickPolicy).OpenBump(major))
	}
	trial := view.Trial{Policy: strings.Replace(fixtures.QuickPolicy, `"minor"`, `"major"`, 1)}
	got := post[view.Replayed](c, "/api/policy/replay", trial, http.StatusOK)
	if got.Decisions != 2 || len(got.Changes) != 1 || got.Changes[0].Target != "acme/shop#1" || got.Changes[0].Now.Lane != desk.AutoApprove {
		t.Errorf("%+v", got)
	}
	trial.Repo = "ACME/bank"
	if got := post[view.Replayed](c, "/api/policy/replay", trial, http.StatusOK); got.Decisions != 1 || len(got.Changes) != 0 {
		t.Errorf("one repository: %+v", got)
	}
}

func TestNoSecretReachesAnAnswer(t *testing.T) {
	w, c := start(t)
	secret := "ghp" + "_" + strings.Repeat("a1B2c3", 6)
	leaky := major
	leaky.Title = "Bump react from 18.3.1 to 19.0.0 with " + secret
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(leaky)
	pr.Label("developer", secret)
	id := w.Asks(pr).ID
	post[api.Result](c, "/api/approvals/resolve", api.Answer{ID: id, Decision: approval.Reject, Note: secret}, http.StatusOK)
	post[api.Paused](c, "/api/pause", api.Switch{Scope: "*", Why: secret}, http.StatusOK)
	for _, path := range []string{"/api/approvals?state=all", "/api/approvals/" + id, "/api/explain/acme/shop/1", "/api/pauses", "/api/audit"} {
		if _, answer := c.send(http.MethodGet, path, nil); strings.Contains(string(answer), secret) || !strings.Contains(string(answer), "[redacted]") {
			t.Errorf("%s: %s", path, answer)
		}
	}
	if strings.Contains(w.Log(), secret) {
		t.Error("the log holds the secret")
	}
}
