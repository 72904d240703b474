package state

import (
	"time"

	"github.com/approvebot/approvebot/store"
)

const (
	receiptLife       = 24 * time.Hour
	receiptsPerPerson = 50
)

// ClaimReceipt notes that a person's form is being acted on, and reports whether it is the first with this key.
func ClaimReceipt(tx *store.Tx, key, person string) (bool, error) {
	now := time.Now()
	err := tx.Exec(`DELETE FROM receipts WHERE at < $1 OR person = $2 AND at < (SELECT at FROM receipts WHERE person = $2 ORDER BY at DESC LIMIT 1 OFFSET $3)`,
		now.Add(-receiptLife).UnixMilli(), person, receiptsPerPerson)
	if err != nil {
		return false, err
	}
	return tx.Changed(`INSERT INTO receipts (key, person, at, doc) VALUES ($1, $2, $3, '') ON CONFLICT DO NOTHING`, key, person, now.UnixMilli())
}

// SaveReceipt stores what came of a form.
func SaveReceipt[T any](tx *store.Tx, key string, result T) error {
	return putDoc(tx, result, `UPDATE receipts SET doc = $1 WHERE key = $2`, key)
}

// FindReceipt returns when a person's form was claimed, which is zero for an unknown one, and its result once there is one.
func FindReceipt[T any](q store.Querier, key, person string) (claimed time.Time, result *T, err error) {
	at, err := first(column[int64](q, `SELECT at FROM receipts WHERE key = $1 AND person = $2`, listed(key), person))
	if err != nil || at == 0 {
		return claimed, nil, err
	}
	result, err = first(docs[T](q, `SELECT doc FROM receipts WHERE key = $1 AND doc <> ''`, key))
	return time.UnixMilli(at), result, err
}
