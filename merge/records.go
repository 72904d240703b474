package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
	"github.com/approvebot/approvebot/store"
)

// recordChange is what must happen to a pull request's records.
type recordChange struct {
	// void says why the live record no longer holds.
	void string
	// inherit and raise open a new record, the second with any votes that still stand.
	inherit, raise bool
	votes          []stored.Vote
	// refresh updates a record's wording.
	refresh bool
}

func (c recordChange) needed() bool { return c.void != "" || c.inherit || c.raise || c.refresh }

func (v *view) recordChange() (c recordChange) {
	record := v.record
	switch {
	case v.governing.Broken != "":
		// Nothing merges now, and mending a typo should not cost every approval.
		return c
	case record != nil && (record.State == desk.Executing || record.State == desk.Uncertain), v.intent != nil:
		return c
	case record != nil && record.Live():
		if c.void = v.whyVoid(record); c.void == "" {
			c.refresh = record.Title != v.pull.Title || record.Target.Repo != v.repo.Name || record.Target.Installation != v.repo.Installation ||
				v.verdict.Lane == desk.OperatorApprove && record.Verdict.Rationale != v.verdict.Rationale
			return c
		}
		if c.inherit = v.governing.Approvals.CarryOver && v.couldCarry(record); c.inherit {
			return c
		}
		if record.Key == v.key() {
			c.votes = v.standingVotes(record)
		}
	case v.current() != nil, v.rejected():
		return c
	}
	c.raise = v.kind != "" && v.verdict.Lane == desk.OperatorApprove && v.ci.State != checks.Red && !v.live.Draft && !v.held() && v.pause == nil
	return c
}

func (v *view) whyVoid(record *stored.Approval) string {
	then, now := record.Target, v.target()
	switch {
	case v.kind == "":
		return "The pull request is no longer approvebot's to merge."
	case then.Head != now.Head:
		return fmt.Sprintf("The head moved from %s to %s.", text.Short(then.Head), text.Short(now.Head))
	case then.Base != now.Base:
		return fmt.Sprintf("The base changed from %s to %s.", then.Base, now.Base)
	case record.Verdict.Revision != v.governing.Revision():
		return "The policy changed."
	case record.Key != v.key():
		return "The base branch moved, and approvals.pin_base is on."
	case v.verdict.Lane == desk.Deny, v.verdict.Lane == desk.AutoApprove && record.State == desk.Pending:
		return "The verdict changed: " + v.verdict.Rationale
	case len(v.standingVotes(record)) < len(record.Votes):
		return "An approver's review was dismissed, or now asks for changes."
	case record.Lines != "" && v.pull.Change.Lines != "" && record.Lines != v.pull.Change.Lines:
		return "The base was rewritten, so the same commit now changes other lines."
	}
	return ""
}

// standingVotes drops the votes of those who have since taken their review back or asked for changes.
func (v *view) standingVotes(record *stored.Approval) []stored.Vote {
	return slices.DeleteFunc(slices.Clone(record.Votes), func(vote stored.Vote) bool {
		if _, approves := v.standingReview(vote.By); vote.ReviewID != 0 && !approves {
			return true
		}
		return !vote.Token && slices.ContainsFunc(v.reviews, func(r *stored.Review) bool {
			return strings.EqualFold(r.Reviewer, vote.By) && !r.Approves && (r.ReceivedAt.After(vote.At) || vote.ReviewID != 0 && r.ID >= vote.ReviewID)
		})
	})
}

// couldCarry reports whether an approval of an earlier head covers this one: only the head
// differs, and it changes the same lines or is the same verified, clean bump.
func (v *view) couldCarry(record *stored.Approval) bool {
	then, now := record.Target, v.target()
	if v.kind != record.Kind || v.verdict.Lane != desk.OperatorApprove || record.State != desk.Approved || !v.now.Before(record.ExpiresAt) ||
		then.Head == now.Head || then.Base != now.Base || then.BaseCommit != now.BaseCommit || record.Verdict.Revision != v.governing.Revision() {
		return false
	}
	terms := v.terms()
	tookPart := func(vote stored.Vote) bool {
		return !vote.Token && (terms.OwnerOnly || names.Contains(terms.Excluded, vote.By))
	}
	if slices.ContainsFunc(record.Votes, tookPart) || len(v.standingVotes(record)) < len(record.Votes) {
		return false
	}
	change := v.pull.Change
	sameLines := change.Lines != "" && change.Lines == record.Lines
	sameBump := change.Bump != nil && record.Bump != nil && change.Bump.Key() != "" && change.Bump.Key() == record.Bump.Key() &&
		change.Scan != nil && len(change.Scan.Findings) == 0
	return sameLines || sameBump
}

func (v *view) draft() stored.Approval {
	draft := stored.Approval{
		Key: v.key(), Digest: v.key(), Subject: v.subject(), Kind: v.kind, Requester: v.request.Requester, Channel: "github",
		Target: v.target(), Title: v.pull.Title, URL: v.pull.URL, Request: v.request, Verdict: v.verdict, Terms: v.terms(),
		Reopened: v.reopened(), Task: v.repo.PullTask(v.pull.Number),
	}
	if change := v.pull.Change; change != nil {
		draft.Bump, draft.Lines = change.Bump, change.Lines
	}
	return draft
}

// keepRecords audits a verdict that changed, and brings the records in line with it, in one transaction.
func (p *pass) keepRecords(ctx context.Context) error {
	judged := p.kind != "" && p.governing.Broken == ""
	if !judged {
		p.pull.Request, p.pull.Verdict = nil, nil
		if !p.before.Managed {
			return nil
		}
		if err := p.readRecords(p.DB.Reader(ctx)); err != nil {
			return err
		}
	}
	changed, last := false, p.pull.Verdict
	if judged {
		request, verdict := p.standing()
		changed = last == nil || last.Lane != verdict.Lane || last.Reason != verdict.Reason || last.Rule != verdict.Rule || last.Revision != verdict.Revision
		p.pull.Request, p.pull.Verdict = &request, &verdict
	}
	overdue := p.record != nil && p.record.Live() && !p.now.Before(p.record.ExpiresAt)
	var events []hooks.Event
	if judged {
		events = p.standingEvents()
	}
	reopened := judged && len(p.lapsed) > 0
	if !changed && !overdue && !reopened && len(events) == 0 && !p.recordChange().needed() {
		return nil
	}
	err := p.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if changed {
			if err := p.auditVerdict(tx); err != nil {
				return err
			}
		}
		if p.record != nil {
			// Someone may have answered since it was read.
			if err := p.readRecords(tx); err != nil {
				return err
			}
			if p.record, err = approval.Current(tx, p.record.ID); err != nil {
				return err
			}
		}
		if err := p.applyRecordChange(tx, p.recordChange()); err != nil {
			return err
		}
		if reopened {
			if err := p.reopenHolds(tx); err != nil {
				return err
			}
		}
		for _, event := range events {
			if err := hooks.Fire(tx, p.governing.Effective, event); err != nil {
				return err
			}
		}
		return p.readRecords(tx)
	})
	if err != nil {
		// Otherwise the failure path would save it, and it would never be audited.
		p.pull.Verdict = last
	} else if changed {
		p.OnVerdict(p.pull.Verdict.Lane)
		p.log.Info("verdict", "lane", p.pull.Verdict.Lane, "reason", p.pull.Verdict.Reason, "rule", p.pull.Verdict.Rule, "head", p.pull.Head)
	}
	return err
}

func (p *pass) auditVerdict(tx *store.Tx) error {
	verdict := p.pull.Verdict
	if err := p.audit(tx, stored.ActionVerdict, stored.Detail{Reason: verdict.Reason, Text: verdict.Rationale, Request: p.pull.Request, Verdict: verdict}); err != nil {
		return err
	}
	// Saved now, so that a failure further on does not audit it twice.
	return p.saveInterim(tx)
}

func (v *view) audit(tx *store.Tx, action string, detail stored.Detail) error {
	detail.Target = v.target()
	return state.Audit(tx, stored.Entry{Action: action, Actor: stored.Self, Subject: v.subject(), Detail: detail})
}

func (p *pass) applyRecordChange(tx *store.Tx, c recordChange) (err error) {
	old := p.record
	if c.refresh {
		draft := p.draft()
		old.Title, old.URL, old.Target, old.Task = draft.Title, draft.URL, draft.Target, draft.Task
		if p.verdict.Lane == desk.OperatorApprove {
			old.Request, old.Verdict = draft.Request, draft.Verdict
		}
		return approval.Update(tx, old)
	}
	if c.void != "" {
		why := c.void
		if !c.inherit && p.kind != "" && p.couldCarry(old) {
			why += " The change is the same, so approvals.carry_over would have kept the approval."
		} else if !c.inherit && old.State == desk.Approved && old.Target.Head != p.pull.Head && !p.governing.Approvals.CarryOver {
			why += " With approvals.carry_over, an approval outlasts a rebase that changes nothing else."
		}
		if err := approval.Move(tx, old, desk.Superseded, reason.Superseded, why); err != nil {
			return err
		}
	}
	switch {
	case c.inherit:
		_, err = approval.Inherit(tx, p.draft(), old, fmt.Sprintf("The approval of commit %s covers %s, which makes the same change.", text.Short(old.Target.Head), text.Short(p.pull.Head)))
	case c.raise:
		draft := p.draft()
		if len(c.votes) < draft.Terms.Count {
			draft.Votes = c.votes
		}
		var raised *stored.Approval
		if raised, err = approval.Open(tx, draft); err == nil {
			err = hooks.Raised(tx, p.governing.Effective, raised)
		}
	}
	return err
}
