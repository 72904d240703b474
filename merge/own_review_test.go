package merge_test

import (
	"testing"

	"github.com/approvebot/approvebot/fixtures"
)

func TestANewHeadGetsItsReviewBeforeItsMergeIsTried(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Reviews: 1})
	pr := repo.OpenBump(patchBump)
	// The review of the first head still stands when the second is read, and no webhook tells of its dismissal.
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, Times: 1, Do: func(fixtures.Request) {
		w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
		pr.Rebase()
		pr.PassCI()
	}})
	pr.PassCI()
	if w.Merges(pr); w.GitHub.Count(onMerge) != 2 {
		t.Errorf("want one merge call for each head, got %+v", pr.History(fixtures.MergeCalled))
	}
}

func TestAReviewThatIsGivenAgainEndsTheWaitForIt(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Reviews: 1})
	pr := repo.OpenBump(patchBump)
	first := pr.Review("maintainer", fixtures.Approved)
	// Only the merge call sees it missing.
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, Times: 1, Do: func(fixtures.Request) { pr.Dismiss("admin", first) }})
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, Times: 1, After: true, Do: func(fixtures.Request) { pr.Review("maintainer", fixtures.Approved) }})
	pr.PassCI()
	if w.Merges(pr); w.GitHub.Count(onMerge) != 2 {
		t.Errorf("want a refused merge call and a good one, got %+v", pr.History(fixtures.MergeCalled))
	}
}
