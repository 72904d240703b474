package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// How long a request waits for an answer.
const (
	pendingPull  = 30 * 24 * time.Hour
	pendingOther = 24 * time.Hour
	// idLength leaves room for a verb in a button's 20 characters.
	idLength = 16
)

var self = Actor{Login: stored.Self}

// Raise puts a request in the inbox, or returns the record that its key already has.
// Only a superseded record makes way for a new one. The caller has removed secrets.
// Subject defaults to the key, Uses to 1, and ExpiresAt to the kind's waiting time.
func Raise(tx *store.Tx, draft stored.Approval) (a *stored.Approval, created bool, err error) {
	known, err := state.ApprovalByKey(tx, draft.Key)
	if err != nil {
		return nil, false, err
	}
	if known != nil && known.State != desk.Superseded {
		return known, false, expire(tx, known)
	}
	a, err = Open(tx, draft)
	return a, true, err
}

// Open inserts a record whatever came before it, for a caller that has looked at the subject's history itself.
func Open(tx *store.Tx, draft stored.Approval) (*stored.Approval, error) {
	return &draft, insert(tx, &draft, desk.Pending, self, draft.Verdict.Reason, draft.Verdict.Rationale)
}

// Inherit opens a record that starts with an approved one's votes and expiry.
func Inherit(tx *store.Tx, draft stored.Approval, from *stored.Approval, why string) (*stored.Approval, error) {
	draft.Votes, draft.ExpiresAt, draft.CarriedFrom = from.Votes, from.ExpiresAt, from.ID
	return &draft, insert(tx, &draft, desk.Approved, self, reason.CarriedOver, why)
}

// OpenUncertain opens a record for an action that needed no approval and whose outcome a person must settle.
func OpenUncertain(tx *store.Tx, draft stored.Approval, why string) (*stored.Approval, error) {
	return &draft, insert(tx, &draft, desk.Uncertain, self, reason.Uncertain, why)
}

func insert(tx *store.Tx, a *stored.Approval, in desk.State, actor Actor, code reason.Code, why string) error {
	if a.Verdict.Lane != desk.OperatorApprove {
		return fmt.Errorf("the inbox takes only the operator lane, not %q", a.Verdict.Lane)
	}
	a.ID, a.Seq, a.State, a.Used = strings.ToLower(rand.Text()[:idLength]), 0, in, 0
	a.Subject, a.Uses, a.CreatedAt = cmp.Or(a.Subject, a.Key), max(a.Uses, 1), clock.Now().UTC()
	a.Note = nil
	if in != desk.Pending || a.Reopens != "" {
		a.Note = &stored.Note{By: actor.Login, Reason: code, Text: why}
	}
	if a.ExpiresAt.IsZero() {
		a.ExpiresAt = a.CreatedAt.Add(pendingOther)
		if a.Kind == desk.KindSelfMerge || a.Kind == desk.KindQueuedMerge || a.Kind == stored.KindHook {
			a.ExpiresAt = a.CreatedAt.Add(pendingPull)
		}
	}
	return save(tx, a, "approval_"+string(in), actor, code, why)
}

// Current reads a record in a transaction, applying a deadline that has passed.
func Current(tx *store.Tx, id string) (*stored.Approval, error) {
	a, err := find(tx, id)
	if err != nil {
		return nil, err
	}
	return a, expire(tx, a)
}

// Move changes the state of a record that was read in this transaction, on approvebot's own account.
func Move(tx *store.Tx, a *stored.Approval, next desk.State, code reason.Code, why string) error {
	return move(tx, a, next, self, code, why)
}

// Update saves a record whose title, verdict or task has changed while what it binds has not.
func Update(tx *store.Tx, a *stored.Approval) error { return state.SaveApproval(tx, a) }

func move(tx *store.Tx, a *stored.Approval, next desk.State, actor Actor, code reason.Code, why string) error {
	if !a.State.CanBecome(next) {
		return fmt.Errorf("record %s is %s and cannot become %s", a.ID, a.State, next)
	}
	a.State, a.Note = next, &stored.Note{By: actor.Login, Reason: code, Text: why}
	return save(tx, a, "approval_"+string(next), actor, code, why)
}

func save(tx *store.Tx, a *stored.Approval, action string, actor Actor, code reason.Code, why string) error {
	a.UpdatedAt = clock.Now().UTC()
	detail := stored.Detail{Reason: code, Text: why, Channel: actor.Channel, Target: a.Target, Digest: a.Digest}
	if a.Seq == 0 {
		detail.Verdict = &a.Verdict
	}
	if err := state.SaveApproval(tx, a); err != nil {
		return err
	}
	if deadline := a.Deadline(); !deadline.IsZero() {
		if err := tx.Wake(store.Task{Key: stored.TaskExpire, Due: deadline}); err != nil {
			return err
		}
	}
	return state.Audit(tx, stored.Entry{Action: action, Actor: actor.Login, Subject: a.Subject, Approval: a.ID, Detail: detail})
}

func wake(tx *store.Tx, a *stored.Approval, priority store.Priority) error {
	if a.Task.Key == "" {
		return nil
	}
	return tx.Wake(state.Task(a.Task, priority))
}

func expire(tx *store.Tx, a *stored.Approval) error {
	if deadline := a.Deadline(); deadline.IsZero() || clock.Now().Before(deadline) {
		return nil
	}
	next, code, why, priority := desk.Expired, reason.Expired, "Nobody answered in time.", store.Normal
	switch a.State {
	case desk.Approved:
		why, priority = "The approval ran out before it was used.", store.Stop
	case desk.Executing:
		next, code, why = desk.Uncertain, reason.Uncertain, "It was started, and no outcome was reported."
	default:
	}
	if err := Move(tx, a, next, code, why); err != nil {
		return err
	}
	return wake(tx, a, priority)
}

// Expire is the task that applies deadlines. It sleeps until the next one.
func (in *Inbox) Expire(ctx context.Context, _ store.Task) (again store.Again, err error) {
	const batch = 100
	err = in.DB.Write(ctx, func(tx *store.Tx) error {
		overdue, earliest, err := state.OverdueApprovals(tx, clock.Now(), batch)
		again.At = earliest
		for _, a := range overdue {
			if err == nil {
				err = expire(tx, a)
			}
		}
		return err
	})
	return again, err
}
