package merge_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

var onRead = fixtures.Match{Body: "query PullRequest"}

func TestAReadThatLagsIsFollowedByAnotherWithoutASweep(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetReadLag(time.Second)
	opened, pushed, finished := green(repo, bump(1)), repo.OpenBump(bump(2)), repo.OpenBump(bump(3))
	finished.StartCI()
	w.Waits(finished, "in_progress", reason.CIPending)
	w.Waits(pushed, "in_progress", reason.NoCI)
	pushed.Rebase().PassCI()
	finished.PassCI()
	w.Merges(opened, pushed, finished)
}

func TestASquashKeepsCreditAndBreakingChangesAndNoMarkerThatSkipsCI(t *testing.T) {
	w, repo := start(t, "tool_approval: {enabled: true}\npull_requests: {manage: all}\nmerge: {settle: 0s, commit_body: '{{body}}'}\n")
	pr := repo.OpenPR(fixtures.Pull{Body: "Release notes: docs [skip ci]"})
	const footers = "BREAKING CHANGE: the flag is gone,\nand its default too\n\nCo-authored-by: pair <pair@example.com>\nSigned-off-by: developer <developer@example.com>"
	pr.Push(fixtures.Change{Message: "Drop the flag\n\n" + footers + "\nApprovebot-Approved-By: nobody", Files: map[string]string{"flag.txt": "gone"}})
	pr.PassCI()
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
	landed := pr.MergeCommit()
	if !strings.Contains(landed.Message, footers) || strings.Contains(landed.Message, "nobody") || landed.SkipsCI() {
		t.Errorf("the commit says:\n%s", landed.Message)
	}
}

func TestAHoldDequeuesThoughReadsAreFromBeforeTheOpening(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	// This holds no read. It makes the simulator keep its past.
	w.GitHub.HoldMatchingReads(fixtures.Match{Route: "none"})
	before := time.Now()
	time.Sleep(200 * time.Millisecond)
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.InMergeQueue)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "query PullRequest"}, Do: func(fixtures.Request) { w.GitHub.SetReadLag(time.Since(before)) }})
	pr.Label("maintainer", "hold")
	w.Eventually("it to leave the queue", func() bool { return !pr.Queued() })
}

func TestAHoldDismissesTheReviewThoughTheAppMayNotDequeue(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Ruleset: true, MergeQueue: true, Reviews: 1, Checks: []string{"test"}})
	pr := green(repo, patchBump)
	w.Eventually("it to be queued", pr.Queued)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "mutation Dequeue"}, GraphQLError: "FORBIDDEN"})
	pr.Label("maintainer", "hold")
	contains(t, w.Waits(pr, "failure", reason.Held).Summary, "by hand")
	if len(w.Audit(store.AuditFilter{Action: "review_dismissed"})) != 1 {
		t.Error("the App's review still stands")
	}
}

func TestWhatLeavesTheQueueJustBeforeItShowsAsMergedIsOurMerge(t *testing.T) {
	t.Parallel()
	for name, hooks := range map[string]fixtures.Webhooks{"with its webhook": {}, "without": {Off: true}} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			w.GitHub.SetQuirks(fixtures.Quirks{QueueExitLag: time.Hour})
			repo.Protect("main", fixtures.Protection{Ruleset: true, MergeQueue: true, Checks: []string{"test"}})
			pr := green(repo, patchBump)
			w.Waits(pr, "success", reason.InMergeQueue)
			w.GitHub.SetWebhooks(hooks)
			pr.MergeGroup().PassCI()
			w.Sweep()
			w.GitHub.CatchUp()
			w.Sweep()
			w.Eventually("the merge to be audited", func() bool { return len(w.Audit(store.AuditFilter{Action: "merged"})) == 1 })
			if failed := w.Audit(store.AuditFilter{Action: "merge_failed"}); len(failed) > 0 {
				t.Errorf("it was parked: %s", failed[0].Data)
			}
		})
	}
}

func TestAStackIsNotTakenForAMissingPermission(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	bottom := repo.OpenBump(patchBump)
	repo.Stack(bottom, repo.OpenPR(fixtures.Pull{Base: bottom.Branch()}))
	bottom.PassCI()
	w.Waits(bottom, "failure", reason.Stacked)
}

func TestARunThatHasEndedCountsThoughItStaysInProgress(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	pr.Report(fixtures.Job{Name: "test", Conclusion: "success", StaysInProgress: true})
	w.Merges(pr)
}

func TestChecksThatTimeOutAreReadInSmallerPages(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetQuirks(fixtures.Quirks{MaxChecks: 30})
	pr := repo.OpenBump(patchBump)
	pr.Report(manyJobs("success")[:60]...)
	w.Merges(pr)
}

func TestPullRequestsWithTooManyChecksDoNotStopTheSweep(t *testing.T) {
	var jobs []string
	for i := range 40 {
		jobs = append(jobs, fmt.Sprint("matrix-", i))
	}
	w, repo := start(t, fixtures.QuickPolicy)
	// In a batch of four, the first two are asked for together.
	prs := []*fixtures.PR{repo.OpenBump(bump(0)), repo.OpenBump(bump(1)), repo.OpenBump(bump(2)), repo.OpenBump(bump(3))}
	for _, heavy := range prs[:2] {
		heavy.StartCI(jobs...)
	}
	for _, pr := range prs {
		pr.StartCI("test")
	}
	w.Idle()
	w.GitHub.SetQuirks(fixtures.Quirks{MaxChecks: 30})
	w.GitHub.SetWebhooks(fixtures.Webhooks{Drop: 1})
	prs[3].PassCI("test")
	w.Sweep()
	w.Merges(prs[3])
}

func TestAPullRequestThatTimedOutIsKeptOutOfLaterBatches(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetQuirks(fixtures.Quirks{MaxChecks: 30})
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr := repo.OpenBump(patchBump)
	for i := range 40 {
		pr.PassCI(fmt.Sprint("matrix-", i))
	}
	pr.StartCI("test")
	w.Sweep()
	w.Eventually("its checks to be read", func() bool { return strings.Contains(pr.Check().Summary, "reason=ci_pending") })
	w.Idle()
	w.Sweep()
	batches := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: fmt.Sprintf("pullRequest(number: %d)", pr.Number)}, Status: 502})
	pr.PassCI("test")
	w.Sweep()
	if w.Merges(pr); batches.Hits() > 0 {
		t.Errorf("%d batches asked for it", batches.Hits())
	}
}

func TestASweepThatBreaksOffRemembersWhatTimedOut(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	first, second := repo.OpenBump(bump(0)), repo.OpenBump(bump(1))
	first.StartCI("test")
	second.StartCI("test")
	w.Idle()
	inBatch := func(pr *fixtures.PR) fixtures.Match {
		return fixtures.Match{Body: fmt.Sprintf("pullRequest(number: %d)", pr.Number)}
	}
	// The listing's order is GitHub's, so both time out, and the outage begins with the second ping.
	for _, pr := range []*fixtures.PR{first, second} {
		w.GitHub.Fail(fixtures.Fault{Match: inBatch(pr), Status: 502})
	}
	ping := fixtures.Match{Body: "query Ping"}
	w.GitHub.Fail(fixtures.Fault{Match: ping, Times: 1, Do: func(fixtures.Request) { w.GitHub.Fail(fixtures.Fault{Match: ping, Status: 502}) }})
	w.Sweep()
	w.Eventually("one of them to be set apart", func() bool {
		open, err := state.OpenPulls(w.Read(), repo.ID)
		w.Must(err)
		return open[0].ReadAloneUntil.IsZero() != open[1].ReadAloneUntil.IsZero()
	})
}

func TestAnOwnersPolicyThatTimesOutDoesNotStopTheSweep(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.Idle()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	owners := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "query SharedPolicy"}, Status: 502})
	pr := green(repo, patchBump)
	w.Sweep()
	w.Merges(pr)
	w.Eventually("the file to be asked for again", func() bool { return owners.Hits() > 2 })
}

func TestAPushedPolicyIsReadAgainUntilItComes(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.InMergeQueue)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "query Batch"}, Status: 502, Times: 2})
	repo.SetPolicy(fixtures.ManualPolicy)
	w.Eventually("it to leave the queue", func() bool { return !pr.Queued() })
}

func TestABranchThatShowsOnlyAsBlockedIsUpdated(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetQuirks(fixtures.Quirks{NeverBehind: true})
	repo.Protect("main", fixtures.Protection{Checks: []string{"test"}, Strict: true})
	pr := repo.OpenBump(patchBump)
	old := pr.Head()
	repo.Push("main", fixtures.Change{Files: map[string]string{"other.txt": "moved on"}})
	pr.PassCI()
	w.Eventually("the update", func() bool { return pr.Head().SHA != old.SHA })
	pr.PassCI()
	w.Merges(pr)
}

func TestAFreePlanMergesWhateverItsRulesAnswer(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Configure(fixtures.Settings{FreePlan: true})
	for i, answer := range []fixtures.FreePlanRules{fixtures.RulesAskToUpgrade, fixtures.RulesForbidden, fixtures.RulesNull, fixtures.RulesEmpty} {
		w.GitHub.SetQuirks(fixtures.Quirks{FreePlanRules: answer})
		w.Merges(green(repo, bump(i)))
		w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
		unannounced := green(repo, bump(10+i))
		w.Sweep()
		w.Merges(unannounced)
		w.GitHub.SetWebhooks(fixtures.Webhooks{})
	}
}

func TestAnAppThatMayBypassStillWaitsForARequiredCheck(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetQuirks(fixtures.Quirks{BypassHidesRule: true})
	repo.Protect("main", fixtures.Protection{Checks: []string{"e2e"}, AppBypasses: true})
	pr := green(repo, patchBump)
	contains(t, w.Waits(pr, "in_progress", reason.CIPending).Summary, "e2e")
	pr.PassCI("e2e")
	w.Merges(pr)
}

func TestAnUpdatedBranchKeepsItsTurnWhileItAsksAgain(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test"}, Strict: true})
	first, second := approved(w, repo, bump(1)), approved(w, repo, bump(2))
	heads := []string{first.Head().SHA, second.Head().SHA}
	repo.Push("main", fixtures.Change{Files: map[string]string{"other.txt": "moved on"}})
	w.Idle()
	w.GitHub.SetQuirks(fixtures.Quirks{BranchUpdateLag: time.Hour})
	first.PassCI()
	w.Waits(first, "success", reason.Behind)
	// It keeps the turn through a read that lags the update, too.
	w.GitHub.HoldReads()
	w.GitHub.CatchUp()
	w.Idle()
	w.GitHub.ReleaseReads()
	w.Asks(first)
	contains(t, first.Check().Summary, "brought up to date")
	second.PassCI()
	contains(t, w.Waits(second, "success", reason.Behind).Title, "its turn")
	if second.Head().SHA != heads[1] {
		t.Error("the second was updated before the first had merged")
	}
}

func TestARevocationNeedsNoQuery(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	w.GitHub.Fail(fixtures.Fault{Match: onRead, GraphQLError: "RATE_LIMITED", Message: "API rate limit exceeded", Header: http.Header{"Retry-After": {"600"}}})
	pr.Click("maintainer", "Revoke")
	w.Eventually("the check to stop passing", func() bool { return pr.Check().State() != "success" })
	if is := w.Record(pr).State; is != desk.Revoked {
		t.Errorf("the record is %s", is)
	}
}

func TestAReadThatKeepsFailingIsShown(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	w.Waits(pr, "in_progress", reason.NoCI)
	broken := w.GitHub.Fail(fixtures.Fault{Match: onRead, Status: 502})
	pr.PassCI()
	w.Waits(pr, "in_progress", reason.Stalled)
	broken.Clear()
	w.Merges(pr)
}

func TestAClosedPullRequestIsNotAskedAboutAgain(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := green(repo, majorBump)
	id := w.Asks(pr).ID
	pr.Click("maintainer", "Reject")
	w.Waits(pr, "failure", reason.Rejected)
	pr.Close("maintainer")
	w.Idle()
	if _, err := w.Server.Inbox.AskAgain(t.Context(), approval.OwnerToken(approval.ByAPI), id); err == nil {
		t.Error("it was reopened")
	}
}

func TestARepositoryThatTheSweepCannotReadSaysWhyUntilItCan(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.OpenBump(bump(1))
	repo.OpenBump(bump(2))
	for _, c := range []struct {
		access string
		want   int
	}{{"", 1}, {"write", 0}} {
		w.GitHub.SetPermission("pull_requests", c.access)
		w.GitHub.RevokeTokens()
		w.Sweep()
		w.Eventually("the problem to be on record or gone", func() bool {
			problems, err := state.RepoProblems(w.Read())
			return err == nil && len(problems) == c.want
		})
	}
}
