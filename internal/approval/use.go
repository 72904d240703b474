package approval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// The use of an approval, for merges, tool calls, plans and deployments alike.

// Recheck asks GitHub about a record's approvers just before it is used, and revokes it if one has lost the role.
func (in *Inbox) Recheck(ctx context.Context, a *stored.Approval) (passed bool, err error) {
	for _, vote := range a.Votes {
		err := in.Authorize(ctx, Actor{Login: vote.By, Token: vote.Token}, a.Target, a.Terms)
		if refusal, lost := errors.AsType[*reason.Refusal](err); lost {
			return false, in.DB.Write(ctx, func(tx *store.Tx) error {
				return Advance(tx, a.ID, desk.Revoked, reason.ApproverLostRole, "An approver no longer has the right to approve. "+refusal.Text)
			})
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// Begin spends one use of an approval, just before acting on it. The kill switch is checked here.
// reportBy is when silence makes the outcome uncertain; it is zero if the caller settles that itself.
func Begin(tx *store.Tx, a *stored.Approval, reportBy time.Time) error {
	if err := NotPaused(tx, a.Target); err != nil {
		return err
	}
	if a.State != desk.Approved || a.Used >= a.Uses {
		return reason.WrongState.Refuse("Nothing was started: %s.", Outcome(a))
	}
	a.Used, a.ReportBy = a.Used+1, reportBy
	return Move(tx, a, desk.Executing, reason.Approved, fmt.Sprintf("Use %d of %d has begun.", a.Used, a.Uses))
}

// Finish records that an execution was done. A record with uses left is approved again.
func Finish(tx *store.Tx, a *stored.Approval, what string) error {
	if a.State == desk.Executing && a.Used < a.Uses {
		return Move(tx, a, desk.Approved, reason.Executed, what)
	}
	return Move(tx, a, desk.Executed, reason.Executed, what)
}

// Undo gives back the use of an execution that provably did not happen.
func Undo(tx *store.Tx, a *stored.Approval, why string) error {
	a.Used--
	return Move(tx, a, desk.Approved, reason.NotDone, why)
}

// Advance takes a record to a state if it can still get there, and otherwise leaves it. Executing begins a
// use, and refuses if it cannot. Approved gives one back. Executed and Failed end one.
func Advance(tx *store.Tx, id string, to desk.State, code reason.Code, why string) error {
	a, err := Current(tx, id)
	if err != nil {
		return err
	}
	if a.State == desk.Approved && (to == desk.Executed || to == desk.Failed) {
		// It stayed open to revocation until now, as in a merge queue.
		a.Used++
		if err := Move(tx, a, desk.Executing, code, why); err != nil {
			return err
		}
	}
	switch {
	case to == desk.Executing:
		return Begin(tx, a, time.Time{})
	case !a.State.CanBecome(to) || to == desk.Approved && a.State != desk.Executing:
		return nil
	case to == desk.Approved:
		return Undo(tx, a, why)
	case to == desk.Executed:
		return Finish(tx, a, why)
	}
	return Move(tx, a, to, code, why)
}
