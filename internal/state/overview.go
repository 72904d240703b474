package state

import (
	"database/sql"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Tally is the number of records of one kind in one repository.
type Tally struct {
	RepoID int64
	Kind   string
	Count  int
}

// Tallies counts the records in a state that waits for a person.
func Tallies(q store.Querier, in desk.State) (all []Tally, err error) {
	err = q.Each(`SELECT repo_id, kind, count(*) FROM approvals WHERE state = $1 AND state IN ('pending', 'uncertain') GROUP BY repo_id, kind`, func(rows *sql.Rows) error {
		var t Tally
		err := rows.Scan(&t.RepoID, &t.Kind, &t.Count)
		all = append(all, t)
		return err
	}, string(in))
	return all, err
}

// PendingBriefs lists every pending record, oldest first.
func PendingBriefs(q store.Querier) ([]*Brief, error) {
	return briefs(q, desk.Pending, `0 FROM approvals WHERE state = 'pending' ORDER BY seq`)
}

// NewestBriefs lists the records that came to a state last, newest first.
func NewestBriefs(q store.Querier, in desk.State, limit int) ([]*Brief, error) {
	return briefs(q, in, `updated_at FROM approvals WHERE state = $1 AND state <> 'pending' ORDER BY updated_at DESC LIMIT $2`, string(in), limit)
}

// briefs runs for each view of the inbox, so it scans no column that it can spare: not Seq or Rule.
func briefs(q store.Querier, in desk.State, rest string, args ...any) ([]*Brief, error) {
	var list longList[Brief]
	b := Brief{State: in}
	fields := []any{&b.ID, &b.Kind, &b.RepoID, &b.Number, &b.Repo, &b.HeldBy, &b.Revision, &b.Ecosystem, &b.Dependencies, &b.Bump, &b.PolicyBug, &b.Words, &b.UpdatedAt}
	err := q.Each(`SELECT id, kind, repo_id, number, repo, held_by, revision, ecosystem, dependency, bump, policy_bug, words, `+rest, func(rows *sql.Rows) error {
		err := rows.Scan(fields...)
		list.add(b)
		return err
	}, args...)
	return list.all, err
}

// longList allocates its rows in blocks, so that neither growing nor filtering it copies them.
type longList[T any] struct {
	all   []*T
	block []T
}

func (l *longList[T]) add(row T) {
	if len(l.block) == 0 {
		l.block = make([]T, 256)
	}
	l.block[0] = row
	l.all, l.block = append(l.all, &l.block[0]), l.block[1:]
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

// KnownRepos lists every repository by name, also those that the App can no longer reach.
func KnownRepos(q store.Querier) ([]*stored.Repo, error) { return repos(q, `ORDER BY name_key`) }

// RepoByAnyName is RepoByName, and else the repository that last gave up the name.
func RepoByAnyName(q store.Querier, name string) (*stored.Repo, error) {
	if repo, err := RepoByName(q, name); repo != nil || err != nil {
		return repo, err
	}
	return first(repos(q, `WHERE id = (SELECT repo_id FROM former_names WHERE name_key = $1)`, strings.ToLower(name)))
}
