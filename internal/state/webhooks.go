package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/store"
)

const webhooksOffSetting = "webhooks-off"

// SaveWebhooksOff keeps what GitHub last said of the App's webhook.
func SaveWebhooksOff(tx *store.Tx, off bool) error {
	if off {
		return SaveSetting(tx, webhooksOffSetting, "yes")
	}
	return tx.Exec(`DELETE FROM settings WHERE name = $1`, webhooksOffSetting)
}

// WebhooksOff reports whether the App is known to send no webhooks. A recent delivery proves otherwise at once.
func WebhooksOff(q store.Querier, now time.Time) (off bool, err error) {
	err = q.Each(`SELECT 1 FROM settings WHERE name = $1 AND value = 'yes' AND NOT EXISTS (SELECT 1 FROM deliveries WHERE received_at > $2)`, func(*sql.Rows) error {
		off = true
		return nil
	}, webhooksOffSetting, now.Add(-time.Hour).UnixMilli())
	return off, err
}
