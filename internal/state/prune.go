package state

import (
	"time"

	"github.com/approvebot/approvebot/store"
)

// hintRetention outlasts the seven days in which GitHub can repeat a delivery.
const hintRetention = 8 * 24 * time.Hour

// Prune deletes what ended before a time. It keeps the audit, every record that is
// pending, approved, executing or uncertain, a refusal that still holds, and all that bears on an open pull request.
func Prune(tx *store.Tx, before time.Time) error {
	const ofOpenPull = `EXISTS (SELECT 1 FROM pulls p WHERE p.open AND p.repo_id = t.repo_id AND p.number = t.number)`
	const atOpenHead = `EXISTS (SELECT 1 FROM pulls p WHERE p.open AND p.repo_id = t.repo_id AND p.head = t.head)`
	// Without its record, a refused request or plan could be put to a person again by whoever made it.
	const refusalHolds = `(state IN ('rejected', 'revoked') AND (subject LIKE 'request:%' OR subject LIKE 'plan:%')
		AND NOT EXISTS (SELECT 1 FROM approvals later WHERE later.subject = t.subject AND later.seq > t.seq))`
	ended, hints := before.UnixMilli(), time.Now().Add(-hintRetention).UnixMilli()
	for _, step := range []struct {
		statement string
		before    int64
	}{
		{`DELETE FROM deliveries WHERE received_at < $1`, hints},
		{`DELETE FROM ci_units WHERE changed_at < $1`, hints},
		{`DELETE FROM signals AS t WHERE received_at < $1 AND NOT ` + ofOpenPull, hints},
		{`DELETE FROM ci_failures AS t WHERE seen_at < $1 AND NOT ` + atOpenHead, hints},
		{`DELETE FROM check_runs AS t WHERE saved_at < $1 AND NOT ` + atOpenHead, hints},
		{`DELETE FROM approvals AS t WHERE updated_at < $1 AND state NOT IN ('pending', 'approved', 'executing', 'uncertain')
			AND NOT ` + refusalHolds + ` AND NOT ` + ofOpenPull, ended},
		{`DELETE FROM merges AS t WHERE at < $1 AND state IN ('landed', 'by_hand') AND NOT ` + ofOpenPull, ended},
		{`DELETE FROM reviews AS t WHERE NOT EXISTS (SELECT 1 FROM pulls p WHERE p.repo_id = t.repo_id AND p.number = t.number AND (p.open OR p.saved_at >= $1))
			AND NOT EXISTS (SELECT 1 FROM tasks WHERE key = 'pull:' || t.repo_id || ':' || t.number)`, ended},
		{`DELETE FROM submissions AS t WHERE at < $1 AND NOT EXISTS (SELECT 1 FROM pulls p WHERE p.open AND p.repo_id = t.repo_id)`, ended},
		{`DELETE FROM hook_events WHERE at < $1 AND subject NOT IN (SELECT 'pull:' || repo_id || ':' || number FROM pulls WHERE open)`, ended},
		{`DELETE FROM pulls WHERE saved_at < $1 AND NOT open`, ended},
	} {
		if err := tx.Exec(step.statement, step.before); err != nil {
			return err
		}
	}
	return pruneAskedPlans(tx, before)
}
