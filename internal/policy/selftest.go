package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text/names"
)

// Test is a request with the verdict that the policy's author expects.
type Test struct {
	Name    string      `json:"name,omitempty" help:"What the test shows. Absent: its line."`
	Level   *int        `json:"level,omitempty" jsonschema:"minimum=0,maximum=6" help:"The server's level to assume. The policy's acmm_level still lowers it."`
	Request TestRequest `json:"request" jsonschema:"required" help:"The request, by the fields that rules read."`
	Expect  desk.Lane   `json:"expect,omitempty" jsonschema:"oneof_required=expect,enum=auto-approve,enum=security-scan,enum=operator-approve,enum=deny" help:"The lane expected. The scan is taken to be green, unless this is security-scan."`
	Verdict desk.Lane   `json:"verdict,omitempty" jsonschema:"oneof_required=verdict,enum=auto-approve,enum=security-scan,enum=operator-approve,enum=deny" help:"Another name for expect. A test has one of the two."`
	Rule    string      `json:"rule,omitempty" help:"If set, the rule that must decide."`

	line    int
	unnamed bool
}

// TestRequest has the fields that rules read.
type TestRequest struct {
	Kind           string       `json:"kind" jsonschema:"required" help:"What is asked for: self-merge, queued-merge, agent-tool, plan-approval, plan-from-label, deploy, or a kind of your own."`
	Tool           string       `json:"tool" help:"The tool that an agent calls."`
	Agent          string       `json:"agent" help:"The name of the agent that asks."`
	Repo           string       `json:"repo" help:"The repository, as owner/name."`
	Number         int          `json:"number" help:"The number of the pull request or issue."`
	Labels         []string     `json:"labels" help:"Its labels."`
	Author         string       `json:"author" help:"Its author's login. A bot's ends in [bot]."`
	Title          string       `json:"title" help:"Its title."`
	ChecksGreen    bool         `json:"checks_green" help:"Whether CI is green or still running. A merge always waits for real green."`
	ReadOnly       bool         `json:"read_only" help:"Whether it is a tool call without a side effect."`
	SideEffectful  *bool        `json:"side_effectful,omitempty" help:"The opposite of read_only."`
	FilePath       string       `json:"file_path" help:"One path touched, besides those in files."`
	Command        string       `json:"command" help:"The command line of a tool call."`
	Base           string       `json:"base" help:"The base branch."`
	Files          []string     `json:"files" jsonschema:"maxItems=3000" help:"Every path touched, with both names of a rename."`
	Additions      int          `json:"additions" help:"Lines added."`
	Deletions      int          `json:"deletions" help:"Lines removed."`
	Ecosystem      string       `json:"ecosystem" help:"The package ecosystem of a bump."`
	Dependencies   []string     `json:"dependencies" help:"The names of the packages bumped."`
	UpdateType     string       `json:"update_type" jsonschema:"enum=patch,enum=minor,enum=major,enum=prerelease,enum=digest,enum=lockfile,enum=unknown" help:"The size of a bump: the most severe over all its dependencies."`
	Environment    string       `json:"environment" help:"The environment of a deployment."`
	Updates        []TestUpdate `json:"updates" jsonschema:"maxItems=3000" help:"The dependencies that a bump moves."`
	SecurityFix    bool         `json:"security_fix" help:"Whether the bump is the very fix that an advisory names."`
	Model          string       `json:"model" help:"The model that the agent says it runs on."`
	Effects        []string     `json:"effects" help:"What a tool call does outside the checkout that is hard to take back."`
	Head           string       `json:"head" help:"The pull request's branch."`
	ChecksPassed   []string     `json:"checks_passed" help:"The names of the checks that passed."`
	ChecksFailed   []string     `json:"checks_failed" help:"The names of the checks that failed."`
	ChecksSkipped  []string     `json:"checks_skipped" help:"The names of the checks that were skipped or neutral."`
	ReviewRequests []string     `json:"review_requests" help:"The logins, and teams as org/slug, whose review is requested."`
	AuthorTeams    []string     `json:"author_teams" help:"The author's teams, as org/slug."`
}

// TestUpdate is a desk.Update as a test spells it.
type TestUpdate struct {
	Ecosystem   string `json:"ecosystem" help:"Its ecosystem. Absent: the request's."`
	Name        string `json:"name" jsonschema:"required" help:"The package."`
	From        string `json:"from" help:"The old version."`
	To          string `json:"to" help:"The new version."`
	UpdateType  string `json:"update_type" jsonschema:"enum=patch,enum=minor,enum=major,enum=prerelease,enum=digest,enum=lockfile,enum=unknown" help:"The size of the step. Absent: the request's."`
	Direct      bool   `json:"direct" help:"Whether a manifest names it."`
	Development bool   `json:"development" help:"Whether only development needs it."`
}

// SetDefaults implements strictyaml.Defaulter.
func (r *TestRequest) SetDefaults() { r.ChecksGreen = true }

// Check folds the two fields that follow from others into those.
func (r *TestRequest) Check(at strictyaml.Place) {
	if r.FilePath != "" && !slices.Contains(r.Files, r.FilePath) {
		r.Files = append(r.Files, r.FilePath)
	}
	if r.SideEffectful == nil {
		return
	}
	if *r.SideEffectful && r.ReadOnly {
		at.Key("side_effectful").Errorf("a request cannot also be read_only; keep one")
	}
	r.ReadOnly = !*r.SideEffectful
}

// Check demands one expectation, and notes the line to report a failure at.
func (t *Test) Check(at strictyaml.Place) {
	switch {
	case t.Expect == "" && t.Verdict == "":
		at.Errorf(`the key "expect" is missing`)
	case t.Expect != "" && t.Verdict != "":
		at.Key("verdict").Errorf("this is another name for expect; keep one")
	}
	t.line, t.Expect = at.Line(), cmp.Or(t.Expect, t.Verdict)
	t.unnamed = t.Name == ""
	t.Name = cmp.Or(t.Name, fmt.Sprint("the test on line ", t.line))
}

// TestResult is the outcome of one Test. Detail says why it failed.
type TestResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail,omitempty"`
	Line   int    `json:"line"`
}

// RunTests runs the policy's tests on its own rules, under the level, floors and guardrails of d.
func (p *Policy) RunTests(d desk.Desk) []TestResult {
	d.Rules, d.Locked = p.Rules(), p.LockedRules()
	var spent uint64
	results := make([]TestResult, len(p.Tests))
	for i, test := range p.Tests {
		detail := "not run: the tests before it took too much work; use fewer files or simpler rules"
		if spent < maxWork {
			v, work := p.decideTest(d, test)
			detail, spent = test.failure(v), spent+work
		}
		results[i] = TestResult{Name: test.Name, Passed: detail == "", Detail: detail, Line: test.line}
	}
	return results
}

func (p *Policy) decideTest(d desk.Desk, test Test) (desk.Verdict, uint64) {
	if test.Level != nil {
		d.Level = *test.Level
	}
	if p.Level != nil {
		d.Level = min(d.Level, *p.Level)
	}
	request := test.Request.request(p.PullRequests)
	request.Held = names.Contains(request.Labels, p.PullRequests.HoldLabel)
	if test.Expect != desk.SecurityScan {
		request.Scan = &desk.Scan{}
		for _, name := range request.Effects {
			request.Scan.Findings = append(request.Scan.Findings, desk.Finding{Code: reason.ScanRequired, Effect: name,
				Message: fmt.Sprintf("It has the effect %q, which no rule allows.", name)})
		}
	}
	return d.Metered(request)
}

// failure says how the verdict fails the test, or is empty.
func (t Test) failure(v desk.Verdict) string {
	switch {
	case v.Lane != t.Expect:
		return v.Reason.Line(fmt.Sprintf("expected %s, got %s at level %d: %s", t.Expect, v.Lane, v.Level, v.Rationale))
	case t.Rule != "" && v.Rule != t.Rule:
		return v.Reason.Line(fmt.Sprintf("expected rule %q to decide, but: %s", t.Rule, v.Rationale))
	}
	return ""
}

func (r TestRequest) request(pulls PullRequests) desk.Request {
	request := desk.Request{
		Kind: r.Kind, Tool: r.Tool, Repo: r.Repo, Number: r.Number, Labels: r.Labels, Author: r.Author, Title: r.Title,
		ChecksGreen: r.ChecksGreen, ReadOnly: r.ReadOnly, Command: r.Command, Base: r.Base, Files: r.Files,
		Additions: r.Additions, Deletions: r.Deletions, Ecosystem: r.Ecosystem, Dependencies: r.Dependencies,
		UpdateType: r.UpdateType, Environment: r.Environment, SecurityFix: r.SecurityFix, Model: r.Model, Effects: r.Effects,
		Head: r.Head, ChecksPassed: r.ChecksPassed, ChecksFailed: r.ChecksFailed, ChecksSkipped: r.ChecksSkipped,
		ReviewRequests: r.ReviewRequests, AuthorTeams: r.AuthorTeams,
	}
	for _, u := range r.Updates {
		u.Ecosystem, u.UpdateType = cmp.Or(u.Ecosystem, r.Ecosystem), cmp.Or(u.UpdateType, r.UpdateType, "unknown")
		request.Updates = append(request.Updates, desk.Update(u))
	}
	if r.Kind == desk.KindSelfMerge || r.Kind == desk.KindQueuedMerge {
		request.UpdateType = cmp.Or(r.UpdateType, "unknown")
		request.Doubts = pulls.UntrustedPaths(r.Author, r.Files)
		if Among(r.Files) {
			request.Doubts = append(request.Doubts, desk.Finding{Code: reason.PolicyChange, Message: "It changes the policy, which always takes a person."})
		}
	}
	if r.Agent != "" {
		// An agent's limits are the server's, and no part of the policy under test.
		request.Agent = &desk.Agent{Name: r.Agent, Mode: desk.ModeIssuesAndPulls, Repos: []string{"*"}}
	}
	return request
}
