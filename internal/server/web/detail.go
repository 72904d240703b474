package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// detailPage shows a record, or a pull request with its current record if it has one.
type detailPage struct {
	frame
	URL, State string
	Target     stored.Target
	Record     *stored.Approval
	Request    *desk.Request
	// Change is set for a merge, and Call for any other request.
	Change   *change
	Call     *call
	Findings []desk.Finding

	// Status is what it waits for, or how it ended.
	Status         stored.Status
	Retry          *view.Retry
	Notice, Waives string
	// Newer is the id of the record that has taken this one's place.
	Newer   string
	Holds   []*stored.Approval
	Buttons buttons

	Verdict *desk.Verdict
	Today   *today
	Unmet   []desk.Unmet
	// Member is set for those who may follow links to hooks' items, and see History.
	Member  bool
	History []event
}

// buttons are those that the viewer may press, and that can work.
type buttons struct {
	Approve, Reject, Revoke, AskAgain, Settle bool
	// WhyNot explains a button that is missing.
	WhyNot string
}

// Any reports whether there is a button.
func (b buttons) Any() bool { return b.Approve || b.Reject || b.Revoke || b.AskAgain || b.Settle }

// event is a row of the audit.
type event struct {
	store.AuditRow
	Detail stored.Detail
}

func eventOf(row store.AuditRow) (e event, err error) {
	e.AuditRow = row
	if err := json.Unmarshal(row.Data, &e.Detail); err != nil {
		return e, err
	}
	if verdict := e.Detail.Verdict; e.Detail.Text == "" && verdict != nil {
		e.Detail.Text = verdict.Rationale
	}
	return e, nil
}

func (v *visit) visibleRecord() (*stored.Approval, access, error) {
	record, err := state.ApprovalByID(v.q, v.r.PathValue("id"))
	if err != nil || record == nil {
		return nil, access{}, cmp.Or[error](err, errNotVisible)
	}
	can, err := v.accessTo(record.Target.RepoID)
	if err != nil || !can.sees(record.Target.RepoID, record.Kind) {
		return nil, can, cmp.Or[error](err, errNotVisible)
	}
	return record, can, nil
}

func (v *visit) showRecord() error {
	record, can, err := v.visibleRecord()
	if err != nil {
		return err
	}
	facts, err := v.reader.RecordFacts(record)
	if err != nil {
		return err
	}
	page := detailPage{URL: record.URL, State: string(record.State), Target: record.Target, Request: &record.Request, Verdict: &record.Verdict}
	page.Title, page.Section = heading(record), "inbox"
	latest, err := state.LatestApproval(v.q, record.Subject)
	if err != nil {
		return err
	}
	if latest != nil && latest.ID != record.ID {
		page.Newer = latest.ID
	}
	if isMerge(record.Kind) {
		page.Change = changeOf(record.Target.Head, record.Bump, facts.Pull)
	} else {
		page.Call = callOf(record)
	}
	return v.finishDetail(page, facts, can, store.AuditFilter{Approval: record.ID})
}

func (v *visit) showPull() error {
	number, err := strconv.ParseUint(v.r.PathValue("number"), 10, 31)
	if err != nil {
		return errNotVisible
	}
	known, err := state.RepoByAnyName(v.q, text.Plain(v.r.PathValue("owner")+"/"+v.r.PathValue("name")))
	if err != nil || known == nil {
		return cmp.Or[error](err, errNotVisible)
	}
	can, err := v.accessTo(known.ID)
	if err != nil || !can.reads(known.ID) {
		return cmp.Or[error](err, errNotVisible)
	}
	repo, err := v.reader.Repo(known.ID)
	if err != nil {
		return err
	}
	facts, err := v.reader.PullFacts(repo, int(number))
	if err != nil {
		return err
	}
	page := detailPage{State: pullState(facts.Pull), Target: repo.Target()}
	page.Target.Number, page.Section = int(number), "pulls"
	if pull := facts.Pull; pull != nil {
		page.Title, page.URL, page.Request, page.Verdict = pull.Title, pull.URL, pull.Request, pull.Verdict
		page.Target.Head, page.Target.Base, page.Change = pull.Head, pull.Base, changeOf(pull.Head, nil, pull)
		// An earlier head's record is of no account, unless it is a rejection that still holds.
		if a := facts.Record; a != nil && (a.Target.Head != pull.Head || a.State == desk.Superseded) && !facts.CanAskAgain() {
			facts.Record = nil
		}
	}
	page.Title = cmp.Or(page.Title, page.Target.String())
	return v.finishDetail(page, facts, can, store.AuditFilter{Subject: stored.PullSubject(repo.ID, int(number))})
}

func pullState(pull *stored.Pull) string {
	switch {
	case pull == nil:
		return "unread"
	case pull.Merged:
		return "merged"
	case pull.Open:
		return "open"
	}
	return "closed"
}

func (v *visit) finishDetail(page detailPage, facts view.Facts, can access, history store.AuditFilter) (err error) {
	if page.frame, err = v.countedFrame(page.Title, page.Section, can); err != nil {
		return err
	}
	if err := facts.AddEstimate(v.r.Context(), v.Limiter, page.Target.Number); err != nil {
		return err
	}
	page.Target.Repo = cmp.Or(facts.Repo.Name, page.Target.Repo)
	page.Pauses = slices.DeleteFunc(page.Pauses, func(p pauseView) bool { return !p.Covers(page.Target) })
	page.describe(can.filter(facts))
	if page.Change != nil && !page.Change.Outdated {
		page.Change.Releases, err = fleet.Evidence(v.q, page.Target.RepoID, page.Target.Number, v.visibleTo(lookupsForEvidence, &page.Change.Partial))
		if err != nil {
			return err
		}
	}
	if page.Record != nil {
		page.Buttons = can.buttons(facts, page.Newer == "")
	}
	if page.Member = can.member(page.Target.RepoID); page.Member {
		err = store.EachAudit(v.q, history, func(row store.AuditRow) error {
			e, err := eventOf(row)
			page.History = append(page.History, e)
			return err
		})
	}
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "detail", page)
}

// describe takes facts that were filtered for the viewer.
func (p *detailPage) describe(facts view.Facts) {
	p.Record, p.Status = facts.Record, facts.Why()
	p.Status.Text, p.Waives = splitWaiver(p.Status.Text, p.Record)
	if p.Record != nil && (p.Record.State == desk.Approved || p.Record.State == desk.Executing) {
		p.Refresh = soonSeconds
	}
	if p.Request != nil && p.Verdict != nil {
		p.Today, p.Findings = new(todayUnder(facts.Repo.Governing, *p.Request, *p.Verdict)), view.Findings(p.Request)
	}
	pull := facts.Pull
	if pull != nil && pull.Open && pull.Head == p.Target.Head && p.Newer == "" {
		p.Notice, p.Holds, p.Unmet = pull.Notice, facts.Holds(), facts.Unmet()
	}
	// A task that is merely due says nothing, and neither does one that tidies up after the end.
	if retry := facts.Retry; retry != nil && p.Status.Reason != reason.Merged && p.Status.Reason != reason.Closed && (retry.Failures > 0 || retry.At.After(clock.Now())) {
		p.Retry = retry
	}
}

// AsksPerson reports whether an approval is all that it waits for.
func (p detailPage) AsksPerson() bool {
	return p.Record != nil && p.Record.State == desk.Pending && p.Status.Reason == p.Record.Verdict.Reason
}

func (a access) buttons(facts view.Facts, latest bool) buttons {
	record := facts.Record
	b := buttons{
		Reject: record.State == desk.Pending, Revoke: record.State == desk.Approved || approval.ClaimedWindow(record),
		AskAgain: latest && facts.CanAskAgain(), Settle: record.State == desk.Uncertain,
	}
	switch {
	case b.Any() && !a.decides(facts):
		return buttons{WhyNot: "Acting on this takes the " + string(record.Terms.Role) + " role in " + record.Target.Repo + ", while the App is installed there."}
	case b.Reject:
		b.WhyNot = a.whyNotApprove(record)
		b.Approve = b.WhyNot == ""
	}
	return b
}
