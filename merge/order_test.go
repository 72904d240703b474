package merge_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// refuse has GitHub refuse the next matching request for a secondary limit, for the rest of the test.
func refuse(w *harness.World, match fixtures.Match) *fixtures.Rule {
	return w.GitHub.Fail(fixtures.Fault{Match: match, Times: 1, Status: 429, Header: http.Header{"Retry-After": {"3600"}}})
}

func TestPeopleAreServedWhileBumpsWaitForTheContentBudget(t *testing.T) {
	// The smallest budget that keeps a merge back for a click.
	w, repo := start(t, fixtures.QuickPolicy, harness.Env("CONTENT_PER_HOUR", "23"))
	w.Merges(greens(repo, 22)...)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test", "approvebot"}})
	waiting := green(repo, patchBump)
	w.Idle()

	clicked := green(repo, majorBump)
	w.Asks(clicked)
	clicked.Click("maintainer", "Approve")
	w.Merges(clicked)
	w.Waits(repo.OpenPR(fixtures.Pull{}), "success", reason.NotManaged)

	_, explained := w.Call(harness.OwnerToken, http.MethodGet, fmt.Sprintf("/api/explain/acme/shop/%d", waiting.Number), "")
	if contains(t, explained, "until about"); waiting.Merged() {
		t.Error("the bump took what was kept for the click")
	}
}

func TestAfterARefusedMergeAHoldStillDequeuesAndAClickStillCounts(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, MergeQueue: true, Reviews: 1, Checks: []string{"test"}})
	other := w.Repo("acme/site", fixtures.QuickPolicy)
	queued, asking := green(repo, patchBump), other.OpenBump(majorBump)
	w.Eventually("it to be queued", queued.Queued)
	w.Asks(asking)
	refusal := refuse(w, onMerge)
	refused := green(other, patchBump)
	w.Eventually("the refusal", func() bool { return refusal.Hits() > 0 })
	w.Idle()

	queued.Label("maintainer", "hold")
	w.Eventually("it to leave the queue", func() bool { return !queued.Queued() })
	w.Eventually("the review to be dismissed", func() bool { return dismissed(queued) })
	asking.Click("maintainer", "Approve")
	if w.Waits(asking, "success", reason.NoCI); refused.Merged() {
		t.Error("the merge was sent again before its time")
	}
}

func TestWhileQueriesAreRefusedAHoldStillDismissesTheReview(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, MergeQueue: true, Reviews: 1, Checks: []string{"test"}})
	pr := green(repo, patchBump)
	w.Eventually("it to be queued", pr.Queued)
	w.Idle()
	refuse(w, fixtures.Match{Route: fixtures.RouteGraphQL})
	pr.Label("maintainer", "hold")
	w.Eventually("the review to be dismissed", func() bool { return dismissed(pr) })
}

func dismissed(pr *fixtures.PR) bool {
	return slices.ContainsFunc(pr.Reviews(), func(r fixtures.Review) bool { return r.State == "DISMISSED" })
}

// refuseAMerge leaves the installation paused for all that is not urgent.
func refuseAMerge(w *harness.World) {
	refusal := refuse(w, onMerge)
	green(w.Repo("acme/other", fixtures.QuickPolicy), patchBump)
	w.Eventually("the refusal", func() bool { return refusal.Hits() > 0 })
	w.Idle()
}

func TestAfterARefusedMergeAStricterPolicyStillDequeues(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", ungatedQueue)
	pr := green(repo, patchBump)
	w.Eventually("it to be queued", pr.Queued)
	refuseAMerge(w)
	repo.SetPolicy(fixtures.QuickPolicy + "\ndry_run: true\n")
	w.Eventually("it to leave the queue", func() bool { return !pr.Queued() })
}

func TestAfterARefusedMergeAPersonsMergeGroupStillGetsItsCheck(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	pr := repo.OpenPR(fixtures.Pull{})
	pr.PassCI()
	w.Waits(pr, "success", reason.NotManaged)
	refuseAMerge(w)
	pr.Enqueue("maintainer")
	w.Eventually("the group's check", func() bool { return pr.MergeGroup().Check().State() == "success" })
}

func TestARevocationThatMeetsAMergesTurnToAskIsNotPutOff(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Env("CONTENT_PER_HOUR", "1"))
	w.Merges(green(repo, patchBump))
	pr := approved(w, repo, majorBump)
	pr.PassCI()
	key := stored.Repo{ID: repo.ID}.PullTask(pr.Number).Key
	// As if its appointment had come in the same moment as the click.
	w.Eventually("it to wait for the budget", func() bool {
		w.Idle()
		task, err := store.FindTask(w.Read(), key)
		return err == nil && task != nil && strings.Contains(task.Payload, "until")
	})
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE tasks SET payload = replace(payload, '"until":"2', '"until":"1') WHERE key = $1`, key)
	}))
	pr.Click("maintainer", "Revoke")
	w.Waits(pr, "failure", reason.Revoked)
}
