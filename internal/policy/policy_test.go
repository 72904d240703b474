package policy

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/approvebot/approvebot/desk"
)

func parsed(t testing.TB, src string) *Policy {
	t.Helper()
	p, err := Parse([]byte(src))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, src)
	}
	return p
}

const spelledOutDefaults = `
dry_run: false
tool_approval: {enabled: false, rules: []}
pull_requests: {bots: ["dependabot[bot]", "renovate[bot]"], queue_label: automerge, hold_label: hold, manage: requested}
approvals: {role: write, teams: [], count: 1, expires: 72h, allow_self: false, pin_base: false, carry_over: false}
merge:
  enabled: true
  method: squash
  settle: 30s
  cooldown: 0s
  required_checks: []
  ignore_checks: []
  windows: []
  allow_no_checks: false
  update_branch: when-required
  delete_branch: false
  halt_on_red: true
  max_unverified: 0
scan: {checks: [], protected_paths: []}
hooks: []
tests: []
`

func TestDefaults(t *testing.T) {
	for _, src := range []string{"", "# nothing\n", "---\n", "merge:\n  # method: rebase\n", spelledOutDefaults} {
		if p := parsed(t, src); p.Digest() != Default().Digest() {
			t.Errorf("%q gives %+v", src, p)
		}
	}
	if p := parsed(t, "merge: {method: rebase}\npull_requests: {bots: []}"); !p.Merge.HaltOnRed || p.Merge.Method != MethodRebase || len(p.PullRequests.Bots) != 0 {
		t.Errorf("got %+v", p)
	}
}

const clean = `tool_approval:
  enabled: true
  rules:
    - name: a
      expr: |
        request.kind == "self-merge" &&
        request.base == "main"
      action: deny
    - {name: b, expr: request.base == "dev", action: deny}
pull_requests: {bots: ["dependabot[bot]", "renovate[bot]"], hold_label: wip}
approvals: {teams: [acme/platform], expires: 48h}
scan: {protected_paths: ["deploy/**"]}
`

func TestAPolicyMeansTheSameHoweverItIsSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want := parsed(t, clean).Digest()
	for name, src := range map[string]string{
		"CRLF":                 edit("\n", "\r\n"),
		"byte order mark":      "\uFEFF" + clean,
		"mark, then a comment": "\uFEFF# policy\r\n---\r\n" + clean,
		"UTF-16":               utf16,
		"document markers":     "---\n" + clean + "...\n",
		"trailing marker":      clean + "---\n",
		"no final newline":     strings.TrimSpace(clean),
		"comments":             edit("enabled: true", "enabled: True\t# on\n\n# rules"),
		"anchors":              edit("      action: deny", "      action: &no deny", "action: deny}", "action: *no}"),
		"merge key":            edit("- name: a", "- &first\n      name: a", "action: deny}", "<<: *first}"),
		"letter case":          edit("dependabot", "Dependabot", "wip", "WIP", "acme/platform", `"@Acme/Platform"`),
		"order of bots":        edit("dependabot", "renovate", "renovate", "dependabot"),
		"days":                 edit("48h", "2d"),
		"folder":               edit(`"deploy/**"`, "/deploy/"),
		"tests":                clean + "tests: [{name: t, request: {kind: deploy}, expect: deny}]\n",
	} {
		if p, err := Parse([]byte(src)); err != nil || p.Digest() != want {
			t.Errorf("%s: error %v, policy %+v", name, err, p)
		}
	}
	for _, src := range []string{edit("48h", "49h"), edit("dev", "Dev"), clean + "dry_run: true\n", clean + "acmm_level: 0\n", clean + "merge: {windows: [{days: [mon]}]}"} {
		if parsed(t, src).Digest() == want {
			t.Errorf("the digest misses the change in:\n%s", src)
		}
	}
}

func withExpr(expr string) string {
	return "tool_approval:\n  rules:\n    - name: a\n      action: deny\n      expr: " + expr + "\n"
}

func aliasBomb() string {
	src := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		src += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return src
}

var mistakes = []struct{ src, place, want string }{
	{"dryrun: true", "1:1", `unknown key "dryrun"; did you mean "dry_run"?`},
	{"merge:\r\n  settle: 1s\r\n  metod: squash\r\n", "3:3", `merge: unknown key "metod"; did you mean "method"?`},
	{"tool_approval:\nrules: []", "2:1", "it belongs under tool_approval"},
	{"merge:\n\tmethod: squash", "2:1", "a tab"},
	{"merge:\n  settle: 1s\n\tmethod: squash", "3:1", "a tab"},
	{"dry_run: true\n\ndry_run: false", "3:1", `duplicate key "dry_run", first set on line 1`},
	{"dry_run: true\n---\ndry_run: false", "2:1", "second document"},
	{"dry_run: yes", "1:10", "true or false"},
	{"dry_run:true", "1:1", "a plain space after the colon"},
	{"acmm_level:\u00a03\ndry_run: true", "1:1", "no-break space"},
	{"merge:\n\u00a0\u00a0method: rebase", "2:1", "no-break space"},
	{"```yaml\ndry_run: true\n```", "1:1", "code fence"},
	{"- dry_run: true", "1:1", "expected keys"},
	{"acmm_level:", "1:12", "has no value"},
	{"acmm_level: three", "1:13", "whole number"},
	{"acmm_level: 3.5", "1:13", "whole number"},
	{"acmm_level: 7", "1:13", "the most is 6"},
	{"approvals: {count: 0}", "1:20", "the least is 1"},
	{"approvals: {role: maintainer}", "1:19", `did you mean "maintain"?`},
	{"approvals: {teams: platform}", "1:20", "expected a list"},
	{"approvals: {teams: [Platform Team]}", "1:21", "slug"},
	{"approvals: {expires: 0s}", "1:22", "expire at once"},
	{"merge: {settle: 30}", "1:17", "like 30s"},
	{"merge: {cooldown: -1h}", "1:19", "length of time"},
	{"merge: {method: [squash]}", "1:17", "found a list"},
	{"merge: {required_checks: [a], ignore_checks: [a]}", "1:47", "also in required_checks"},
	{"merge: {commit_title: '{{titel}}'}", "1:23", `did you mean "title"?`},
	{"merge: {commit_body: '{{title}'}", "1:22", "not closed"},
	{"merge:\n  commit_title: {{title}}", "2:17", "in quotes"},
	{"merge: {windows: [{hours: 9-5}]}", "1:27", "24-hour clock"},
	{"merge: {windows: [{days: [mo]}]}", "1:27", "not a day"},
	{"merge: {windows: [{days: [mon], timezone: CEST}]}", "1:43", "not a time zone"},
	{"merge: {windows: [{timezone: UTC}]}", "1:19", "give days"},
	{"merge: {windows: [{freeze: {from: 01/02/2027}}]}", "1:35", "2027-12-20"},
	{"merge: {windows: [{freeze: {from: 2027-02-02, to: 2027-02-01}}]}", "1:51", "ends before"},
	{"pull_requests: {bots: [dependabot]}", "1:24", `did you mean "dependabot[bot]"?`},
	{"pull_requests: {bots: [dependabot[bot]]}", "1:34", "single quotes"},
	{"pull_requests: {hold_label: AutoMerge}", "1:16", "two labels"},
	{"plans: {label: plan-approved}", "1:8", "must differ"},
	{"scan: {protected_paths: ['a/[']}", "1:26", "not a pattern"},
	{"hooks: [{name: a, on: merge, action: notify}]", "1:23", `did you mean "merged"?`},
	{"hooks: [{name: a, on: merged, action: notify}]", "1:9", "name of a target"},
	{"hooks: [{name: a, on: merged, action: notify, params: {target: 'https://hooks.example/x'}}]", "1:64", "never a URL"},
	{"hooks: [{name: a, on: stuck, action: enqueue-approval}]", "1:9", "after: 24h"},
	{"hooks: [{name: a, on: merged, after: 1h, action: enqueue-approval}]", "1:38", "only stuck"},
	{"hooks: [{name: a, on: conflict, action: label, params: {labels: [AutoMerge]}}]", "1:66", "a hook cannot set"},
	{"hooks: [{name: a, on: conflict, action: label, params: {labels: plan-approved}}]", "1:65", "a hook cannot set"},
	{"hooks: [{name: a, on: conflict, action: label, params: {labels: x, message: y}}]", "1:77", "takes this"},
	{"hooks: [{name: a, on: conflict, action: comment, params: {message: '{{body}}'}}]", "1:68", "unknown placeholder"},
	{"hooks: [{name: a, on: conflict, action: request-review, params: {reviewers: [acme/web]}}]", "1:78", "under teams"},
	{"hooks: [{name: a, on: release_blocked, action: enqueue-approval}]", "1:48", "only notify"},
	{`hooks: [{name: "a\u202eb", on: merged, action: enqueue-approval}]`, "1:16", "U+202E"},
	{"extends: acme/base", "1:10", "owner"},
	{"locked: [merge.metod]", "1:10", `did you mean "merge.method"?`},
	{"locked: [tool_approval.rules.absent]", "1:10", "to lock"},
	{"locked: [tool_approval.rules.a]\n" + withExpr("true") + "      min_acmm_level: 3", "7:23", "every level"},
	{"releases: {trusted: ['*']}", "1:22", "everybody's"},
	{"releases: {trusted: ['@*/*']}", "1:22", "everybody's"},
	{"releases: {waves: [{repositories: [canary]}]}", "1:36", "matches no repository"},
	{"scan: {bump_paths: ['!a']}", "1:21", "not a pattern"},
	{"pull_requests: {trusted: [{login: ci, paths: []}]}", "1:46", "at least one"},
	{withExpr("true") + "      with: {count: 2}", "6:13", "never approved"},
	{withExpr("true") + "      allow_effects: [publish]", "6:22", "only auto-approve"},
	{"tests: [{name: a, request: {kind: deploy}}]", "1:9", `"expect" is missing`},
	{withExpr("request.lables == []"), "5:20", `did you mean "labels"?`},
	{withExpr(`'request.lables == []'`), "5:21", `did you mean "labels"?`},
	{withExpr("|\n        true &&\n        request.lables == []"), "7:16", `did you mean "labels"?`},
	{withExpr(">-\n        true &&\n        request.lables == []"), "7:16", `did you mean "labels"?`},
	{withExpr("! request.read_only"), "5:13", "must be in quotes"},
	{withExpr("&e ! request.read_only"), "5:13", "must be in quotes"},
	{withExpr("!request.read_only && true"), "5:13", "must be in quotes"},
	{withExpr(`!hasLabel(request.labels, "x")`), "5:", "quotes"},
	{withExpr(`"x" in request.labels`), "5:", "single quotes"},
	{withExpr(`request.title.startsWith("fix: ")`), "5:", "single quotes"},
	{withExpr("true") + "    - {name: a, action: deny, expr: true}", "6:14", "already used on line 3"},
	{"tool_approval:\n  rules:\n" + strings.Repeat("    - {name: a, action: deny, expr: true}\n", 501), "3:5", "501 items, over the limit of 500"},
	{strings.Repeat("#", MaxSize+1), "1:1", "256 KB"},
	{aliasBomb(), "", "aliases"},
	{"merge: &m {<<: *m}", "1:", "alias"},
	{"hooks: " + strings.Repeat("[", 100_000), "1:", "depth"},
	{"dry_run: true\n# caf\xe9\n", "2:", "UTF-8"},
	{"\"\\e[31m\": 1", "1:1", `unknown key "\x1b[31m"`},
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for _, tc := range mistakes {
		_, err := Parse([]byte(tc.src))
		fault, ok := errors.AsType[*Error](err)
		if !ok || !strings.HasPrefix(fmt.Sprintf("%d:%d", fault.Line, fault.Column), tc.place) || !strings.Contains(fault.Message, tc.want) {
			t.Errorf("%.200q\n got %v\nwant %s: %s", tc.src, err, tc.place, tc.want)
		}
	}
}

func TestEveryMistakeIsReported(t *testing.T) {
	_, err := Parse([]byte(withExpr("nonsense") + "    - {name: b, action: deny, expr: '1'}\nmerge: {method: ff}\n"))
	if faults, _ := errors.AsType[Errors](err); len(faults) != 3 || !strings.HasSuffix(err.Error(), "(and 2 more)") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range append(recipes(f), Starter, clean, spelledOutDefaults) {
		f.Add(seed)
	}
	for _, tc := range mistakes {
		if len(tc.src) < 2000 {
			f.Add(tc.src)
		}
	}
	f.Fuzz(func(t *testing.T, src string) {
		p, err := Parse([]byte(src))
		if err != nil {
			if fault, ok := errors.AsType[*Error](err); !ok || fault.Line < 1 || fault.Column < 1 || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("badly reported: %q", err)
			}
			return
		}
		if parsed(t, src).Digest() != p.Digest() {
			t.Fatal("two readings differ")
		}
		now := time.Date(2027, 3, 28, 0, 30, 0, 0, time.UTC)
		if opens, ok := p.Merge.Windows.Next(now); ok && opens.Before(now) {
			t.Fatalf("opens in the past: %v", opens)
		}
		p.RunTests(desk.Desk{Level: 3})
		if v := (desk.Desk{Rules: p.Rules()}).Resolve(desk.Request{Kind: desk.KindSelfMerge}); v.Lane == desk.AutoApprove {
			t.Fatalf("passed level 0: %+v", v)
		}
	})
}

func TestRunTests(t *testing.T) {
	p := parsed(t, Starter+`tests:
  - {name: merges, request: {kind: self-merge, update_type: patch}, expect: auto-approve, rule: small-bumps}
  - {name: scanned first, level: 6, request: {kind: self-merge, update_type: patch}, expect: security-scan}
  - {name: held, request: {kind: self-merge, update_type: patch, labels: [Hold]}, expect: deny}
  - {name: wrong lane, request: {kind: self-merge, update_type: major}, expect: auto-approve}
  - {name: wrong rule, request: {kind: self-merge, update_type: patch}, expect: auto-approve, rule: other}
`)
	var passed []bool
	results := p.RunTests(desk.Desk{Level: 6})
	for _, r := range results {
		passed = append(passed, r.Passed)
	}
	if !reflect.DeepEqual(passed, []bool{true, true, true, false, false}) || results[3].Line != 22 || !strings.HasSuffix(results[3].Detail, "reason=no_rule") {
		t.Errorf("got %+v", results)
	}
}

func TestATestCanBeWrittenInTheWordsOfTheRules(t *testing.T) {
	p := parsed(t, `tool_approval:
  enabled: true
  rules:
    - {name: keys, expr: 'request.file_path.endsWith(".pem")', action: deny}
    - {name: bumps, expr: 'request.kind == "self-merge"', action: auto-approve}
tests:
  - {request: {kind: self-merge, file_path: a.pem}, verdict: deny, rule: keys}
  - {request: {kind: self-merge, files: [go.mod], file_path: a.pem}, expect: deny}
  - {request: {kind: agent-tool, side_effectful: false}, expect: auto-approve}
  - {request: {kind: agent-tool, side_effectful: true}, level: 2, expect: operator-approve}
  - {request: {kind: self-merge, file_path: .github/approvebot.yml}, expect: operator-approve}
  - {request: {kind: self-merge, file_path: go.mod}, verdict: deny}
`)
	results := p.RunTests(desk.Desk{Level: 3})
	for i, r := range results {
		if r.Passed != (i < 5) || r.Name != fmt.Sprint("the test on line ", i+7) {
			t.Errorf("got %+v", r)
		}
	}
	for src, want := range map[string]string{
		"{request: {kind: deploy}}":                                                          `"expect" is missing`,
		"{request: {kind: deploy}, expect: deny, verdict: deny}":                             "keep one",
		"{request: {kind: agent-tool, read_only: true, side_effectful: true}, expect: deny}": "keep one",
	} {
		if _, err := Parse([]byte("tests: [" + src + "]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", src, err, want)
		}
	}
}

func TestReplayListsOnlyTheLanesThatChange(t *testing.T) {
	before := desk.Desk{Level: 3, Rules: parsed(t, Starter).Rules()}
	after := desk.Desk{Level: 3, Revision: "new", Rules: parsed(t, strings.Replace(Starter, `"minor"`, `"major"`, 1)).Rules()}
	var recorded []Recorded
	for _, r := range []desk.Request{{UpdateType: "patch", Scan: &desk.Scan{}}, {UpdateType: "minor", Scan: &desk.Scan{}}, {UpdateType: "major"}} {
		r.Kind = desk.KindSelfMerge
		recorded = append(recorded, Recorded{Subject: r.UpdateType, Request: r, Verdict: before.Resolve(r)})
	}
	var got []string
	for _, c := range Replay(recorded, func(string) desk.Desk { return after }) {
		got = append(got, fmt.Sprint(c.Subject, " ", c.Verdict.Lane, " ", c.Now.Lane))
	}
	if want := []string{"minor auto-approve operator-approve", "major operator-approve security-scan"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{"30d": "720h", "1d12h": "36h", "90s": "1m30s", "10m": "10m", "0": "0s", "20ms": "20ms"} {
		if d, err := ParseDuration(text); err != nil || d.String() != want {
			t.Errorf("%s: got %v, %v", text, d, err)
		}
	}
	for _, text := range []string{"", "d", "1.5d", "1d-1h", "99999d", "9999d2562047h", "3 days"} {
		if d, err := ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, d)
		}
	}
}

func TestRoles(t *testing.T) {
	if !RoleAdmin.AtLeast(RoleMaintain) || !Role("WRITE").AtLeast(RoleWrite) || RoleTriage.AtLeast(RoleWrite) || Role("none").AtLeast(RoleRead) || Role("").AtLeast("") {
		t.Error("roles are out of order")
	}
}

func TestTemplatesLeaveBracesInValuesAlone(t *testing.T) {
	f := CommitFields{Title: "Fix {{body}}", Body: "b", Author: "a", Head: "h", Base: "m", Rule: "r", Approvers: "p", Number: 7}
	m := parsed(t, "merge: {commit_body: '{{ body }} {{author}} {{head}} {{base}} {{rule}} {{approvers}}'}").Merge
	if title, body := m.CommitTitle.Render(f), m.CommitBody.Render(f); title != "Fix {{body}} (#7)" || body != "b a h m r p" {
		t.Errorf("got %q and %q", title, body)
	}
}
