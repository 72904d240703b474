package checks_test

import (
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

func patchBump(t *testing.T) (*harness.World, *fixtures.PR) {
	t.Parallel()
	w := harness.Start(t)
	return w, w.Repo("acme/shop", fixtures.QuickPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"})
}

func TestAWorkflowsSuccessOnPushDoesNotHideItsFailureOnThePullRequest(t *testing.T) {
	w, pr := patchBump(t)
	pr.Report(fixtures.Job{Name: "test", Event: "pull_request", Conclusion: "failure"}, fixtures.Job{Name: "test", Event: "push", Conclusion: "success"})
	w.Waits(pr, "in_progress", reason.CIFailed)
}

func TestAFailureRunAgainBeforeItWasReadIsNotAnsweredByAnotherWorkflow(t *testing.T) {
	w, pr := patchBump(t)
	pr.Report(fixtures.Job{Name: "test"}, fixtures.Job{Name: "test", Workflow: "Docs"})
	w.Idle()
	rerun := make(chan struct{})
	w.GitHub.Before(fixtures.Match{Route: fixtures.RouteGraphQL}, func() { <-rerun })
	pr.Report(fixtures.Job{Name: "test", Conclusion: "failure"}, fixtures.Job{Name: "test", Workflow: "Docs", Conclusion: "success"})
	w.GitHub.WaitForWebhooks()
	pr.Head().Rerun(fixtures.Job{Name: "test"})
	close(rerun)
	w.Waits(pr, "in_progress", reason.CIPending)
	pr.PassCI("test")
	w.Merges(pr)
}
