package desk

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
)

func compiled(t testing.TB, rules ...Rule) *Rules {
	t.Helper()
	c, err := Compile(rules)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func manyFiles(n int) []string {
	files := make([]string, n)
	for i := range files {
		files[i] = fmt.Sprintf("services/api/internal/file%d.go", i)
	}
	return files
}

func TestBaseVerdicts(t *testing.T) {
	const op, scan, auto = OperatorApprove, SecurityScan, AutoApprove
	levels := []int{-1, 0, 2, 3, 5, 6, 7}
	for _, tc := range []struct {
		request Request
		want    []Lane
	}{
		{Request{Kind: KindSelfMerge}, []Lane{op, op, op, op, op, auto, auto}},
		{Request{Kind: KindQueuedMerge}, []Lane{op, op, op, op, op, op, op}},
		{Request{Kind: KindAgentTool}, []Lane{op, op, op, scan, scan, auto, auto}},
		{Request{Kind: KindAgentTool, ReadOnly: true}, []Lane{auto, auto, auto, auto, auto, auto, auto}},
		{Request{Kind: KindPlanApproval}, []Lane{op, op, op, op, op, auto, auto}},
		{Request{Kind: KindPlanFromLabel}, []Lane{op, op, op, op, op, auto, auto}},
		{Request{Kind: KindDeploy, ReadOnly: true}, []Lane{op, op, op, op, op, op, op}},
		{Request{Kind: "rotate-secret"}, []Lane{op, op, op, op, op, op, op}},
	} {
		for i, level := range levels {
			if v := (Desk{Level: level}).Resolve(tc.request); v.Lane != tc.want[i] || v.Level != max(level, 0) {
				t.Errorf("%+v at level %d: got %+v, want %s", tc.request, level, v, tc.want[i])
			}
		}
	}
}

func TestResolve(t *testing.T) {
	var (
		permit  = Rule{Name: "permit", Expr: "true", Action: AutoApprove}
		hold    = Rule{Name: "hold", Expr: "true", Action: OperatorApprove}
		deny    = Rule{Name: "deny", Expr: "true", Action: Deny}
		scanIt  = Rule{Name: "scan", Expr: "true", Action: SecurityScan}
		docs    = Rule{Name: "docs", Expr: `request.file_path.startsWith("docs/")`, Action: AutoApprove}
		sql     = Rule{Name: "sql", Expr: `request.file_path.endsWith(".sql")`, Action: OperatorApprove}
		broken  = func(action Lane) Rule { return Rule{Name: "broken", Expr: `request.labels[3] == "x"`, Action: action} }
		rules   = func(list ...Rule) *Rules { return compiled(t, list...) }
		at      = func(level int, list ...Rule) Desk { return Desk{Level: level, Rules: rules(list...)} }
		bump    = Request{Kind: KindSelfMerge}
		read    = Request{Kind: KindAgentTool, ReadOnly: true}
		queued  = func(files ...string) Request { return Request{Kind: KindQueuedMerge, Files: files} }
		warning = Finding{Code: "warning", Message: "A warning."}
		leak    = Finding{Code: "leak", Message: "A\nleak.", Deny: true}
		scanned = func(findings ...Finding) Request { return Request{Kind: KindSelfMerge, Scan: &Scan{findings}} }
		agent   = func(mode Mode) *Agent {
			return &Agent{Name: "coder", Mode: mode, Repos: []string{"acme/*"}, DeniedTools: []string{"mcp/*"}}
		}
	)
	for _, tc := range []struct {
		name    string
		desk    Desk
		request Request
		lane    Lane
		code    reason.Code
		rule    string
		flags   string
	}{
		{"paused stops a read", at(6, permit), Request{Kind: KindAgentTool, ReadOnly: true, Paused: true}, Deny, reason.Paused, "", ""},
		{"held", at(6, permit), Request{Kind: KindSelfMerge, Held: true}, Deny, reason.Held, "", ""},
		{"repository outside the list", Desk{Level: 6, AllowedRepos: []string{"acme/*"}}, Request{Kind: KindSelfMerge, Repo: "other/api"}, Deny, reason.RepoNotAllowed, "", ""},
		{"repository in another case", Desk{Level: 6, AllowedRepos: []string{"acme/*"}}, Request{Kind: KindSelfMerge, Repo: "ACME/api"}, AutoApprove, reason.LevelPermits, "", ""},
		{"denied tool", Desk{Level: 6, DeniedTools: []string{"web*"}}, Request{Kind: KindAgentTool, Tool: "WebFetch", ReadOnly: true}, Deny, reason.ToolDenied, "", ""},
		{"agent's denied tool", at(6), Request{Kind: KindAgentTool, Tool: "mcp/a/b", Agent: agent(ModeIssuesAndPulls)}, Deny, reason.ToolDenied, "", ""},
		{"agent's repositories", at(6), Request{Kind: KindAgentTool, Repo: "other/api", Agent: agent(ModeIssuesAndPulls)}, Deny, reason.RepoNotAllowed, "", ""},
		{"read-only agent writes", at(6, permit), Request{Kind: KindAgentTool, IssuesOnly: true, Agent: agent(ModeReadOnly)}, Deny, reason.AgentMode, "", ""},
		{"issues agent pushes", at(6), Request{Kind: KindAgentTool, Agent: agent(ModeIssues)}, Deny, reason.AgentMode, "", ""},
		{"issues agent comments", at(6), Request{Kind: KindAgentTool, IssuesOnly: true, Agent: agent(ModeIssues)}, AutoApprove, reason.LevelPermits, "", ""},
		{"credentials", at(6, permit), Request{Kind: KindAgentTool, ReadOnly: true, ReadsCredentials: true}, Deny, reason.CredentialRead, "", ""},
		{"direct pull request", at(6, permit), Request{Kind: KindAgentTool, DirectPull: true}, Deny, reason.DirectPull, "", ""},

		{"file order breaks a tie", at(6, permit, deny), bump, AutoApprove, reason.RulePermits, "permit", ""},
		{"priority wins", at(6, permit, Rule{Name: "deny", Expr: "true", Action: Deny, Priority: 1}), bump, Deny, reason.RuleDenies, "deny", ""},
		{"rule above the level", at(5, Rule{Name: "later", Expr: "true", Action: AutoApprove, MinLevel: 6}), bump, OperatorApprove, reason.NoRule, "", ""},
		{"waiting at level 6", at(6, hold), bump, OperatorApprove, reason.RuleHolds, "hold", "bug"},
		{"waiting at level 5", at(5, hold), bump, OperatorApprove, reason.RuleHolds, "hold", ""},
		{"a rule holds a read", at(0, hold), read, OperatorApprove, reason.RuleHolds, "hold", ""},
		{"every file permitted", at(6, docs), queued("docs/a", "docs/b"), AutoApprove, reason.RulePermits, "docs", ""},
		{"one file not permitted", at(6, docs), queued("docs/a", "main.go"), OperatorApprove, reason.NoRule, "", ""},
		{"one file held", at(5, sql, permit), queued("a.go", "b.sql", "c.go"), OperatorApprove, reason.RuleHolds, "sql", ""},
		{"the holding rule is named", at(5, sql), queued("a.go", "b.sql"), OperatorApprove, reason.RuleHolds, "sql", ""},
		{"deploy stays", at(6, permit), Request{Kind: KindDeploy}, OperatorApprove, reason.NotRelaxable, "", ""},
		{"deploy named by the server", Desk{Level: 6, Rules: rules(permit), RelaxableKinds: []string{KindDeploy}}, Request{Kind: KindDeploy}, AutoApprove, reason.RulePermits, "permit", ""},

		{"broken strict rule", at(6, broken(Deny), permit), bump, OperatorApprove, reason.RuleError, "broken", "bug"},
		{"broken strict rule, outranked", at(6, permit, broken(Deny)), bump, AutoApprove, reason.RulePermits, "permit", ""},
		{"broken permitting rule", at(3, broken(AutoApprove)), bump, OperatorApprove, reason.NoRule, "", ""},
		{"broken rule never lifts a deny", at(6, broken(OperatorApprove), deny), bump, Deny, reason.RuleDenies, "deny", ""},
		{"false outweighs an error", at(6, Rule{Name: "x", Expr: `request.labels[3] == "x" && request.file_path == "y"`, Action: Deny}), bump, AutoApprove, reason.LevelPermits, "", ""},

		{"floor holds", Desk{Level: 6, Rules: rules(permit), Floors: rules(sql)}, queued("a.go", "b.sql"), OperatorApprove, reason.FloorHolds, "sql", ""},
		{"strictest floor", Desk{Level: 6, Floors: rules(permit, hold, deny)}, bump, Deny, reason.FloorDenies, "deny", ""},
		{"floor never loosens", Desk{Level: 3, Floors: rules(permit, scanIt)}, bump, OperatorApprove, reason.NoRule, "", ""},
		{"floor scans", Desk{Level: 6, Floors: rules(scanIt)}, bump, SecurityScan, reason.ScanRequired, "scan", ""},
		{"broken floor", Desk{Level: 6, Floors: rules(broken(Deny))}, bump, OperatorApprove, reason.RuleError, "broken", ""},
		{"doubt", at(6, permit), Request{Kind: KindSelfMerge, Doubts: []Finding{warning}}, OperatorApprove, "warning", "", ""},
		{"denying doubt", at(6, permit), Request{Kind: KindSelfMerge, Doubts: []Finding{warning, leak}}, Deny, "leak", "", ""},
		{"doubt never lifts a deny", at(6, deny), Request{Kind: KindSelfMerge, Doubts: []Finding{warning}}, Deny, reason.RuleDenies, "deny", ""},

		{"ceiling at 2", at(2, permit), scanned(), OperatorApprove, reason.LevelCeiling, "permit", "ceiling"},
		{"ceiling at 3", at(3, permit), bump, SecurityScan, reason.ScanRequired, "permit", "ceiling"},
		{"green scan", at(3, permit), scanned(), AutoApprove, reason.ScanPassed, "permit", "ceiling scanned"},
		{"scan asked for by a rule", at(6, scanIt), scanned(), AutoApprove, reason.ScanPassed, "scan", "scanned"},
		{"finding", at(3, permit), scanned(warning), OperatorApprove, "warning", "", "ceiling"},
		{"denying finding", at(3, permit), scanned(warning, leak), Deny, "leak", "", "ceiling"},
		{"finding while waiting", at(3, hold), scanned(warning), OperatorApprove, reason.RuleHolds, "hold", ""},
		{"denying finding while waiting", at(6, hold), scanned(leak), Deny, "leak", "", ""},
		{"level 6 ignores the scan", at(6), scanned(leak), AutoApprove, reason.LevelPermits, "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v := tc.desk.Resolve(tc.request)
			var flags []string
			for name, set := range map[string]bool{"bug": v.PolicyBug, "ceiling": v.CeilingBit, "scanned": v.Scanned} {
				if set {
					flags = append(flags, name)
				}
			}
			slices.Sort(flags)
			if v.Lane != tc.lane || v.Reason != tc.code || v.Rule != tc.rule || strings.Join(flags, " ") != tc.flags {
				t.Errorf("got %+v", v)
			}
			if strings.Contains(v.Rationale, "\n") || !strings.Contains(v.Rationale, tc.rule) || v.Layers[len(v.Layers)-1].Lane != v.Lane {
				t.Errorf("badly explained: %+v", v)
			}
		})
	}
}

func TestRationaleNamesTheFileThatNoRulePermits(t *testing.T) {
	d := Desk{Level: 3, Revision: "r1", Rules: compiled(t, Rule{Name: "docs", Expr: `request.file_path.endsWith(".md")`, Action: AutoApprove})}
	v := d.Resolve(Request{Kind: KindQueuedMerge, Requester: "maintainer", Files: []string{"a.md", "main.go"}})
	if v.Rationale != `No rule permits the change to "main.go", so a person decides.` || v.Revision != "r1" || v.Requester != "maintainer" {
		t.Errorf("got %+v", v)
	}
}

func TestUnmetListsTheConditionsThatFailed(t *testing.T) {
	d := Desk{Level: 3, Rules: compiled(t,
		Rule{Name: "far", Action: AutoApprove, Expr: `request.base == "main" && (request.author == "Renovate[bot]" && request.labels.exists(l, l == "safe")) && request.file_path == "go.mod"`},
		Rule{Name: "near", Action: SecurityScan, Expr: "true", MinLevel: 6},
		Rule{Name: "holding", Action: Deny, Expr: "false"},
	)}
	request := Request{Kind: KindSelfMerge, Base: "main", Author: "dependabot[bot]", Files: []string{"go.mod", "main.go"}}
	want := []Unmet{
		{"near", []string{"min_acmm_level: 6 (the level is 3)"}},
		{"far", []string{`request.author == "Renovate[bot]"`, `request.labels.exists(l, l == "safe")`, `request.file_path == "go.mod" (not for "main.go")`}},
	}
	if got := d.Unmet(request); !reflect.DeepEqual(got, want) || d.Resolve(request).Lane != OperatorApprove {
		t.Errorf("got %q", got)
	}
	d.Rules = compiled(t, slices.Repeat([]Rule{{Action: AutoApprove, Expr: strings.Repeat("false && ", 20) + "false"}}, 20)...)
	if got := d.Unmet(request); len(got) != maxUnmetRules || len(got[0].Conditions) != maxUnmetConditions {
		t.Errorf("not bounded: %q", got)
	}
}

func TestApprovalsNeverLeaveAFinalState(t *testing.T) {
	final := []State{Executed, Rejected, Expired, Superseded, Revoked, Failed}
	for _, from := range final {
		for _, to := range append([]State{Pending, Approved, Executing, Uncertain}, final...) {
			if from.CanBecome(to) {
				t.Errorf("%s can become %s", from, to)
			}
		}
	}
	if Pending.CanBecome(Executing) || Uncertain.CanBecome(Approved) || !Approved.CanBecome(Executing) {
		t.Error("only an approved record may start executing, and an uncertain one is never handed out again")
	}
}

// No rule matches, so all hundred run to their last condition.
func BenchmarkResolve(b *testing.B) {
	for _, shape := range []struct{ name, expr string }{
		{"shared", `request.kind == "self-merge" && hasLabel(request.labels, "team-%d")`},
		{"per-file", `request.kind == "self-merge" && request.file_path.startsWith("services/team-%d/")`},
	} {
		rules := make([]Rule, 100)
		for i := range rules {
			rules[i] = Rule{Name: fmt.Sprint(i), Expr: fmt.Sprintf(shape.expr, i), Action: AutoApprove}
		}
		d := Desk{Level: 3, Rules: compiled(b, rules...)}
		for _, n := range []int{10, 300, 3000} {
			request := Request{Kind: KindSelfMerge, Labels: []string{"dependencies", "go"}, Files: manyFiles(n)}
			b.Run(fmt.Sprintf("%s/files=%d", shape.name, n), func(b *testing.B) {
				for b.Loop() {
					if v := d.Resolve(request); v.Reason != reason.NoRule {
						b.Fatal(v)
					}
				}
			})
		}
	}
}
