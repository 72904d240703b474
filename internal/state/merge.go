package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// SaveMerge writes an intent or an outcome.
func SaveMerge(tx *store.Tx, m *stored.Merge) error {
	return putDoc(tx, m, `INSERT INTO merges (doc, repo_id, number, head, base, state, lane, bump, at, landed) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (repo_id, number, head) DO UPDATE SET doc = excluded.doc, state = excluded.state, at = excluded.at, landed = excluded.landed`,
		m.RepoID, m.Number, m.Head, m.Base, string(m.State), string(m.Lane), m.Bump, m.At.UnixMilli(), m.Commit)
}

// DeleteMerge removes an intent that provably came to nothing.
func DeleteMerge(tx *store.Tx, m *stored.Merge) error {
	return tx.Exec(`DELETE FROM merges WHERE repo_id = $1 AND number = $2 AND head = $3`, m.RepoID, m.Number, m.Head)
}

// RecentMerges lists the newest merges into a base.
func RecentMerges(q store.Querier, repoID int64, base string, limit int) ([]*stored.Merge, error) {
	return docs[stored.Merge](q, `SELECT doc FROM merges WHERE repo_id = $1 AND base = $2 AND state = 'landed' ORDER BY at DESC LIMIT $3`, repoID, base, limit)
}

// MergeOfBump returns the newest merge of a bump into a base, or nil.
func MergeOfBump(q store.Querier, repoID int64, base, bump string) (*stored.Merge, error) {
	return first(docs[stored.Merge](q, `SELECT doc FROM merges WHERE repo_id = $1 AND bump = $2 AND base = $3 AND state IN ('landed', 'by_hand') ORDER BY +at DESC LIMIT 1`, repoID, bump, base))
}

// MergeFailedCI reports whether a check was seen failing on a commit that approvebot merged into a base since a time.
func MergeFailedCI(q store.Querier, repoID int64, base string, since time.Time) (bool, error) {
	return first(column[bool](q, `SELECT EXISTS (SELECT 1 FROM merges m JOIN ci_failures f ON f.repo_id = m.repo_id AND f.head = m.landed
		WHERE m.repo_id = $1 AND m.base = $2 AND m.at >= $3)`, repoID, base, since.UnixMilli()))
}

// MergeCount is the number of merges in one repository and lane on one UTC day.
type MergeCount struct {
	Day    time.Time
	RepoID int64
	Lane   desk.Lane
	Count  int
}

// CountMerges counts merges since a time.
func CountMerges(q store.Querier, since time.Time) (counts []MergeCount, err error) {
	err = q.Each(`SELECT at / 86400000 * 86400000, repo_id, lane, count(*) FROM merges WHERE at >= $1 AND state = 'landed' GROUP BY 1, 2, 3 ORDER BY 1`, func(rows *sql.Rows) error {
		var c MergeCount
		var day int64
		err := rows.Scan(&day, &c.RepoID, (*string)(&c.Lane), &c.Count)
		c.Day = time.UnixMilli(day).UTC()
		counts = append(counts, c)
		return err
	}, since.UnixMilli())
	return counts, err
}

// Culprit returns the merge commit that turned a base red, or "" when merges into it are not halted.
func Culprit(q store.Querier, repoID int64, base string) (string, error) {
	return first(column[string](q, `SELECT culprit FROM bases WHERE repo_id = $1 AND base = $2`, repoID, base))
}

// SaveCulprit halts a base, or with "" ends the halt.
func SaveCulprit(tx *store.Tx, repoID int64, base, culprit string) error {
	return tx.Exec(`INSERT INTO bases (repo_id, base, culprit) VALUES ($1, $2, $3)
		ON CONFLICT (repo_id, base) DO UPDATE SET culprit = excluded.culprit`, repoID, base, culprit)
}

// SaveSubmission records a head. That must come before the pull request is opened.
func SaveSubmission(tx *store.Tx, s stored.Submission) error {
	return tx.Exec(`INSERT INTO submissions (repo_id, branch, head, agent, person, at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		s.RepoID, s.Branch, s.Head, s.Agent, s.Person, clock.Now().UnixMilli())
}

// Submissions lists what agents submitted from a branch, oldest first.
func Submissions(q store.Querier, repoID int64, branch string) (all []stored.Submission, err error) {
	err = q.Each(`SELECT head, agent, person FROM submissions WHERE repo_id = $1 AND branch = $2 ORDER BY at`, func(rows *sql.Rows) error {
		s := stored.Submission{RepoID: repoID, Branch: branch}
		err := rows.Scan(&s.Head, &s.Agent, &s.Person)
		all = append(all, s)
		return err
	}, repoID, branch)
	return all, err
}
