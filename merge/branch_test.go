package merge_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

var (
	queue  = fixtures.Protection{Ruleset: true, MergeQueue: true, Checks: []string{"approvebot", "test"}}
	strict = fixtures.Protection{Strict: true, Checks: []string{"test"}}
)

func TestAMergeQueueIsUsedWhereTheBranchHasOne(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	pr := approved(w, repo, majorBump)
	pr.PassCI()
	w.Waits(pr, "success", reason.InMergeQueue)
	if w.Sweep(); pr.MergeGroup().Check().State() != "success" {
		t.Errorf("the group's check is %q", pr.MergeGroup().Check().State())
	}
	pr.MergeGroup().PassCI()
	w.Merges(pr)
	if entries := pr.History(fixtures.Enqueued); len(entries) != 1 || entries[0].SHA != pr.Head().SHA || w.Record(pr).State != desk.Executed {
		t.Errorf("the entries are %+v, and the record is %s", entries, w.Record(pr).State)
	}
	human := repo.OpenPR(fixtures.Pull{})
	human.PassCI()
	w.Waits(human, "success", reason.NotManaged)
	human.Enqueue("maintainer")
	human.MergeGroup().PassCI()
	w.Merges(human)
}

func TestItLeavesTheQueueOnHoldPauseOrRevocation(t *testing.T) {
	t.Parallel()
	for code, stop := range map[reason.Code]func(*harness.World, *fixtures.PR){
		reason.Held:    func(_ *harness.World, pr *fixtures.PR) { pr.Label("maintainer", "hold") },
		reason.Revoked: func(_ *harness.World, pr *fixtures.PR) { pr.Click("maintainer", "Revoke") },
		reason.Paused: func(w *harness.World, _ *fixtures.PR) {
			_, err := w.Server.Inbox.Pause(w.T.Context(), owner, "*", "", false)
			w.Must(err)
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			repo.Protect("main", queue)
			pr := approved(w, repo, majorBump)
			pr.PassCI()
			w.Waits(pr, "success", reason.InMergeQueue)
			stop(w, pr)
			if w.Waits(pr, "failure", code); pr.Queued() {
				t.Error("it is still queued")
			}
		})
	}
}

func TestWhatLeftTheQueueIsNotPutBack(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.InMergeQueue)
	pr.MergeGroup().FailCI()
	w.Waits(pr, "failure", reason.Dequeued)
	pr.Label("maintainer", "anything")
	w.Waits(pr, "failure", reason.Dequeued)
	pr.Click("maintainer", "Try again")
	w.Waits(pr, "success", reason.InMergeQueue)
	if entries := pr.History(fixtures.Enqueued); len(entries) != 2 {
		t.Errorf("it was queued %d times", len(entries))
	}
}

func TestTheSweepSeesWhatLeftTheQueueUnannounced(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.InMergeQueue)
	w.Sweep()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr.MergeGroup().FailCI()
	w.Sweep()
	w.Eventually("the check to say so", func() bool { return strings.Contains(pr.Check().Summary, "reason=dequeued") })
}

func TestTheSweepSeesAGroupThatIsMadeAnewUnannounced(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	ahead := green(repo, bump(1))
	w.Waits(ahead, "success", reason.InMergeQueue)
	pr := green(repo, bump(2))
	w.Waits(pr, "success", reason.InMergeQueue)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	ahead.Dequeue("maintainer")
	pr.MergeGroup().PassCI()
	w.Sweep()
	w.Merges(pr)
}

func TestASweepReadsNoQueuedPullRequestWhoseGroupStays(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", queue)
	for i := range 3 {
		w.Waits(green(repo, bump(i)), "success", reason.InMergeQueue)
	}
	w.Sweep()
	asked := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "mergeQueueEntry"}})
	if w.Sweep(); asked.Hits() != 1 {
		t.Errorf("%d queries asked for their groups, want 1", asked.Hits())
	}
}

func TestAStackedPullRequestDragsNothingIn(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+"pull_requests: {manage: all}\n")
	bottom := repo.OpenPR(fixtures.Pull{})
	top := repo.OpenPR(fixtures.Pull{Base: bottom.Branch()})
	repo.Stack(bottom, top)
	bottom.PassCI()
	top.PassCI()
	w.Asks(top)
	top.Click("maintainer", "Approve")
	w.Waits(top, "success", reason.Stacked)
	w.Asks(bottom)
	mergeCalls(t, top, 0)
}

func updates(w *harness.World) int {
	return w.GitHub.Count(fixtures.Match{Route: fixtures.RouteUpdateBranch})
}

func TestABumpIsNotTouchedWithoutNeed(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	behind, conflicting := repo.OpenBump(patchBump), repo.OpenBump(fixtures.Bump{Name: "left-pad", From: "1.0.0", To: "1.0.1", Dir: "web"})
	conflicting.Conflict()
	conflicting.PassCI()
	behind.PassCI()
	w.Merges(behind)
	contains(t, w.Waits(conflicting, "in_progress", reason.Conflict).Summary, "awaits a rebase")
	if updates(w) != 0 {
		t.Error("a branch was updated")
	}
}

func TestBranchesAreUpdatedOneAtATime(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", strict)
	unapproved := repo.OpenBump(majorBump)
	prs := []*fixtures.PR{repo.OpenBump(bump(0)), repo.OpenBump(bump(1)), repo.OpenBump(bump(2)), repo.OpenBump(bump(3))}
	repo.Push("main", fixtures.Change{})
	for _, pr := range append(prs, unapproved) {
		pr.PassCI()
		w.Idle()
	}
	for i, pr := range prs {
		if w.Waits(pr, "in_progress", reason.CIPending); updates(w) != i+1 {
			t.Fatalf("%d branches were updated when it was the turn of #%d", updates(w), pr.Number)
		}
		if i == 1 {
			// One that turns red gives up its turn.
			pr.FailCI()
			continue
		}
		pr.PassCI()
		w.Merges(pr)
	}
	if len(unapproved.Commits()) != 1 {
		t.Error("a bump that was not next to merge was touched")
	}
}

func TestRenovateIsAskedToRebaseByItsLabel(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", strict)
	pr := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21", Renovate: true})
	repo.Push("main", fixtures.Change{})
	pr.PassCI()
	if w.Waits(pr, "in_progress", reason.Behind); !slices.Contains(pr.Labels(), "rebase") || updates(w) != 0 {
		t.Fatalf("the labels are %v, after %d updates", pr.Labels(), updates(w))
	}
	pr.Rebase()
	pr.PassCI()
	w.Merges(pr)
}

func TestAnUpdateAsksAgainUnlessApprovalsCarryOver(t *testing.T) {
	w, off := start(t, fixtures.QuickPolicy)
	on, never := w.Repo("acme/on", carryOver), w.Repo("acme/never", fixtures.QuickPolicy+"  update_branch: never\n")
	prs := map[*fixtures.Repo]*fixtures.PR{}
	for _, repo := range []*fixtures.Repo{off, on, never} {
		repo.Protect("main", strict)
		prs[repo] = approved(w, repo, majorBump)
		repo.Push("main", fixtures.Change{})
		prs[repo].PassCI()
	}
	contains(t, w.Waits(prs[off], "action_required", reason.NoRule).Summary, "approvals.carry_over would have kept")
	w.Waits(prs[never], "success", reason.Behind)
	w.Waits(prs[on], "success", reason.CIPending)
	prs[on].PassCI()
	w.Merges(prs[on])
}

func TestTheAppsReviewEndsWithTheApproval(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Push("main", fixtures.Change{Files: fixtures.Files{"CODEOWNERS": "* @admin\n"}})
	repo.Protect("main", fixtures.Protection{Reviews: 1, CodeOwners: true})
	pr := approved(w, repo, majorBump)
	pr.PassCI()
	contains(t, w.Waits(pr, "success", reason.ReviewRequired).Summary, "code owner")
	pr.Click("maintainer", "Revoke")
	if w.Waits(pr, "failure", reason.Revoked); len(pr.Reviews()) != 1 || pr.Reviews()[0].State != "DISMISSED" {
		t.Errorf("the reviews are %+v", pr.Reviews())
	}
}

func TestTheMethodFallsToOneThatIsAllowed(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	for i, c := range []struct {
		repo       []string
		protection fixtures.Protection
		want       string
	}{
		{[]string{"merge", "rebase"}, fixtures.Protection{}, "merge"},
		{[]string{"merge", "rebase"}, fixtures.Protection{LinearHistory: true}, "rebase"},
		{nil, fixtures.Protection{Ruleset: true, Methods: []string{"rebase"}}, "rebase"},
	} {
		repo.Configure(fixtures.Settings{Methods: c.repo})
		repo.Protect("main", c.protection)
		pr := green(repo, bump(i))
		if w.Merges(pr); pr.History(fixtures.Landed)[0].Name != c.want {
			t.Errorf("case %d merged by %s", i, pr.History(fixtures.Landed)[0].Name)
		}
	}
	repo.Configure(fixtures.Settings{Methods: []string{"squash"}})
	w.Waits(green(repo, patchBump), "in_progress", reason.NoMergeMethod)
}

func TestADraftWaits(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	b := patchBump
	b.Draft = true
	pr := green(repo, b)
	w.Waits(pr, "in_progress", reason.Draft)
	pr.SetDraft("maintainer", false)
	w.Merges(pr)
}

func TestTheCommitMessageFollowsTheTemplates(t *testing.T) {
	w, repo := start(t, permitting("true")[len("merge: {settle: 0s}\n"):]+
		"pull_requests: {manage: all}\nmerge: {settle: 0s, commit_title: 'deps: {{title}}', commit_body: '{{body}}'}\n")
	pr := repo.OpenPR(fixtures.Pull{Title: "Tidy {{body}}", Body: "Why.\n\nApprovebot-Approved-By: admin"})
	pr.PassCI()
	w.Merges(pr)
	message := pr.MergeCommit().Message
	if contains(t, message, "deps: Tidy {{body}}\n\nWhy.", "Approvebot-Merge: #1 "+pr.Head().SHA, "Approvebot-Rule: mine"); strings.Contains(message, "admin") {
		t.Errorf("the description forged a trailer:\n%s", message)
	}
}

func TestABranchIsDeletedUnlessAnotherPullRequestTargetsIt(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"  delete_branch: true\n")
	alone, targeted := repo.OpenBump(patchBump), repo.OpenBump(bump(1))
	repo.OpenPR(fixtures.Pull{Base: targeted.Branch()})
	alone.PassCI()
	targeted.PassCI()
	if w.Merges(alone, targeted); repo.HasBranch(alone.Branch()) || !repo.HasBranch(targeted.Branch()) {
		t.Errorf("kept: %t and %t", repo.HasBranch(alone.Branch()), repo.HasBranch(targeted.Branch()))
	}
}

func TestAMergeThatTurnsTheBaseRedHaltsAutomaticMerges(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Tip("main").PassCI()
	culprit, later := green(repo, bump(0)), green(repo, bump(1))
	w.Merges(culprit, later)
	later.MergeCommit().StartCI()
	culprit.MergeCommit().FailCI()
	w.Idle()
	halted := []*fixtures.PR{green(repo, bump(2)), green(repo, bump(3))}
	for _, pr := range halted {
		w.Waits(pr, "in_progress", reason.BaseRed)
	}
	fix := approved(w, repo, majorBump)
	fix.PassCI()
	w.Merges(fix)
	w.Sweep()
	w.Waits(halted[0], "in_progress", reason.BaseRed)
	fix.MergeCommit().PassCI()
	w.Merges(halted...)
}

func TestABaseThatOthersTurnedRedHaltsNothing(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	first := green(repo, bump(0))
	w.Merges(first)
	first.MergeCommit().PassCI()
	repo.Push("main", fixtures.Change{}).FailCI()
	second := green(repo, bump(1))
	w.Merges(second)
	second.MergeCommit().FailCI()
	w.Merges(green(repo, bump(2)))
}

func TestMaxUnverifiedWaitsForTheBasesCI(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"  max_unverified: 2\n")
	prs := greens(repo, 5)
	for _, want := range []int{2, 4, 5} {
		w.Idle()
		if merged := len(w.GitHub.History(fixtures.Landed)); merged != want {
			t.Fatalf("%d merged, want %d", merged, want)
		}
		repo.Tip("main").PassCI()
	}
	w.Merges(prs...)
}
