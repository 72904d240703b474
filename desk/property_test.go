package desk

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) rules(most int) []Rule {
	atom := func() string {
		return pick(g, "true", "true", "false", "request.checks_green", "request.side_effectful", `request.kind == "self-merge"`,
			`hasLabel(request.labels, "safe")`, `request.labels[0] == "safe"`, `request.file_path.endsWith(".md")`, `request.repo != "acme/api"`)
	}
	rules := make([]Rule, g.IntN(most+1))
	for i := range rules {
		rules[i] = Rule{Name: fmt.Sprint("rule-", i), Expr: atom() + pick(g, " && ", " || ") + atom(),
			Action: pick(g, AutoApprove, AutoApprove, SecurityScan, OperatorApprove, Deny), Priority: g.IntN(3), MinLevel: pick(g, 0, 0, 3, 6)}
	}
	return rules
}

func (g generator) request() (r Request, hardDeny bool) {
	r = Request{
		Kind:   pick(g, KindSelfMerge, KindQueuedMerge, KindAgentTool, KindPlanApproval, KindPlanFromLabel, KindDeploy, "other"),
		Repo:   pick(g, "acme/api", "acme/web"),
		Labels: pick(g, nil, []string{"safe"}, []string{"risky"}),
		Files:  pick(g, nil, []string{"a.md"}, []string{"a.md", "b.go"}, []string{"b.go", "c.md", "d.go"}),
		Scan:   pick(g, nil, &Scan{}, &Scan{}, &Scan{[]Finding{{Code: "finding", Deny: g.oneIn(2)}}}),

		ChecksGreen: g.oneIn(2),
		ReadOnly:    g.oneIn(4),
	}
	if g.oneIn(10) {
		r.Doubts = []Finding{{Code: "doubt"}}
	}
	if !g.oneIn(4) {
		return r, false
	}
	pick(g,
		func() { r.Paused = true },
		func() { r.Held = true },
		func() { r.Repo = "other/api" },
		func() { r.Tool = "forbidden" },
		func() { r.ReadsCredentials = true },
		func() { r.DirectPull = true },
		func() { r.Agent, r.ReadOnly = &Agent{Mode: ModeReadOnly, Repos: []string{"*"}}, false },
	)()
	return r, true
}

func TestNoVerdictPassesTheCeilingAndNoRuleLiftsAHardDeny(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 6))}
	controls := map[string]int{"at level 6": 0, "through a scan": 0, "as a read": 0, "by a rule": 0}
	for range 150 {
		rules := g.rules(6)
		d := Desk{Rules: compiled(t, rules...), AllowedRepos: []string{"acme/*"}, DeniedTools: []string{"forbidden"}}
		floors := compiled(t, g.rules(2)...)
		for range 50 {
			d.Level, d.Floors = g.IntN(10)-2, nil
			r, hardDeny := g.request()
			v := d.Resolve(r)
			require := func(holds bool, claim string) {
				if !holds {
					t.Fatalf("%s\nlevel %d, rules %+v\nrequest %+v\nverdict %+v", claim, d.Level, rules, r, v)
				}
			}
			read := r.ReadOnly && r.Kind == KindAgentTool
			green := r.Scan != nil && len(r.Scan.Findings) == 0
			require(!hardDeny || v.Lane == Deny, "a hard deny was lifted")
			require(read || d.Level >= 3 || !v.Lane.permits(), "passed the ceiling of levels 0 to 2")
			require(read || d.Level >= 6 || v.Lane != AutoApprove || green && v.Scanned, "passed without a green scan")
			require(len(r.Doubts) == 0 || !v.Lane.permits(), "passed despite a doubt")
			require(r.Kind != KindDeploy && r.Kind != "other" || !v.Lane.permits(), "a rule relaxed a kind that the server did not name")
			require(reflect.DeepEqual(v, d.Resolve(r)), "not repeatable")

			strictest := v.Lane
			if len(r.Files) > 0 {
				strictest = AutoApprove
			}
			for file := range slices.Chunk(r.Files, 1) {
				alone := r
				alone.Files, alone.Scan = file, nil
				if lane := d.Resolve(alone).Lane; lane.stricterThan(strictest) {
					strictest = lane
				}
			}
			require(r.Scan != nil || strictest == v.Lane, "not the strictest verdict over the files")
			d.Floors = floors
			require(!v.Lane.stricterThan(d.Resolve(r).Lane), "a floor loosened the verdict")

			for name, occurred := range map[string]bool{"at level 6": d.Level == 6 && !read, "through a scan": d.Level < 6 && v.Scanned,
				"as a read": read && d.Level < 3, "by a rule": r.Kind == KindQueuedMerge} {
				if occurred && v.Lane == AutoApprove {
					controls[name]++
				}
			}
		}
	}
	for name, n := range controls {
		if n < 20 {
			t.Errorf("only %d auto-approvals %s: the test proves too little", n, name)
		}
	}
	t.Log("auto-approvals:", controls)
}
