package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
)

const lockedDryRun = fixtures.QuickPolicy + "locked: [dry_run]\n"

func TestAnExceptionKeepsTheRestOfTheOwnersPolicy(t *testing.T) {
	w, repo := start(t, "extends: owner\nmerge: {method: merge}\n")
	pr := green(repo, patchBump)
	if check := w.Waits(pr, "failure", reason.PolicyInvalid); !strings.Contains(check.Summary, "acme/.github/.github/approvebot.yml") {
		t.Errorf("the missing file is not named: %s", check.Summary)
	}
	owner := w.Repo("acme/.github", strings.Replace(fixtures.QuickPolicy, "dry_run: false", "dry_run: true", 1))
	w.Waits(pr, "success", reason.DryRun)
	owner.SetPolicy("merge: [")
	w.Waits(pr, "failure", reason.PolicyInvalid)
	owner.SetPolicy(fixtures.QuickPolicy)
	w.Merges(pr)
	if landed := pr.History(fixtures.Landed)[0]; landed.Name != "merge" {
		t.Errorf("landed as %+v", landed)
	}
}

func TestALockBindsARepositoryWithItsOwnFileAlsoWhileTheOwnersIsBroken(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	owner := w.Repo("acme/.github", "dry_run: true\nlocked: [dry_run]\n")
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.DryRun)
	owner.SetPolicy("dry_run: false\nlocked: [dry_run\n")
	w.Restart()
	second := green(repo, bump(1))
	w.Waits(second, "success", reason.DryRun)
	owner.SetPolicy("dry_run: true\n")
	w.Merges(pr, second)
}

func TestALockThatGitHubShowsLateStillStopsTheNextMerge(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	owner := w.Repo("acme/.github", "")
	pr := repo.OpenBump(patchBump)
	pr.StartCI()
	w.Waits(pr, "in_progress", reason.CIPending)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr.PassCI()
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	w.GitHub.HoldReads()
	owner.SetPolicy("dry_run: true\nlocked: [dry_run]\n")
	pr.EditTitle("maintainer", pr.Title()+".")
	w.Idle()
	w.GitHub.ReleaseReads()
	w.Waits(pr, "success", reason.DryRun)
}

func TestTheSweepFindsALockWhoseWebhookWasLost(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	owner := w.Repo("acme/.github", "")
	pr := green(repo, majorBump)
	w.Asks(pr)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	owner.SetPolicy("approvals: {count: 2}\nlocked: [approvals.count]\n")
	if w.Sweep(); w.Record(pr).Terms.Count != 2 {
		t.Errorf("got %+v", w.Record(pr).Terms)
	}
}

func TestEditingACommentInTheOwnersPolicyCostsTheSameForAnyNumberOfRepositories(t *testing.T) {
	w, repo := start(t, "extends: owner\n")
	owner := w.Repo("acme/.github", lockedDryRun)
	prs := []*fixtures.PR{green(repo, majorBump)}
	for i := range 5 {
		prs = append(prs, green(w.GitHub.Repo(fmt.Sprint("acme/app-", i)), majorBump))
	}
	for _, pr := range prs {
		w.Asks(pr)
	}
	record := w.Record(prs[0])
	w.GitHub.ResetRequests()
	owner.SetPolicy("# Ask the platform team.\n" + lockedDryRun)
	if w.Idle(); len(w.GitHub.Requests()) != 1 || w.Record(prs[0]).ID != record.ID {
		t.Errorf("requests: %+v", w.GitHub.Requests())
	}
}

func TestAProposedPolicyIsTestedWithTheOwnersAndItsWarningsAreShown(t *testing.T) {
	w, repo := start(t, "extends: owner\n")
	w.Repo("acme/.github", lockedDryRun+"tests: [{name: patches, request: {kind: self-merge, update_type: patch}, expect: auto-approve}]\n")
	propose := func(text string) *fixtures.PR {
		return repo.OpenPR(fixtures.Pull{Files: fixtures.Files{fixtures.PolicyPath: text}})
	}
	breaks := propose("extends: owner\ntool_approval: {rules: [{name: none, expr: 'true', action: deny}]}\n")
	if check := w.Waits(breaks, "failure", reason.PolicyInvalid); !strings.Contains(check.Summary, "patches: expected auto-approve") {
		t.Errorf("got %s", check.Summary)
	}
	if check := w.Waits(propose("merge: {method: merge}\n"), "success", reason.NotManaged); !strings.Contains(check.Summary, "turns approvebot off") {
		t.Errorf("got %s", check.Summary)
	}
}
