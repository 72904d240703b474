package stored

import (
	"time"

	"github.com/approvebot/approvebot/checks"
)

// Signal is news of a pull request, kept until its task has dealt with it. It holds what only the payload knows, which may be nothing.
type Signal struct {
	// ID is the delivery's.
	ID     string    `json:"id"`
	At     time.Time `json:"at"`
	Sender string    `json:"sender,omitempty"`
	// Button was clicked on a check run of Head.
	Button *checks.Button `json:"button,omitempty"`
	Head   string         `json:"head,omitempty"`
	// Label was put on by Sender.
	Label string `json:"label,omitempty"`
	// Quiet marks news that woke nothing. The pass under way decides whether it is news.
	Quiet bool `json:"quiet,omitempty"`
	// Group is a merge queue's commit that asks for checks.
	Group string `json:"group,omitempty"`
	// Claim is what it says has changed.
	Claim *Claim `json:"claim,omitempty"`
	// Retry lifts a refusal, after a re-run or a new permission.
	Retry bool `json:"retry,omitempty"`
}

// Review is a reviewer's newest opinion, as its webhook gave it. GitHub can
// later move a review to another commit, so Head is never read from the API.
type Review struct {
	ID       int64  `json:"id"`
	Reviewer string `json:"reviewer"`
	// Approves is false for a request for changes and for a dismissed review.
	Approves bool   `json:"approves"`
	Head     string `json:"head"`
	Base     string `json:"base"`
	// Revision and BaseCommit are what an approval was bound to when the review came. They are empty until the head has been read.
	BaseCommit  string    `json:"base_commit,omitempty"`
	Revision    string    `json:"revision,omitempty"`
	SubmittedAt time.Time `json:"submitted_at"`
	ReceivedAt  time.Time `json:"received_at"`
	// Spent is set once the review was counted or refused, so that it serves one record.
	Spent bool `json:"spent,omitempty"`
}
