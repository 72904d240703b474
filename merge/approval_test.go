package merge_test

import (
	"testing"

	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

func TestAPushVoidsAnApproval(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Configure(fixtures.Settings{MovingReviews: true})
	byButton, byReview := approved(w, repo, majorBump), repo.OpenBump(fixtures.Bump{Name: "vue", From: "2.0.0", To: "3.0.0"})
	w.Asks(byReview)
	byReview.Review("reviewer", fixtures.Approved)
	w.Waits(byReview, "success", reason.NoCI)
	for _, pr := range []*fixtures.PR{byButton, byReview} {
		pr.Push(fixtures.Change{Author: fixtures.Dependabot, Signature: fixtures.SignedByGitHub, Age: 48 * time.Hour, Amend: true})
		pr.PassCI()
		if record := w.Asks(pr); len(record.Votes) != 0 || record.Target.Head != pr.Head().SHA {
			t.Errorf("the new record is %+v", record)
		}
		contains(t, pr.Check().Summary, "An earlier approval is void", "approvals.carry_over")
	}
}

func TestADismissedObjectionRevivesNothing(t *testing.T) {
	t.Parallel()
	for name, seen := range map[string]bool{"step by step": true, "all at once": false} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			pr := repo.OpenBump(majorBump)
			pr.StartCI()
			w.Asks(pr)
			w.GitHub.SetWebhooks(fixtures.Webhooks{Hold: !seen})
			pr.Review("reviewer", fixtures.Approved)
			w.Idle()
			objection := pr.Review("reviewer", fixtures.ChangesRequested)
			w.Idle()
			pr.Dismiss("maintainer", objection)
			w.GitHub.SetWebhooks(fixtures.Webhooks{})
			w.Idle()
			pr.PassCI()
			if record := w.Asks(pr); len(record.Votes) != 0 {
				t.Errorf("the reviewer still counts: %+v", record.Votes)
			}
		})
	}
}

func TestTheSenderIsNotTheAuthor(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Level(6))
	human := repo.OpenPR(fixtures.Pull{Author: "dependabot", Fork: "outsider", Title: "Bump lodash from 4.17.20 to 4.17.21"})
	human.Push(fixtures.Change{Author: fixtures.Dependabot, Signature: fixtures.SignedByGitHub})
	human.PassCI()
	fork := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21", Fork: "outsider"})
	fork.PassCI()
	w.Waits(fork, "action_required", reason.FromFork)
	if human.Merged() || human.Check().ID != 0 {
		t.Errorf("a person's pull request was taken for a bot's: %+v", human.Check())
	}
}

func TestOnlyTheBotsOwnSignedCommitsPass(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Level(6))
	for i, change := range []fixtures.Change{
		{Author: "developer", Signature: fixtures.SignedByGitHub},
		{Author: fixtures.Dependabot, Pusher: "developer"},
		{Author: fixtures.Dependabot, Pusher: "developer", Signature: fixtures.SignedByAuthor},
		{Author: fixtures.Dependabot, Pusher: "developer", Signature: fixtures.BadlySigned},
		{Author: "approvebot[bot]", Pusher: "developer", Signature: fixtures.SignedByGitHub},
	} {
		pr := repo.OpenBump(bump(i))
		pr.Push(change)
		pr.PassCI()
		w.Waits(pr, "action_required", reason.ForeignCommit)
	}
}

func TestTheHeadMovesJustBeforeTheMerge(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	judged := pr.Head().SHA
	w.GitHub.Before(fixtures.Match{Route: fixtures.RouteMerge}, func() { pr.Push(fixtures.Change{}) })
	pr.PassCI()
	w.Waits(pr, "action_required", reason.ForeignCommit)
	if calls := pr.History(fixtures.MergeCalled); len(calls) != 1 || calls[0].SHA != judged || calls[0].Status != 409 {
		t.Errorf("the merge calls were %+v", calls)
	}
}

func TestAClickOnAnOldCommitChangesNothing(t *testing.T) {
	t.Parallel()
	for name, pushSeen := range map[string]fixtures.Webhooks{"push seen": {}, "push missed": {Off: true}} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			pr := green(repo, majorBump)
			w.Asks(pr)
			old, stale := pr.Head(), pr.Check()
			w.GitHub.SetWebhooks(pushSeen)
			pr.Push(fixtures.Change{})
			pr.PassCI()
			w.Idle()
			w.GitHub.SetWebhooks(fixtures.Webhooks{})
			stale.Click("maintainer", "Approve")
			w.Waits(pr, "action_required", reason.StaleClick)
			contains(t, old.Check().Summary, "reason=stale_click")
		})
	}
}

func TestARetargetVoidsAnApproval(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Branch("dev")
	pr := repo.OpenBump(fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0", Base: "dev"})
	pr.StartCI()
	w.Asks(pr)
	pr.Review("reviewer", fixtures.Approved)
	w.Waits(pr, "success", reason.CIPending)
	pr.Retarget("developer", "main")
	pr.PassCI()
	if record := w.Asks(pr); record.Target.Base != "main" || len(record.Votes) != 0 {
		t.Errorf("the new record is %+v", record)
	}
}

func TestTwoPullRequestsShareACommit(t *testing.T) {
	t.Parallel()
	for name, gate := range map[string][]string{"check optional": nil, "check required": {"approvebot"}} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.ManualPolicy+"pull_requests: {manage: all}\n")
			repo.Branch("release")
			repo.Protect("main", fixtures.Protection{Checks: gate})
			first := repo.OpenPR(fixtures.Pull{})
			second := repo.OpenPR(fixtures.Pull{Base: "release", Head: first.Head()})
			first.PassCI()
			w.Asks(second)
			first.Click("maintainer", "Approve")
			if gate == nil {
				w.Merges(first)
			}
			if record := w.Asks(second); record.State != desk.Pending || first.Merged() != (gate == nil) {
				t.Fatalf("the second is %s, and the first merged is %t", record.State, first.Merged())
			}
			second.Close("developer")
			w.Merges(first)
		})
	}
}

func TestOneReviewWhateverIsRedelivered(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Reviews: 2})
	pr := green(repo, patchBump)
	w.Waits(pr, "in_progress", reason.ReviewRequired)
	deliveries := w.GitHub.Deliveries()
	for i := range 50 {
		delivery := deliveries[i%len(deliveries)]
		w.GitHub.Redeliver(delivery)
		w.GitHub.Send(delivery.Event, delivery.Body())
	}
	w.Sweep()
	if reviews := pr.Reviews(); len(reviews) != 1 || reviews[0].SHA != pr.Head().SHA {
		t.Fatalf("the reviews are %+v", reviews)
	}
	pr.Review("reviewer", fixtures.Approved)
	w.Merges(pr)
}

func TestARefusedClickSaysWhy(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+"approvals: {teams: [platform]}\n")
	w.GitHub.SetTeam("acme/platform", "maintainer", "developer", "reader")
	w.GitHub.InviteToTeam("acme/platform", "reviewer")
	pr := repo.OpenBump(patchBump)
	pr.Push(fixtures.Change{Author: "developer"})
	pr.PassCI()
	w.Asks(pr)
	for login, code := range map[string]reason.Code{"reader": reason.RoleTooLow, "stranger": reason.RoleTooLow, "reviewer": reason.NotInTeam, "developer": reason.SelfApproval} {
		pr.Click(login, "Approve")
		contains(t, w.Waits(pr, "action_required", code).Summary, login)
	}
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestTheRoleIsCheckedAgainBeforeTheMerge(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	repo.SetRole("maintainer", "read")
	pr.PassCI()
	w.Waits(pr, "failure", reason.ApproverLostRole)
	mergeCalls(t, pr, 0)
}

func TestAReviewWhoseWebhookWasNeverSeenDoesNotCount(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := green(repo, majorBump)
	w.Asks(pr)
	pr.Review("reviewer", fixtures.Commented)
	w.Idle()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr.Review("reviewer", fixtures.Approved)
	w.Sweep()
	w.Asks(pr)
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	pr.Review("maintainer", fixtures.Approved)
	w.Merges(pr)
}

func TestAReviewOfAnEarlierCommitDoesNotCount(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(majorBump)
	seen := pr.Head()
	pr.Push(fixtures.Change{})
	pr.PassCI()
	w.Asks(pr)
	pr.ReviewCommit("reviewer", fixtures.Approved, seen)
	w.Waits(pr, "action_required", reason.StaleClick)
}

func TestAStandingRequestForChangesBlocks(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	objection := pr.Review("reviewer", fixtures.ChangesRequested)
	pr.PassCI()
	w.Waits(pr, "failure", reason.ChangesRequested)
	pr.Dismiss("maintainer", objection)
	w.Merges(pr)
}

func TestTwoApproversAreTwoPeople(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Config("floors: {count: 2}"))
	pr := green(repo, majorBump)
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Idle()
	pr.Review("maintainer", fixtures.Approved)
	contains(t, w.Waits(pr, "action_required", reason.AlreadyApproved).Summary, "1 of 2")
	pr.Review("reviewer", fixtures.Approved)
	w.Merges(pr)
	contains(t, pr.MergeCommit().Message, "Approvebot-Approved-By: maintainer", "Approvebot-Approved-By: reviewer")
}

func TestAPolicyEditVoidsAnApprovalAndACommentDoesNot(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	repo.SetPolicy("# A comment.\n" + fixtures.QuickPolicy)
	w.Waits(pr, "success", reason.CIPending)
	repo.SetPolicy(fixtures.QuickPolicy + "approvals: {role: admin}\n")
	w.Asks(pr)
	contains(t, pr.Check().Summary, "The policy changed", "admin role")
}

func TestPinBaseVoidsAnApprovalWhenTheBaseMoves(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"approvals: {pin_base: true}\n")
	pr := approved(w, repo, majorBump)
	repo.Push("main", fixtures.Change{})
	if record := w.Asks(pr); record.Target.BaseCommit != repo.Tip("main").SHA {
		t.Errorf("the new record is bound to %q", record.Target.BaseCommit)
	}
}

func TestARejectionOutlastsRebasesAndPolicyEditsUntilAskedAgain(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy)
	pr := green(repo, patchBump)
	w.Asks(pr)
	pr.Click("maintainer", "Reject")
	w.Waits(pr, "failure", reason.Rejected)
	repo.SetPolicy(fixtures.QuickPolicy)
	pr.Rebase()
	pr.PassCI()
	w.Waits(pr, "failure", reason.Rejected)
	pr.Click("maintainer", "Ask again")
	w.Waits(pr, "action_required", reason.AskedAgain)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
	if rows := w.Audit(store.AuditFilter{Action: "approval_rejected"}); len(rows) != 1 || rows[0].Actor != "maintainer" {
		t.Errorf("the rejection is audited as %+v", rows)
	}
}

func TestARejectionEndsWithOtherVersions(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := green(repo, majorBump)
	w.Asks(pr)
	pr.Click("maintainer", "Reject")
	w.Waits(pr, "failure", reason.Rejected)
	pr.Rebump(fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.1"})
	w.Asks(pr)
}

func TestRevocationAndExpiryLeaveNoDeadEnd(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	revoked := approved(w, repo, majorBump)
	revoked.Click("reviewer", "Revoke")
	w.Waits(revoked, "failure", reason.Revoked)

	expired := w.Repo("acme/brief", fixtures.QuickPolicy+"approvals: {expires: 1s}\n").OpenBump(majorBump)
	w.Asks(expired)
	expired.Click("maintainer", "Approve")
	w.Waits(expired, "failure", reason.Expired)
	for _, pr := range []*fixtures.PR{revoked, expired} {
		pr.PassCI()
		w.Idle()
		pr.Click("maintainer", "Ask again")
		w.Asks(pr)
	}
}

func TestClosingTakesAPullRequestOutOfTheInbox(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	pr.Close("developer")
	if w.Waits(pr, "cancelled", reason.Closed); w.Record(pr).State != desk.Superseded {
		t.Fatalf("the record is %s", w.Record(pr).State)
	}
	pr.Reopen("developer")
	pr.PassCI()
	w.Asks(pr)
}

const carryOver = fixtures.QuickPolicy + "approvals: {carry_over: true}\n"

func TestCarryOverLandsFiftyBumpsWithOneClickEach(t *testing.T) {
	w, repo := start(t, carryOver)
	var prs []*fixtures.PR
	for i := range 50 {
		b := bump(i)
		b.To = "2.0.0"
		prs = append(prs, repo.OpenBump(b))
	}
	for _, pr := range prs {
		w.Eventually("a button", func() bool { return pr.Check().Offers("Approve") })
		pr.Click("maintainer", "Approve")
	}
	w.Idle()
	repo.Push("main", fixtures.Change{})
	for _, pr := range prs {
		// Each merge changes the shared lock file, and Dependabot rebases the next.
		pr.Rebase()
		pr.PassCI()
		w.Eventually("the merge", pr.Merged)
	}
	w.Merges(prs...)
	if record := w.Record(prs[49]); record.CarriedFrom == "" || record.State != desk.Executed {
		t.Errorf("the last record is %+v", record)
	}
}

func TestCarryOverAsksAgainForAnythingElse(t *testing.T) {
	w, repo := start(t, carryOver+"pull_requests: {manage: all}\n")
	same := repo.OpenPR(fixtures.Pull{Files: fixtures.Files{"a.txt": "one\n"}})
	other := repo.OpenPR(fixtures.Pull{Files: fixtures.Files{"b.txt": "one\n"}})
	newer, extra := repo.OpenBump(majorBump), repo.OpenBump(fixtures.Bump{Name: "vue", From: "2.0.0", To: "3.0.0"})
	for _, pr := range []*fixtures.PR{same, other, newer, extra} {
		w.Asks(pr)
		pr.Click("maintainer", "Approve")
		w.Waits(pr, "success", reason.NoCI)
	}
	repo.Push("main", fixtures.Change{})
	same.Rebase()
	other.Push(fixtures.Change{Files: fixtures.Files{"b.txt": "two\n"}})
	newer.Rebump(fixtures.Bump{Name: "react", From: "18.3.1", To: "19.1.0"})
	extra.Rebump(fixtures.Bump{Name: "vue", From: "2.0.0", To: "3.0.0", Files: fixtures.Files{"src/main.js": "run()\n"}})
	for _, pr := range []*fixtures.PR{other, newer, extra} {
		pr.PassCI()
		w.Asks(pr)
	}
	same.PassCI()
	w.Merges(same)
}
