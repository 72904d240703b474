package merge_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// ruled is a policy with these rules, and whatever keys follow them.
func ruled(rules string) string {
	return "merge: {settle: 0s}\ntool_approval:\n  enabled: true\n  rules:\n" + rules
}

const permitAll = "    - {name: all, expr: 'true', action: auto-approve}\n"

func TestARulesTermsAddToThePolicysAndChooseTheMethod(t *testing.T) {
	w, repo := start(t, ruled(`    - name: majors
      expr: request.update_type == "major"
      action: operator-approve
      with: {count: 2, teams: [platform], method: merge, commit_title: "major: {{title}}"}
approvals: {teams: [staff]}
`))
	for _, login := range []string{"one", "two", "staff-only", "platform-only"} {
		repo.SetRole(login, "write")
	}
	w.GitHub.SetTeam("acme/staff", "one", "two", "staff-only")
	w.GitHub.SetTeam("acme/platform", "one", "two", "platform-only")
	pr := green(repo, majorBump)
	for _, login := range []string{"staff-only", "platform-only", "one"} {
		w.Asks(pr)
		pr.Click(login, "Approve")
	}
	if record := w.Asks(pr); !slices.Equal(record.Approvers(), []string{"one"}) || !strings.Contains(pr.Check().Summary, "in staff, and also platform") {
		t.Fatalf("approvers %v, check %s", record.Approvers(), pr.Check().Summary)
	}
	pr.Click("two", "Approve")
	w.Merges(pr)
	if landed := pr.History(fixtures.Landed)[0]; landed.Name != "merge" || !strings.HasPrefix(pr.MergeCommit().Message, "major: Bump react") {
		t.Errorf("landed as %+v: %s", landed, pr.MergeCommit().Message)
	}
}

func TestARulesCooldownAndWindowsHoldOnlyWhatItDecides(t *testing.T) {
	w, repo := start(t, ruled(`    - {name: slow, expr: '"package-1" in request.dependencies', action: auto-approve, with: {cooldown: 72h}}
    - {name: frozen, expr: '"package-2" in request.dependencies', action: auto-approve, with: {windows: [{freeze: {from: "2020-01-01"}}]}}
`+permitAll))
	w.Waits(green(repo, bump(1)), "in_progress", reason.Cooldown)
	w.Waits(green(repo, bump(2)), "in_progress", reason.OutsideWindow)
	w.Merges(green(repo, bump(3)))
}

func TestAnApprovalIsVoidOnceARuleWithStricterTermsDecides(t *testing.T) {
	w, repo := start(t, ruled(`    - {name: risky, expr: '"risky" in request.labels', action: operator-approve, with: {count: 2}}`))
	pr := approved(w, repo, majorBump)
	pr.Label("maintainer", "risky")
	pr.PassCI()
	if record := w.Asks(pr); record.Terms.Count != 2 || len(record.Votes) != 0 {
		t.Errorf("got %+v", record)
	}
}

func TestAnApprovalIsNotCarriedOverToAHeadWithStricterTerms(t *testing.T) {
	w, repo := start(t, ruled(`    - {name: risky, expr: '"risky" in request.labels', action: operator-approve, with: {count: 2}}
approvals: {carry_over: true}`))
	pr := approved(w, repo, majorBump)
	// Both changes come in one read.
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr.Label("maintainer", "risky")
	pr.Rebase()
	pr.PassCI()
	w.Sweep()
	if record := w.Asks(pr); record.Terms.Count != 2 || len(record.Votes) != 0 {
		t.Errorf("got %+v", record)
	}
}

func TestRulesReadTheBranchTheChecksAndTheAuthorsTeams(t *testing.T) {
	w, repo := start(t, strings.Replace(ruled(`    - name: web
      expr: request.head.startsWith("web/") && "acme/engineering" in request.author_teams && "e2e" in request.checks_passed && request.checks_failed == ["flaky"]
      action: auto-approve
pull_requests: {manage: all}
`), "settle: 0s", "settle: 0s, ignore_checks: [flaky]", 1))
	w.GitHub.SetTeam("acme/engineering")
	w.GitHub.SetTeam("acme/web", "developer")
	w.GitHub.NestTeam("acme/web", "acme/engineering")
	member, outsider := repo.OpenPR(fixtures.Pull{Branch: "web/a"}), repo.OpenPR(fixtures.Pull{Branch: "web/b", Author: "maintainer"})
	member.StartCI("e2e")
	if w.Waits(member, "in_progress", reason.CIPending); w.Record(member) != nil {
		t.Error("a person was asked while the check that the rule reads still ran")
	}
	for _, pr := range []*fixtures.PR{member, outsider} {
		pr.FailCI("flaky")
		pr.PassCI("e2e")
	}
	w.Merges(member)
	w.Asks(outsider)
}

func TestTeamsThatCannotBeReadAreNotTakenForNone(t *testing.T) {
	w, repo := start(t, ruled(`    - {name: interns, expr: '"acme/interns" in request.author_teams', action: deny, priority: 1}`+"\n"+permitAll+"pull_requests: {manage: all}"))
	w.GitHub.SetPermission("members", "")
	w.Restart()
	pr := repo.OpenPR(fixtures.Pull{})
	pr.PassCI()
	w.Waits(pr, "action_required", reason.ListTruncated)
}

const waitsForReviewers = `    - {name: reviewers, expr: 'size(request.review_requests) > 0', action: deny, priority: 1}` + "\n" + permitAll

func TestAnOpenReviewRequestHoldsUntilItIsRemoved(t *testing.T) {
	w, repo := start(t, ruled(waitsForReviewers))
	pr := repo.OpenBump(patchBump)
	pr.StartCI()
	w.Waits(pr, "in_progress", reason.CIPending)
	// GitHub has told of the request, and does not show it yet.
	release := w.GitHub.HoldMatchingReads(fixtures.Match{Path: "/requested_reviewers"})
	pr.RequestReview("developer", "maintainer")
	pr.PassCI()
	w.Waits(pr, "failure", reason.RuleDenies)
	release()
	pr.RemoveReviewRequest("developer", "maintainer")
	w.Merges(pr)
}

func TestAPolicyPaysOnlyForTheFieldsThatItReads(t *testing.T) {
	w, repo := start(t, ruled(permitAll+"pull_requests: {manage: all}"))
	for _, asked := range []fixtures.Match{{Path: "/requested_reviewers"}, {Path: "/activity"}, {Body: "AuthorTeams"}} {
		w.GitHub.Before(asked, func() { t.Errorf("asked for %+v", asked) })
	}
	pr := repo.OpenPR(fixtures.Pull{})
	pr.StartCI()
	w.Idle()
	w.GitHub.ResetRequests()
	pr.RequestReview("developer", "maintainer")
	if w.Idle(); len(w.GitHub.Requests()) != 0 {
		t.Errorf("a review request cost %+v", w.GitHub.Requests())
	}
	pr.PassCI()
	w.Merges(pr)
}

func TestATrustedAccountMergesOnlyItsOwnPushesToItsPaths(t *testing.T) {
	w, repo := start(t, `merge: {settle: 0s}
tool_approval: {enabled: true}
pull_requests: {trusted: [{login: release-user, paths: [CHANGELOG.md]}, {login: "format[bot]", paths: ["src/"]}]}
`, harness.Level(6))
	open := func(author string, commits ...fixtures.Change) *fixtures.PR {
		pr := repo.OpenPR(fixtures.Pull{Author: author, Commits: commits[:1]})
		for _, commit := range commits[1:] {
			pr.Push(commit)
		}
		return pr
	}
	by := func(author, pusher, path string) fixtures.Change {
		return fixtures.Change{Author: author, Pusher: pusher, Files: fixtures.Files{path: pusher + "\n"}}
	}
	own := by("format[bot]", "format[bot]", "src/a.go")
	for code, pr := range map[reason.Code]*fixtures.PR{
		reason.UntrustedPath: open("release-user", by("release-user", "release-user", "main.go")),
		// The forged commit lies under a head that the bot did push.
		reason.ForeignCommit: open("format[bot]", by("format[bot]", "format[bot]", "src/b.go"), by("format[bot]", "developer", "src/c.go"), own),
	} {
		pr.PassCI()
		w.Waits(pr, "action_required", code)
	}
	for _, pr := range []*fixtures.PR{open("release-user", by("release-user", "release-user", "CHANGELOG.md")), open("format[bot]", own)} {
		pr.PassCI()
		w.Merges(pr)
	}
}

func TestACommitWhosePushIsNoLongerListedIsNotTheTrustedAccounts(t *testing.T) {
	w, repo := start(t, ruled(permitAll+`pull_requests: {trusted: [{login: release-user, paths: ["**"]}]}`))
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr := repo.OpenPR(fixtures.Pull{Author: "release-user"})
	pr.Push(fixtures.Change{Author: "release-user", Pusher: "developer"})
	for range 100 {
		pr.Push(fixtures.Change{Author: "release-user", Pusher: "release-user", Files: fixtures.Files{"CHANGELOG.md": pr.Head().SHA + "\n"}})
	}
	pr.PassCI()
	w.Sweep()
	w.Waits(pr, "action_required", reason.ForeignCommit)
}

func TestATrustedAccountIsStillScanned(t *testing.T) {
	w, repo := start(t, ruled(permitAll+`pull_requests: {trusted: [{login: release-user, paths: ["**"]}]}`))
	pr := repo.OpenPR(fixtures.Pull{Author: "release-user", Files: fixtures.Files{".github/CODEOWNERS": "* @release-user\n"}})
	pr.PassCI()
	w.Waits(pr, "action_required", reason.ProtectedPath)
}

func TestAnyOfSeveralQueueLabelsCountsFromAnApproverOnly(t *testing.T) {
	w, repo := start(t, ruled(permitAll+"pull_requests: {queue_label: [automerge, Ship It]}"))
	repo.SetRole("helper", "triage")
	pr := repo.OpenPR(fixtures.Pull{})
	pr.PassCI()
	w.Idle()
	pr.Label("helper", "automerge")
	if w.Idle(); pr.Merged() {
		t.Fatal("a triager queued it")
	}
	pr.Label("maintainer", "ship it")
	w.Merges(pr)
}

func TestWithReviewNeverTheRequiredReviewComesFromAPerson(t *testing.T) {
	w, repo := start(t, strings.Replace(ruled(permitAll), "settle: 0s", "settle: 0s, review: never", 1))
	// GitHub would let the App merge without one.
	repo.Protect("main", fixtures.Protection{Reviews: 1, AppBypasses: true})
	pr := repo.OpenPR(fixtures.Pull{Author: "maintainer", Labels: []string{"automerge"}})
	pr.PassCI()
	if w.Waits(pr, "in_progress", reason.ReviewRequired); len(pr.Reviews()) != 0 {
		t.Fatalf("reviews: %+v", pr.Reviews())
	}
	pr.Review("developer", fixtures.Approved)
	if w.Merges(pr); len(pr.Reviews()) != 1 {
		t.Errorf("reviews: %+v", pr.Reviews())
	}
}

func TestAllowCommittersLetsThemApproveButNotTheAuthor(t *testing.T) {
	w, repo := start(t, ruled("pull_requests: {manage: all}\napprovals: {allow_committers: true}"))
	pr := repo.OpenPR(fixtures.Pull{})
	pr.Push(fixtures.Change{Author: "maintainer"})
	pr.PassCI()
	w.Asks(pr)
	pr.Click("developer", "Approve")
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestHooksHearOfFailedCIAndOfAConflict(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+`hooks:
  - {name: red, on: ci_failed, action: label, params: {labels: red}}
  - {name: rebase, on: conflict, action: comment, params: {message: Please rebase.}}
`)
	red, conflicting := repo.OpenBump(bump(1)), repo.OpenBump(bump(2))
	red.FailCI()
	conflicting.Conflict()
	conflicting.PassCI()
	w.Waits(conflicting, "in_progress", reason.Conflict)
	if !slices.Contains(red.Labels(), "red") || len(red.Comments()) != 0 || len(conflicting.Comments()) != 1 || slices.Contains(conflicting.Labels(), "red") {
		t.Errorf("red: %v %v; conflicting: %v %v", red.Labels(), red.Comments(), conflicting.Labels(), conflicting.Comments())
	}
}

func TestAnUnsignedCommitByRenovateNamesTheRemedy(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenPR(fixtures.Pull{Author: "renovate[bot]", Commits: []fixtures.Change{{Author: "renovate[bot]"}}})
	pr.PassCI()
	if check := w.Waits(pr, "action_required", reason.ForeignCommit); !strings.Contains(check.Summary, "platformCommit") {
		t.Errorf("got %s", check.Summary)
	}
}
