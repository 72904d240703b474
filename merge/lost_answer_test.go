package merge_test

import (
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// loseAnswerAndPause lets GitHub act on the next matching call, hides that from reads and webhooks, and pauses before the call fails.
func loseAnswerAndPause(w *harness.World, call fixtures.Match) {
	w.GitHub.Before(call, func() {
		w.GitHub.HoldReads()
		w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
		if _, err := w.Server.Inbox.Pause(w.T.Context(), owner, "*", "", false); err != nil {
			w.T.Error(err)
		}
	})
	w.GitHub.Fail(fixtures.Fault{Match: call, After: true, Status: 502, Times: 1})
}

func TestAStopDequeuesAnEntryThatNoAnswerAndNoReadHasShown(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, MergeQueue: true, Checks: []string{"test"}})
	loseAnswerAndPause(w, fixtures.Match{Body: "enqueuePullRequest"})
	pr := green(repo, patchBump)
	if w.Waits(pr, "failure", reason.Paused); len(pr.History(fixtures.Enqueued)) != 1 || pr.Queued() {
		t.Errorf("it was queued %d times, and is queued: %t", len(pr.History(fixtures.Enqueued)), pr.Queued())
	}
}

func TestAStopDismissesAReviewThatOnlyALaterReadShows(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, Reviews: 1})
	loseAnswerAndPause(w, fixtures.Match{Route: fixtures.RouteReview})
	pr := green(repo, patchBump)
	w.Waits(pr, "failure", reason.Paused)
	w.GitHub.ReleaseReads()
	w.Eventually("the review to be dismissed", func() bool { return len(w.Audit(store.AuditFilter{Action: "review_dismissed"})) == 1 })
}

func TestAnEntryThatIsAlreadyInTheQueueStillLeavesItOnAHold(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, MergeQueue: true, Checks: []string{"test"}})
	pr := repo.OpenBump(patchBump)
	// As when the answer to an earlier call was lost, and reads do not show its entry yet.
	w.GitHub.Before(fixtures.Match{Body: "enqueuePullRequest"}, func() { pr.Enqueue("maintainer") })
	pr.PassCI()
	w.Eventually("it to be queued", pr.Queued)
	w.Idle()
	pr.Label("maintainer", "hold")
	if w.Waits(pr, "failure", reason.Held); pr.Queued() {
		t.Error("it is still queued")
	}
}

func TestALostAnswerToAReviewMakesNoSecondOne(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, Reviews: 1})
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteReview}, After: true, Status: 502, Times: 1})
	pr := green(repo, patchBump)
	if w.Merges(pr); len(pr.Reviews()) != 1 {
		t.Errorf("the reviews are %+v", pr.Reviews())
	}
}
