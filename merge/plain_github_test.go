package merge_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// What GitHub leaves out, refuses or cuts off.

func TestChecksOfAnAppThatGitHubDoesNotNameCount(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, Checks: []string{"build"}, CheckApps: map[string]string{"build": "jenkins"}})
	pr := repo.OpenBump(patchBump)
	pr.Report(fixtures.Job{Name: "build", App: "jenkins", PrivateApp: true, Conclusion: "failure"})
	w.Waits(pr, "in_progress", reason.CIFailed)
	pr.Report(fixtures.Job{Name: "build", App: "jenkins", PrivateApp: true, Conclusion: "success"})
	w.Merges(pr)
}

func TestAChangeTooLargeToListIsNotJudgedByItsFirstFiles(t *testing.T) {
	w, repo := start(t, permitting(`request.file_path.startsWith("docs/")`), harness.Level(6))
	files := fixtures.Files{"server/main.go": "package main\n"}
	for i := range 5000 {
		files[fmt.Sprintf("docs/%d.md", i)] = "text\n"
	}
	pr := repo.OpenPR(fixtures.Pull{Files: files})
	pr.Label("maintainer", "automerge")
	pr.PassCI()
	w.Waits(pr, "action_required", reason.ListTruncated)
}

func TestAWorkflowThatNeverStartedHasFailed(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	lint := fixtures.Job{Workflow: "Lint", Name: "lint", Conclusion: "success"}
	mended, ignored := repo.OpenBump(patchBump), repo.OpenBump(bump(1))
	for workflow, pr := range map[string]*fixtures.PR{"CI": mended, "Nightly": ignored} {
		pr.Head().FailToStart(workflow)
		w.Idle()
		pr.Report(lint)
		contains(t, w.Waits(pr, "in_progress", reason.CIFailed).Summary, workflow+" failed")
	}
	mended.Rebase()
	mended.PassCI()
	w.Merges(mended)
	repo.SetPolicy(fixtures.StarterPolicy + "merge: {settle: 0s, ignore_checks: [Nightly]}\n")
	w.Merges(ignored)
}

func TestAWorkflowThatWasCancelledWhileItWaitedHasNotPassed(t *testing.T) {
	for name, actions := range map[string]string{"named": "read", "without the actions permission": ""} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			w.Idle()
			w.GitHub.SetPermission("actions", actions)
			w.Server.GitHub.Forget(repo.Installation().ID())
			workflow := "E2E"
			if actions == "" {
				workflow = "a check suite without runs"
			}
			pr := repo.OpenBump(patchBump)
			pr.Report(fixtures.Job{Workflow: "Lint", Name: "lint"}, fixtures.Job{Name: "build", App: "jenkins", PrivateApp: true, Conclusion: "success"})
			pr.Head().EmptySuite("idle")
			pr.Head().CancelPending("E2E")
			w.Idle()
			pr.Report(fixtures.Job{Workflow: "Lint", Name: "lint", Conclusion: "success"})
			contains(t, w.Waits(pr, "in_progress", reason.CIFailed).Summary, workflow+" failed")

			pr.Head().Rerun(fixtures.Job{Workflow: "E2E"})
			pr.Report(fixtures.Job{Workflow: "Docs", Name: "docs", Conclusion: "success"})
			w.Idle()
			mergeCalls(t, pr, 0)

			pr.Report(fixtures.Job{Workflow: "E2E", Name: "browser", Conclusion: "success"})
			w.Merges(pr)
		})
	}
}

func TestPlansThatCannotBeReadStopNoSweep(t *testing.T) {
	for name, fail := range map[string]func(*fixtures.GitHub){
		"no permission": func(github *fixtures.GitHub) { github.SetPermission("issues", "") },
		"an error": func(github *fixtures.GitHub) {
			github.Fail(fixtures.Fault{Match: fixtures.Match{Body: "issues("}, Status: http.StatusBadGateway})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, first := start(t, fixtures.QuickPolicy)
			w.Repo("acme/plans", fixtures.QuickPolicy+"plans: {label: plan}\n")
			known, last := first.OpenBump(patchBump), w.Repo("acme/last", fixtures.QuickPolicy)
			known.StartCI()
			w.Idle()
			w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
			fail(w.GitHub)
			w.Server.GitHub.Forget(first.Installation().ID())
			known.PassCI()
			missed := green(last, patchBump)
			w.Sweep()
			w.Merges(known, missed)
			contains(t, w.Log(), "cannot sweep plans")
		})
	}
}

func TestASweepOfPlansWaitsForTheRateLimit(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"plans: {label: plan}\n")
	w.Idle()
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "issues("}, GraphQLError: "RATE_LIMITED", Message: "API rate limit exceeded", Header: http.Header{"Retry-After": {"600"}}})
	w.Sweep()
	sweep, err := store.FindTask(w.Read(), state.SweepTask(repo.Installation().ID()).Key)
	w.Must(err)
	if sweep.LastError == "" || strings.Contains(w.Log(), "cannot sweep plans") {
		t.Errorf("the sweep passed over the plans, and did not wait: %+v", sweep)
	}
}

func TestTheSweepGetsPastWhatGitHubCutsOff(t *testing.T) {
	for name, fault := range map[string]fixtures.Fault{
		"a batch that takes too long":  {Match: fixtures.Match{Body: "r3: repository"}, Status: http.StatusBadGateway},
		"one that uses too much":       {Match: fixtures.Match{Body: "r3: repository"}, GraphQLError: "RESOURCE_LIMITS_EXCEEDED"},
		"a repository that never does": {Match: fixtures.Match{Body: `"service-0"`}, Status: http.StatusGatewayTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			w, last := start(t, fixtures.QuickPolicy)
			for i := range 6 {
				last = w.Repo(fmt.Sprint("acme/service-", i), fixtures.QuickPolicy)
			}
			w.Idle()
			w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
			w.GitHub.Fail(fault)
			pr := green(last, patchBump)
			w.Sweep()
			w.Merges(pr)
		})
	}
}

func TestTheSweepGoesOnPastAGroupThatKeepsFailing(t *testing.T) {
	w, first := start(t, fixtures.QuickPolicy)
	w.Idle()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	for i := range 99 {
		w.GitHub.Repo(fmt.Sprint("acme/service-", i))
	}
	w.GitHub.Repo("acme/broken")
	// With the ping failing too, it looks like an outage.
	for _, body := range []string{`"broken"`, "query Ping"} {
		w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: body}, Status: http.StatusBadGateway})
	}
	w.Sweep()
	w.Eventually("the sweep to give up on it", func() bool { return strings.Contains(w.Log(), "passes over") })
	pr := green(first, patchBump)
	w.Sweep()
	w.Merges(pr)
}

func TestABaseWhoseHistoryTakesTooLongIsReadInPages(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+"merge: {settle: 0s, max_unverified: 7}\n")
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: `"count":50`}, Status: http.StatusBadGateway})
	w.Merges(greens(repo, 7)...)
	w.Waits(green(repo, patchBump), "in_progress", reason.BaseUnverified)
}

func TestARetryAfterOnATokenRequestIsHeeded(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.Idle()
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteToken}, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}})
	w.Server.GitHub.Forget(repo.Installation().ID())
	before := len(w.GitHub.Requests())
	for i := range 3 {
		green(repo, bump(i))
		w.Idle()
	}
	if sent := w.GitHub.Requests()[before:]; len(sent) != 1 {
		t.Errorf("sent %d requests, want only the refused one: %+v", len(sent), sent)
	}
}

func TestAPermissionThatIsGrantedLaterGetsANewToken(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.Idle()
	w.GitHub.SetPermission("workflows", "")
	w.Server.GitHub.Forget(repo.Installation().ID())
	pr := green(repo, actionsBump)
	w.Waits(pr, "failure", reason.MissingAccess)
	w.GitHub.SetPermission("workflows", "write")
	pr.Click("maintainer", "Try again")
	w.Merges(pr)
}
