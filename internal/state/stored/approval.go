package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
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

	// Shown lists the releases and objections that the approver was shown, and Recall is the release that a revert takes back.
	Shown  []string `json:"shown,omitempty"`
	Recall string   `json:"recall,omitempty"`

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
	Task Task `json:"task,omitzero"`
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
	// AlsoTeams are further lists from rules' terms. An approver must be in one team of each.
	AlsoTeams [][]string `json:"also_teams,omitempty"`
	Count     int        `json:"count"`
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
	Token    bool   `json:"token,omitempty"`
	Channel  string `json:"channel"`
	ReviewID int64  `json:"review_id,omitempty"`
	// Bulk marks one of many given at once, whose merges do not go before a single click's.
	Bulk bool      `json:"bulk,omitempty"`
	At   time.Time `json:"at"`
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

// Key derives a key or digest from the fields that identify a request.
func Key(fields ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", fields))
	return hex.EncodeToString(sum[:])
}

// TermsOf reads who may approve from a policy. involved are the logins that took part in the request.
func TermsOf(approvals policy.Approvals, involved ...string) Terms {
	terms := Terms{Lasts: approvals.Expires.Std()}.WithApprovers(approvals)
	if !approvals.AllowSelf {
		terms.Excluded = involved
	}
	return terms
}

// KindHook is the kind of a record raised by a policy's hook.
const KindHook = "hook"

// The channels through which people answer on GitHub.
const (
	ByButton = "button"
	ByReview = "review"
)
