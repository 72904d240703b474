package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/store"
)

// Missed is a webhook that GitHub could not deliver.
type Missed struct {
	// GUID is the same for every attempt. Delivery is the id of one of them.
	GUID     string
	Delivery int64
	// Urgent marks what a person did and only the payload knows.
	Urgent bool
	SentAt time.Time
	// Asked counts the requests to send it again. Next is when to ask, and zero once it is settled.
	Asked int
	Next  time.Time
}

const insertMissed = `INSERT INTO redeliveries (guid, delivery, urgent, sent_at, asked, next_at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (guid) DO `

// AddMissed notes a webhook unless it is known.
func AddMissed(tx *store.Tx, m Missed) error {
	return tx.Exec(insertMissed+`NOTHING`, m.GUID, m.Delivery, m.Urgent, millis(m.SentAt), m.Asked, millis(m.Next))
}

// SaveMissed notes a webhook, or updates its Asked and Next.
func SaveMissed(tx *store.Tx, m Missed) error {
	return tx.Exec(insertMissed+`UPDATE SET asked = excluded.asked, next_at = excluded.next_at`,
		m.GUID, m.Delivery, m.Urgent, millis(m.SentAt), m.Asked, millis(m.Next))
}

// MissedDue lists what to ask for now: the urgent first, then the oldest.
func MissedDue(q store.Querier, now time.Time, limit int) (due []Missed, err error) {
	err = q.Each(`SELECT guid, delivery, urgent, sent_at, asked, next_at FROM redeliveries
		WHERE next_at > 0 AND next_at <= $1 ORDER BY urgent DESC, sent_at, delivery LIMIT $2`, func(rows *sql.Rows) error {
		var m Missed
		var sent, next int64
		err := rows.Scan(&m.GUID, &m.Delivery, &m.Urgent, &sent, &m.Asked, &next)
		m.SentAt, m.Next = time.UnixMilli(sent), time.UnixMilli(next)
		due = append(due, m)
		return err
	}, now.UnixMilli(), limit)
	return due, err
}

// ForgetMissed deletes webhooks sent before a time.
func ForgetMissed(tx *store.Tx, before time.Time) error {
	return tx.Exec(`DELETE FROM redeliveries WHERE sent_at < $1`, before.UnixMilli())
}
