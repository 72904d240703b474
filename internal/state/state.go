// Package state holds the queries for what approvebot remembers. The types are in
// package stored, and the rules in approval and merge.
package state

import (
	"database/sql"
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// doc stores a value as JSON text.
func doc[T any](value T) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// docs reads a query whose one column is JSON.
func docs[T any](q store.Querier, query string, args ...any) (values []*T, err error) {
	err = q.Each(query, func(rows *sql.Rows) error {
		var encoded sql.RawBytes
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		values = append(values, new(T))
		return json.Unmarshal(encoded, values[len(values)-1])
	}, args...)
	return values, err
}

// column reads a query with one plain column.
func column[T any](q store.Querier, query string, args ...any) (values []T, err error) {
	err = q.Each(query, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	}, args...)
	return values, err
}

// first is the first of a query's values, or the zero value.
func first[T any](values []T, err error) (value T, _ error) {
	if err == nil && len(values) > 0 {
		value = values[0]
	}
	return value, err
}

// putDoc runs a statement whose first parameter is the value as JSON.
func putDoc[T any](tx *store.Tx, value T, statement string, args ...any) error {
	encoded, err := doc(value)
	if err != nil {
		return err
	}
	return tx.Exec(statement, append([]any{encoded}, args...)...)
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Setting reads a named value that the server keeps for itself. It is empty when unset.
func Setting(q store.Querier, name string) (string, error) {
	return first(column[string](q, `SELECT value FROM settings WHERE name = $1`, name))
}

// SaveSetting stores a named value.
func SaveSetting(tx *store.Tx, name, value string) error {
	return tx.Exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
}

// RecordDelivery notes a webhook. If it is not new, the change fails with store.ErrNotNew.
func RecordDelivery(tx *store.Tx, id string) error {
	return tx.InsertNew(`INSERT INTO deliveries (id, received_at) VALUES ($1, $2)`, id, clock.Now().UnixMilli())
}

// Delivered reports whether a webhook was recorded.
func Delivered(q store.Querier, id string) (bool, error) {
	ids, err := column[string](q, `SELECT id FROM deliveries WHERE id = $1`, id)
	return len(ids) > 0, err
}

// RecordHookEvent notes that a hook fired, and reports whether that is the first time.
func RecordHookEvent(tx *store.Tx, key, subject string) (bool, error) {
	return tx.Changed(`INSERT INTO hook_events (key, subject, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, key, subject, clock.Now().UnixMilli())
}
