package config

import (
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
)

func settings(level int, server string) Settings {
	return Settings{Level: level, Server: must(ParseServer([]byte(server)))}
}

func policyOf(src string) *policy.Policy { return must(policy.Parse([]byte(src))) }

func TestServerLookups(t *testing.T) {
	s := must(ParseServer([]byte(`
owners: ["@Maintainer"]
agents:
  - {name: reader, token_hash: "` + HashToken("one") + `", person: maintainer}
  - {name: coder, token_hash: "` + HashToken("two") + `", person: maintainer, mode: issues, repositories: [acme/*], denied_tools: [web*]}
targets:
  - {name: chat, type: slack, url_file: "` + file(t, "https://chat.example/x\n") + `"}
  - {name: log, type: webhook, url: "https://log.example", secret_file: "` + file(t, "signing\n") + `"}
default_policy:
  tool_approval: {enabled: true, rules: [{name: all, expr: "true", action: deny}]}
  hooks: [{name: tell, on: merged, action: notify, params: {target: chat}}]
`)))
	if !s.IsOwner("maintainer") || s.IsOwner("") {
		t.Error("owners")
	}
	if a, ok := s.AgentByToken("two"); !ok || a.Limits().Name != "coder" || a.Limits().Mode != desk.ModeIssues || len(a.Limits().Repos)+len(a.Limits().DeniedTools) != 2 {
		t.Errorf("got %+v", a)
	}
	for _, token := range []string{"", "three", HashToken("one")} {
		if _, ok := s.AgentByToken(token); ok {
			t.Errorf("%q was accepted", token)
		}
	}
	if a, _ := s.AgentNamed("Reader"); a.Mode != desk.ModeReadOnly {
		t.Errorf("got %+v", a)
	}
	chat, _ := s.Target("chat")
	if log, _ := s.Target("log"); chat.URL != "https://chat.example/x" || log.Secret != "signing" {
		t.Errorf("got %+v and %+v", chat, log)
	}
	e := Settings{Level: 6, Server: s}.Effective("", s.DefaultPolicy)
	if v := e.Desk.Resolve(desk.Request{Kind: desk.KindSelfMerge}); v.Rule != "all" || e.Approvals.Count != 1 {
		t.Errorf("got %+v", v)
	}
}

func TestServerMistakes(t *testing.T) {
	const secret = "do-not-print"
	agent := "{name: a, person: p, token_hash: '" + HashToken("x") + "'}"
	for src, want := range map[string]string{
		"guardrail: {}":                     `did you mean "guardrails"?`,
		"levels: {acme/*: 9}":               "the most is 6",
		"levels: {acme: 1}":                 "matches no repository",
		"guardrails: {denied_tools: ['[']}": "not a glob pattern",
		"owners: [acme/platform]":           "not one person's",
		"floors: {rules: [{name: a, expr: 'true', action: auto-approve}]}":                      "only make a verdict stricter",
		"floors: {rules: [{name: a, expr: 'true', action: deny, min_acmm_level: 6}]}":           "every level",
		"floors: {rules: [{name: a, expr: request.bas == '', action: deny}]}":                   `did you mean "base"?`,
		"agents: [{name: a, person: p, token_hash: " + secret + "}]":                            "never the token itself",
		"agents: [" + agent + "," + strings.Replace(agent, "a,", "b,", 1) + "]":                 "token_hash: is the same",
		"targets: [{name: a, type: webhook, url: 'https://log.example'}]":                       "needs secret",
		"targets: [{name: a, type: slack, url: " + secret + "}]":                                "http or https",
		"targets: [{name: a, type: slack, url_file: " + secret + "}]":                           "cannot read",
		"default_policy: {merge: {metod: squash}}":                                              `default_policy.merge: unknown key "metod"`,
		"default_policy: {hooks: [{name: a, on: merged, action: notify, params: {target: x}}]}": `no target is named "x"`,
	} {
		if _, err := ParseServer([]byte(src)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s\n got %v\nwant %s", src, err, want)
		}
	}
}

func TestTheLevelIsOnlyEverLowered(t *testing.T) {
	s := settings(5, "levels: {acme/*: 3, acme/pay*: 1, acme/sandbox: 6}")
	for _, tc := range []struct {
		repo, policy string
		want         int
	}{
		{"other/api", "", 5}, {"", "", 5}, {"Acme/API", "", 3}, {"acme/payments", "", 1}, {"acme/sandbox", "", 5},
		{"acme/api", "acmm_level: 6", 3}, {"acme/api", "acmm_level: 0", 0},
	} {
		if got := s.Effective(tc.repo, policyOf(tc.policy)).Desk.Level; got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}

func TestNoPolicyLoosensTheFloors(t *testing.T) {
	s := settings(6, `
floors:
  role: maintain
  count: 2
  allow_self: false
  rules: [{name: majors-need-a-person, expr: 'request.update_type == "major"', action: operator-approve}]
levels: {"acme/payments-*": 2, acme/payments-docs: 6}
guardrails: {repositories: ["acme/*"], denied_tools: ["Web*"], relaxable_kinds: [deploy]}`)
	loose := policyOf(`
tool_approval: {enabled: true, rules: [{name: all, expr: "true", action: auto-approve, priority: 1000}]}
approvals: {role: read, allow_self: true}`)
	e := s.Effective("acme/api", loose)
	if a := e.Approvals; a.Role != policy.RoleMaintain || a.Count != 2 || a.AllowSelf || !loose.Approvals.AllowSelf {
		t.Errorf("got %+v", a)
	}
	if a := s.Effective("", policyOf("approvals: {role: admin, count: 3}")).Approvals; a.Role != policy.RoleAdmin || a.Count != 3 {
		t.Errorf("the floors lowered %+v", a)
	}
	if !settings(6, "").Effective("", loose).Approvals.AllowSelf {
		t.Error("allow_self is forbidden by default")
	}
	for want, r := range map[reason.Code]desk.Request{
		reason.FloorHolds:     {Kind: desk.KindSelfMerge, Repo: "acme/api", UpdateType: "major"},
		reason.RepoNotAllowed: {Kind: desk.KindSelfMerge, Repo: "other/api"},
		reason.ToolDenied:     {Kind: desk.KindAgentTool, Tool: "WebFetch"},
		reason.RulePermits:    {Kind: desk.KindDeploy},
	} {
		if v := e.Desk.Resolve(r); v.Reason != want {
			t.Errorf("want %s, got %+v", want, v)
		}
	}
}

func TestAPolicyThatIsOffPermitsNothing(t *testing.T) {
	off := policyOf(strings.Replace(policy.Starter, "enabled: true", "enabled: false", 1))
	if v := (Settings{Level: 3}).Effective("", off).Desk.Resolve(desk.Request{Kind: desk.KindSelfMerge, UpdateType: "patch"}); v.Reason != reason.NoRule {
		t.Errorf("got %+v", v)
	}
}

func TestRevision(t *testing.T) {
	revision := func(level int, server, src string) string {
		return settings(level, server).Effective("acme/api", policyOf(src)).Desk.Revision
	}
	const src = "dry_run: true\nacmm_level: 3\n"
	base := revision(3, "", src)
	for i, same := range []string{
		revision(3, "", "# note\nacmm_level: 3\ndry_run: true\ntests: [{name: t, request: {kind: x}, expect: deny}]"),
		revision(6, "owners: [maintainer]\nfloors: {}", src),
	} {
		if same != base {
			t.Errorf("case %d changed the revision", i)
		}
	}
	for i, other := range []string{
		revision(2, "", src), revision(3, "levels: {acme/api: 1}", src), revision(3, "", "acmm_level: 3"),
		revision(3, "floors: {count: 2}", src), revision(3, "floors: {allow_self: false}", src),
		revision(3, "floors: {rules: [{name: a, expr: 'false', action: deny}]}", src),
	} {
		if other == base {
			t.Errorf("case %d kept the revision", i)
		}
	}
	// An upgrade that changes this value voids every standing approval.
	if got := (Settings{Level: 3}).Effective("", policyOf(firstStarter)).Desk.Revision; got != "fa470a2b65d72597" {
		t.Errorf("the starter's revision is now %s", got)
	}
}

func BenchmarkEffective(b *testing.B) {
	s, p := settings(6, "levels: {acme/*: 3}\nfloors: {count: 2}"), policyOf(policy.Starter)
	for b.Loop() {
		s.Effective("acme/api", p)
	}
}

// firstStarter is what the first release's policy init wrote.
const firstStarter = `acmm_level: 3
tool_approval:
  enabled: true
  rules:
    - name: small-bumps
      expr: request.kind == "self-merge" && request.update_type in ["patch", "minor"]
      action: auto-approve
`
