package view

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Detail is a record with how it was decided, what it waits for and what happened to it.
type Detail struct {
	Approval
	Layers   []desk.Layer   `json:"layers"`
	Findings []desk.Finding `json:"findings"`
	// Waiting is nil once the record has ended.
	Waiting *stored.Status `json:"waiting,omitempty"`
	Retry   *Retry         `json:"retry,omitempty"`
	History []Event        `json:"history"`
}

// Event is one row of the audit, for people.
type Event struct {
	Seq     int64       `json:"seq"`
	At      time.Time   `json:"at"`
	Action  string      `json:"action"`
	Actor   string      `json:"actor"`
	Channel string      `json:"channel,omitempty"`
	Reason  reason.Code `json:"reason,omitempty"`
	Text    string      `json:"text,omitempty"`
}

// Detail adds to a record what the database knows about it.
func (r *Reader) Detail(a *stored.Approval) (d *Detail, err error) {
	d = &Detail{Approval: *Of(a), Layers: append([]desk.Layer{}, a.Verdict.Layers...), Findings: Findings(&a.Request)}
	if d.History, err = History(r.q, a.ID); err != nil || !a.Live() && a.State != desk.Executing && a.State != desk.Uncertain {
		return d, err
	}
	facts, err := r.RecordFacts(a)
	if err != nil {
		return nil, err
	}
	d.Waiting, d.Retry = new(facts.Why()), facts.Retry
	if a.State == desk.Pending && d.Waiting.Reason == a.Verdict.Reason {
		d.Waiting.Text = fmt.Sprintf("It has %d of %d approvals.", len(a.Votes), max(a.Terms.Count, len(a.Votes)+1))
	}
	return d, nil
}

// History lists the audit's rows about a record, oldest first.
func History(q store.Querier, id string) ([]Event, error) {
	events := []Event{}
	err := store.EachAudit(q, store.AuditFilter{Approval: id}, func(row store.AuditRow) error {
		var d stored.Detail
		err := json.Unmarshal(row.Data, &d)
		events = append(events, Event{row.Seq, row.At, row.Action, row.Actor, d.Channel, d.Reason, d.Text})
		return err
	})
	return events, err
}

// Findings lists the doubts about a request, and what its scan found.
func Findings(r *desk.Request) []desk.Finding {
	all := append([]desk.Finding{}, r.Doubts...)
	if r.Scan != nil {
		all = append(all, r.Scan.Findings...)
	}
	return all
}
