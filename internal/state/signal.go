package state

import (
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/store"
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
	// Quiet marks a label that woke nothing. The pass under way decides whether it is news.
	Quiet bool `json:"quiet,omitempty"`
	// Group is a merge queue's commit that asks for checks.
	Group string `json:"group,omitempty"`
	// Retry lifts a refusal, after a re-run or a new permission.
	Retry bool `json:"retry,omitempty"`
}

// AddSignal stores a signal for a pull request.
func AddSignal(tx *store.Tx, repoID int64, number int, s Signal) error {
	return putDoc(tx, s, `INSERT INTO signals (doc, repo_id, number, id, received_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		repoID, number, s.ID, s.At.UnixMilli())
}

// Signals lists a pull request's signals, oldest first.
func Signals(q store.Querier, repoID int64, number int) ([]*Signal, error) {
	return docs[Signal](q, `SELECT doc FROM signals WHERE repo_id = $1 AND number = $2 ORDER BY received_at, id`, repoID, number)
}

// DeleteSignal removes a signal that was dealt with.
func DeleteSignal(tx *store.Tx, repoID int64, number int, id string) error {
	return tx.Exec(`DELETE FROM signals WHERE repo_id = $1 AND number = $2 AND id = $3`, repoID, number, id)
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

// SaveReview keeps the reviewer's newest review, whatever order webhooks come in.
// Nothing revives a review that was dismissed or spent.
func SaveReview(tx *store.Tx, repoID int64, number int, r Review) error {
	reviewer := strings.ToLower(r.Reviewer)
	known, err := first(docs[Review](tx, `SELECT doc FROM reviews WHERE repo_id = $1 AND number = $2 AND reviewer = $3`, repoID, number, reviewer))
	if err != nil {
		return err
	}
	if known != nil && (known.ID > r.ID || known.ID == r.ID && (!known.Approves || known.Spent && r.Approves)) {
		return nil
	}
	return putDoc(tx, r, `INSERT INTO reviews (doc, repo_id, number, reviewer) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repo_id, number, reviewer) DO UPDATE SET doc = excluded.doc`, repoID, number, reviewer)
}

// Reviews lists each reviewer's newest opinion on a pull request.
func Reviews(q store.Querier, repoID int64, number int) ([]*Review, error) {
	return docs[Review](q, `SELECT doc FROM reviews WHERE repo_id = $1 AND number = $2 ORDER BY reviewer`, repoID, number)
}
