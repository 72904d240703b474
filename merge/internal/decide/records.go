package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
)

// sortRecords finds the newest record for the merge, and a hook's item that holds it.
func (e *evaluation) sortRecords() {
	all := e.Facts.Records
	for i, record := range all {
		switch {
		case record.Subject == e.subject():
			e.record, e.previous = record, e.record
		case record.Kind != stored.KindHook || record.State == desk.Executed:
		case slices.ContainsFunc(all[i+1:], func(later *stored.Approval) bool { return later.Subject == record.Subject }):
		case record.State == desk.Superseded:
			e.lapsed = append(e.lapsed, record)
		default:
			e.hold = record
		}
	}
}

func (e *evaluation) recordByID(id string) *stored.Approval {
	if i := slices.IndexFunc(e.Facts.Records, func(a *stored.Approval) bool { return a.ID == id }); i >= 0 {
		return e.Facts.Records[i]
	}
	return nil
}

// moveRecord does nothing for a merge that had no record.
func (e *evaluation) moveRecord(id string, to desk.State, why stored.Status) {
	if id != "" {
		e.change(MoveRecord{ID: id, To: to, Why: why})
	}
}

// keepRecords audits a verdict that changed, and brings the records and hooks in line with it.
func (e *evaluation) keepRecords() *Decision {
	e.auditVerdict()
	before := len(e.changes)
	if e.record != nil && e.record.Live() && !e.Now.Before(e.record.ExpiresAt) {
		e.moveRecord(e.record.ID, desk.Expired, stored.Status{})
	} else if e.policy.Broken == "" && e.Facts.Intent == nil {
		e.alignRecord()
	}
	if e.judged() {
		for _, item := range e.lapsed {
			// Closing and reopening a pull request must not lift a hook's hold.
			again := *item
			again.Votes, again.Reopens, again.ExpiresAt = nil, "", time.Time{}
			e.change(ReopenHold{Item: again})
		}
		e.announce()
	}
	if len(e.changes) > before {
		return e.then(Reload{})
	}
	return nil
}

func (e *evaluation) auditVerdict() {
	last := e.pull.Verdict
	if e.pull.Request, e.pull.Verdict = nil, nil; !e.judged() {
		return
	}
	request, verdict := e.standingVerdict()
	e.pull.Request, e.pull.Verdict = &request, &verdict
	if last == nil || last.Lane != verdict.Lane || last.Reason != verdict.Reason || last.Rule != verdict.Rule || last.Revision != verdict.Revision {
		e.audit(stored.ActionVerdict, stored.Detail{Reason: verdict.Reason, Text: verdict.Rationale, Request: &request, Verdict: &verdict})
	}
}

// alignRecord voids, carries over, rewords or raises the record.
func (e *evaluation) alignRecord() {
	record, draft := e.record, e.draft()
	switch {
	case record == nil:
	case record.Live() && e.whyVoid() == "":
		e.reword(*record, draft)
		return
	case record.Live():
		why, carries := e.whyVoid(), e.couldCarry(record)
		inherits := carries && e.policy.Approvals.CarryOver
		if carries && !inherits {
			why += " The change is the same, so approvals.carry_over would have kept the approval."
		} else if record.State == desk.Approved && record.Target.Head != e.pull.Head && !e.policy.Approvals.CarryOver {
			why += " With approvals.carry_over, an approval outlasts a rebase that changes nothing else."
		}
		if e.moveRecord(record.ID, desk.Superseded, stored.Status{Reason: reason.Superseded, Text: why}); inherits {
			draft.Shown = record.Shown
			e.change(OpenRecord{Draft: draft, From: record,
				Why: fmt.Sprintf("The approval of commit %s covers %s, which makes the same change.", text.Short(record.Target.Head), text.Short(e.pull.Head))})
			return
		}
		if votes := e.standingVotes(record); record.Key == draft.Key && record.Terms.SameApprovers(draft.Terms) && len(votes) < draft.Terms.Count && e.unshown(record) == "" {
			draft.Votes = votes
		}
	case record.State == desk.Executing, record.State == desk.Uncertain, e.current() != nil, e.rejected():
		return
	}
	if e.verdict.Lane == desk.OperatorApprove && e.ci.State != checks.Red && !e.live.Draft && !e.held() && e.pause() == nil && !e.releases.Looking && !e.verdictAwaitsCI() {
		e.change(OpenRecord{Draft: draft})
	}
}

func (e *evaluation) reword(record, draft stored.Approval) {
	reasoned := e.verdict.Lane == desk.OperatorApprove
	if record.Title == draft.Title && record.Target == draft.Target && (!reasoned || record.Verdict.Rationale == draft.Verdict.Rationale) {
		return
	}
	if record.Title, record.URL, record.Target, record.Task = draft.Title, draft.URL, draft.Target, draft.Task; reasoned {
		record.Request, record.Verdict = draft.Request, draft.Verdict
	}
	e.change(RewordRecord{Record: record})
}

// whyVoid says why the newest record, if it is live, no longer holds.
func (e *evaluation) whyVoid() string {
	if e.record.Live() && e.kind == "" {
		return "The pull request is no longer approvebot's to merge."
	}
	if why := e.record.WhyVoid(e.draft(), e.policy.Broken != ""); why != "" || !e.record.Live() {
		return why
	}
	if len(e.standingVotes(e.record)) < len(e.record.Votes) {
		return "An approver's review was dismissed, or now asks for changes."
	}
	return e.unshown(e.record)
}

// standingVotes drops the votes of those who have since taken their review back or asked for changes.
func (e *evaluation) standingVotes(record *stored.Approval) []stored.Vote {
	return slices.DeleteFunc(slices.Clone(record.Votes), func(vote stored.Vote) bool {
		if _, approves := e.standingReview(vote.By); vote.ReviewID != 0 && !approves {
			return true
		}
		return !vote.Token && slices.ContainsFunc(e.Facts.Reviews, func(r *stored.Review) bool {
			return strings.EqualFold(r.Reviewer, vote.By) && !r.Approves && (r.ReceivedAt.After(vote.At) || vote.ReviewID != 0 && r.ID >= vote.ReviewID)
		})
	})
}

// couldCarry reports whether an approval of an earlier head covers this one: only the head
// differs, and it changes the same lines or is the same verified, clean bump.
func (e *evaluation) couldCarry(record *stored.Approval) bool {
	then, now := record.Target, e.target()
	if e.kind != record.Kind || e.verdict.Lane != desk.OperatorApprove || record.State != desk.Approved ||
		then.Head == now.Head || then.Base != now.Base || then.BaseCommit != now.BaseCommit || record.Verdict.Revision != e.revision() {
		return false
	}
	terms := e.terms()
	tookPart := func(vote stored.Vote) bool {
		return !vote.Token && (terms.OwnerOnly || names.Contains(terms.Excluded, vote.By))
	}
	if !record.Terms.SameApprovers(terms) || slices.ContainsFunc(record.Votes, tookPart) || len(e.standingVotes(record)) < len(record.Votes) || e.unshown(record) != "" {
		return false
	}
	change := e.pull.Change
	sameLines := change.Lines != "" && change.Lines == record.Lines
	sameBump := change.Bump != nil && record.Bump != nil && record.Bump.Covers(*change.Bump) &&
		change.Scan != nil && len(change.Scan.Findings) == 0
	return sameLines || sameBump
}

func (e *evaluation) draft() stored.Approval {
	key := e.key()
	draft := stored.Approval{
		Key: key, Digest: key, Subject: e.subject(), Kind: e.kind, Requester: e.request.Requester, Channel: "github",
		Target: e.target(), Title: e.pull.Title, URL: e.pull.URL, Request: e.request, Verdict: e.verdict, Terms: e.terms(),
		Shown: e.releases.Shows, Recall: e.recalled(), Reopened: e.reopened(), Task: e.Repo.PullTask(e.pull.Number),
	}
	if change := e.pull.Change; change != nil {
		draft.Bump, draft.Lines = change.Bump, change.Lines
	}
	return draft
}
