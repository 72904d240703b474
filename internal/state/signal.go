package state

import (
	"strings"

	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// AddSignal stores a signal for a pull request.
func AddSignal(tx *store.Tx, repoID int64, number int, s stored.Signal) error {
	return putDoc(tx, s, `INSERT INTO signals (doc, repo_id, number, id, received_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		repoID, number, s.ID, s.At.UnixMilli())
}

// DeleteSignal removes a signal that was dealt with.
func DeleteSignal(tx *store.Tx, repoID int64, number int, id string) error {
	return tx.Exec(`DELETE FROM signals WHERE repo_id = $1 AND number = $2 AND id = $3`, repoID, number, id)
}

// SaveReview keeps the reviewer's newest review, whatever order webhooks come in.
// Nothing revives a review that was dismissed or spent.
func SaveReview(tx *store.Tx, repoID int64, number int, r stored.Review) error {
	reviewer := strings.ToLower(r.Reviewer)
	known, err := first(docs[stored.Review](tx, `SELECT doc FROM reviews WHERE repo_id = $1 AND number = $2 AND reviewer = $3`, repoID, number, reviewer))
	if err != nil {
		return err
	}
	if known != nil && (known.ID > r.ID || known.ID == r.ID && (!known.Approves || known.Spent && r.Approves)) {
		return nil
	}
	return putDoc(tx, r, `INSERT INTO reviews (doc, repo_id, number, reviewer) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repo_id, number, reviewer) DO UPDATE SET doc = excluded.doc`, repoID, number, reviewer)
}
