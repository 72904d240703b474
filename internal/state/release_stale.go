package state

import (
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// A pull request is stale when its facts may have changed since it was judged. One task judges those again.

func wakeRejudge(tx *store.Tx) error { return tx.Wake(store.Task{Key: stored.TaskRejudge}) }

// MarkStale has one pull request judged again.
func MarkStale(tx *store.Tx, repoID int64, number int) error {
	return errors.Join(tx.Exec(`UPDATE tracked_pulls SET stale = stale + 1 WHERE repo_id = $1 AND number = $2`, repoID, number), wakeRejudge(tx))
}

// MarkStaleFor has the open pull requests with any of these releases judged again.
func MarkStaleFor(tx *store.Tx, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	for _, key := range keys {
		err := tx.Exec(`UPDATE tracked_pulls SET stale = stale + 1 WHERE judged <> '' AND (repo_id, number) IN (SELECT repo_id, number FROM pull_releases WHERE key = $1)`, key)
		if err != nil {
			return err
		}
	}
	return wakeRejudge(tx)
}

// StalePull is a pull request to judge again. Case is nil if it has ended since.
type StalePull struct {
	stored.TrackedPull
	Repo    stored.Repo
	Case    *release.Case
	changes int
}

// StalePulls lists some of them.
func StalePulls(q store.Querier, limit int) (all []StalePull, err error) {
	err = q.Each(`SELECT t.stale, t.doc, t.judged, p.id, p.installation FROM tracked_pulls t JOIN repos p ON p.id = t.repo_id WHERE t.stale > 0 LIMIT $1`, func(rows *sql.Rows) error {
		var s StalePull
		var pull, judged sql.RawBytes
		err := errors.Join(rows.Scan(&s.changes, &pull, &judged, &s.Repo.ID, &s.Repo.Installation), json.Unmarshal(pull, &s.TrackedPull))
		if err == nil && len(judged) > 0 {
			err = json.Unmarshal(judged, &s.Case)
		}
		all = append(all, s)
		return err
	}, limit)
	return all, err
}

// Judged leaves the pull request stale only if its facts have changed again since it was listed.
func (s StalePull) Judged(tx *store.Tx) error {
	return tx.Exec(`UPDATE tracked_pulls SET stale = 0 WHERE repo_id = $1 AND number = $2 AND stale = $3`, s.RepoID, s.Number, s.changes)
}
