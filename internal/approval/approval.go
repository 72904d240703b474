// Package approval owns the life of an approval record. The button, reviews, the
// web, the API and the command line all decide through the functions here.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const maxNote = 1000

// Inbox applies people's answers to records.
//
// Its methods refuse with a *reason.Refusal. When the refusal is about the
// record's state, the record comes with it. Any other error is worth a retry.
type Inbox struct {
	DB        *store.DB
	Directory Directory
	Server    *config.Server
}

// Decision is an approver's answer.
type Decision string

// The decisions.
const (
	Approve Decision = "approve"
	Reject  Decision = "reject"
)

// Answer is a decision on one record, named by its id.
type Answer struct {
	ID       string
	Decision Decision
	Note     string
	// ReviewID is set when the answer is a review on GitHub.
	ReviewID int64
}

// Resolve approves or rejects a pending record. A second decision changes nothing and gets the first one's outcome.
func (in *Inbox) Resolve(ctx context.Context, actor Actor, answer Answer) (*stored.Approval, error) {
	if err := answer.Decision.check(); err != nil {
		return nil, err
	}
	return in.change(ctx, actor, answer.ID, func(tx *store.Tx, a *stored.Approval) (*stored.Approval, error) {
		if a.State != desk.Pending {
			return a, reason.AlreadyDecided.Refuse("Nothing was changed: %s.", Outcome(a))
		}
		if answer.Decision == Reject {
			return a, move(tx, a, desk.Rejected, actor, reason.Rejected, said(actor, "rejected it", answer.Note))
		}
		return a, vote(tx, a, actor, answer)
	})
}

func (d Decision) check() error {
	if d != Approve && d != Reject {
		return reason.InvalidRequest.Refuse(`Nothing was decided: the decision must be "approve" or "reject".`)
	}
	return nil
}

func vote(tx *store.Tx, a *stored.Approval, actor Actor, answer Answer) error {
	if err := notOwnRequest(a, actor); err != nil {
		return err
	}
	if slices.ContainsFunc(a.Votes, actor.cast) {
		return reason.AlreadyApproved.Refuse("Nothing was changed: %s has already approved. It needs %d more from others.", actor.Login, a.Terms.Count-len(a.Votes))
	}
	now := clock.Now().UTC()
	a.Votes = append(a.Votes, stored.Vote{By: actor.Login, Token: actor.Token, Channel: actor.Channel, ReviewID: answer.ReviewID, Bulk: actor.inBulk, At: now})
	what := said(actor, "approved it", answer.Note)
	if len(a.Votes) < a.Terms.Count {
		return save(tx, a, "approval_vote", actor, reason.Approved, what)
	}
	a.ExpiresAt = now.Add(a.Terms.Lasts)
	if err := move(tx, a, desk.Approved, actor, reason.Approved, what); err != nil || a.Kind != stored.KindHook {
		return err
	}
	// All that a hook's item does is hold, so approving it is the end of it.
	if err := Move(tx, a, desk.Executing, reason.Approved, what); err != nil {
		return err
	}
	return Move(tx, a, desk.Executed, reason.Executed, what)
}

// Revoke withdraws an approval at once. It needs the approver's role and nobody's consent.
func (in *Inbox) Revoke(ctx context.Context, actor Actor, id, note string) (*stored.Approval, error) {
	return in.change(ctx, actor, id, func(tx *store.Tx, a *stored.Approval) (*stored.Approval, error) {
		if !a.Live() && !ClaimedWindow(a) {
			return a, reason.WrongState.Refuse("Nothing was revoked: %s.", Outcome(a))
		}
		return a, revoke(tx, a, actor, said(actor, "revoked it", note))
	})
}

// ClaimedWindow reports a maintenance window in use. Unlike any other claim it goes on permitting calls, so it can be revoked.
func ClaimedWindow(a *stored.Approval) bool {
	return a.State == desk.Executing && a.Kind == details.MaintenanceWindow
}

func revoke(tx *store.Tx, a *stored.Approval, actor Actor, why string) error {
	if ClaimedWindow(a) {
		if err := move(tx, a, desk.Approved, actor, reason.Revoked, "The claim is ended, so that the window can be revoked."); err != nil {
			return err
		}
	}
	return move(tx, a, desk.Revoked, actor, reason.Revoked, why)
}

// CanAskAgain reports whether a record ended in a way that an approver can reopen.
func CanAskAgain(a *stored.Approval) bool {
	return slices.Contains([]desk.State{desk.Rejected, desk.Revoked, desk.Expired, desk.Failed}, a.State)
}

// AskAgain opens a new record after a rejection, revocation, expiry or failure, and returns the new one.
func (in *Inbox) AskAgain(ctx context.Context, actor Actor, id string) (*stored.Approval, error) {
	return in.change(ctx, actor, id, func(tx *store.Tx, ended *stored.Approval) (*stored.Approval, error) {
		latest, err := state.LatestApproval(tx, ended.Subject)
		switch {
		case err != nil:
			return nil, err
		case latest.Reopens == ended.ID:
			return latest, nil
		case latest.ID != ended.ID:
			return ended, reason.WrongState.Refuse("Nothing was reopened: record %s has taken the place of %s. Answer that one.", latest.ID, ended.ID)
		case !CanAskAgain(ended):
			return ended, reason.WrongState.Refuse("Nothing was reopened: %s.", Outcome(ended))
		}
		if over, err := isOver(tx, ended); err != nil || over {
			return ended, cmp.Or[error](err, reason.WrongState.Refuse("Nothing was reopened: what record %s was about has ended. Reopen the pull request, or run the deployment again.", ended.ID))
		}
		again := *ended
		again.Votes, again.CarriedFrom, again.Reopens, again.Reopened = nil, "", ended.ID, true
		again.ExpiresAt, again.ReportBy = time.Time{}, time.Time{}
		return &again, insert(tx, &again, desk.Pending, actor, reason.AskedAgain, said(actor, "asked again", ""))
	})
}

// isOver reports whether a record's pull request is closed, or GitHub has had the answer about its deployment.
func isOver(q store.Querier, a *stored.Approval) (bool, error) {
	if a.Target.RunID != 0 {
		deployment, err := state.FindDeployment(q, a.Subject)
		return deployment != nil && deployment.Closed, err
	}
	pull, err := state.FindPullSummary(q, a.Target.RepoID, a.Target.Number)
	return pull != nil && !pull.Open, err
}

// Settle ends an uncertain record with what a person found: the action was done, or was not.
func (in *Inbox) Settle(ctx context.Context, actor Actor, id string, done bool, note string) (*stored.Approval, error) {
	return in.change(ctx, actor, id, func(tx *store.Tx, a *stored.Approval) (*stored.Approval, error) {
		switch {
		case a.State != desk.Uncertain:
			return a, reason.WrongState.Refuse("Nothing was settled: %s.", Outcome(a))
		case done:
			return a, move(tx, a, desk.Executed, actor, reason.Executed, said(actor, "found that it was done", note))
		}
		return a, move(tx, a, desk.Failed, actor, reason.NotDone, said(actor, "found that it was not done", note))
	})
}

// change checks the actor with GitHub, then applies step to the record as it stands in the transaction.
func (in *Inbox) change(ctx context.Context, actor Actor, id string, step func(*store.Tx, *stored.Approval) (*stored.Approval, error)) (*stored.Approval, error) {
	a, err := find(in.DB.Reader(ctx), id)
	if err != nil {
		return nil, err
	}
	if err := in.Authorize(ctx, actor, a.Target, a.Terms); err != nil {
		return nil, err
	}
	var refusal *reason.Refusal
	err = in.DB.Write(ctx, func(tx *store.Tx) error {
		current, err := Current(tx, id)
		if err != nil {
			return err
		}
		// A refusal changes nothing itself, and must not undo an expiry that was noticed on the way.
		if a, err = step(tx, current); errors.As(err, &refusal) {
			return nil
		}
		if err != nil {
			return err
		}
		if a.State == desk.Revoked {
			return wake(tx, a, store.Stop)
		}
		return wake(tx, a, actor.urgency())
	})
	switch {
	case err != nil:
		return nil, err
	case refusal != nil:
		return a, refusal
	}
	return a, nil
}

func find(q store.Querier, id string) (*stored.Approval, error) {
	a, err := state.ApprovalByID(q, id)
	if err == nil && a == nil {
		return nil, reason.UnknownApproval.Refuse("Nothing was changed: there is no record %q. List the approvals to find its id.", text.Clip(id, 40))
	}
	return a, err
}

// Outcome says how a record stands, as a clause.
func Outcome(a *stored.Approval) string {
	outcome := fmt.Sprintf("record %s is %s", a.ID, a.State)
	if a.Note != nil {
		outcome += " (" + strings.TrimSuffix(a.Note.Text, ".") + ")"
	}
	return outcome
}

func said(actor Actor, what, note string) string {
	if note = strings.TrimSpace(note); note != "" {
		return fmt.Sprintf("%s %s: %s", actor.Login, what, clean(note))
	}
	return actor.Login + " " + what + "."
}

// clean makes a person's note safe to store.
func clean(note string) string { return text.Clip(text.Plain(scan.Redact(note)), maxNote) }
