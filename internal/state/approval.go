package state

import (
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// SaveApproval writes a record, numbering a new one. Only package approval calls it.
func SaveApproval(tx *store.Tx, a *stored.Approval) (err error) {
	if a.Seq == 0 {
		if a.Seq, err = tx.NextApprovalSeq(); err != nil {
			return err
		}
	}
	var ecosystem, dependencies, label string
	if a.Bump != nil && len(a.Bump.Dependencies) > 0 {
		ecosystem, dependencies, label = a.Bump.Ecosystem, strings.Join(a.Bump.Names(), "\n"), a.Bump.Label()
	}
	if a.Recall != "" {
		dependencies, label = a.Recall, RecallLabel+a.Recall
	}
	var answeredAt time.Time
	if (a.State == desk.Approved || a.State == desk.Rejected) && a.Note != nil && a.Note.By != stored.Self {
		answeredAt = a.UpdatedAt
	}
	// A bump that a person has pushed to is no longer read as one. It keeps its dependencies, so that a filter still finds it.
	return putDoc(tx, a, `INSERT INTO approvals (doc, id, seq, key, subject, state, kind, repo_id, number, repo, rule, dependency, bump, policy_bug, deadline, updated_at,
			words, ecosystem, held_by, revision, created_at, answered_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,
			coalesce(nullif($12, ''), (SELECT dependency FROM approvals WHERE subject = $5 ORDER BY seq DESC LIMIT 1), ''),
			$13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
		ON CONFLICT (id) DO UPDATE SET doc = excluded.doc, state = excluded.state, repo = excluded.repo, rule = excluded.rule,
			policy_bug = excluded.policy_bug, deadline = excluded.deadline, updated_at = excluded.updated_at,
			words = excluded.words, held_by = excluded.held_by, revision = excluded.revision,
			answered_at = coalesce(nullif(approvals.answered_at, 0), excluded.answered_at)`,
		a.ID, a.Seq, a.Key, a.Subject, string(a.State), a.Kind, a.Target.RepoID, a.Target.Number, a.Target.Repo, a.Verdict.Rule,
		withoutNUL(dependencies), withoutNUL(label), a.Verdict.PolicyBug, millis(a.Deadline()), a.UpdatedAt.UnixMilli(),
		wordsOf(a), ecosystem, stored.HeldBy(a.Verdict), a.Verdict.Revision, millis(a.CreatedAt), millis(answeredAt))
}

// wordsOf is the text of a record's row that has no column of its own.
func wordsOf(a *stored.Approval) string {
	t := a.Target
	return strings.Join([]string{listed(a.Title), listed(a.Request.Command), listed(a.Requester), listed(t.Environment), listed(t.Name), a.Request.UpdateType, text.Short(t.Head)}, " ")
}

// listed cuts text to what a list shows, which also fits PostgreSQL's indexes.
func listed(s string) string { return text.Plain(text.Clip(s, stored.ListedLength)) }

// RecallLabel starts the label that the reverts of one recall share.
const RecallLabel = "Recall "

// withoutNUL drops the one character that PostgreSQL cannot store as text.
func withoutNUL(s string) string { return strings.ReplaceAll(s, "\x00", "") }

// ApprovalByID returns nil for an unknown record.
func ApprovalByID(q store.Querier, id string) (*stored.Approval, error) {
	return first(docs[stored.Approval](q, `SELECT doc FROM approvals WHERE id = $1`, strings.ToValidUTF8(withoutNUL(id), "")))
}

// ApprovalByKey returns the newest record with a key, or nil.
func ApprovalByKey(q store.Querier, key string) (*stored.Approval, error) {
	return first(docs[stored.Approval](q, `SELECT doc FROM approvals WHERE key = $1 ORDER BY seq DESC LIMIT 1`, key))
}

// LatestApproval returns the newest record about a subject, or nil.
func LatestApproval(q store.Querier, subject string) (*stored.Approval, error) {
	return first(docs[stored.Approval](q, `SELECT doc FROM approvals WHERE subject = $1 ORDER BY seq DESC LIMIT 1`, subject))
}

// ApprovalsOf lists every record about a pull request or issue, oldest first.
func ApprovalsOf(q store.Querier, repoID int64, number int) ([]*stored.Approval, error) {
	return docs[stored.Approval](q, `SELECT doc FROM approvals WHERE repo_id = $1 AND number = $2 ORDER BY seq`, repoID, number)
}

// OverdueApprovals lists some records whose deadline has passed, and returns the earliest deadline of all.
func OverdueApprovals(q store.Querier, now time.Time, limit int) (overdue []*stored.Approval, earliest time.Time, err error) {
	deadline, err := first(column[int64](q, `SELECT deadline FROM approvals WHERE deadline > 0 ORDER BY deadline LIMIT 1`))
	if err != nil || deadline == 0 {
		return nil, earliest, err
	}
	overdue, err = docs[stored.Approval](q, `SELECT doc FROM approvals WHERE deadline > 0 AND deadline < $1 ORDER BY deadline LIMIT $2`, now.UnixMilli(), limit)
	return overdue, time.UnixMilli(deadline), err
}

// Brief is the part of a record that lists filter, count and group by. Reading it touches only an index.
type Brief struct {
	ID     string
	Seq    int64
	State  desk.State
	Kind   string
	RepoID int64
	Number int
	Repo   string
	Rule   string
	// HeldBy is what asked for a person under the policy's Revision.
	HeldBy, Revision string
	// Dependencies holds one name a line, and Bump the label that equal bumps share.
	Dependencies, Bump, Ecosystem string
	PolicyBug                     bool
	// Words holds the title, the command and the rest of the row's text.
	Words     string
	UpdatedAt int64
}

// Briefs lists the records in a state, or in all states when it is empty, oldest first from after a Seq.
// A limit of 0 is none.
func Briefs(q store.Querier, in desk.State, after int64, limit int) (briefs []Brief, err error) {
	query, args := `SELECT id, seq, state, kind, repo_id, repo, rule, dependency, bump, policy_bug FROM approvals WHERE seq > $1`, []any{after}
	if in != "" {
		query, args = query+` AND state = $2`, append(args, string(in))
	}
	query += ` ORDER BY seq`
	if limit > 0 {
		args = append(args, limit)
		query += fmt.Sprintf(` LIMIT $%d`, len(args))
	}
	err = q.Each(query, func(rows *sql.Rows) error {
		var b Brief
		err := rows.Scan(&b.ID, &b.Seq, (*string)(&b.State), &b.Kind, &b.RepoID, &b.Repo, &b.Rule, &b.Dependencies, &b.Bump, &b.PolicyBug)
		briefs = append(briefs, b)
		return err
	}, args...)
	return briefs, err
}

// LiveApprovalsIn lists a repository's pending and approved records.
func LiveApprovalsIn(q store.Querier, repoID int64) ([]*stored.Approval, error) {
	return docs[stored.Approval](q, `SELECT doc FROM approvals WHERE repo_id = $1 AND state IN ('pending', 'approved') ORDER BY seq`, repoID)
}
