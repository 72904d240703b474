package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/store"
)

// MergeState is how far a merge call has got.
type MergeState string

// A merge that provably did not happen has no row.
const (
	Sending MergeState = "sending"
	Landed  MergeState = "landed"
	Unknown MergeState = "uncertain"
	// ByHand is a bump that someone else merged. It is kept only to notice when it comes back.
	ByHand MergeState = "by_hand"
)

// Merge is the intent to merge a head, recorded before the call, and then its outcome.
type Merge struct {
	RepoID int64      `json:"repo_id"`
	Number int        `json:"number"`
	Head   string     `json:"head"`
	Base   string     `json:"base"`
	State  MergeState `json:"state"`
	At     time.Time  `json:"at"`
	Method string     `json:"method"`
	// InFlightUntil is how long GitHub may still be working on a call that it has not answered.
	InFlightUntil time.Time `json:"in_flight_until,omitzero"`
	// BaseTip is where the base stood before, and Commit what landed.
	BaseTip string `json:"base_tip"`
	Commit  string `json:"commit,omitempty"`
	// Lane is security-scan for an auto-approval that came through the scan.
	Lane       desk.Lane `json:"lane"`
	Rule       string    `json:"rule,omitempty"`
	ApprovalID string    `json:"approval_id,omitempty"`
	Approvers  []string  `json:"approvers,omitempty"`
	// Bump identifies the dependencies, versions and files.
	Bump string `json:"bump,omitempty"`
}

// SaveMerge writes an intent or an outcome.
func SaveMerge(tx *store.Tx, m *Merge) error {
	return putDoc(tx, m, `INSERT INTO merges (doc, repo_id, number, head, base, state, lane, bump, at, landed) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (repo_id, number, head) DO UPDATE SET doc = excluded.doc, state = excluded.state, at = excluded.at, landed = excluded.landed`,
		m.RepoID, m.Number, m.Head, m.Base, string(m.State), string(m.Lane), m.Bump, m.At.UnixMilli(), m.Commit)
}

// DeleteMerge removes an intent that provably came to nothing.
func DeleteMerge(tx *store.Tx, m *Merge) error {
	return tx.Exec(`DELETE FROM merges WHERE repo_id = $1 AND number = $2 AND head = $3`, m.RepoID, m.Number, m.Head)
}

// MergeOf returns a pull request's newest intent or outcome, or nil.
func MergeOf(q store.Querier, repoID int64, number int) (*Merge, error) {
	return first(docs[Merge](q, `SELECT doc FROM merges WHERE repo_id = $1 AND number = $2 ORDER BY +at DESC LIMIT 1`, repoID, number))
}

// RecentMerges lists the newest merges into a base.
func RecentMerges(q store.Querier, repoID int64, base string, limit int) ([]*Merge, error) {
	return docs[Merge](q, `SELECT doc FROM merges WHERE repo_id = $1 AND base = $2 AND state = 'landed' ORDER BY at DESC LIMIT $3`, repoID, base, limit)
}

// MergeOfBump returns the newest merge of a bump into a base, or nil.
func MergeOfBump(q store.Querier, repoID int64, base, bump string) (*Merge, error) {
	return first(docs[Merge](q, `SELECT doc FROM merges WHERE repo_id = $1 AND bump = $2 AND base = $3 AND state IN ('landed', 'by_hand') ORDER BY +at DESC LIMIT 1`, repoID, bump, base))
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

// Submission is a head that an agent asked the App to propose.
type Submission struct {
	RepoID int64
	Branch string
	Head   string
	Agent  string
	// Person answers for the agent.
	Person string
}

// SaveSubmission records a head. That must come before the pull request is opened.
func SaveSubmission(tx *store.Tx, s Submission) error {
	return tx.Exec(`INSERT INTO submissions (repo_id, branch, head, agent, person, at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		s.RepoID, s.Branch, s.Head, s.Agent, s.Person, time.Now().UnixMilli())
}

// Submissions lists what agents submitted from a branch, oldest first.
func Submissions(q store.Querier, repoID int64, branch string) (all []Submission, err error) {
	err = q.Each(`SELECT head, agent, person FROM submissions WHERE repo_id = $1 AND branch = $2 ORDER BY at`, func(rows *sql.Rows) error {
		s := Submission{RepoID: repoID, Branch: branch}
		err := rows.Scan(&s.Head, &s.Agent, &s.Person)
		all = append(all, s)
		return err
	}, repoID, branch)
	return all, err
}
