package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// Session is someone signed in to the web inbox. Key is a hash of their cookie.
type Session struct {
	Key, Login string
	// Token marks the holder of the owner token.
	Token     bool
	ExpiresAt time.Time
}

// SaveSession adds a session, and clears away those that have expired.
func SaveSession(tx *store.Tx, s Session) error {
	if err := tx.Exec(`DELETE FROM sessions WHERE expires_at < $1`, clock.Now().UnixMilli()); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO sessions (key, login, by_token, expires_at) VALUES ($1, $2, $3, $4)`, s.Key, s.Login, s.Token, s.ExpiresAt.UnixMilli())
}

// FindSession returns nil for a session that is unknown or has expired.
func FindSession(q store.Querier, key string) (found *Session, err error) {
	err = q.Each(`SELECT login, by_token, expires_at FROM sessions WHERE key = $1 AND expires_at > $2`, func(rows *sql.Rows) error {
		var expires int64
		found = &Session{Key: key}
		err := rows.Scan(&found.Login, &found.Token, &expires)
		found.ExpiresAt = time.UnixMilli(expires)
		return err
	}, key, clock.Now().UnixMilli())
	return found, err
}

// DeleteSession signs someone out.
func DeleteSession(tx *store.Tx, key string) error {
	return tx.Exec(`DELETE FROM sessions WHERE key = $1`, key)
}
