package state

import (
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

const (
	receiptLife       = 24 * time.Hour
	receiptsPerPerson = 50
)

// SaveReceipt stores what came of a person's form, and clears away the oldest. The first under a key stays.
func SaveReceipt[T any](tx *store.Tx, key, person string, result T) error {
	now := clock.Now()
	err := tx.Exec(`DELETE FROM receipts WHERE at < $1 OR person = $2 AND at < (SELECT at FROM receipts WHERE person = $2 ORDER BY at DESC LIMIT 1 OFFSET $3)`,
		now.Add(-receiptLife).UnixMilli(), person, receiptsPerPerson)
	if err != nil {
		return err
	}
	return putDoc(tx, result, `INSERT INTO receipts (doc, key, person, at) VALUES ($1, $2, $3, $4) ON CONFLICT (key) DO NOTHING`, key, person, now.UnixMilli())
}

// FindReceipt returns nil for a receipt that is unknown, or someone else's.
func FindReceipt[T any](q store.Querier, key, person string) (*T, error) {
	return first(docs[T](q, `SELECT doc FROM receipts WHERE key = $1 AND person = $2`, listed(key), person))
}
