package merge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// afterCanary merges a bump in a canary, whose own policy has no waves, while the same bump waits behind it.
func afterCanary(t *testing.T, soak string) (w *harness.World, canary, later *fixtures.PR) {
	w, repo := start(t, fixtures.QuickPolicy+"releases: {waves: [{repositories: [acme/canary-*], soak: "+soak+"}]}\n")
	canary = w.Repo("acme/canary-1", fixtures.QuickPolicy).OpenBump(patchBump)
	canary.StartCI()
	w.Idle()
	later = green(repo, patchBump)
	w.Waits(later, "in_progress", reason.WaveWait)
	canary.PassCI()
	w.Merges(canary)
	w.Waits(later, "in_progress", reason.WaveWait)
	return w, canary, later
}

func TestALaterWaveMergesOnceTheCanaryHasBeenGreenForTheSoak(t *testing.T) {
	w, canary, later := afterCanary(t, "2s")
	greenAt := time.Now()
	canary.MergeCommit().PassCI()
	if w.Merges(later); later.History(fixtures.Landed)[0].Time.Sub(greenAt) < 2*time.Second {
		t.Error("it merged before the soak had ended")
	}
}

func TestARedBaseInTheCanarySendsTheRestToAPerson(t *testing.T) {
	w, canary, later := afterCanary(t, "24h")
	canary.MergeCommit().FailCI()
	w.Waits(later, "action_required", reason.WaveFailed)
	later.Click("maintainer", "Approve")
	w.Merges(later)
}

func TestARevertInTheCanarySendsTheRestToAPerson(t *testing.T) {
	w, canary, later := afterCanary(t, "24h")
	canary.MergeCommit().PassCI()
	w.Eventually("the soak to start", func() bool { return strings.Contains(later.Check().Summary, "still green") })
	canary.Revert("maintainer")
	if check := w.Waits(later, "action_required", reason.WaveFailed); !strings.Contains(check.Summary, "was reverted") {
		t.Error(check.Summary)
	}
}

func TestWithoutACanaryABumpWaitsTheSoakFromFirstSight(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"releases: {waves: [{repositories: [acme/canary-*], soak: 2s}]}\n")
	opened := time.Now()
	pr := green(repo, patchBump)
	if w.Merges(pr); pr.History(fixtures.Landed)[0].Time.Sub(opened) < 2*time.Second {
		t.Error("it did not wait")
	}
}
