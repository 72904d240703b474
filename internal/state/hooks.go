package state

import (
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// HookEventTime returns when a key was recorded, or the zero time.
func HookEventTime(q store.Querier, key string) (time.Time, error) {
	at, err := column[int64](q, `SELECT at FROM hook_events WHERE key = $1`, key)
	if err != nil || len(at) == 0 {
		return time.Time{}, err
	}
	return time.UnixMilli(at[0]), nil
}

// Gather adds a notification to a batch, in place of an earlier one about the same subject.
func Gather(tx *store.Tx, batch, subject, notification string) error {
	return tx.Exec(`INSERT INTO gathered_notifications (batch, subject, doc) VALUES ($1, $2, $3)
		ON CONFLICT (batch, subject) DO UPDATE SET doc = excluded.doc`, batch, subject, notification)
}

// TakeGathered empties a batch and returns what was in it.
func TakeGathered(tx *store.Tx, batch string) ([]string, error) {
	notifications, err := column[string](tx, `SELECT doc FROM gathered_notifications WHERE batch = $1 ORDER BY subject`, batch)
	if err != nil {
		return nil, err
	}
	return notifications, tx.Exec(`DELETE FROM gathered_notifications WHERE batch = $1`, batch)
}

// NoteBatchSent makes now the batch's HookEventTime.
func NoteBatchSent(tx *store.Tx, batch string) error {
	return tx.Exec(`INSERT INTO hook_events (key, subject, at) VALUES ($1, $1, $2) ON CONFLICT (key) DO UPDATE SET at = excluded.at`, batch, clock.Now().UnixMilli())
}
