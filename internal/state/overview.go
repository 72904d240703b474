package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/store"
)

// Tally is the number of records of one kind in one repository.
type Tally struct {
	RepoID int64
	Kind   string
	Count  int
}

// Tallies counts the records in a state.
func Tallies(q store.Querier, in desk.State) (all []Tally, err error) {
	err = q.Each(`SELECT repo_id, kind, count(*) FROM approvals WHERE state = $1 GROUP BY repo_id, kind`, func(rows *sql.Rows) error {
		var t Tally
		err := rows.Scan(&t.RepoID, &t.Kind, &t.Count)
		all = append(all, t)
		return err
	}, string(in))
	return all, err
}

// PendingBriefs lists every pending record, oldest first and without its Seq.
// The inbox reads this for each view, so it sizes the list first and scans no column that it can spare.
func PendingBriefs(q store.Querier) ([]*Brief, error) {
	expected, err := first(column[int](q, `SELECT count(*) FROM approvals WHERE state = 'pending'`))
	if err != nil {
		return nil, err
	}
	briefs, b := make([]Brief, 0, expected), Brief{State: desk.Pending}
	fields := []any{&b.ID, &b.Kind, &b.RepoID, &b.Repo, &b.Rule, &b.Dependencies, &b.Bump, &b.PolicyBug}
	err = q.Each(`SELECT id, kind, repo_id, repo, rule, dependency, bump, policy_bug FROM approvals WHERE state = 'pending' ORDER BY seq`, func(rows *sql.Rows) error {
		err := rows.Scan(fields...)
		briefs = append(briefs, b)
		return err
	})
	return pointers(briefs), err
}

// NewestBriefs lists the last records in a state, newest first.
func NewestBriefs(q store.Querier, in desk.State, limit int) ([]*Brief, error) {
	var briefs []Brief
	err := q.Each(`SELECT id, seq, kind, repo_id, repo, rule, dependency, bump FROM approvals WHERE state = $1 ORDER BY seq DESC LIMIT $2`, func(rows *sql.Rows) error {
		b := Brief{State: in}
		err := rows.Scan(&b.ID, &b.Seq, &b.Kind, &b.RepoID, &b.Repo, &b.Rule, &b.Dependencies, &b.Bump)
		briefs = append(briefs, b)
		return err
	}, string(in), limit)
	return pointers(briefs), err
}

// pointers lets a long list be filtered and grouped without copying its records.
func pointers(briefs []Brief) []*Brief {
	all := make([]*Brief, len(briefs))
	for i := range briefs {
		all[i] = &briefs[i]
	}
	return all
}

// NewestAudit lists the last rows of the audit, newest first and without their hashes.
func NewestAudit(q store.Querier, limit int) (all []store.AuditRow, err error) {
	err = q.Each(`SELECT seq, at, action, actor, repo, subject, approval, data FROM audit ORDER BY seq DESC LIMIT $1`, func(rows *sql.Rows) error {
		var row store.AuditRow
		var at int64
		err := rows.Scan(&row.Seq, &at, &row.Action, &row.Actor, &row.Repo, &row.Subject, &row.Approval, (*[]byte)(&row.Data))
		row.At = time.UnixMilli(at).UTC()
		all = append(all, row)
		return err
	}, limit)
	return all, err
}
