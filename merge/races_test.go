package merge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// Things that happen in the middle of a pass, or arrive late or not at all.

const gateOnly = fixtures.QuickPolicy + "  enabled: false\n"

var (
	// onRoleCheck falls between a pass's read and its side effects.
	onRoleCheck  = fixtures.Match{Route: fixtures.RoutePermission}
	ungatedQueue = fixtures.Protection{Ruleset: true, MergeQueue: true, Checks: []string{"test"}}
)

func pause(w *harness.World) func() {
	return func() {
		if _, err := w.Server.Inbox.Pause(w.T.Context(), owner, "*", "", false); err != nil {
			w.T.Error(err)
		}
	}
}

// resend delivers an earlier webhook as if it had been delayed until now.
func resend(w *harness.World, event, action string) {
	for _, delivery := range w.GitHub.Deliveries() {
		if delivery.Event == event && delivery.Action == action {
			w.GitHub.Send(event, delivery.Body())
		}
	}
	w.Idle()
}

func TestNewsDuringThePassStopsTheMerge(t *testing.T) {
	t.Parallel()
	for code, c := range map[reason.Code]struct {
		check string
		news  func(*fixtures.PR)
	}{
		reason.Revoked:          {"failure", func(pr *fixtures.PR) { pr.Click("reviewer", "Revoke") }},
		reason.ChangesRequested: {"failure", func(pr *fixtures.PR) { pr.Review("reviewer", fixtures.ChangesRequested) }},
		reason.Held:             {"failure", func(pr *fixtures.PR) { pr.Label("maintainer", "hold") }},
		reason.NoRule:           {"action_required", func(pr *fixtures.PR) { pr.Retarget("developer", "release") }},
		reason.LevelCeiling:     {"action_required", func(pr *fixtures.PR) { pr.Repo().SetPolicy("acmm_level: 0\n" + permitting("true")) }},
		reason.CIFailed:         {"success", func(pr *fixtures.PR) { pr.FailCI("late") }},
	} {
		t.Run(string(code), func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			repo.Branch("release")
			pr := approved(w, repo, majorBump)
			w.GitHub.Before(onRoleCheck, func() { c.news(pr); w.GitHub.WaitForWebhooks() })
			pr.PassCI()
			w.Waits(pr, c.check, code)
			mergeCalls(t, pr, 0)
		})
	}
}

func TestARevocationDuringThePassStopsTheReviewAndTheQueueEntry(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	for i, protection := range []fixtures.Protection{ungatedQueue, {Reviews: 1}} {
		repo.Protect("main", protection)
		pr := approved(w, repo, fixtures.Bump{Name: fmt.Sprint("major-", i), From: "1.0.0", To: "2.0.0"})
		id := w.Record(pr).ID
		w.GitHub.Before(onRoleCheck, func() {
			if _, err := w.Server.Inbox.Revoke(t.Context(), owner, id, ""); err != nil {
				t.Error(err)
			}
		})
		pr.PassCI()
		if w.Waits(pr, "failure", reason.Revoked); len(pr.History(fixtures.Enqueued))+len(pr.Reviews()) > 0 {
			t.Errorf("it got %d entries and %d reviews", len(pr.History(fixtures.Enqueued)), len(pr.Reviews()))
		}
	}
}

func TestAPauseDuringTheFirstPassTakesItOutOfTheQueue(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", ungatedQueue)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr := green(repo, patchBump)
	w.GitHub.Before(fixtures.Match{Body: "enqueuePullRequest"}, pause(w))
	w.Sweep()
	if w.Waits(pr, "failure", reason.Paused); pr.Queued() {
		t.Error("it is queued while paused")
	}
}

func TestAHoldDuringThePassThatMakesItManaged(t *testing.T) {
	w, repo := start(t, strings.Replace(permitting("true"), "0s", "0s, enabled: false", 1))
	pr := repo.OpenPR(fixtures.Pull{})
	pr.PassCI()
	w.Idle()
	w.GitHub.Before(onRoleCheck, func() { pr.Label("maintainer", "hold"); w.GitHub.WaitForWebhooks() })
	pr.Label("maintainer", "automerge")
	w.Waits(pr, "failure", reason.Held)
}

func TestAFailedDequeueStillFailsTheGroup(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*fixtures.PR){
		"held": func(pr *fixtures.PR) { pr.Label("maintainer", "hold") },
		"red":  func(pr *fixtures.PR) { pr.FailCI("late") },
	} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			repo.Protect("main", queue)
			pr := green(repo, patchBump)
			w.Waits(pr, "success", reason.InMergeQueue)
			group := pr.MergeGroup()
			w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "dequeuePullRequest"}, Status: 502})
			stop(pr)
			w.Eventually("the group's check to fail", func() bool { return group.Check().State() == "failure" })
			if group.PassCI(); pr.Merged() {
				t.Error("it merged")
			}
		})
	}
}

func TestAPassThatFailsWithdrawsASuccessAndSaysSo(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Branch("release")
	retargeted := approved(w, repo, majorBump)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteCompare}, Status: 404, Message: "No common ancestor"})
	retargeted.Retarget("developer", "release")
	w.Waits(retargeted, "in_progress", reason.Stalled)
	contains(t, w.Waits(green(repo, patchBump), "in_progress", reason.Stalled).Summary, "No common ancestor")
}

func TestAMergeThatKeepsFailingSlowsDown(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, Status: 502})
	w.Waits(green(repo, patchBump), "failure", reason.Stalled)
	if calls := w.GitHub.Count(onMerge); calls != 3 {
		t.Errorf("it was parked after %d calls", calls)
	}
}

func TestAnEarlierRefusalDoesNotMakeItRequeueWithoutEnd(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", ungatedQueue)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "enqueuePullRequest"}, Times: 1, GraphQLError: "UNPROCESSABLE", Message: "All comments must be resolved"})
	pr := green(repo, patchBump)
	w.Waits(pr, "failure", reason.MergeRefused)
	pr.Label("maintainer", "anything")
	w.Waits(pr, "success", reason.InMergeQueue)
	pr.Dequeue("maintainer")
	w.Waits(pr, "failure", reason.Dequeued)
	pr.Merge("admin")
	if w.Idle(); pr.Check().Title != "Merged by someone else" {
		t.Errorf("a person's merge shows as %q", pr.Check().Title)
	}
}

func TestALostMergeGroupIsMadeUpFor(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	bump, human := green(repo, patchBump), repo.OpenPR(fixtures.Pull{})
	human.PassCI()
	w.Sweep()
	human.Enqueue("maintainer")
	w.Sweep()
	bump.MergeGroup().PassCI()
	human.MergeGroup().PassCI()
	w.Merges(bump, human)
}

func TestClosingAndReopeningLiftsNoHold(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"hooks:\n  - {name: second-look, on: review_rejected, action: enqueue-approval}\n")
	pr := repo.OpenBump(patchBump)
	review := pr.Review("reviewer", fixtures.ChangesRequested)
	w.Waits(pr, "action_required", reason.HookHold)
	pr.Dismiss("developer", review)
	pr.Close("triager")
	w.Waits(pr, "cancelled", reason.Closed)
	pr.Reopen("triager")
	pr.PassCI()
	w.Waits(pr, "action_required", reason.HookHold)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestTheLabelerIsConfirmedBeforeAnAutomaticMerge(t *testing.T) {
	w, repo := start(t, permitting("true"))
	pr := repo.OpenPR(fixtures.Pull{})
	pr.StartCI()
	pr.Label("maintainer", "automerge")
	w.Waits(pr, "in_progress", reason.CIPending)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr.Unlabel("maintainer", "automerge")
	pr.Label("triager", "automerge")
	pr.PassCI()
	w.Sweep()
	w.Waits(pr, "success", reason.LabelNotAllowed)
}

func TestTakingTheLabelOffKeepsARejection(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenPR(fixtures.Pull{})
	pr.Label("maintainer", "automerge")
	w.Asks(pr)
	pr.Click("maintainer", "Reject")
	w.Waits(pr, "failure", reason.Rejected)
	pr.Unlabel("developer", "automerge")
	w.Waits(pr, "failure", reason.Rejected)
	pr.Click("maintainer", "Ask again")
	w.Waits(pr, "success", reason.NotManaged)
}

func TestAReviewThatWaitsForItsRecordCanLapse(t *testing.T) {
	t.Parallel()
	for terms, counts := range map[string]bool{"count: 1": true, "expires: 1s": false, "pin_base: true": false} {
		t.Run(terms, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy+"approvals: {"+terms+"}\n")
			b := majorBump
			b.Draft = true
			pr := green(repo, b)
			w.Waits(pr, "in_progress", reason.Draft)
			pr.Review("reviewer", fixtures.Approved)
			w.Idle()
			time.Sleep(time.Second)
			repo.Push("main", fixtures.Change{})
			if pr.SetDraft("maintainer", false); counts {
				w.Merges(pr)
			} else {
				w.Waits(pr, "action_required", reason.StaleClick)
			}
		})
	}
}

func TestTheSweepSeesAChangeOfProtection(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test", "retired"}})
	bump, human := green(repo, patchBump), repo.OpenPR(fixtures.Pull{})
	w.Waits(bump, "in_progress", reason.CIPending)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test", "approvebot"}})
	w.Sweep()
	w.Merges(bump)
	w.Waits(human, "success", reason.NotManaged)
}

func TestTheSweepSeesCIEndWithoutASuccess(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"  allow_no_checks: true\n")
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr := repo.OpenBump(patchBump)
	pr.StartCI("test")
	w.Sweep()
	pr.Report(fixtures.Job{Name: "test", Conclusion: "skipped"})
	w.Sweep()
	w.Merges(pr)
}

func TestAReviewThatCannotBeDismissedIsPointedOut(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Reviews: 2})
	pr := approved(w, repo, majorBump)
	pr.PassCI()
	w.Waits(pr, "success", reason.ReviewRequired)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Path: "/dismissals"}, Status: 403, Message: "Not allowed to dismiss"})
	pr.Click("maintainer", "Revoke")
	contains(t, w.Waits(pr, "failure", reason.Revoked).Summary, "review still stands")
}

func TestAnEarlierHeadLosesItsSuccess(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	earlier := pr.Head()
	pr.Push(fixtures.Change{})
	if w.Asks(pr); earlier.Check().State() != "cancelled" {
		t.Errorf("its check is %s", earlier.Check().State())
	}
}

func TestALateStartOfAJobPutsNothingOff(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	first, second := fixtures.Job{Name: "a", Workflow: "A"}, fixtures.Job{Name: "b", Workflow: "B"}
	pr.Report(first, second)
	first.Conclusion, second.Conclusion = "success", "success"
	pr.Report(first)
	w.Idle()
	resend(w, "check_run", "created")
	pr.Report(second)
	w.Merges(pr)
}

func TestALateWebhookDoesNotBringBackAnOldNameAndItsLevel(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Config("levels: {acme/payments: 0}"))
	pr := repo.OpenBump(patchBump)
	w.Idle()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	repo.Rename("acme/payments")
	pr.PassCI()
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	for range 2 {
		resend(w, "pull_request", "opened")
		w.Waits(pr, "action_required", reason.LevelCeiling)
	}
}

func TestAStandingPermissionEnds(t *testing.T) {
	w, repo := start(t, gateOnly)
	red, denied := green(repo, patchBump), green(repo, bump(1))
	w.Waits(red, "success", reason.GateOnly)

	from := time.Now().Add(5 * time.Second)
	frozen := green(w.Repo("acme/frozen", fmt.Sprintf("%s  windows: [{freeze: {from: '%s'}}]\n", gateOnly, from.Format(time.RFC3339))), patchBump)
	w.Waits(frozen, "in_progress", reason.OutsideWindow)

	w.Sweep()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	red.FailCI("late")
	w.Sweep()
	w.Waits(red, "in_progress", reason.CIFailed)

	harness.Config("guardrails: {repositories: [other/*]}")(w)
	w.Restart()
	w.Waits(denied, "failure", reason.RepoNotAllowed)
}

func TestASecretInADescriptionStaysOutOfHistory(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"  commit_body: '{{body}}'\n")
	pr := repo.OpenBump(patchBump)
	pr.EditBody("developer", "Use "+token)
	pr.PassCI()
	w.Merges(pr)
	contains(t, pr.MergeCommit().Message, "Use [redacted]")
}

func TestABumpThatAPersonMergedAndRevertedNeedsAPerson(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	w.Idle()
	pr.Merge("maintainer")
	w.Idle()
	pr.Revert("maintainer")
	w.Waits(green(repo, patchBump), "action_required", reason.BumpReverted)
}

func TestAMergeIsScannedAfterwardsThoughItsBaseChangedOnTheWay(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy, harness.Level(6))
	repo.Branch("dev")
	b := majorBump
	b.Files = fixtures.Files{".npmrc": "_authToken=" + token + "\n"}
	pr := repo.OpenBump(b)
	w.GitHub.Before(onMerge, func() { pr.Retarget("developer", "dev") })
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, After: true, Status: 502, Times: 1})
	pr.PassCI()
	w.Eventually("the finding", func() bool { return len(w.Audit(store.AuditFilter{Action: "scan_finding"})) > 0 })
}
