package merge

import (
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// mergeable is a view whose plan is to merge.
func mergeable(t *testing.T) *view {
	t.Helper()
	starter, err := policy.Parse([]byte(policy.Starter))
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	return &view{
		now: now, kind: desk.KindSelfMerge, ci: checks.Judgement{State: checks.Green}, base: new(baseHealth),
		governing: lookup.Governing{Effective: config.Settings{Level: 3}.Effective("acme/shop", starter)},
		verdict:   desk.Verdict{Lane: desk.AutoApprove},
		live:      &github.Pull{Head: "a", Base: "main", Protection: github.Protection{Methods: []string{policy.MethodSquash}}},
		pull:      &stored.Pull{PullSummary: stored.PullSummary{Number: 1, Head: "a", Base: "main"}, HeadSeenAt: now.Add(-time.Minute), Change: new(stored.Change)},
	}
}

func withRecord(in desk.State) func(*view) {
	return func(v *view) {
		v.verdict = desk.Verdict{Lane: desk.OperatorApprove, Reason: reason.NoRule}
		v.record = &stored.Approval{Key: v.key(), State: in, Note: &stored.Note{Reason: reason.Code(in)}}
	}
}

// Each obstacle stops the merge alone, and together with any other.
func TestThePlanMergesOnlyWithoutAnObstacle(t *testing.T) {
	obstacles := map[reason.Code]func(*view){
		reason.PolicyInvalid:    func(v *view) { v.governing.Broken = "line 1" },
		reason.NotManaged:       func(v *view) { v.kind = "" },
		reason.Paused:           func(v *view) { v.pause = &stored.Pause{Scope: "*"} },
		reason.Held:             func(v *view) { v.live.Labels = []string{"Hold"} },
		reason.RuleDenies:       func(v *view) { v.verdict = desk.Verdict{Lane: desk.Deny, Reason: reason.RuleDenies} },
		reason.NoRule:           withRecord(desk.Pending),
		reason.Rejected:         withRecord(desk.Rejected),
		reason.Revoked:          withRecord(desk.Revoked),
		reason.Expired:          withRecord(desk.Expired),
		reason.HookHold:         func(v *view) { v.hold = &stored.Approval{State: desk.Pending} },
		reason.Uncertain:        func(v *view) { v.intent = &stored.Merge{State: stored.Unknown} },
		reason.MergedButOpen:    func(v *view) { v.intent = &stored.Merge{State: stored.Landed} },
		reason.Draft:            func(v *view) { v.live.Draft = true },
		reason.ChangesRequested: func(v *view) { v.live.Reviews = []github.Review{{State: github.ReviewChangesRequested, CanPush: true}} },
		reason.CIFailed:         func(v *view) { v.ci.State = checks.Red },
		reason.CIPending:        func(v *view) { v.ci.State = checks.Pending },
		reason.NoCI:             func(v *view) { v.ci.State = checks.Absent },
		reason.Settling:         func(v *view) { v.pull.HeadSeenAt = v.now },
		reason.DryRun:           func(v *view) { v.governing.Policy.DryRun = true },
		reason.Conflict:         func(v *view) { v.live.Conflicts = true },
		reason.Stacked:          func(v *view) { v.live.Beneath = true },
		reason.BaseRed:          func(v *view) { v.base.culprit = "c" },
		reason.Behind:           func(v *view) { v.live.MergeState = behind },
		reason.NoMergeMethod:    func(v *view) { v.live.Protection.Methods = nil },
	}
	approved := mergeable(t)
	withRecord(desk.Approved)(approved)
	if plan(mergeable(t)).action != mergeNow || plan(approved).action != mergeNow {
		t.Fatal("the controls do not merge")
	}
	if approved.pull.Head = "b"; plan(approved).action == mergeNow {
		t.Error("an approval of another head merges")
	}
	for code, obstacle := range obstacles {
		for otherCode, other := range obstacles {
			v := mergeable(t)
			other(v)
			obstacle(v)
			if s := plan(v); s.action == mergeNow || code == otherCode && s.Reason != code {
				t.Errorf("with %s and %s the plan is %+v", code, otherCode, s)
			}
		}
	}
}

func TestJudgeBase(t *testing.T) {
	// A history runs from the tip: g green, r red, p pending. Capitals are approvebot's merges.
	for _, c := range []struct {
		history, halted, culprit string
		unverified               int
	}{
		{"Gg", "", "", 0},
		{"Rg", "", "0", 0},
		{"PPRg", "", "2", 2},
		{"rPg", "", "1", 0},
		{"Rrg", "", "", 0},
		{"rG", "", "", 0},
		{"Rr", "", "", 0},
		{"prr", "x", "x", 0},
		{"pgR", "x", "", 0},
		{"PpP", "", "", 2},
	} {
		var history []github.Landed
		var ours []*stored.Merge
		for i, mark := range c.history {
			outcome := map[rune]checks.Outcome{'g': checks.Passed, 'r': checks.Failed, 'p': checks.Running}[mark|0x20]
			history = append(history, github.Landed{SHA: string(rune('0' + i)), Results: []checks.Result{{Name: "test", Outcome: outcome}}})
			if mark < 'a' {
				ours = append(ours, &stored.Merge{Commit: history[i].SHA})
			}
		}
		if culprit, unverified := judgeBase(history, ours, c.halted, checks.Rules{}); culprit != c.culprit || unverified != c.unverified {
			t.Errorf("%s: culprit %q and %d unverified, want %q and %d", c.history, culprit, unverified, c.culprit, c.unverified)
		}
	}
}

func TestTheSweepStretchesToATenthOfTheBudget(t *testing.T) {
	budgets := []ratelimit.Budget{{Name: "rest", Limit: 5000}, {Name: "graphql", Limit: 5000}, {Name: "writes", Limit: 60}}
	if got := sweepInterval(time.Minute, progress{REST: 1, GraphQL: 3}, budgets); got != time.Minute {
		t.Errorf("a small sweep waits %s", got)
	}
	if got := sweepInterval(time.Minute, progress{REST: 11, GraphQL: 225}, budgets); got.Round(time.Second) != 30*time.Minute {
		t.Errorf("a large sweep waits %s", got)
	}
}

func TestAnOldReadIsNotActedOn(t *testing.T) {
	db, err := store.Open(t.Context(), dbtest.SQLite(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for age, refused := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		p := &pass{view: *mergeable(t), readAt: time.Now().Add(-age)}
		if err := db.Write(t.Context(), p.mayAct); (refusalIn(err) != nil) != refused {
			t.Errorf("after %s: %v", age, err)
		}
	}
}

func TestClosesAt(t *testing.T) {
	office, err := policy.Parse([]byte(`merge: {windows: [{hours: "09:00-17:00"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2027, 1, 4, 12, 0, 7, 0, time.UTC)
	if got := closesAt(office.Merge.Windows, noon).Format(time.TimeOnly); got != "17:00:00" {
		t.Errorf("it closes at %s", got)
	}
}
