package stored

import (
	"fmt"
	"time"

	"github.com/approvebot/approvebot/desk"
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

// Trailer is how the commit is recognised on the base after an answer was lost.
func (m Merge) Trailer() string { return fmt.Sprintf("Approvebot-Merge: #%d %s", m.Number, m.Head) }

// Submission is a head that an agent asked the App to propose.
type Submission struct {
	RepoID int64
	Branch string
	Head   string
	Agent  string
	// Person answers for the agent.
	Person string
}
