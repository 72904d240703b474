package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
)

const ownersFile = `dry_run: true
locked: [dry_run, releases, tool_approval.rules.payments.v2]
releases: {min_age: 72h}
approvals: {count: 2, teams: [platform]}
merge: {method: rebase, required_checks: [build, lint]}
tool_approval:
  enabled: true
  rules:
    - {name: payments.v2, expr: 'request.file_path.startsWith("pay/")', action: operator-approve, with: {count: 3}}
    - {name: no-react, expr: '"react" in request.dependencies', action: operator-approve}
    - {name: bumps, expr: 'request.update_type == "patch"', action: auto-approve}
hooks: [{name: tell, on: merged, action: notify, params: {target: all}}]
tests:
  - {request: {kind: self-merge, update_type: patch}, expect: auto-approve}
`

func under(t *testing.T, own, owner string) *Policy {
	t.Helper()
	p, err := parsed(t, own).Under(parsed(t, owner))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func ruleNames(p *Policy) (all []string) {
	for _, rule := range p.ToolApproval.Rules {
		all = append(all, rule.Name)
	}
	return all
}

func TestMapsMergeByKeyNamedListsByNameAndOtherListsAreReplaced(t *testing.T) {
	p := under(t, `extends: owner
merge: {required_checks: [e2e]}
approvals: {teams: []}
tool_approval:
  rules:
    - {name: bumps, expr: 'request.update_type == "minor"', action: auto-approve}
    - {name: mine, expr: "false", action: deny}
hooks: [{name: tell, on: merged, action: enqueue-approval}]
tests: [{request: {kind: deploy}, expect: operator-approve}]
`, ownersFile)
	if !p.DryRun || !p.ToolApproval.Enabled || p.Merge.Method != MethodRebase || !slices.Equal(p.Merge.RequiredChecks, []string{"e2e"}) ||
		p.Approvals.Count != 2 || len(p.Approvals.Teams) != 0 || len(p.Hooks) != 1 || p.Hooks[0].Params.Target != "" {
		t.Errorf("got %+v", p)
	}
	if got := ruleNames(p); !slices.Equal(got, []string{"mine", "payments.v2", "no-react", "bumps"}) {
		t.Errorf("rules: %v", got)
	}
	results := p.RunTests(desk.Desk{Level: 3})
	if len(results) != 2 || !results[0].Passed || results[1].Passed || results[1].Name != "the owner's test on line 14" || results[1].Line != 1 {
		t.Errorf("tests: %+v", results)
	}
}

func TestAFileThatOnlyExtendsMeansWhatTheOwnersDoes(t *testing.T) {
	for _, own := range []string{"extends: owner", "extends: owner\nmerge:\ntool_approval: {rules: []}\nhooks:", "merge: &m {method: rebase}\nextends: owner\nscan: {}"} {
		if under(t, own, ownersFile).Digest() != parsed(t, ownersFile).Digest() {
			t.Errorf("%q changes the meaning", own)
		}
	}
}

func TestLocksBindWithOrWithoutExtends(t *testing.T) {
	const escape = `dry_run: false
releases: {min_age: 0s, trusted: [lodash]}
tool_approval:
  enabled: true
  rules:
    - {name: payments.v2, expr: "false", action: operator-approve}
    - {name: all, expr: "true", action: auto-approve, priority: 1000}
`
	for _, extends := range []string{"", "extends: owner\n"} {
		p := under(t, extends+escape, ownersFile)
		v := desk.Desk{Level: 6, Rules: p.Rules(), Locked: p.LockedRules()}.Resolve(desk.Request{Kind: desk.KindSelfMerge, Files: []string{"pay/a"}})
		if !p.DryRun || p.Releases.MinAge.Std() != 72*time.Hour || p.Releases.Trusts("lodash") || v.Lane != desk.OperatorApprove || p.For(v).Approvals.Count != 3 {
			t.Errorf("%q: %+v\n%+v", extends, p, v)
		}
		if inherits := p.Merge.Method == MethodRebase; inherits != (extends != "") {
			t.Errorf("%q: the method is %s", extends, p.Merge.Method)
		}
		if got := fmt.Sprint(p.Warnings(nil)); strings.Count(got, "the owner has locked this") != 3 {
			t.Errorf("%q: warnings %s", extends, got)
		}
	}
}

func TestWithoutExtendsALockLeavesTheRepositorysRulesInTheirOrder(t *testing.T) {
	// The owner has a rule named no-react too, which is not locked.
	p := under(t, `tool_approval:
  enabled: true
  rules:
    - {name: no-react, expr: '"react" in request.dependencies', action: deny}
    - {name: all, expr: "true", action: auto-approve}
`, ownersFile)
	v := desk.Desk{Level: 6, Rules: p.Rules(), Locked: p.LockedRules()}.Resolve(desk.Request{Kind: desk.KindSelfMerge, Dependencies: []string{"react"}})
	if got := ruleNames(p); v.Lane != desk.Deny || !slices.Equal(got, []string{"no-react", "all", "payments.v2"}) {
		t.Errorf("%s under the rules %v", v.Lane, got)
	}
}

func TestALockThatChangesNothingKeepsTheRevision(t *testing.T) {
	own := "dry_run: true\nmerge: {method: merge}"
	if under(t, own, "locked: [dry_run, approvals.allow_self]\ndry_run: true").Digest() != parsed(t, own).Digest() {
		t.Error("the digest changed")
	}
}

func TestLockingAnAbsentKeyLocksItsDefault(t *testing.T) {
	p := under(t, "approvals: {allow_self: true, count: 2}\nacmm_level: 2", "locked: [approvals.allow_self, acmm_level]")
	if p.Approvals.AllowSelf || p.Level != nil || p.Approvals.Count != 2 {
		t.Errorf("got %+v", p)
	}
}

func TestLockingAllRulesDropsTheRepositorysAndKeepsTheirPriorities(t *testing.T) {
	p := under(t, `tool_approval: {enabled: true, rules: [{name: mine, expr: "true", action: deny}]}`, `locked: [tool_approval.rules]
tool_approval: {rules: [{name: rest, expr: "true", action: operator-approve}, {name: ok, expr: "true", action: auto-approve, priority: 1}]}`)
	if v := (desk.Desk{Level: 6, Rules: p.Rules(), Locked: p.LockedRules()}).Resolve(desk.Request{Kind: desk.KindSelfMerge}); v.Rule != "ok" {
		t.Errorf("got %+v", v)
	}
}

func TestTurningThePolicyOffDoesNotLiftALockOnAllRules(t *testing.T) {
	for _, lock := range []string{"tool_approval.rules", "tool_approval.rules.no-rm"} {
		p := under(t, "tool_approval: {enabled: false}", "locked: ["+lock+`]
tool_approval: {enabled: true, rules: [{name: no-rm, expr: 'request.tool == "rm"', action: deny}]}`)
		if v := (desk.Desk{Level: 6, Locked: p.LockedRules()}).Resolve(desk.Request{Kind: desk.KindAgentTool, Tool: "rm"}); v.Lane != desk.Deny {
			t.Errorf("%s: got %+v", lock, v)
		}
	}
}

func TestARulesTermsCannotReplaceALockedMethod(t *testing.T) {
	p := under(t, `tool_approval: {rules: [{name: r, expr: "true", action: auto-approve, with: {method: merge, count: 2}}]}`, "locked: [merge]")
	if tight := p.For(desk.Verdict{TermsOf: []string{"r"}}); tight.Merge.Method != MethodSquash || tight.Approvals.Count != 2 ||
		!strings.Contains(fmt.Sprint(p.Warnings(nil)), "locked merge.method") {
		t.Errorf("got %+v", tight)
	}
}

func TestFilesThatCannotBeCombinedSayWhy(t *testing.T) {
	for _, tc := range []struct{ own, owner, want string }{
		{"locked: [dry_run]", "", "only the file in the owner's .github repository"},
		{"\nextends: owner\npull_requests: {hold_label: ship}", "pull_requests: {queue_label: [go, ship]}", "line 3"},
		{"\nextends: owner\npull_requests: {queue_label: seen}", "hooks: [{name: h, on: conflict, action: label, params: {labels: seen}}]", `line 2, column 1: hooks[0].params.labels[0]: "seen" is a queue`},
	} {
		if _, err := parsed(t, tc.own).Under(parsed(t, tc.owner)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q under %q: got %v", tc.own, tc.owner, err)
		}
	}
	if _, err := ParseOwner([]byte("extends: owner")); err == nil {
		t.Error("the owner's file extends itself")
	}
}

func TestShowNamesTheSourceOfEachKeyAndMeansTheSame(t *testing.T) {
	p := under(t, "extends: owner\nmerge:\n  settle: 1m\n  commit_body: |\n    a\n    b\n  windows:\n    - days: [mon]\ntool_approval: {rules: [{name: mine, expr: 'false', action: deny}]}", ownersFile)
	shown := string(must(p.Show("own", "owner")))
	for _, want := range []string{"dry_run: true # owner, locked\n", "  method: rebase # owner\n", "  settle: 1m # own\n", "  halt_on_red: true # default\n",
		"  advisories: false # default, locked\n", "# own\n    - {name: mine", "# owner, locked\n    - {name: payments.v2", "windows: [{days: [mon]}] # own\n"} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %q in:\n%s", want, shown)
		}
	}
	if parsed(t, "locked: [tool_approval.rules.payments.v2]\n"+shown).Digest() != p.Digest() {
		t.Errorf("this means something else:\n%s", shown)
	}
}

func TestTermsOnlyTightenAndTheHighestRuleChoosesTheMethod(t *testing.T) {
	p := parsed(t, `approvals: {count: 2, role: maintain, teams: [core]}
releases: {min_age: 24h}
merge: {cooldown: 1h, windows: [{days: [mon-thu], hours: "09:00-17:00"}]}
tool_approval:
  rules:
    - {name: a, expr: "true", action: operator-approve, with: {count: 1, role: write, cooldown: 2h, min_age: 1h, method: merge, teams: [db]}}
    - {name: b, expr: "true", action: auto-approve, with: {count: 3, role: admin, min_age: 48h, method: rebase, commit_body: x, windows: [{days: [thu-fri], hours: "16:00-20:00"}]}}
    - {name: never, expr: "true", action: auto-approve, with: {windows: [{days: [sat]}]}}
`)
	monday := time.Date(2027, 1, 4, 10, 0, 0, 0, time.UTC)
	a, both := p.For(desk.Verdict{TermsOf: []string{"a"}}), p.For(desk.Verdict{TermsOf: []string{"a", "b"}})
	describe := func(p *Policy) string {
		opens, _ := p.Merge.Windows.Next(monday)
		return fmt.Sprint(p.Approvals.Count, " ", p.Approvals.Role, p.Approvals.Teams, p.Approvals.AlsoTeams, p.Merge.Cooldown, p.Releases.MinAge, " ", p.Merge.Method, p.Merge.CommitBody, opens.Format(" Mon 15:04"))
	}
	for want, got := range map[string]*Policy{
		"2 maintain[core] [] 1h 24h squash Mon 10:00":    p,
		"2 maintain[core] [[db]] 2h 24h merge Mon 10:00": a,
		"3 admin[core] [[db]] 2h 48h mergex Thu 16:00":   both,
	} {
		if describe(got) != want || got.Digest() != p.Digest() {
			t.Errorf("got %s, want %s", describe(got), want)
		}
	}
	if opens, ok := p.For(desk.Verdict{TermsOf: []string{"never"}}).Merge.Windows.Next(monday); ok {
		t.Errorf("windows that never overlap open at %v", opens)
	}
}

func TestWarnings(t *testing.T) {
	rule := func(action, expr string) string {
		return "tool_approval:\n  enabled: true\n  rules:\n    - name: a\n      action: " + action + "\n      expr: '" + expr + "'\n"
	}
	for src, want := range map[string]string{
		"merge: {method: merge}":                                               "line 1, column 1: tool_approval.enabled: leaving this key out",
		"tool_approval: {enabled: false}":                                      "",
		"extends: owner\npull_requests: {hold_label: do\u00a0not}":             "no-break space",
		"extends: owner":                                                       "",
		Starter:                                                                "",
		rule("deny", `request.ecosystem == "npm_and_yarn"`):                    `line 6, column 35: tool_approval.rules[0].expr: in rule "a", ecosystem is never "npm_and_yarn", so the comparison can never match; did you mean "npm"?`,
		rule("deny", `request.ecosystem in ["npm", "docker,npm", ""]`):         "",
		rule("deny", `request.update_type in ["major", "pin"]`):                `update_type is never "pin"`,
		rule("deny", `request.updates.exists(u, u.ecosystem == "go_modules")`): `did you mean "gomod"?`,
		rule("deny", `"Dependabot" == request.author`):                         `did you mean "dependabot[bot]"?`,
		rule("deny", `request.author == "dependable"`):                         "",
		rule("deny", `"publsh" in request.effects`):                            `did you mean "publish"?`,
		rule("deny", `request.security_fix`):                                   "releases.advisories",
		rule("auto-approve", `request.kind == "queued-merge"`):                 "Set merge.review to never",
		rule("security-scan", `request.file_path.endsWith(".md")`):             "Set merge.review to never",
		rule("auto-approve", `request.author == "ada"`):                        "Set merge.review to never",
		rule("auto-approve", `request.author == "renovate[bot]"`):              "",
		rule("auto-approve", `request.command.startsWith("make")`):             "",
		rule("auto-approve", `true`) + "merge: {review: never}":                "",
		rule("auto-approve", `true`) + "merge: {review: when-required}":        "",
	} {
		if got := parsed(t, src).Warnings(nil); want == "" && len(got) != 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0].Error(), want)) {
			t.Errorf("%s\n got %v\nwant %s", src, got, want)
		}
	}
	if got := parsed(t, "tool_approval: {enabled: true}").Warnings(parsed(t, "dry_run: true")); len(got) != 1 || !strings.Contains(got[0].Message, "ends its dry run") {
		t.Errorf("got %v", got)
	}
}

func TestACostlyPolicyIsTestedAndReplayedOnlyUpToABound(t *testing.T) {
	src := "tool_approval:\n  enabled: true\n  rules:\n"
	for i := range 100 {
		// The estimate is for fifty files, so that one file spends the work and not the time.
		src += fmt.Sprintf("    - {name: r%d, action: deny, expr: 'request.files.exists(a, request.files.exists(b, a.contains(b) && a.size() == %d))'}\n", i, 1000+i)
	}
	p := parsed(t, src+"tests:\n"+strings.Repeat("  - {request: {kind: deploy, files: [a]}, expect: operator-approve}\n", 100))
	recorded := slices.Repeat([]Recorded{{Request: desk.Request{Kind: desk.KindDeploy, Files: []string{"a"}}}}, 100)
	deskFor := func(string) desk.Desk { return desk.Desk{Rules: p.Rules()} }
	if changes, replayed := ReplayBounded(recorded, deskFor); replayed == 0 || replayed > 10 || len(changes) != replayed {
		t.Errorf("replayed %d", replayed)
	}
	if results := p.RunTests(desk.Desk{}); !results[0].Passed || !strings.HasPrefix(results[10].Detail, "not run") {
		t.Errorf("got %+v", results[:11])
	}
	starter := parsed(t, Starter)
	if _, replayed := ReplayBounded(slices.Repeat(recorded, 100), func(string) desk.Desk { return desk.Desk{Rules: starter.Rules()} }); replayed != 10_000 {
		t.Errorf("an ordinary policy replayed only %d", replayed)
	}
}

func TestANameMayHaveANoBreakSpaceOrAJoinedEmoji(t *testing.T) {
	for _, name := range []string{"small\u00a0bumps", "ship 👩\u200d💻", "❤\ufe0f", strings.Repeat("é", 100)} {
		parsed(t, `tool_approval: {rules: [{name: "`+name+`", expr: "true", action: deny}]}`)
	}
}

func BenchmarkReplayingACostlyPolicyOnAHundredDecisions(b *testing.B) {
	src := "tool_approval:\n  enabled: true\n  rules:\n"
	for i := range 400 {
		src += fmt.Sprintf("    - {name: r%d, action: deny, expr: 'request.files.exists(a, request.files.exists(b, a.contains(b) && a == request.file_path && false))'}\n", i)
	}
	p := parsed(b, src)
	request := desk.Request{Kind: desk.KindSelfMerge}
	for i := range 50 {
		request.Files = append(request.Files, fmt.Sprintf("%090d", i))
	}
	recorded := slices.Repeat([]Recorded{{Request: request}}, 100)
	for b.Loop() {
		ReplayBounded(recorded, func(string) desk.Desk { return desk.Desk{Rules: p.Rules()} })
	}
}
