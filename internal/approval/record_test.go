package approval_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

func TestARecordMovesOnlyAlongTheStateMachine(t *testing.T) {
	allowed := map[desk.State][]desk.State{
		desk.Pending:   {desk.Approved, desk.Rejected, desk.Expired, desk.Superseded, desk.Revoked},
		desk.Approved:  {desk.Executing, desk.Revoked, desk.Expired, desk.Superseded},
		desk.Executing: {desk.Executed, desk.Approved, desk.Failed, desk.Uncertain},
		desk.Uncertain: {desk.Executed, desk.Failed},
	}
	onEach(t, func(s stand) {
		for from := range routes {
			for to := range routes {
				id, want := s.recordIn(from), from
				may := slices.Contains(allowed[from], to)
				if err := s.move(id, to); (err == nil) != may {
					s.Errorf("%s to %s: got %v", from, to, err)
				}
				if may {
					want = to
				}
				s.is(id, want)
			}
		}
	})
}

func TestOnlyTheOperatorsLaneEntersTheInbox(t *testing.T) {
	onEach(t, func(s stand) {
		for _, lane := range []desk.Lane{desk.AutoApprove, desk.SecurityScan, desk.Deny, ""} {
			other := draft(func(a *stored.Approval) { a.Verdict.Lane = lane })
			s.write(func(tx *store.Tx) error {
				_, _, raised := approval.Raise(tx, other)
				_, opened := approval.Open(tx, other)
				_, inherited := approval.Inherit(tx, other, &other, "")
				_, uncertain := approval.OpenUncertain(tx, other, "")
				if raised == nil || opened == nil || inherited == nil || uncertain == nil {
					s.Errorf("lane %q: got %v, %v, %v, %v", lane, raised, opened, inherited, uncertain)
				}
				return nil
			})
		}
		all, err := state.Briefs(s.q(), "", 0, 0)
		if s.must(err); len(all) > 0 {
			s.Errorf("the inbox holds %+v", all)
		}
	})
}

func TestTheSameKeyGetsTheSameRecordUnlessThatWasSuperseded(t *testing.T) {
	if stored.Key("a", "bc") == stored.Key("ab", "c") || stored.Key("a b") == stored.Key("a", "b") {
		t.Error("different fields make the same key")
	}
	onEach(t, func(s stand) {
		for in := range routes {
			keyed := func(a *stored.Approval) { a.Key = string(in) }
			first := s.recordIn(in, keyed)
			if second := s.raise(keyed); (second == first) != (in != desk.Superseded) {
				s.Errorf("after %s record %s, the key gives %s", in, first, second)
			}
			s.is(first, in)
			if identifier := (checks.Button{Verb: checks.Approve, On: first}).Identifier(); len(identifier) > 20 {
				s.Errorf("%q does not fit a button", identifier)
			}
		}
	})
}

func TestTimeEndsARequestAnApprovalAndASilentExecution(t *testing.T) {
	onEach(t, func(s stand) {
		lasts := func(id string, want time.Duration) {
			s.Helper()
			if left := time.Until(s.get(id).ExpiresAt); left > want || left < want-10*time.Minute {
				s.Errorf("it expires in %s, want %s", left, want)
			}
		}
		pull, call := s.raise(func(a *stored.Approval) { a.Kind = desk.KindSelfMerge }), s.raise()
		lasts(pull, 30*24*time.Hour)
		lasts(call, 24*time.Hour)
		s.must(s.approve("writer", pull))
		lasts(pull, time.Hour)

		past := time.Now().Add(-time.Second)
		overdue := func(a *stored.Approval) { a.ExpiresAt, a.ReportBy = past, past }
		// The deadline holds even before the task that applies it has run.
		late := s.recordIn(desk.Pending, overdue)
		s.refused(s.approve("writer", late), reason.AlreadyDecided)
		s.is(late, desk.Expired)
		s.refused(s.begin(s.recordIn(desk.Approved, overdue)), reason.WrongState)

		ends := map[string]desk.State{pull: desk.Approved, call: desk.Pending}
		for from, to := range map[desk.State]desk.State{desk.Pending: desk.Expired, desk.Approved: desk.Expired, desk.Executing: desk.Uncertain, desk.Rejected: desk.Rejected} {
			ends[s.recordIn(from, overdue)] = to
		}
		var again store.Again
		for range 2 {
			var err error
			again, err = s.Expire(s.Context(), store.Task{})
			s.must(err)
		}
		for id, want := range ends {
			s.is(id, want)
		}
		if next := s.get(pull).ExpiresAt; again.At.Sub(next).Abs() > time.Second {
			s.Errorf("it sleeps until %s, and the next deadline is %s", again.At, next)
		}
	})
}

func TestAnApprovalIsUsedAsOftenAsItSaysAndNoMore(t *testing.T) {
	onEach(t, func(s stand) {
		finish := func(tx *store.Tx, a *stored.Approval) error { return approval.Finish(tx, a, "Done.") }
		id := s.raise(func(a *stored.Approval) { a.Uses = 2 })
		s.refused(s.begin(id), reason.WrongState)
		s.must(s.approve("writer", id))
		s.must(s.begin(id))
		s.must(s.step(id, func(tx *store.Tx, a *stored.Approval) error {
			return approval.Undo(tx, a, "It provably did not happen.")
		}))
		for _, then := range []desk.State{desk.Approved, desk.Executed} {
			var begun atomic.Int32
			var racers sync.WaitGroup
			for range 8 {
				racers.Go(func() {
					if s.begin(id) == nil {
						begun.Add(1)
					}
				})
			}
			if racers.Wait(); begun.Load() != 1 {
				s.Fatalf("%d uses began at once", begun.Load())
			}
			s.must(s.step(id, finish))
			s.is(id, then)
		}
		s.refused(s.begin(id), reason.WrongState)
	})
}

func TestPruningKeepsWhatIsUnfinishedOrBearsOnAnOpenPullRequest(t *testing.T) {
	const open, closed = 1, 2
	onEach(t, func(s stand) {
		kept := map[string]bool{}
		for in := range routes {
			unfinished := slices.Contains([]desk.State{desk.Pending, desk.Approved, desk.Executing, desk.Uncertain}, in)
			kept[s.recordIn(in, about(shop, open))] = true
			for _, target := range []change{about(shop, closed), about(shop, 0), about(billing, open)} {
				kept[s.recordIn(in, target)] = unfinished
			}
		}
		for number, head := range map[int]string{open: "open", closed: "closed"} {
			s.write(func(tx *store.Tx) error {
				return errors.Join(
					state.SavePull(tx, &stored.Pull{PullSummary: stored.PullSummary{RepoID: shop.ID, Number: number, Open: number == open, Head: head}}),
					state.SaveMerge(tx, &stored.Merge{RepoID: shop.ID, Number: number, Head: head, State: stored.Landed, At: time.Now()}),
					state.SaveReview(tx, shop.ID, number, stored.Review{ID: 1, Reviewer: "writer", Head: head}),
					state.AddSignal(tx, shop.ID, number, stored.Signal{ID: head, At: time.Now()}),
					state.Commit{RepoID: shop.ID, SHA: head}.RememberFailure(tx, checks.Result{ID: 1, Name: "test", Outcome: checks.Failed}),
					state.SaveWrittenCheck(tx, shop.ID, head, checks.Written{RunID: 1}),
					tx.Exec("UPDATE signals SET received_at = 0"), tx.Exec("UPDATE ci_failures SET seen_at = 0"), tx.Exec("UPDATE check_runs SET saved_at = 0"))
			})
		}
		audited := len(s.audit(""))
		prune := func(before time.Duration) {
			s.write(func(tx *store.Tx) error { return state.Prune(tx, time.Now().Add(before)) })
		}

		prune(-time.Hour)
		for id := range kept {
			if s.get(id) == nil {
				s.Fatal("a record was pruned before its time")
			}
		}
		prune(time.Hour)
		for id, want := range kept {
			if got := s.get(id); (got != nil) != want {
				s.Errorf("kept should be %t for the record with the history %q", want, s.audit(id))
			}
		}
		for number, head := range map[int]string{open: "open", closed: "closed"} {
			pull, err1 := state.FindPull(s.q(), shop.ID, number)
			facts, err5 := state.LoadFacts(s.q(), shop, number, head, time.Now())
			written, err6 := state.WrittenCheck(s.q(), shop.ID, head)
			s.must(errors.Join(err1, err5, err6))
			for what, there := range map[string]bool{
				"state": pull != nil, "merge": facts.Intent != nil, "review": len(facts.Reviews) > 0, "click": len(facts.Signals) > 0, "failure": len(facts.Failures) > 0, "check run": written.RunID != 0,
			} {
				if there != (number == open) {
					s.Errorf("the %s pull request's %s: kept is %t", head, what, there)
				}
			}
		}
		if len(s.audit("")) != audited {
			s.Error("the audit was pruned")
		}
	})
}
