package state

import (
	"fmt"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

const (
	// hintRetention outlasts the seven days in which GitHub can repeat a delivery.
	hintRetention = 8 * 24 * time.Hour
	// pruneBatch bounds how long other writes wait.
	pruneBatch = 1000
)

// Prune deletes what ended before a time. It keeps the audit, blocks, every record that is
// pending, approved, executing or uncertain, a refusal that still holds, and all that bears on an open pull request.
// When a table has more than a batch to delete, it stops there and wakes the pruning task again.
func Prune(tx *store.Tx, before time.Time) error {
	const ofOpenPull = `EXISTS (SELECT 1 FROM pulls p WHERE p.open AND p.repo_id = t.repo_id AND p.number = t.number)`
	const atOpenHead = `EXISTS (SELECT 1 FROM pulls p WHERE p.open AND p.repo_id = t.repo_id AND p.head = t.head)`
	// Without its record, a refused request or plan could be put to a person again by whoever made it.
	const refusalHolds = `(state IN ('rejected', 'revoked') AND (subject LIKE 'request:%' OR subject LIKE 'plan:%')
		AND NOT EXISTS (SELECT 1 FROM approvals later WHERE later.subject = t.subject AND later.seq > t.seq))`
	const unwatched = `(repo_id, number) IN (SELECT repo_id, number FROM tracked_pulls WHERE state IN ('merged', 'closed') AND ended_at < $1)`
	ago := func(d time.Duration) int64 { return clock.Now().Add(-d).UnixMilli() }
	ended, hints := before.UnixMilli(), ago(hintRetention)
	watched := min(ended, ago(WatchMerges))
	for _, step := range []struct {
		table, key, where string
		before            int64
	}{
		{"deliveries", "id", `received_at < $1`, hints},
		{"ci_units", "repo_id, head, unit", `changed_at < $1`, hints},
		{"signals", "repo_id, number, id", `received_at < $1 AND NOT ` + ofOpenPull, hints},
		{"ci_failures", "repo_id, head, run_id", `seen_at < $1 AND NOT ` + atOpenHead, hints},
		{"check_runs", "repo_id, head", `saved_at < $1 AND NOT ` + atOpenHead, hints},
		// Saying "not pending" as well lets the index of decided records serve.
		{"approvals", "id", `updated_at < $1 AND state <> 'pending' AND state IN ('executed', 'rejected', 'expired', 'superseded', 'revoked', 'failed')
			AND NOT ` + refusalHolds + ` AND NOT ` + ofOpenPull, ended},
		{"merges", "repo_id, number, head", `at < $1 AND state IN ('landed', 'by_hand') AND NOT ` + ofOpenPull, ended},
		{"reviews", "repo_id, number, reviewer", `NOT EXISTS (SELECT 1 FROM pulls p WHERE p.repo_id = t.repo_id AND p.number = t.number AND (p.open OR p.saved_at >= $1))
			AND NOT EXISTS (SELECT 1 FROM tasks WHERE key = 'pull:' || t.repo_id || ':' || t.number)`, ended},
		{"submissions", "repo_id, branch, head, agent", `at < $1 AND NOT EXISTS (SELECT 1 FROM pulls p WHERE p.open AND p.repo_id = t.repo_id)`, ended},
		{"hook_events", "key", `at < $1 AND subject IN (SELECT subject FROM hook_events WHERE at < $1 EXCEPT SELECT 'pull:' || repo_id || ':' || number FROM pulls WHERE open)`, ended},
		{"pulls", "repo_id, number", `saved_at < $1 AND NOT open`, ended},
		{"parsed_files", "key", `saved_at < $1`, ago(parsedRetention)},
		{"pull_releases", "repo_id, number, key", unwatched, watched},
		{"recalls", "repo_id, number", unwatched, watched},
		{"tracked_pulls", "repo_id, number", unwatched, watched},
		{"releases", "key", `first_seen < $1 AND NOT EXISTS (SELECT 1 FROM pull_releases r WHERE r.key = t.key)`, watched},
	} {
		deleted, err := column[int](tx, fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %[2]s FROM %[1]s AS t WHERE %[3]s LIMIT %d) RETURNING 1`,
			step.table, step.key, step.where, pruneBatch), step.before)
		if err != nil {
			return err
		}
		if len(deleted) == pruneBatch {
			return tx.Wake(store.Task{Key: stored.TaskPrune, Priority: store.Background})
		}
	}
	return pruneAskedPlans(tx, before)
}
