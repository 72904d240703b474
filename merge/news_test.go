package merge_test

import (
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
)

// duringFirstPass has the sweep find a green bump, and lets news come while its diff is read.
func duringFirstPass(t *testing.T, policy string, check string, code reason.Code, news func(*fixtures.PR)) {
	w, repo := start(t, policy)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr := green(repo, patchBump)
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	w.GitHub.Before(fixtures.Match{Route: fixtures.RouteCompare}, func() { news(pr); w.GitHub.WaitForWebhooks() })
	w.Sweep()
	w.Waits(pr, check, code)
	mergeCalls(t, pr, 0)
}

func TestAFailureDuringTheFirstPassStopsTheMerge(t *testing.T) {
	duringFirstPass(t, fixtures.QuickPolicy, "in_progress", reason.CIFailed, func(pr *fixtures.PR) { pr.FailCI("late") })
}

func TestABotsOwnHoldLabelDuringTheFirstPassStopsTheMerge(t *testing.T) {
	duringFirstPass(t, fixtures.QuickPolicy, "failure", reason.Held, func(pr *fixtures.PR) { pr.Label(fixtures.Dependabot, "hold") })
}

func TestABotsOwnLabelCountsWhereARuleReadsLabels(t *testing.T) {
	duringFirstPass(t, permitting(`size(request.labels.filter(l, l == "risky")) == 0`), "action_required", reason.NoRule,
		func(pr *fixtures.PR) { pr.Label(fixtures.Dependabot, "risky") })
}

func TestALabelerIsForgottenOnceNothingRestsOnTheLabel(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"pull_requests: {bots: ['renovate[bot]']}\n")
	pr := green(repo, patchBump)
	pr.Label(fixtures.Dependabot, "automerge")
	w.Idle()
	repo.SetPolicy(fixtures.QuickPolicy)
	w.Merges(pr)
}

func TestASweepLeavesASettlingHeadAlone(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+"merge: {settle: 1h}\n")
	pr := repo.OpenBump(patchBump)
	w.Waits(pr, "in_progress", reason.NoCI)
	pr.PassCI()
	w.Idle()
	w.GitHub.ResetRequests()
	if w.Sweep(); writes(w) != 0 {
		t.Errorf("the sweep caused %d writes", writes(w))
	}
}

func TestOneFailedCallLeavesItInTheQueue(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.InMergeQueue)
	failure := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "mergeQueueEntry"}, Status: 502, Times: 1})
	pr.Label("maintainer", "anything")
	if w.Idle(); failure.Hits() != 1 || len(pr.History(fixtures.Dequeued)) > 0 {
		t.Errorf("after %d failures it was dequeued %d times", failure.Hits(), len(pr.History(fixtures.Dequeued)))
	}
}

func TestASuitesEndAloneEndsTheWaitForARequiredCheck(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test"}})
	pr := repo.OpenBump(patchBump)
	w.Waits(pr, "in_progress", reason.CIPending)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Drop: 1, Only: []string{"check_run"}})
	pr.PassCI()
	w.Merges(pr)
}
