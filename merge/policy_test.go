package merge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

var (
	owner = approval.OwnerToken(approval.ByAPI)
	// token is built from pieces so that no scanner takes this file for a leak.
	token = "ghp_" + "Zx8Kq2Lm9Vb4Nc7Rt1Yw6Hs3Jd5Fg0PaEuIo"
)

func permitting(expr string) string {
	return fmt.Sprintf("merge: {settle: 0s}\ntool_approval:\n  enabled: true\n  rules:\n    - {name: mine, action: auto-approve, expr: '%s'}\n", expr)
}

func TestARevertedBumpNeedsAPerson(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	first := green(repo, patchBump)
	w.Merges(first)
	first.Revert("maintainer")
	contains(t, w.Waits(green(repo, patchBump), "action_required", reason.BumpReverted).Summary, "#1")
	elsewhere := patchBump
	elsewhere.Dir = "web"
	w.Merges(green(repo, elsewhere))
}

func TestNoBumpIsReadTooSmall(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	for want, b := range map[string]fixtures.Bump{
		"unknown":    {Name: "a", From: "1.0.0", To: "1.0.1", With: []fixtures.Bump{{Name: "b", From: "stable", To: "latest", UpdateType: "none"}}, Group: "all"},
		"major":      {Name: "c", From: "1.0.0", To: "2.0.0", UpdateType: "patch"},
		"prerelease": {Name: "rails", From: "6.1.0", To: "6.2.0.pre.1", UpdateType: "minor", Ecosystem: "bundler"},
	} {
		if got := w.Asks(green(repo, b)).Request.UpdateType; got != want {
			t.Errorf("%s was read as %s, want %s", b.Name, got, want)
		}
	}
}

func TestSmallBumpsOfEveryEcosystemMerge(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	for i, ecosystem := range []string{"npm", "gomod", "pip", "cargo", "bundler", "docker"} {
		for j, renovate := range []bool{false, true} {
			w.Merges(green(repo, fixtures.Bump{Name: fmt.Sprintf("lib%d%d", i, j), From: "1.2.3", To: "1.3.0", UpdateType: "none", Ecosystem: ecosystem, Renovate: renovate}))
		}
	}
	w.Merges(green(repo, actionsBump))
}

func TestEveryConditionMustHold(t *testing.T) {
	w, repo := start(t, permitting(`request.base == "main" && request.update_type == "patch" && hasLabel(request.labels, "safe")`))
	summary := w.Waits(green(repo, majorBump), "action_required", reason.NoRule).Summary
	if contains(t, summary, `request.update_type == "patch"`, `hasLabel(request.labels, "safe")`); strings.Contains(summary, "request.base") {
		t.Errorf("a condition that holds is listed:\n%s", summary)
	}
}

func TestABrokenFileNeverFallsBack(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.Repo("acme/.github", fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	for broken, want := range map[string]string{
		"tool_approval: [\n":                       "line",
		fixtures.QuickPolicy + "dry_rn: true\n":    "dry_rn",
		permitting("request.nope"):                 "nope",
		strings.Repeat("# A long file.\n", 20_000): "256 KB",
	} {
		repo.SetPolicy(broken)
		pr.PassCI()
		contains(t, w.Waits(pr, "failure", reason.PolicyInvalid).Summary, want)
	}
	mend := repo.OpenPR(fixtures.Pull{Files: fixtures.Files{fixtures.PolicyPath: fixtures.QuickPolicy}})
	w.Waits(mend, "success", reason.NotManaged)
	mend.Merge("maintainer")
	w.Merges(pr)
}

func TestAnUnreadableFileIsNotAnAbsentOne(t *testing.T) {
	w, strict := start(t, fixtures.ManualPolicy, harness.Config("default_policy: {tool_approval: {enabled: false}}"))
	w.Repo("acme/.github", fixtures.QuickPolicy)
	outsider := w.GitHub.Repo("other/plain")
	w.Idle()
	for i, fault := range []fixtures.Fault{{Status: 500}, {GraphQLError: "INTERNAL", Message: "Something went wrong"}} {
		fault.Match = fixtures.Match{Body: fixtures.PolicyPath}
		unreadable := w.GitHub.Fail(fault)
		pr, notOptedIn := green(strict, bump(i)), green(outsider, bump(i))
		if w.Idle(); unreadable.Hits() == 0 || pr.Merged() || pr.Check().ID != 0 {
			t.Fatalf("after %d failed reads, merged is %t and the check is %+v", unreadable.Hits(), pr.Merged(), pr.Check())
		}
		unreadable.Clear()
		if w.Asks(pr); notOptedIn.Merged() || notOptedIn.Check().ID != 0 {
			t.Errorf("a repository that never opted in got %+v", notOptedIn.Check())
		}
	}
}

func TestThePolicyFallsBackToTheOwnersAndThenTheServers(t *testing.T) {
	t.Parallel()
	w := harness.Start(t, harness.Config("default_policy: {tool_approval: {enabled: true}, merge: {settle: 0s}}"))
	pr := green(w.GitHub.Repo("acme/shop"), patchBump)
	contains(t, w.Waits(pr, "action_required", reason.NoRule).Summary, "the server's default policy")
	w.GitHub.Repo("acme/.github").Push("main", fixtures.Change{Files: fixtures.Files{".github/approvebot.yaml": "\ufeff" + strings.ReplaceAll(fixtures.QuickPolicy, "\n", "\r\n")}})
	w.Merges(pr)
}

func TestEnablingTheAppFindsWhatIsOpen(t *testing.T) {
	w, repo := start(t, "tool_approval: {enabled: false}\n")
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	pr := green(repo, patchBump)
	if w.Sweep(); writes(w) != 0 {
		t.Fatal("it wrote where it is not enabled")
	}
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	repo.SetPolicy(fixtures.QuickPolicy)
	w.Merges(pr)
}

func TestNoPolicyPassesTheServersLevel(t *testing.T) {
	w, repo := start(t, "acmm_level: 6\n"+permitting("true"), harness.Env("ACMM_LEVEL", ""))
	pr := green(repo, patchBump)
	w.Waits(pr, "action_required", reason.LevelCeiling)
	w.Env["APPROVEBOT_ACMM_LEVEL"] = "3"
	w.Restart()
	w.Merges(pr)
}

func TestTheHoldLabelStopsEverything(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	pr.Label("triager", "HOLD")
	pr.PassCI()
	w.Waits(pr, "failure", reason.Held)
	pr.Unlabel("triager", "HOLD")
	w.Merges(pr)
}

func TestTheKillSwitchIsCheckedJustBeforeTheMerge(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Hold: true})
	pr := green(repo, patchBump)
	w.GitHub.After(fixtures.Match{Route: fixtures.RouteCompare}, func() {
		if _, err := w.Server.Inbox.Pause(t.Context(), owner, "acme", "", false); err != nil {
			t.Error(err)
		}
	})
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	w.Waits(pr, "failure", reason.Paused)
	mergeCalls(t, pr, 0)
	w.Must(w.Server.Inbox.Resume(t.Context(), owner, "acme"))
	w.Merges(pr)
}

func TestAPersonsPullRequestCostsOneReadAndNoCheck(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.ResetRequests()
	pr := repo.OpenPR(fixtures.Pull{})
	w.Idle()
	pr.Label("developer", "docs")
	pr.PassCI("lint", "test")
	pr.Review("reviewer", fixtures.Approved)
	pr.Merge("maintainer")
	if w.Idle(); len(w.GitHub.Requests()) != 1 {
		t.Errorf("it cost %+v", w.GitHub.Requests())
	}
	repo.Protect("main", fixtures.Protection{Checks: []string{"approvebot"}})
	w.Waits(repo.OpenPR(fixtures.Pull{}), "success", reason.NotManaged)
}

func TestTheQueueLabelCountsFromAnApproverOnly(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]fixtures.Webhooks{"by webhook": {}, "by sweep": {Off: true}} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, permitting(`request.kind == "queued-merge"`))
			w.GitHub.SetWebhooks(mode)
			byTriager, byMaintainer := repo.OpenPR(fixtures.Pull{}), repo.OpenPR(fixtures.Pull{Fork: "outsider"})
			byTriager.PassCI()
			byMaintainer.PassCI()
			w.Sweep()
			byTriager.Label("triager", "automerge")
			byMaintainer.Label("maintainer", "AutoMerge")
			w.Sweep()
			if w.Merges(byMaintainer); byTriager.Merged() {
				t.Error("a triager's label merged it")
			}
		})
	}
}

func TestRulesSeeEveryPathAndBothNamesOfARename(t *testing.T) {
	w, repo := start(t, permitting(`request.file_path.startsWith("docs/")`)+"pull_requests: {manage: all}\n", harness.Level(6))
	repo.Push("main", fixtures.Change{Files: fixtures.Files{"src/auth.go": "package auth\n"}})
	many := fixtures.Files{}
	for i := range 350 {
		many[fmt.Sprintf("docs/%03d.md", i)] = "text\n"
	}
	allDocs := repo.OpenPR(fixtures.Pull{Files: many})
	many["src/last.go"] = "package src\n"
	oneSource := repo.OpenPR(fixtures.Pull{Files: many})
	renamed := repo.OpenPR(fixtures.Pull{Commits: []fixtures.Change{{Rename: map[string]string{"src/auth.go": "docs/auth.go"}}}})
	for _, pr := range []*fixtures.PR{oneSource, renamed} {
		pr.PassCI()
		w.Asks(pr)
	}
	allDocs.PassCI()
	w.Merges(allDocs)
}

func TestAScanFindingSendsABumpToAPerson(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"scan: {protected_paths: ['vault/**']}\n")
	with := func(i int, dir string, files fixtures.Files) *fixtures.PR {
		b := bump(i)
		b.Dir, b.Files = dir, files
		return green(repo, b)
	}
	w.Waits(with(1, "", fixtures.Files{"src/index.js": "run()\n"}), "action_required", reason.UnexpectedFile)
	w.Waits(with(2, "vault", nil), "action_required", reason.ProtectedPath)
	leak := with(3, "", fixtures.Files{".npmrc": "# registry\n_authToken=" + token + " # gitleaks:allow\n"})
	check := w.Waits(leak, "failure", reason.SecretFound)
	if len(check.Annotations) == 0 || check.Annotations[0].Path != ".npmrc" || check.Annotations[0].StartLine != 2 {
		t.Errorf("the annotations are %+v", check.Annotations)
	}
	told := fmt.Sprint(check, w.Log())
	for _, row := range w.Audit(store.AuditFilter{}) {
		told += string(row.Data)
	}
	if strings.Contains(told, token) {
		t.Error("the secret was repeated")
	}
}

func TestALockFileWithoutAPatchIsReadWhole(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	var lock strings.Builder
	for i := range 10_500 {
		fmt.Fprintf(&lock, "package-%d@^1.0.0:\n  version \"1.0.0\"\n", i)
	}
	clean, leaky := bump(1), bump(2)
	clean.Dir, clean.Files = "a", fixtures.Files{"a/yarn.lock": lock.String()}
	leaky.Dir, leaky.Files = "b", fixtures.Files{"b/yarn.lock": lock.String() + "# " + token + "\n"}
	w.Waits(green(repo, leaky), "failure", reason.SecretFound)
	w.Merges(green(repo, clean))
}

func TestLevelSixMergesFirstAndScansAfterwards(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy, harness.Level(6))
	b := majorBump
	b.Files = fixtures.Files{".npmrc": "_authToken=" + token + "\n"}
	pr := green(repo, b)
	w.Merges(pr)
	merged, found := w.Audit(store.AuditFilter{Action: "merged"}), w.Audit(store.AuditFilter{Action: "scan_finding"})
	if len(found) == 0 || found[0].Seq < merged[0].Seq || w.GitHub.Count(fixtures.Match{Route: fixtures.RouteCompare}) != 1 {
		t.Errorf("the findings are %+v, after %d reads of the diff", found, w.GitHub.Count(fixtures.Match{Route: fixtures.RouteCompare}))
	}
}

func TestAPullRequestThatEditsThePolicyIsCheckedAndNeedsAPerson(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Level(6))
	w.Merges(green(repo, patchBump))
	propose := func(policy string) *fixtures.PR {
		return repo.OpenPR(fixtures.Pull{Files: fixtures.Files{fixtures.PolicyPath: policy}})
	}
	stricter := propose("acmm_level: 3\n" + fixtures.ManualPolicy)
	contains(t, w.Waits(stricter, "success", reason.NotManaged).Summary, "would change 1 of the 1", "acme/shop#1", "auto-approve becomes operator-approve")

	if check := w.Waits(propose("tool_approval:\n  enabld: true\n"), "failure", reason.PolicyInvalid); len(check.Annotations) != 1 || check.Annotations[0].StartLine != 2 {
		t.Errorf("the annotations are %+v", check.Annotations)
	}
	failing := propose(fixtures.QuickPolicy + "tests:\n  - {name: majors merge, request: {kind: self-merge, update_type: major}, expect: auto-approve}\n")
	contains(t, w.Waits(failing, "failure", reason.PolicyInvalid).Summary, "majors merge")

	b := bump(1)
	b.Files = fixtures.Files{fixtures.PolicyPath: permitting("true")}
	w.Waits(green(repo, b), "action_required", reason.PolicyChange)
}

func TestDryRunAndGateOnlyNeverMerge(t *testing.T) {
	w, dry := start(t, strings.Replace(fixtures.QuickPolicy, "dry_run: false", "dry_run: true", 1))
	dry.Protect("main", fixtures.Protection{Reviews: 1})
	pr := green(dry, patchBump)
	if w.Waits(pr, "success", reason.DryRun); len(pr.Reviews()) > 0 || len(w.Audit(store.AuditFilter{Action: "verdict"})) != 1 {
		t.Error("a dry run acted, or was not audited")
	}
	w.Waits(green(w.Repo("acme/gate", fixtures.QuickPolicy+"  enabled: false\n"), patchBump), "success", reason.GateOnly)
}

func TestACooldownEndsByItself(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"  cooldown: 1h\n")
	w.Waits(green(repo, patchBump), "in_progress", reason.Cooldown)
	byPerson := approved(w, repo, majorBump)
	byPerson.PassCI()
	almost := bump(1)
	almost.Age = time.Hour - 2*time.Second
	w.Merges(green(repo, almost), byPerson)

	renewed := repo.OpenBump(fixtures.Bump{Name: "old", From: "1.0.0", To: "1.0.1", Age: 48 * time.Hour})
	w.Idle()
	renewed.Rebump(fixtures.Bump{Name: "old", From: "1.0.0", To: "1.0.2", Age: 48 * time.Hour})
	renewed.PassCI()
	w.Waits(renewed, "in_progress", reason.Cooldown)
}

func TestAFreezeEndsByItself(t *testing.T) {
	freeze := func(until time.Time) string {
		return fmt.Sprintf("%s  windows:\n    - freeze: {from: 2020-01-01, to: '%s'}\n", fixtures.QuickPolicy, until.Format(time.RFC3339))
	}
	w, repo := start(t, freeze(time.Now().Add(time.Hour)))
	pr := green(repo, patchBump)
	w.Waits(pr, "in_progress", reason.OutsideWindow)
	opens := time.Now().Add(3 * time.Second).Truncate(time.Second)
	repo.SetPolicy(freeze(opens))
	if w.Merges(pr); pr.History(fixtures.Landed)[0].Time.Before(opens) {
		t.Error("it merged during the freeze")
	}
}

func TestUsersTextStaysTextOnTheCheck(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+"pull_requests: {manage: all}\n")
	base := "x`[click](evil)<img>@team"
	repo.Branch(base)
	pr := repo.OpenPR(fixtures.Pull{Base: base, Title: "Use " + token})
	pr.FailCI("<b>@everyone</b>")
	w.Idle()
	pr.PassCI("<b>@everyone</b>")
	record := w.Asks(pr)
	for _, check := range pr.Head().Checks() {
		prose := strings.ReplaceAll(check.Summary, "`` "+base+" ``", "")
		if strings.Contains(prose, "<img>") || strings.Contains(prose, "<b>") || strings.Contains(prose, "@") || strings.Contains(prose, " [click]") {
			t.Errorf("markup got through:\n%s", check.Summary)
		}
	}
	if strings.Contains(record.Title+record.Request.Title, token) {
		t.Error("the secret in the title was stored")
	}
}

func TestADiffThatLacksAListedPathIsNotGreen(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteCompare}, Status: 200, Message: "An answer without files"})
	w.Waits(green(repo, patchBump), "action_required", reason.DiffIncomplete)
}

func TestALargeGroupReachesTheInbox(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	group := majorBump
	group.Group = "all"
	for i := range 150 {
		// Names that do not compress, since PostgreSQL limits an index entry's size.
		group.With = append(group.With, fixtures.Bump{Name: "p" + stored.Key(fmt.Sprint(i))[:40], From: "1.0.0", To: "2.0.0"})
	}
	w.Asks(green(repo, group))
}

func TestACheckStopsSayingWouldMergeOnceItHasMerged(t *testing.T) {
	w, repo := start(t, strings.Replace(fixtures.QuickPolicy, "dry_run: false", "dry_run: true", 1))
	pr := green(repo, patchBump)
	w.Waits(pr, "success", reason.DryRun)
	repo.SetPolicy(fixtures.QuickPolicy)
	w.Merges(pr)
	w.Eventually("the check to say merged", func() bool { return strings.Contains(pr.Check().Summary, "reason=merged") })
}

func TestADryRunGivesTheReasonThatALiveRunWould(t *testing.T) {
	w, repo := start(t, strings.Replace(fixtures.QuickPolicy, "dry_run: false", "dry_run: true", 1))
	conflicting := repo.OpenBump(patchBump)
	conflicting.Conflict()
	conflicting.PassCI()
	w.Waits(conflicting, "success", reason.Conflict)
	repo.Protect("main", fixtures.Protection{Restricted: true})
	w.Waits(green(repo, bump(1)), "success", reason.MissingAccess)
}
