package merge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
)

func TestNoChecksIsNotGreen(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	pr.Head().EmptySuite("idle-app")
	contains(t, w.Waits(pr, "in_progress", reason.NoCI).Summary, "No CI was seen")
	repo.SetPolicy(fixtures.StarterPolicy + "merge: {settle: 0s, allow_no_checks: true}\n")
	w.Merges(pr)
}

func TestTheBotsOwnStatusIsNotCI(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	pr := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21", Renovate: true})
	pr.SetStatus("renovate/stability-days", "success")
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Waits(pr, "success", reason.NoCI)
	w.Sweep()
	w.Waits(pr, "success", reason.NoCI)
}

func TestSkippedIsNotPassed(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Checks: []string{"gate"}})
	failed, skipped := repo.OpenBump(patchBump), repo.OpenBump(bump(1))
	failed.Report(fixtures.Job{Name: "build", Conclusion: "failure"}, fixtures.Job{Name: "gate", Conclusion: "skipped"})
	skipped.Report(fixtures.Job{Name: "build", Conclusion: "skipped"}, fixtures.Job{Name: "gate", Conclusion: "skipped"})
	w.Waits(failed, "in_progress", reason.CIFailed)
	w.Waits(skipped, "in_progress", reason.NoCI)
}

func TestOneNameInTwoWorkflowsIsTwoChecks(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	for i, conclusions := range [][2]string{{"success", "failure"}, {"failure", "success"}} {
		pr := repo.OpenBump(bump(i))
		pr.Report(fixtures.Job{Name: "test", Workflow: "Linux", Conclusion: conclusions[0]}, fixtures.Job{Name: "test", Workflow: "Windows", Conclusion: conclusions[1]})
		w.Waits(pr, "in_progress", reason.CIFailed)
	}
}

func manyJobs(last string) []fixtures.Job {
	jobs := make([]fixtures.Job, 150)
	for i := range jobs {
		jobs[i] = fixtures.Job{Name: fmt.Sprintf("job-%03d", i), Conclusion: "success"}
	}
	jobs[149].Conclusion = last
	return jobs
}

func TestEveryPageOfChecksCounts(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	red, green := repo.OpenBump(patchBump), repo.OpenBump(bump(1))
	red.Report(manyJobs("failure")...)
	green.Report(manyJobs("success")...)
	brokenPage := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "query Page"}, Status: 502})
	w.Sweep()
	if green.Merged() || brokenPage.Hits() == 0 {
		t.Fatalf("merged is %t after %d failed pages", green.Merged(), brokenPage.Hits())
	}
	brokenPage.Clear()
	w.Merges(green)
	contains(t, w.Waits(red, "in_progress", reason.CIFailed).Summary, "job-149")
}

func TestNothingIsLeftArmed(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test"}})
	armed := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "AutoMerge"}, Status: 500})
	pr := repo.OpenBump(patchBump)
	pr.StartCI("test", "optional")
	w.Waits(pr, "in_progress", reason.CIPending)
	pr.FailCI("optional")
	pr.PassCI("test")
	w.Waits(pr, "in_progress", reason.CIFailed)
	if armed.Hits() > 0 || len(pr.Reviews()) > 0 || pr.Queued() {
		t.Error("something was armed before the head was green")
	}
}

func TestARerunHidesAFailure(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	flaky := fixtures.Job{Name: "flaky", Workflow: "Nightly", Conclusion: "failure"}
	pr.Report(fixtures.Job{Name: "test", Conclusion: "success"}, flaky)
	w.Waits(pr, "in_progress", reason.CIFailed)
	pr.Head().Rerun(flaky)
	pr.Label("maintainer", "anything")
	contains(t, w.Waits(pr, "in_progress", reason.CIPending).Summary, "flaky")
	flaky.Conclusion = "success"
	pr.Report(flaky)
	w.Merges(pr)
}

func TestItsOwnRequiredCheckPassesFirst(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Checks: []string{"approvebot", "test"}})
	pr := repo.OpenBump(patchBump)
	w.Waits(pr, "in_progress", reason.CIPending)
	pr.PassCI()
	w.Merges(pr)
	mergeCalls(t, pr, 1)
}

func TestANewerAttemptClearsAFailure(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	pr.FailCI()
	w.Waits(pr, "in_progress", reason.CIFailed)
	pr.PassCI()
	w.Merges(pr)
}

func TestAnUnfinishedSuiteIsNotGreen(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	pr.Report(fixtures.Job{Name: "build", Conclusion: "success", MoreToCome: true})
	pr.Label("maintainer", "anything")
	w.Waits(pr, "in_progress", reason.CIPending)
	pr.PassCI("test")
	w.Merges(pr)
}

func TestAYoungHeadSettlesUnlessTheBranchRequiresChecks(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy)
	repo.Branch("release")
	repo.Protect("release", fixtures.Protection{Checks: []string{"test"}})
	w.GitHub.SetWebhooks(fixtures.Webhooks{Hold: true})
	young := repo.OpenBump(fixtures.Bump{Name: "old-date", From: "1.0.0", To: "1.0.1", Age: 1000 * time.Hour})
	required := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21", Base: "release"})
	young.PassCI()
	required.PassCI()
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	w.Merges(required)
	w.Waits(young, "in_progress", reason.Settling)
}

func TestThePolicyCanRequireAndIgnoreChecks(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+"merge: {settle: 0s, required_checks: [e2e], ignore_checks: ['codecov/*']}\nscan: {checks: [CodeQL]}\n")
	pr := repo.OpenBump(patchBump)
	pr.SetStatus("codecov/patch", "failure")
	pr.SetStatus("codecov/project", "pending")
	pr.PassCI()
	contains(t, w.Waits(pr, "in_progress", reason.CIPending).Summary, "CodeQL, e2e")
	pr.PassCI("e2e")
	pr.Report(fixtures.Job{Name: "CodeQL", Workflow: "Security", Conclusion: "skipped"})
	w.Waits(pr, "in_progress", reason.CIFailed)
	pr.Report(fixtures.Job{Name: "CodeQL", Workflow: "Security", Conclusion: "success"})
	w.Merges(pr)
}

func TestARedHeadRaisesNoApproval(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Hold: true})
	pr := repo.OpenBump(majorBump)
	pr.FailCI()
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	if w.Waits(pr, "in_progress", reason.CIFailed); w.Record(pr) != nil {
		t.Fatal("a red head reached the inbox")
	}
	pr.PassCI()
	w.Asks(pr)
}

func TestItWorksWithoutActionsAccessStacksOrRulesets(t *testing.T) {
	w, repo := startOn(t, fixtures.Options{NoStacks: true, Limits: &fixtures.Limits{}}, fixtures.QuickPolicy)
	w.GitHub.SetPermission("actions", "")
	repo.Configure(fixtures.Settings{FreePlan: true})
	w.Merges(green(repo, patchBump))
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestRenovatesOwnStatusesHoldItsBumps(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	young := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21", Renovate: true})
	broken := repo.OpenBump(fixtures.Bump{Name: "chalk", From: "5.0.0", To: "5.0.1", Renovate: true})
	young.SetStatus("renovate/stability-days", "pending")
	broken.SetStatus("renovate/artifacts", "failure")
	young.PassCI()
	broken.PassCI()
	contains(t, w.Waits(young, "in_progress", reason.CIPending).Summary, "stability")
	contains(t, w.Waits(broken, "in_progress", reason.CIFailed).Summary, "artifacts")
	young.SetStatus("renovate/stability-days", "success")
	w.Merges(young)
}
