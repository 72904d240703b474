package decide

import (
	"testing"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// GitHub names nobody for some pushes, which the simulator never does.
func TestAPushByNobodyKnownIsNotTheTrustedAccounts(t *testing.T) {
	for pusher, foreign := range map[string]bool{bot: false, "": true} {
		w := mergeable()
		w.under(`pull_requests: {trusted: [{login: "dependabot[bot]", paths: ["**"]}]}`)
		w.live.Commits = []ghdata.Commit{{SHA: "under", Author: bot}, {SHA: "a", Author: bot}}
		w.People = &stored.People{Pushers: map[string]string{"under": pusher, "a": bot}}
		if verdict := w.decide(t).Pull.Verdict; (verdict.Reason == reason.ForeignCommit) != foreign {
			t.Errorf("pushed by %q: got %+v", pusher, verdict)
		}
	}
}

func TestWithReviewNeverPeoplesReviewsAreCountedWhereGitHubGivesNoDecision(t *testing.T) {
	for _, tc := range []struct {
		reviews []ghdata.Review
		merges  bool
	}{
		{nil, false},
		{[]ghdata.Review{{ID: 1, Author: "visitor", State: ghdata.ReviewApproved}}, false},
		{[]ghdata.Review{{ID: 1, Author: "approvebot[bot]", State: ghdata.ReviewApproved, CanPush: true}}, false},
		{[]ghdata.Review{{ID: 1, Author: "maintainer", State: ghdata.ReviewApproved, CanPush: true}}, true},
	} {
		w := mergeable()
		w.under("merge: {review: never}")
		w.live.Protection.Reviews, w.live.Reviews = 1, tc.reviews
		d := w.decide(t)
		if _, merges := d.Effect.(Merge); merges != tc.merges || !merges && d.Pull.Status.Reason != reason.ReviewRequired {
			t.Errorf("%+v: got %T, %+v", tc.reviews, d.Effect, d.Pull.Status)
		}
	}
}
