package state

import (
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// LastVerdict returns the audit's newest verdict on a subject, or nil.
func LastVerdict(q store.Querier, subject string) (*stored.Detail, error) {
	// The second condition lets SQLite use the partial index.
	return first(docs[stored.Detail](q, `SELECT data FROM audit WHERE subject = $1 AND subject <> '' AND action = $2 ORDER BY seq DESC LIMIT 1`, subject, stored.ActionVerdict))
}

// TaskLostScan is the kind of task that raises an alert unless CancelTask comes first.
const TaskLostScan = "lost-scan"

// CancelTask takes away a task, and reports whether it was still there.
func CancelTask(tx *store.Tx, key string) (owed bool, err error) {
	return tx.Changed(`DELETE FROM tasks WHERE key = $1`, key)
}

// Deployment is the newest of a workflow run's deployments to one environment.
type Deployment struct {
	Subject     string    `json:"subject"`
	ID          int64     `json:"id"`
	RunID       int64     `json:"run_id"`
	Environment string    `json:"environment"`
	Commit      string    `json:"commit"`
	Ref         string    `json:"ref"`
	Creator     string    `json:"creator"`
	ReceivedAt  time.Time `json:"received_at"`
	// Findings are the scan of the event, whose text is not kept.
	Findings []desk.Finding `json:"findings,omitempty"`
	// Sending is an answer that may have reached GitHub, and Closed says that no more is to be sent.
	Sending string `json:"sending,omitempty"`
	Closed  bool   `json:"closed,omitempty"`
	// Unconfirmed is the first answer of which it could not be found out whether it arrived.
	Unconfirmed string `json:"unconfirmed,omitempty"`
}

// FindDeployment returns nil for an unknown one.
func FindDeployment(q store.Querier, subject string) (*Deployment, error) {
	return first(docs[Deployment](q, `SELECT doc FROM deployments WHERE subject = $1`, subject))
}

// SaveDeployment adds or replaces a deployment.
func SaveDeployment(tx *store.Tx, d *Deployment) error {
	return putDoc(tx, d, `INSERT INTO deployments (doc, subject, received_at) VALUES ($1, $2, $3)
		ON CONFLICT (subject) DO UPDATE SET doc = excluded.doc, received_at = excluded.received_at`, d.Subject, d.ReceivedAt.UnixMilli())
}

// ForgetDeployments deletes those received before a time.
func ForgetDeployments(tx *store.Tx, before time.Time) error {
	return tx.Exec(`DELETE FROM deployments WHERE received_at < $1`, before.UnixMilli())
}
