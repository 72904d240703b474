package state

import (
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/store"
)

// Self is the actor of what approvebot does by itself.
const Self = "approvebot"

// ActionVerdict is the audit action whose rows hold a decision's inputs. A record's
// change of state is "approval_" and the state.
const ActionVerdict = "verdict"

// Entry is something to audit.
type Entry struct {
	Action, Actor, Subject, Approval string
	Detail
}

// Detail is the data of an audit row.
type Detail struct {
	Reason  reason.Code   `json:"reason,omitempty"`
	Text    string        `json:"text,omitempty"`
	Channel string        `json:"channel,omitempty"`
	Target  Target        `json:"target,omitzero"`
	Digest  string        `json:"digest,omitempty"`
	Commit  string        `json:"commit,omitempty"`
	Request *desk.Request `json:"request,omitempty"`
	Verdict *desk.Verdict `json:"verdict,omitempty"`
}

// Audit appends an entry.
func Audit(tx *store.Tx, e Entry) error {
	data, err := json.Marshal(e.Detail)
	if err != nil {
		return err
	}
	return tx.Audit(store.AuditRow{Action: e.Action, Actor: e.Actor, Repo: e.Target.Repo, Subject: e.Subject, Approval: e.Approval, Data: data})
}

// Decisions lists the verdicts since a time, for one repository or for all, with their inputs.
// Of several on one subject and head, the last stands for all.
func Decisions(q store.Querier, repo string, since time.Time) (recorded []policy.Recorded, err error) {
	position := map[[2]string]int{}
	err = store.EachAudit(q, store.AuditFilter{Action: ActionVerdict, Repo: repo, Since: since}, func(row store.AuditRow) error {
		var d Detail
		if err := json.Unmarshal(row.Data, &d); err != nil || d.Request == nil || d.Verdict == nil {
			return err
		}
		decision := policy.Recorded{At: row.At, Subject: d.Target.String(), Request: *d.Request, Verdict: *d.Verdict}
		key := [2]string{row.Subject, d.Target.Head}
		if i, seen := position[key]; seen && row.Subject != "" {
			recorded[i] = decision
		} else {
			position[key] = len(recorded)
			recorded = append(recorded, decision)
		}
		return nil
	})
	return recorded, err
}
