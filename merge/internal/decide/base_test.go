package decide

import (
	"errors"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
)

func TestTheCulpritIsTheOldestRedMergeOfOurs(t *testing.T) {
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
		var history []ghdata.Landed
		var ours []*stored.Merge
		for i, mark := range c.history {
			outcome := map[rune]checks.Outcome{'g': checks.Passed, 'r': checks.Failed, 'p': checks.Running}[mark|0x20]
			history = append(history, ghdata.Landed{SHA: string(rune('0' + i)), Results: []checks.Result{{Name: "test", Outcome: outcome}}})
			if mark < 'a' {
				ours = append(ours, &stored.Merge{Commit: history[i].SHA})
			}
		}
		if culprit, unverified := walkBase(history, ours, c.halted, checks.Rules{}); culprit != c.culprit || unverified != c.unverified {
			t.Errorf("%s: culprit %q and %d unverified, want %q and %d", c.history, culprit, unverified, c.culprit, c.unverified)
		}
	}
}

func TestAWindowClosesToTheSecond(t *testing.T) {
	office, err := policy.Parse([]byte(`merge: {windows: [{hours: "09:00-17:00"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2027, 1, 4, 12, 0, 7, 0, time.UTC)
	if got := closesAt(office.Merge.Windows, noon).Format(time.TimeOnly); got != "17:00:00" {
		t.Errorf("it closes at %s", got)
	}
}

func TestAnUpdateIsAskedForAgainUntilGitHubHasAcceptedIt(t *testing.T) {
	w := mergeable()
	w.live.MergeState = behind
	// No outcome follows the first request, as when the process dies before the call.
	for range 2 {
		d := w.decide(t)
		if _, updates := d.Effect.(UpdateBranch); !updates {
			t.Fatalf("the effect is %T", d.Effect)
		}
		w.Pull = *d.Pull
	}
	w.Outcomes = []Outcome{{Effect: UpdateBranch{}}}
	if d := w.decide(t); d.Effect != nil || d.Pull.Line != stored.HasTurn || !d.Pull.UpdateAskedAt.Equal(noon) {
		t.Errorf("the effect is %T, its place %q, and the request from %s", d.Effect, d.Pull.Line, d.Pull.UpdateAskedAt)
	}
}

func TestAnAcceptedUpdateThatNeverComesIsAskedForAgainAndThenGivenUp(t *testing.T) {
	w := mergeable()
	w.live.MergeState = behind
	var asked []time.Duration
	for range 50 {
		d := w.decide(t)
		if w.Pull = *d.Pull; d.Pull.Line != stored.HasTurn {
			break
		}
		if w.Outcomes = nil; d.Effect != nil {
			asked, w.Outcomes = append(asked, w.Now.Sub(noon)), []Outcome{{Effect: d.Effect}}
		} else {
			w.Now, w.Read.At = d.Wake.At, d.Wake.At
		}
	}
	if len(asked) != 8 || asked[1] != 30*time.Second || asked[2] != 90*time.Second || w.Pull.Line != "" || w.Now.Sub(noon).Round(time.Hour) != 2*time.Hour {
		t.Errorf("asked after %v, and after %s its place is %q", asked, w.Now.Sub(noon), w.Pull.Line)
	}
}

func TestAnUpdateKeepsItsTurnWhateverBecomesOfARepeatedRequest(t *testing.T) {
	for name, outcomes := range map[string][]Outcome{
		"a crash": nil,
		"a 502":   {{Effect: UpdateBranch{}, Failure: &Failure{Err: errors.New("bad gateway")}}},
		"a refusal": {{Effect: UpdateBranch{}, Failure: &Failure{
			NotDone: true, Refusal: &ghdata.Refusal{Status: 422, Message: "expected head sha didn't match current head ref."},
		}}},
	} {
		w := mergeable()
		w.live.MergeState = behind
		w.Pull.UpdatedFrom, w.Pull.UpdateAskedAt, w.Pull.Line = []string{"a"}, noon.Add(-time.Minute), stored.HasTurn
		w.Pull.Update = stored.Update{Accepted: 1, Due: noon}
		w.Pull = *w.decide(t).Pull
		if w.Outcomes = outcomes; outcomes != nil {
			w.Pull = *w.decide(t).Pull
		}
		w.Outcomes, w.live.Head, w.live.MergeState, w.live.Results[0].Outcome = nil, "b", "BLOCKED", checks.Running
		w.live.Commits = append(w.live.Commits, ghdata.Commit{SHA: "b", Author: "approvebot[bot]", SignedByGitHub: true})
		if d := w.decide(t); d.Pull.Line != stored.HasTurn || !d.Wake.At.Equal(noon.Add(2*time.Hour-time.Minute)) {
			t.Errorf("after %s its place is %q until %s", name, d.Pull.Line, d.Wake.At)
		}
	}
}

func TestAnUpdatedHeadWithoutCIKeepsItsTurnForTwoHours(t *testing.T) {
	for age, want := range map[time.Duration]stored.Line{turnLimit - time.Second: stored.HasTurn, turnLimit: ""} {
		w := mergeable()
		w.live.Results = nil
		w.Pull.UpdateAskedAt, w.Pull.Line = noon.Add(-age), stored.HasTurn
		if d := w.decide(t); d.Pull.Line != want {
			t.Errorf("after %s its place is %q, with the reason %s", age, d.Pull.Line, d.Pull.Status.Reason)
		}
	}
}

func TestFailedRequestsForAnUpdateDoNotPutOffItsRepeat(t *testing.T) {
	w := mergeable()
	w.live.MergeState = behind
	for range 10 {
		w.Pull = *w.decide(t).Pull
	}
	w.Outcomes = []Outcome{{Effect: UpdateBranch{}}}
	if d := w.decide(t); !d.Wake.At.Equal(noon.Add(30 * time.Second)) {
		t.Errorf("the next look is at %s", d.Wake.At)
	}
}

func TestRequestsForAnUpdateThatKeepFailingGiveUpTheTurn(t *testing.T) {
	for _, notDone := range []bool{false, true} {
		w := mergeable()
		w.live.MergeState, w.FailedPasses = behind, 2
		w.Pull = *w.decide(t).Pull
		w.Outcomes = []Outcome{{Effect: UpdateBranch{}, Failure: &Failure{Err: errors.New("bad gateway"), NotDone: notDone}}}
		if d := w.decide(t); d.Pull.Line == stored.HasTurn {
			t.Errorf("it keeps the turn, where not done is %t", notDone)
		}
	}
}

func TestEachTurnAndEachHeadStartsItsUpdateAfresh(t *testing.T) {
	earlier := noon.Add(-3 * time.Hour)
	for name, before := range map[string]func(*stored.Pull){
		"its turn had ended":    func(p *stored.Pull) { p.Update = stored.Update{Accepted: 1, Due: earlier} },
		"none was accepted yet": func(p *stored.Pull) { p.Line = stored.HasTurn },
		"an older head used them all": func(p *stored.Pull) {
			p.Head, p.Update = "older", stored.Update{Accepted: updateRequests, Due: earlier}
		},
	} {
		w := mergeable()
		w.under("merge: {settle: 0s}")
		w.live.MergeState, w.Pull.UpdateAskedAt = behind, earlier
		before(&w.Pull)
		d := w.decide(t)
		if _, updates := d.Effect.(UpdateBranch); !updates || !d.Pull.UpdateAskedAt.Equal(noon) {
			t.Errorf("%s: the effect is %T, and the turn began at %s", name, d.Effect, d.Pull.UpdateAskedAt)
		}
	}
}
