package merge_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

const helperRelease = `{"ecosystem": "npm", "name": "helper", "version": "4.2.1"}`

// order posts helperRelease as the owner, and returns the pull requests in the answer.
func order(w *harness.World, path string) []fleet.Pull {
	w.T.Helper()
	status, answer := w.Call(harness.OwnerToken, http.MethodPost, path, helperRelease)
	var body struct{ Pulls, Results []fleet.Pull }
	if err := json.Unmarshal([]byte(answer), &body); err != nil || status != http.StatusOK {
		w.T.Errorf("%s answered %d: %s", path, status, answer)
	}
	return append(body.Pulls, body.Results...)
}

func TestABlockOnAnUnseenReleaseHoldsAtLevelSixUntilItIsLifted(t *testing.T) {
	w, repo := start(t, "tool_approval: {enabled: true}\nmerge: {settle: 0s}\n", harness.Level(6))
	order(w, "/api/blocks")
	pr := green(repo, clientBump)
	w.Waits(pr, "failure", reason.ReleaseBlocked)
	order(w, "/api/unblock")
	w.Merges(pr)
	for _, action := range []string{"release_blocked", "release_unblocked"} {
		if rows := w.Audit(store.AuditFilter{Action: action}); len(rows) != 1 || rows[0].Actor != "owner" {
			t.Errorf("the audit has %+v for %s", rows, action)
		}
	}
}

func TestABlockBeatsAnApprovalAndTakesAPullRequestOutOfTheMergeQueue(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	repo.Protect("main", queue)
	pr := approved(w, repo, clientBump)
	pr.PassCI()
	w.Waits(pr, "success", reason.InMergeQueue)
	if order(w, "/api/blocks"); pr.Queued() {
		t.Error("it is still in the queue when the block is acknowledged")
	}
	w.Waits(pr, "failure", reason.ReleaseBlocked)
}

func TestABlockReachesAPullRequestThatWasQueuedBeforeReleasesWereRead(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	repo.Protect("main", queue)
	pr := approved(w, repo, clientBump)
	pr.PassCI()
	w.Waits(pr, "success", reason.InMergeQueue)
	w.Idle()
	forgetReleases(w, repo, pr)
	if order(w, "/api/blocks"); pr.Queued() {
		t.Fatal("it is still in the queue when the block is acknowledged")
	}
	w.Waits(pr, "failure", reason.ReleaseBlocked)
}

// forgetReleases leaves a pull request as the first release stored it.
func forgetReleases(w *harness.World, repo *fixtures.Repo, pr *fixtures.PR) {
	pull := storedPull(w, repo, pr)
	pull.Change.KnowsReleases, pull.Change.Incoming, pull.Granted = false, deps.Incoming{}, false
	w.Must(w.Server.DB.Write(w.T.Context(), func(tx *store.Tx) error {
		return errors.Join(state.SavePull(tx, pull), tx.Exec(`DELETE FROM pull_releases`), tx.Exec(`DELETE FROM tracked_pulls`))
	}))
}

// interrupted calls after when each query has ended.
type interrupted struct {
	store.Querier
	after func()
}

func (q interrupted) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	defer q.after()
	return q.Querier.Each(query, scan, args...)
}

func TestABlockFindsAPullRequestWhoseReleasesAreReadMeanwhile(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	pr := green(repo, clientBump)
	w.Asks(pr)
	for moment := range 3 {
		forgetReleases(w, repo, pr)
		queries := 0
		found, err := state.OpenSightings(interrupted{w.Read(), func() {
			if queries++; queries == moment+1 {
				w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
					return tx.Wake(state.Task(stored.Repo{ID: repo.ID}.PullTask(pr.Number), store.Normal))
				}))
				w.Idle()
			}
		}}, release.Loose{Name: "helper"})
		if err != nil || len(found) == 0 || !storedPull(w, repo, pr).Change.KnowsReleases {
			t.Errorf("read after query %d: found %+v, %v", moment+1, found, err)
		}
	}
}

func TestABlockThatComesDuringTheLastPassStopsTheMerge(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	pr := approved(w, repo, clientBump)
	// The approver's role is the last thing that is read before the merge.
	w.GitHub.Before(fixtures.Match{Path: "/permission"}, func() { order(w, "/api/blocks") })
	pr.PassCI()
	w.Waits(pr, "failure", reason.ReleaseBlocked)
}

func TestABlockIsAcknowledgedOnlyAfterAMergeOnItsWayHasLanded(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	sent := make(chan bool, 1)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteMerge}, Times: 1, Do: func(fixtures.Request) { sent <- true }, Hang: 300 * time.Millisecond})
	green(repo, clientBump)
	<-sent
	if pulls := order(w, "/api/blocks"); len(pulls) != 1 || pulls[0].State != release.Merged {
		t.Errorf("the block lists %+v", pulls)
	}
}

func TestALockFileThatCannotBeReadWaitsWhileItsEcosystemHasABlock(t *testing.T) {
	w, repo := start(t, "tool_approval: {enabled: true}\nmerge: {settle: 0s}\n", harness.Level(6))
	broken := patchBump
	broken.Files = fixtures.Files{"package-lock.json": "{ not JSON"}
	pr := repo.OpenBump(broken)
	pr.StartCI()
	w.Waits(pr, "in_progress", reason.CIPending)
	order(w, "/api/blocks")
	w.Waits(pr, "failure", reason.ReleasesUnknown)
	pr.PassCI()
	w.Waits(pr, "failure", reason.ReleasesUnknown)
	order(w, "/api/unblock")
	w.Merges(pr)
}

func TestARecallOpensOneRevertForEachMergeAndEachWaitsForAPerson(t *testing.T) {
	const unattended = "tool_approval: {enabled: true}\nmerge: {settle: 0s}\n"
	w, shop := start(t, unattended, harness.Level(6))
	web, changed := w.Repo("acme/web", unattended), w.Repo("acme/changed", unattended)
	w.Merges(green(shop, clientBump), green(web, clientBump), green(changed, clientBump))
	changed.Push("main", fixtures.Change{Author: "maintainer", Files: fixtures.Files{"package.json": "{}\n"}})
	for range 2 {
		results := order(w, "/api/recall")
		if len(results) != 3 || results[0].Recall.Problem == "" || results[1].Recall.Revert != 2 || len(shop.PRs())+len(web.PRs())+len(changed.PRs()) != 5 {
			t.Fatalf("%+v", results)
		}
	}
	for _, revert := range []*fixtures.PR{shop.PR(2), web.PR(2)} {
		revert.PassCI()
		w.Waits(revert, "action_required", reason.Recall)
	}
	if briefs, err := state.Briefs(w.Read(), desk.Pending, 0, 0); err != nil || len(briefs) != 2 || briefs[0].Bump != "Recall npm:helper@4.2.1" || briefs[1].Bump != briefs[0].Bump {
		t.Errorf("the inbox holds %+v, %v", briefs, err)
	}
	shop.PR(2).Click("maintainer", "Approve")
	w.Merges(shop.PR(2))
	if results := order(w, "/api/recall"); results[1].Standing != fleet.Reverted || results[2].Standing != fleet.Merged {
		t.Errorf("%+v", results)
	}
}

func TestARevertWhoseAnswerWasLostIsFoundAndNotOpenedAgain(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.Merges(green(repo, clientBump))
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "revertPullRequest"}, Times: 1, After: true, Status: http.StatusBadGateway})
	order(w, "/api/recall")
	w.Eventually("the recall to end", func() bool {
		recall, err := state.RecallOf(w.Read(), repo.ID, 1)
		return err == nil && recall.State == stored.RecallOpened
	})
	if w.Waits(repo.PR(2), "action_required", reason.Recall); len(repo.PRs()) != 2 {
		t.Errorf("there are %d pull requests", len(repo.PRs()))
	}
}
