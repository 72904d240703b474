package state

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/store"
)

// Approval is the one durable record behind every surface.
type Approval struct {
	ID  string `json:"id"`
	Seq int64  `json:"seq"`
	// Key identifies the request: asking again with it returns this record.
	Key string `json:"key"`
	// Subject names the thing asked about, such as a pull request, across its records.
	Subject string     `json:"subject"`
	State   desk.State `json:"state"`

	Kind      string `json:"kind"`
	Requester string `json:"requester"`
	// Channel is how the request came.
	Channel string `json:"channel"`
	Target  Target `json:"target"`
	// Digest covers the material arguments. Arguments has them with secrets removed.
	Digest    string          `json:"digest"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Rollback  string          `json:"rollback,omitempty"`
	Title     string          `json:"title"`
	URL       string          `json:"url,omitempty"`
	Bump      *bump.Bump      `json:"bump,omitempty"`
	// Lines identifies the changed lines, for carrying an approval over a rebase.
	Lines string `json:"lines,omitempty"`

	Request desk.Request `json:"request"`
	Verdict desk.Verdict `json:"verdict"`
	Terms   Terms        `json:"terms"`
	Votes   []Vote       `json:"votes,omitempty"`
	// Uses is how often the approval may be carried out, and Used how often that has begun.
	Uses int `json:"uses"`
	Used int `json:"used"`
	// Note says who or what brought the record to its state, and why.
	Note *Note `json:"note,omitempty"`
	// CarriedFrom and Reopens name an earlier record. Reopened marks all that follow from "Ask again".
	CarriedFrom string `json:"carried_from,omitempty"`
	Reopens     string `json:"reopens,omitempty"`
	Reopened    bool   `json:"reopened,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	ExpiresAt time.Time `json:"expires_at"`
	// ReportBy is when an execution that nobody reported on becomes uncertain. A merge settles itself.
	ReportBy time.Time `json:"report_by,omitzero"`
	// Task is woken when a person or the clock changes the record.
	Task store.Task `json:"task,omitzero"`
}

// Target is what an approval is bound to.
type Target struct {
	Installation int64  `json:"installation,omitempty"`
	RepoID       int64  `json:"repo_id,omitempty"`
	Repo         string `json:"repo,omitempty"`
	Number       int    `json:"number,omitempty"`
	Head         string `json:"head,omitempty"`
	Base         string `json:"base,omitempty"`
	BaseCommit   string `json:"base_commit,omitempty"`
	Environment  string `json:"environment,omitempty"`
	RunID        int64  `json:"run_id,omitempty"`
	// Name is the target of any other kind of request.
	Name string `json:"name,omitempty"`
}

// String names the target for people, such as "acme/shop#12".
func (t Target) String() string {
	name := t.Repo
	if t.Number != 0 {
		name += fmt.Sprintf("#%d", t.Number)
	}
	return strings.Join(strings.Fields(name+" "+t.Environment+" "+t.Name), " ")
}

// Terms says who may approve, and how long their approval lasts.
type Terms struct {
	Role  policy.Role `json:"role"`
	Teams []string    `json:"teams,omitempty"`
	Count int         `json:"count"`
	// Excluded logins would be approving their own request.
	Excluded []string `json:"excluded,omitempty"`
	// OwnerOnly is set when not all who took part are known.
	OwnerOnly bool          `json:"owner_only,omitempty"`
	Lasts     time.Duration `json:"lasts"`
}

// Vote is one approver's yes.
type Vote struct {
	By string `json:"by"`
	// Token tells the owner token from a GitHub user who is called "owner".
	Token    bool      `json:"token,omitempty"`
	Channel  string    `json:"channel"`
	ReviewID int64     `json:"review_id,omitempty"`
	At       time.Time `json:"at"`
}

// Note explains a change of state.
type Note struct {
	By     string      `json:"by"`
	Reason reason.Code `json:"reason"`
	Text   string      `json:"text"`
}

// Approvers names those who voted.
func (a *Approval) Approvers() []string {
	names := make([]string, len(a.Votes))
	for i, vote := range a.Votes {
		names[i] = vote.By
	}
	return names
}

// Live reports whether the record is pending or approved.
func (a *Approval) Live() bool { return a.State == desk.Pending || a.State == desk.Approved }

// Deadline is when the clock changes the record, or zero.
func (a *Approval) Deadline() time.Time {
	switch {
	case a.Live():
		return a.ExpiresAt
	case a.State == desk.Executing:
		return a.ReportBy
	}
	return time.Time{}
}

// SaveApproval writes a record, numbering a new one. Only package inbox calls it.
func SaveApproval(tx *store.Tx, a *Approval) (err error) {
	if a.Seq == 0 {
		if a.Seq, err = first(column[int64](tx, `SELECT coalesce(max(seq), 0) + 1 FROM approvals`)); err != nil {
			return err
		}
	}
	var dependencies, label string
	if a.Bump != nil && len(a.Bump.Dependencies) > 0 {
		dependencies, label = strings.Join(a.Bump.Names(), "\n"), a.Bump.Label()
	}
	return putDoc(tx, a, `INSERT INTO approvals (doc, id, seq, key, subject, state, kind, repo_id, number, repo, rule, dependency, bump, policy_bug, deadline, updated_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
		ON CONFLICT (id) DO UPDATE SET doc = excluded.doc, state = excluded.state, repo = excluded.repo, rule = excluded.rule,
			policy_bug = excluded.policy_bug, deadline = excluded.deadline, updated_at = excluded.updated_at`,
		a.ID, a.Seq, a.Key, a.Subject, string(a.State), a.Kind, a.Target.RepoID, a.Target.Number, a.Target.Repo, a.Verdict.Rule,
		withoutNUL(dependencies), withoutNUL(label), a.Verdict.PolicyBug, millis(a.Deadline()), a.UpdatedAt.UnixMilli())
}

// withoutNUL drops the one character that PostgreSQL cannot store as text.
func withoutNUL(s string) string { return strings.ReplaceAll(s, "\x00", "") }

// ApprovalByID returns nil for an unknown record.
func ApprovalByID(q store.Querier, id string) (*Approval, error) {
	return first(docs[Approval](q, `SELECT doc FROM approvals WHERE id = $1`, strings.ToValidUTF8(withoutNUL(id), "")))
}

// ApprovalByKey returns the newest record with a key, or nil.
func ApprovalByKey(q store.Querier, key string) (*Approval, error) {
	return first(docs[Approval](q, `SELECT doc FROM approvals WHERE key = $1 ORDER BY seq DESC LIMIT 1`, key))
}

// LatestApproval returns the newest record about a subject, or nil.
func LatestApproval(q store.Querier, subject string) (*Approval, error) {
	return first(docs[Approval](q, `SELECT doc FROM approvals WHERE subject = $1 ORDER BY seq DESC LIMIT 1`, subject))
}

// ApprovalsOf lists every record about a pull request or issue, oldest first.
func ApprovalsOf(q store.Querier, repoID int64, number int) ([]*Approval, error) {
	return docs[Approval](q, `SELECT doc FROM approvals WHERE repo_id = $1 AND number = $2 ORDER BY seq`, repoID, number)
}

// OverdueApprovals lists some records whose deadline has passed, and returns the earliest deadline of all.
func OverdueApprovals(q store.Querier, now time.Time, limit int) (overdue []*Approval, earliest time.Time, err error) {
	deadline, err := first(column[int64](q, `SELECT deadline FROM approvals WHERE deadline > 0 ORDER BY deadline LIMIT 1`))
	if err != nil || deadline == 0 {
		return nil, earliest, err
	}
	overdue, err = docs[Approval](q, `SELECT doc FROM approvals WHERE deadline > 0 AND deadline < $1 ORDER BY deadline LIMIT $2`, now.UnixMilli(), limit)
	return overdue, time.UnixMilli(deadline), err
}

// Brief is the part of a record that lists filter, count and group by. Reading it touches only an index.
type Brief struct {
	ID     string
	Seq    int64
	State  desk.State
	Kind   string
	RepoID int64
	Repo   string
	Rule   string
	// Dependencies holds one name a line, and Bump the label that equal bumps share.
	Dependencies string
	Bump         string
	PolicyBug    bool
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
func LiveApprovalsIn(q store.Querier, repoID int64) ([]*Approval, error) {
	return docs[Approval](q, `SELECT doc FROM approvals WHERE repo_id = $1 AND state IN ('pending', 'approved') ORDER BY seq`, repoID)
}
