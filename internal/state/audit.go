package state

import (
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Audit appends an entry.
func Audit(tx *store.Tx, e stored.Entry) error {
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
	err = store.EachAudit(q, store.AuditFilter{Action: stored.ActionVerdict, Repo: repo, Since: since}, func(row store.AuditRow) error {
		var d stored.Detail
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
