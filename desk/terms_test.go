package desk

import (
	"slices"
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
)

func TestTheTermsOfEveryRuleThatDecidesAFileApply(t *testing.T) {
	d := Desk{Level: 3, Rules: compiled(t,
		Rule{Name: "docs", Expr: `request.file_path.endsWith(".md")`, Action: AutoApprove, Priority: 1, HasTerms: true},
		Rule{Name: "sql", Expr: `request.file_path.endsWith(".sql")`, Action: OperatorApprove, Priority: 2, HasTerms: true},
		Rule{Name: "broken", Expr: `request.file_path == "x" && request.labels[0] == "a"`, Action: OperatorApprove, HasTerms: true},
		Rule{Name: "outranked", Expr: `request.file_path.endsWith(".md")`, Action: OperatorApprove, HasTerms: true},
	)}
	for _, tc := range []struct{ files, want []string }{
		{[]string{"a.md", "b.sql", "c.md"}, []string{"sql", "docs"}},
		{[]string{"a.go"}, nil},
		{[]string{"x"}, []string{"broken"}},
	} {
		if v := d.Resolve(Request{Kind: KindSelfMerge, Files: tc.files}); !slices.Equal(v.TermsOf, tc.want) {
			t.Errorf("%v: got %v, want %v", tc.files, v.TermsOf, tc.want)
		}
	}
}

func TestNoPriorityOutranksALockedRuleOrItsTerms(t *testing.T) {
	rules := compiled(t,
		Rule{Name: "payments", Expr: `request.file_path.startsWith("pay/")`, Action: OperatorApprove, HasTerms: true},
		Rule{Name: "mine", Expr: "true", Action: AutoApprove, Priority: 1000, HasTerms: true},
	)
	d := Desk{Level: 6, Rules: rules, Locked: rules.Only(func(r Rule) bool { return r.Name == "payments" })}
	v := d.Resolve(Request{Kind: KindSelfMerge, Files: []string{"a.go", "pay/b.go"}})
	if v.Lane != OperatorApprove || v.Rule != "payments" || !slices.Equal(v.TermsOf, []string{"payments", "mine"}) {
		t.Errorf("got %+v", v)
	}
	if v := d.Resolve(Request{Kind: KindSelfMerge, Files: []string{"a.go"}}); v.Lane != AutoApprove {
		t.Errorf("got %+v", v)
	}
}

func TestARuleAllowsOnlyTheEffectsThatItListsAndTheServerLetsIt(t *testing.T) {
	rules := compiled(t, Rule{Name: "ship", Expr: `request.tool == "sh"`, Action: AutoApprove, Allows: &Allowance{[]string{"publish", "deploy"}}})
	for _, tc := range []struct {
		tool               string
		effects, relaxable []string
		want               reason.Code
	}{
		{"sh", []string{"publish"}, nil, reason.ScanPassed},
		{"other", []string{"publish"}, nil, "effect"},
		{"sh", []string{"publish", "release"}, nil, "effect"},
		{"sh", []string{"deploy"}, nil, reason.NotRelaxable},
		{"sh", []string{"deploy"}, []string{KindDeploy}, reason.ScanPassed},
	} {
		r := Request{Kind: KindAgentTool, Tool: tc.tool, Effects: tc.effects, Scan: &Scan{}}
		for _, name := range tc.effects {
			r.Scan.Findings = append(r.Scan.Findings, Finding{Code: "effect", Effect: name})
		}
		if v := (Desk{Level: 3, Rules: rules, RelaxableKinds: tc.relaxable}).Resolve(r); v.Reason != tc.want {
			t.Errorf("%+v: got %+v", tc, v)
		}
	}
}

func TestAnAgentMayReadARepositoryThatItMayNotChange(t *testing.T) {
	d := Desk{Level: 6, AllowedRepos: []string{"acme/*"}}
	r := Request{Kind: KindAgentTool, Repo: "golang/go", Agent: &Agent{Mode: ModeIssuesAndPulls, ReadRepos: []string{"golang/*"}}}
	read, clone := r, r
	read.ReadOnly, clone.RepoOnlyRead = true, true
	if d.Resolve(r).Reason != reason.RepoNotAllowed || d.Resolve(read).Lane != AutoApprove || d.Resolve(clone).Lane != AutoApprove {
		t.Errorf("change: %+v\nread: %+v\nclone: %+v", d.Resolve(r), d.Resolve(read), d.Resolve(clone))
	}
}
