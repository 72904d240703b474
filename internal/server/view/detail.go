package view

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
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

// Retry says when approvebot next looks by itself.
type Retry struct {
	At time.Time `json:"at"`
	// Failures counts the attempts that failed in a row. Why is the last one's error, or else what the wait is for.
	Failures int    `json:"failures"`
	Why      string `json:"why,omitempty"`
}

// DetailOf adds to a record what the database knows about it.
func DetailOf(q store.Querier, a *stored.Approval) (d *Detail, err error) {
	d = &Detail{Approval: *Of(a), Layers: append([]desk.Layer{}, a.Verdict.Layers...), Findings: findings(&a.Request)}
	if d.History, err = History(q, a.ID); err != nil {
		return nil, err
	}
	if d.Waiting, err = waiting(q, a); err != nil || d.Waiting == nil {
		return d, err
	}
	d.Retry, err = retryOf(q, a.Task.Key)
	return d, err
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

func waiting(q store.Querier, a *stored.Approval) (*stored.Status, error) {
	switch a.State {
	case desk.Pending:
		missing := max(a.Terms.Count-len(a.Votes), 1)
		return &stored.Status{Reason: a.Verdict.Reason, Text: fmt.Sprintf("It has %d of %d approvals.", len(a.Votes), len(a.Votes)+missing)}, nil
	case desk.Uncertain:
		return &stored.Status{Reason: reason.Uncertain, Text: "It waits for a person to find out whether it was done, and settle it."}, nil
	case desk.Executing:
		return &stored.Status{Reason: reason.Approved, Text: "It has begun, and waits for its outcome."}, nil
	case desk.Approved:
	default:
		return nil, nil
	}
	if pause, err := state.PauseOn(q, a.Target); err != nil || pause != nil {
		return pausedBy(pause), err
	}
	pull, err := state.FindPull(q, a.Target.RepoID, a.Target.Number)
	// Until the pull request is read again, its status is from before the approval.
	if pull != nil && pull.ApprovalID == a.ID && pull.Permitted {
		return &pull.Status, err
	}
	return &stored.Status{Reason: reason.Approved, Text: "It is approved, and waits to be carried out."}, err
}

func pausedBy(pause *stored.Pause) *stored.Status {
	if pause == nil {
		return nil
	}
	return &stored.Status{Reason: reason.Paused, Text: fmt.Sprintf("%s paused %s. Resume it with approvebot resume.", pause.By, approval.ScopeName(pause.Scope))}
}

func retryOf(q store.Querier, key string) (*Retry, error) {
	task, err := store.FindTask(q, key)
	if err != nil || task == nil {
		return nil, err
	}
	return &Retry{At: task.Due, Failures: task.Failures, Why: scan.Redact(task.LastError)}, nil
}

func findings(r *desk.Request) []desk.Finding {
	all := append([]desk.Finding{}, r.Doubts...)
	if r.Scan != nil {
		all = append(all, r.Scan.Findings...)
	}
	return all
}
