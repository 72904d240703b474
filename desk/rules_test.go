package desk

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
)

func TestExpressions(t *testing.T) {
	request := Request{
		Kind: KindAgentTool, Tool: "Bash", Agent: &Agent{Name: "Coder", Mode: ModeIssuesAndPulls, Repos: []string{"*"}},
		Repo: "Acme/API", Number: 12, Labels: []string{"Dependencies", "Größe"}, Author: "dependabot[bot]", Title: "Bump X",
		ChecksGreen: true, Command: "make", Base: "main", Files: []string{"Go.mod"}, Additions: 3, Deletions: 4,
		Ecosystem: "gomod", Dependencies: []string{"x"}, UpdateType: "patch", Environment: "Production",
	}
	for expr, want := range map[string]bool{
		`request.kind == "agent-tool" && request.tool == "Bash" && request.number == 12 && request.checks_green`: true,
		`!request.read_only && request.side_effectful && request.command == "make" && request.base == "main"`:    true,
		`request.files == ["Go.mod"] && request.additions == 3 && request.deletions == 4`:                        true,
		`request.ecosystem == "gomod" && "x" in request.dependencies && request.update_type == "patch"`:          true,
		`has(request.title) && has(request.labels) && has(request.number) && !has(request.read_only)`:            true,
		`request.files.filter(f, f.endsWith(".mod")).map(f, f.lowerAscii()) == ["go.mod"]`:                       true,
		`request.files.exists_one(f, f == request.file_path) && request.title.contains(string(1)) == false`:      true,

		`request.author == "Dependabot[bot]"`:                                true,
		`"DEPENDABOT[bot]" != request.author`:                                false,
		`request.author in ["Renovate[bot]", "Dependabot[bot]"]`:             true,
		`["Dependabot[bot]"].exists(bot, bot == request.author)`:             true,
		`request.repo in {"acme/api": true}`:                                 true,
		`request.repo.startsWith("acme/") && request.repo.endsWith("/Api")`:  true,
		`request.repo.matches("^acme/") && matches(request.repo, "api$")`:    true,
		`request.agent == "coder" && request.environment == "production"`:    true,
		`hasLabel(request.labels, "dependencies")`:                           true,
		`hasLabel(request.labels, "dep")`:                                    false,
		`"GRÖßE" in request.labels && request.labels[0] == "DEPENDENCIES"`:   true,
		`request.labels == ["dependencies", "größe"]`:                        true,
		`request.labels.exists(l, l.contains("DEPEND"))`:                     true,
		`request.labels.filter(l, l != "größe").all(l, l == "dependencies")`: true,

		`request.title == "bump x"`:                                 false,
		`request.base == "Main"`:                                    false,
		`request.file_path == "go.mod"`:                             false,
		`request.labels.exists(l, request.title == "bump x")`:       false,
		`(request.author == "x" ? "a" : request.title) == "bump x"`: false,
	} {
		v := Desk{Level: 6, Rules: compiled(t, Rule{Expr: expr, Action: Deny})}.Resolve(request)
		if v.Reason == reason.RuleError || (v.Lane == Deny) != want {
			t.Errorf("%s: want %v, got %+v", expr, want, v)
		}
	}
}

func TestFaultyRulesFailAtLoad(t *testing.T) {
	for _, tc := range []struct {
		expr   string
		column int
		want   string
	}{
		{`true && request.lables == []`, 16, `did you mean "labels"?`},
		{`reqest.kind == "x"`, 1, `did you mean "request"?`},
		{`author == "x"`, 1, `did you mean "request.author"?`},
		{`haslabel(request.labels, "x")`, 9, `did you mean "hasLabel"?`},
		{`request.update_type == patch`, 24, "put text in quotes"},
		{`request.update_type in ["patch", "Minor"]`, 34, `did you mean "minor"?`},
		{`request.update_type == "version-update:semver-patch"`, 24, `did you mean "patch"?`},
		{`"self_merge" == request.kind`, 1, `did you mean "self-merge"?`},
		{`request.title`, 1, "true or false"},
		{`request.number == "1"`, 16, "no matching overload"},
		{`request.base = "main"`, 14, `write "=="`},
		{`request.checks_green and true`, 22, `write "&&"`},
		{`request.base == “main”`, 17, "typographic quotes"},
		{"true\u00a0&& true", 5, "no-break space"},
		{` `, 1, "empty"},
		{`request == request`, 1, "only be used with a field"},
		{`dyn(request).secret == 1`, 5, "only be used with a field"},
		{`request.file_path.matches("*.md")`, 27, "not a regular expression"},
		{`request.title.matches(request.base)`, 30, "written out"},
		{`request.title.matches("` + strings.Repeat("a{1000}", 250) + `")`, 23, "too large"},
		{`request.files.all(a, request.files.all(b, request.files.all(c, request.files.all(d, a == d))))`, 18, "too long"},
		{`request.files.map(a, a + a).size() > 0`, 24, "inside a loop"},
		{`[request.files].all(a, a == a)`, 9, "can hold only"},
		{strings.Repeat("(", 500) + "true" + strings.Repeat(")", 500), 1, "recursion"},
		{strings.Repeat("1 == 2 || ", 1000) + "true", 1, "over 200 operations"},
		{strings.Repeat("true || ", 3000) + "true", 1, "over 16 KB"},
	} {
		_, err := Compile([]Rule{{Name: "fine", Expr: "true", Action: Deny}, {Name: "faulty", Expr: tc.expr, Action: Deny}})
		fault, ok := errors.AsType[*RuleError](err)
		if !ok || fault.Index != 1 || fault.Column != tc.column || !strings.Contains(fault.Message, tc.want) {
			t.Errorf("%.80s: got %v, want %q at column %d", tc.expr, err, tc.want, tc.column)
		}
	}
	long := Rule{Expr: strings.Repeat("true || ", maxOperations) + "true", Action: Deny}
	if _, err := Compile(slices.Repeat([]Rule{long}, maxOperationTotal/maxOperations+1)); err == nil || !strings.Contains(err.Error(), "in all") {
		t.Errorf("too many operations in all: got %v", err)
	}
	if _, err := Compile([]Rule{{Expr: "true", Action: "approve"}}); err == nil {
		t.Error("an unknown action compiled")
	}
}

func TestCostIsBoundedOverTheWholeRequest(t *testing.T) {
	quadratic := Rule{Name: "pairs", Expr: `request.files.exists(a, request.files.exists(b, a != b && a.startsWith(b)))`, Action: Deny}
	d := Desk{Level: 6, Rules: compiled(t, quadratic)}
	if v := d.Resolve(Request{Kind: KindSelfMerge, Files: manyFiles(10)}); v.Lane != AutoApprove {
		t.Errorf("10 files: %+v", v)
	}
	if v := d.Resolve(Request{Kind: KindSelfMerge, Files: manyFiles(3000)}); v.Reason != reason.RuleError || !strings.Contains(v.Rationale, "cost too much") {
		t.Errorf("3,000 files: %+v", v)
	}
}

func TestOrdinaryRulesFitTheBudgetOnTheLargestPullRequest(t *testing.T) {
	rules := []Rule{{Name: "last", Expr: `request.files.all(f, f.endsWith(".go"))`, Action: AutoApprove, Priority: -1}}
	for range 30 {
		rules = append(rules, Rule{Expr: `request.file_path.matches("^(deploy|infra)/.*\\.(tf|ya?ml)$")`, Action: Deny})
	}
	if v := (Desk{Level: 6, Rules: compiled(t, rules...)}).Resolve(Request{Kind: KindQueuedMerge, Files: manyFiles(3000)}); v.Rule != "last" {
		t.Errorf("got %+v", v)
	}
}

func TestRuleErrorsDoNotQuoteTheRequest(t *testing.T) {
	d := Desk{Level: 6, Rules: compiled(t, Rule{Expr: `{"ls": true}[request.command]`, Action: Deny})}
	if v := d.Resolve(Request{Kind: KindAgentTool, Command: "private-text"}); v.Reason != reason.RuleError || strings.Contains(v.Rationale, "private-text") {
		t.Errorf("got %+v", v)
	}
}

func TestDocsListEveryField(t *testing.T) {
	page, err := os.ReadFile("../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range fields {
		caseless := map[bool]string{true: "ignored |", false: "|"}[f.caseless]
		if row := "| `request." + f.name + "` | " + strings.Replace(f.typ.String(), updateTypeName, "update", 1) + " | " + caseless; !strings.Contains(string(page), row) {
			t.Errorf("docs/policy.md lacks the row %s", row)
		}
	}
}
