package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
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
	Verdict    *desk.Verdict
	Today      *today
	CI         ciBadge
	Arguments  []argument
	Findings   []desk.Finding
	Unmet      []desk.Unmet

	// Status is what it waits for, or how it ended.
	Status stored.Status
	Retry  *view.Retry
	Notice string
	// Newer is the id of the record that has taken this one's place.
	Newer   string
	Holds   []*view.Approval
	Buttons buttons

	// Member is set for those who may see History and the causes of failures.
	Member  bool
	History []event
}

// buttons are those that the viewer's role and the record's state allow.
type buttons struct {
	Approve, Reject, Revoke, AskAgain, Settle bool
	// WhyNot explains a button that is missing.
	WhyNot string
}

// Any reports whether there is a button.
func (b buttons) Any() bool { return b.Approve || b.Reject || b.Revoke || b.AskAgain || b.Settle }

type argument struct{ Name, Value string }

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
	return v.recordPage(record, can, nil)
}

// recordPage shows a record, with the refusal of what was just tried on it, if any.
func (v *visit) recordPage(record *stored.Approval, can access, refusal *reason.Refusal) error {
	detail, err := view.NewReader(v.q, v.Policies).Detail(record)
	if err != nil {
		return err
	}
	page := detailPage{
		frame: frame{Title: heading(record), Refusal: refusal}, URL: record.URL, State: string(record.State), Target: record.Target,
		Record: record, Request: &record.Request, Verdict: &record.Verdict, Retry: detail.Retry,
	}
	switch {
	case record.State == desk.Pending:
		page.Status = stored.Status{Reason: record.Verdict.Reason, Text: record.Verdict.Rationale}
	case detail.Waiting != nil:
		page.Status = *detail.Waiting
	case record.Note != nil:
		page.Status = stored.Status{Reason: record.Note.Reason, Text: record.Note.Text}
	}
	latest, err := state.LatestApproval(v.q, record.Subject)
	if err != nil {
		return err
	}
	if latest != nil && latest.ID != record.ID {
		page.Newer = latest.ID
	}
	if record.Subject == stored.PullSubject(record.Target.RepoID, record.Target.Number) && page.Newer == "" {
		why, err := view.NewReader(v.q, v.Policies).Explain(v.r.Context(), v.Limiter, record.Target.Repo, record.Target.Number)
		if err != nil {
			return err
		}
		if why.Head == record.Target.Head {
			page.explain(why)
		}
	}
	return v.finishDetail(page, can, store.AuditFilter{Approval: record.ID})
}

func (v *visit) showPull() error {
	number, err := strconv.ParseUint(v.r.PathValue("number"), 10, 31)
	if err != nil {
		return errNotVisible
	}
	repo, err := state.RepoByName(v.q, text.Plain(v.r.PathValue("owner")+"/"+v.r.PathValue("name")))
	if err != nil || repo == nil {
		return cmp.Or[error](err, errNotVisible)
	}
	can, err := v.accessTo(repo.ID)
	if err != nil || !can.sees(repo.ID, desk.KindQueuedMerge) {
		return cmp.Or[error](err, errNotVisible)
	}
	why, err := view.NewReader(v.q, v.Policies).Explain(v.r.Context(), v.Limiter, repo.Name, int(number))
	if err != nil {
		return err
	}
	page := detailPage{URL: why.URL, State: pullState(why), Target: repo.Target(), Request: why.Request, Verdict: why.Verdict}
	page.Target.Number, page.Target.Head, page.Target.Base = why.Number, why.Head, why.Base
	page.Title, page.Status = cmp.Or(why.Title, page.Target.String()), stored.Status{Reason: why.Reason, Text: why.Text}
	page.explain(why)
	if why.Approval != nil && why.Approval.Head == why.Head && why.Approval.State != desk.Superseded {
		if page.Record, err = state.ApprovalByID(v.q, why.Approval.ID); err != nil {
			return err
		}
	}
	return v.finishDetail(page, can, store.AuditFilter{Subject: stored.PullSubject(repo.ID, why.Number)})
}

func pullState(why *view.Explanation) string {
	switch {
	case why.Merged:
		return "merged"
	case why.Open:
		return "open"
	case why.Seen:
		return "closed"
	}
	return "unread"
}

func (p *detailPage) explain(why *view.Explanation) {
	p.CI, p.Retry, p.Notice, p.Holds, p.Unmet = badge(why.CI), why.Retry, why.Notice, why.Holds, why.Unmet
}

func (v *visit) finishDetail(page detailPage, can access, history store.AuditFilter) (err error) {
	refusal, status := page.Refusal, http.StatusOK
	if page.frame, err = v.countedFrame(page.Title, "inbox", can); err != nil {
		return err
	}
	page.Pauses = slices.DeleteFunc(page.Pauses, func(p pauseView) bool { return !p.Covers(page.Target) })
	if refusal != nil {
		page.Refusal, page.Refresh, status = refusal, 0, statusOf(refusal)
	} else if page.Record != nil && slices.Contains([]desk.State{desk.Approved, desk.Executing}, page.Record.State) {
		page.Refresh = soonSeconds
	}
	if page.Request != nil {
		governing, err := v.governing(page.Target)
		if err != nil {
			return err
		}
		now := todayUnder(governing, *page.Request, page.Verdict)
		page.Today, page.Findings = &now, findings(*page.Request)
	}
	if page.Record != nil {
		page.Arguments, page.Buttons = argumentsOf(page.Record.Arguments), can.buttons(page.Record, page.Newer == "")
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
	return v.render(status, "detail", page)
}

func (a access) buttons(record *stored.Approval, latest bool) buttons {
	b := buttons{
		Reject: record.State == desk.Pending, Revoke: record.State == desk.Approved,
		AskAgain: latest && approval.CanAskAgain(record), Settle: record.State == desk.Uncertain,
	}
	switch {
	case b.Any() && !a.decides(record):
		return buttons{WhyNot: "Acting on this takes the " + string(record.Terms.Role) + " role in " + record.Target.Repo + "."}
	case b.Reject:
		b.WhyNot = a.whyNotApprove(record)
		b.Approve = b.WhyNot == ""
	}
	return b
}

// argumentsOf lays out an object field by field, with strings as they would be used and not as JSON spells them.
func argumentsOf(raw json.RawMessage) (all []argument) {
	var fields map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &fields) != nil {
		fields = map[string]json.RawMessage{"value": raw}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var value string
		if field := fields[name]; field[0] != '"' || json.Unmarshal(field, &value) != nil {
			var indented bytes.Buffer
			_ = json.Indent(&indented, field, "", "  ") // it was read as JSON with the record
			value = indented.String()
		}
		all = append(all, argument{name, value})
	}
	return all
}
