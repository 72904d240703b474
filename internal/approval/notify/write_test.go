package notify_test

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

const conversing = holdAll + `hooks:
  - {name: mark, on: approval_pending, action: label, params: {labels: [needs-approval]}}
  - {name: say, on: approval_pending, action: comment, params: {message: "@acme/web: {{title}} waits ({{reason}})."}}
  - {name: ask, on: approval_pending, action: request-review, params: {reviewers: [maintainer, "dependabot[bot]"], teams: [acme/web]}}
`

func TestHooksLabelCommentAndRequestAReviewOnceEach(t *testing.T) {
	w, _ := start(t, 0)
	w.GitHub.SetTeam("acme/web", "maintainer")
	repo := w.Repo("acme/shop", conversing)
	lost := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Path: "/comments", Body: "approvebot hook"}, Times: 1, After: true, Drop: true})
	bump := major
	bump.Title = "Bump react `@everyone` <b>"
	pr := repo.OpenBump(bump)
	w.Eventually("the hooks to act", func() bool { return len(w.Audit(store.AuditFilter{Action: "hook_acted"})) == 3 })
	if !slices.Contains(pr.Labels(), "needs-approval") || !slices.Equal(pr.ReviewRequests(), []string{"maintainer", "acme/web"}) || lost.Hits() != 1 {
		t.Errorf("labels %v, review requests %v", pr.Labels(), pr.ReviewRequests())
	}

	pr.Unlabel("maintainer", "needs-approval")
	pr.Rebase()
	w.Asks(pr)
	comments := pr.Comments()
	if len(comments) != 1 || !strings.HasPrefix(comments[0].Body, "@acme/web: `` Bump react `@everyone` <b> `` waits (`rule_holds`).") {
		t.Errorf("comments: %+v", comments)
	}
	if slices.Contains(pr.Labels(), "needs-approval") {
		t.Error("the label that a person took off is back")
	}
}

func TestAHookThatGitHubRefusesIsGivenUpAndAudited(t *testing.T) {
	w, _ := start(t, 0)
	repo := w.Repo("acme/shop", holdAll+"hooks: [{name: ask, on: approval_pending, action: request-review, params: {teams: [nobody]}}]")
	w.Asks(repo.OpenBump(major))
	if rows := w.Audit(store.AuditFilter{Action: "hook_failed"}); len(rows) != 1 || w.GitHub.Count(fixtures.Match{Path: "/requested_reviewers"}) != 1 {
		t.Errorf("audit: %v", rows)
	}
}

// pausedHook returns a pull request whose hook waits, behind a pause, to set the label "seen".
func pausedHook(w *harness.World) *fixtures.PR {
	const hook = holdAll + "hooks: [{name: mark, on: approval_pending, action: label, params: {labels: [seen]}}]"
	repo := w.Repo("acme/shop", hook)
	pause := func(fixtures.Request) { w.Call(harness.OwnerToken, "POST", "/api/pause", `{"scope": "*"}`) }
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Path: "/labels"}, Times: 1, Do: pause, Status: 502})
	pr := repo.OpenBump(major)
	w.Eventually("the hook to wait for the pause", func() bool {
		waiting := false
		w.Must(w.Read().Each(`SELECT 1 FROM tasks WHERE key LIKE 'hook:%' AND last_error LIKE '%paused%'`, func(*sql.Rows) error { waiting = true; return nil }))
		return waiting
	})
	return pr
}

func resumeUnder(w *harness.World, repo *fixtures.Repo, policy string) {
	repo.SetPolicy(policy)
	w.Idle()
	w.Call(harness.OwnerToken, "POST", "/api/resume", `{"scope": "*"}`)
	w.Idle()
}

func TestAPauseHoldsAHookBackAndItNeverSetsWhatHasBecomeAQueueLabel(t *testing.T) {
	w, _ := start(t, 0)
	pr := pausedHook(w)
	resumeUnder(w, pr.Repo(), holdAll+"pull_requests: {queue_label: [automerge, seen]}")
	if slices.Contains(pr.Labels(), "seen") || len(w.Audit(store.AuditFilter{Action: "hook_failed"})) != 1 {
		t.Errorf("labels: %v", pr.Labels())
	}
}

func TestAHookSetsNoLabelWhileThePolicyIsBroken(t *testing.T) {
	w, _ := start(t, 0)
	pr := pausedHook(w)
	resumeUnder(w, pr.Repo(), holdAll+"pull_requests: {queue_label: [automerge, seen]")
	if slices.Contains(pr.Labels(), "seen") {
		t.Fatal("it set what was meant for a queue label")
	}
	pr.Repo().SetPolicy(holdAll)
	if skipAhead(w, "hook:", ""); !slices.Contains(pr.Labels(), "seen") {
		t.Error("the label is not set after the policy was mended")
	}
}

func TestAnItemShowsItsKindAndSummary(t *testing.T) {
	w, _ := start(t, 0)
	repo := w.Repo("acme/shop", holdAll+"hooks: [{name: second, on: approval_pending, action: enqueue-approval, params: {kind: security-review, summary: Check the licence.}}]")
	w.Asks(repo.OpenBump(major))
	if _, list := w.Call(harness.OwnerToken, "GET", "/api/approvals", ""); !strings.Contains(list, "an approval (security-review) after approval_pending: Check the licence.") {
		t.Errorf("the inbox has: %s", list)
	}
}
