package state

import (
	"database/sql"
	"encoding/json"
	"math"
	"slices"
	"strconv"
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

// decisionPage bounds how many decisions are in memory at a time.
const decisionPage = 1000

// Decisions lists one repository's verdicts since a time, oldest first. For a whole fleet, use EachDecisionPage.
func Decisions(q store.Querier, repo string, since time.Time) (all []policy.Recorded, err error) {
	err = EachDecisionPage(q, repo, since, func(page []policy.Recorded) { all = append(all, page...) })
	slices.Reverse(all)
	return all, err
}

// EachDecisionPage visits the verdicts since a time with their inputs, newest first, for one repository
// or for all. Of several on one subject and head, the last stands for all.
func EachDecisionPage(q store.Querier, repo string, since time.Time, visit func([]policy.Recorded)) error {
	oldest, err := first(column[int64](q, `SELECT seq FROM audit WHERE at >= $1 ORDER BY at, seq LIMIT 1`, since.UnixMilli()))
	if err != nil || oldest == 0 {
		return err
	}
	query, args := `SELECT seq, at, subject, data FROM audit WHERE action = '`+stored.ActionVerdict+`' AND seq < $1 AND seq >= $2`, []any{int64(math.MaxInt64), oldest}
	if repo != "" {
		query, args = query+` AND repo = $3`, append(args, repo)
	}
	seen := map[[2]string]bool{}
	for read := decisionPage; read == decisionPage; {
		var page []policy.Recorded
		var seq int64
		read = 0
		err := q.Each(query+` ORDER BY seq DESC LIMIT `+strconv.Itoa(decisionPage), func(rows *sql.Rows) error {
			read++
			var at int64
			var subject string
			var data sql.RawBytes
			if err := rows.Scan(&seq, &at, &subject, &data); err != nil {
				return err
			}
			var d stored.Detail
			if err := json.Unmarshal(data, &d); err != nil || d.Request == nil || d.Verdict == nil {
				return err
			}
			if key := [2]string{subject, d.Target.Head}; !seen[key] || subject == "" {
				seen[key] = true
				page = append(page, policy.Recorded{At: time.UnixMilli(at).UTC(), Subject: d.Target.String(), Request: *d.Request, Verdict: *d.Verdict})
			}
			return nil
		}, args...)
		if err != nil {
			return err
		}
		visit(page)
		args[0] = seq
	}
	return nil
}
