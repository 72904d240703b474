package state

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Peers lists the pull requests in which a bot names a release, in active repositories.
func Peers(q store.Querier, key string) (peers []release.Peer, err error) {
	err = q.Each(`SELECT t.repo_id, p.name, t.number, t.state, t.since, t.ended_at, t.reverted, t.base FROM pull_releases r
		JOIN tracked_pulls t ON t.repo_id = r.repo_id AND t.number = r.number JOIN repos p ON p.id = r.repo_id
		WHERE r.key = $1 AND r.role = 'named' AND p.active ORDER BY r.repo_id, r.number`, func(rows *sql.Rows) error {
		var peer release.Peer
		var since, ended int64
		var base sql.RawBytes
		err := errors.Join(rows.Scan(&peer.RepoID, &peer.Repo, &peer.Number, (*string)(&peer.State), &since, &ended, &peer.Reverted, &base), json.Unmarshal(base, &peer.Base))
		peer.Since, peer.MergedAt = fromMillis(since), fromMillis(ended)
		peers = append(peers, peer)
		return err
	}, withoutNUL(key))
	return peers, err
}

// MarkMoved lets later waves hear of a change to a pull request. It costs one read where nobody waits on a wave.
func MarkMoved(tx *store.Tx, repoID int64, number int) error {
	waiting, err := column[int](tx, `SELECT 1 FROM tracked_pulls WHERE waves <> '' LIMIT 1`)
	if err != nil || len(waiting) == 0 {
		return err
	}
	return errors.Join(tx.Exec(`UPDATE tracked_pulls SET moved = TRUE WHERE repo_id = $1 AND number = $2`, repoID, number), wakeRejudge(tx))
}

// MovedRepos names the repositories that have a moved pull request.
func MovedRepos(q store.Querier) ([]string, error) {
	return column[string](q, `SELECT name FROM repos WHERE id IN (SELECT repo_id FROM tracked_pulls WHERE moved)`)
}

// WavesInUse lists the distinct values of TrackedPull.Waves.
func WavesInUse(q store.Querier) ([]string, error) {
	return column[string](q, `SELECT DISTINCT waves FROM tracked_pulls WHERE waves <> ''`)
}

// MarkStaleUnder has the pull requests that wait under these waves judged again.
func MarkStaleUnder(tx *store.Tx, waves string) error {
	return tx.Exec(`UPDATE tracked_pulls SET stale = stale + 1 WHERE waves = $1 AND waves <> ''`, waves)
}

// ClearMoved notes that later waves have heard.
func ClearMoved(tx *store.Tx) error {
	return tx.Exec(`UPDATE tracked_pulls SET moved = FALSE WHERE moved`)
}

// watchMargin keeps a base watched when its task runs late.
const watchMargin = time.Hour

// WatchBase has a merged pull request's base read at a time, and before that whenever a webhook tells of it.
func WatchBase(tx *store.Tx, repo stored.Repo, number int, at time.Time) error {
	if at.Before(clock.Now()) {
		at = clock.Now()
	}
	task := Task(repo.Task(stored.TaskSoak, ""), store.Normal)
	task.Due = at
	return errors.Join(tx.Exec(`UPDATE tracked_pulls SET watch_until = $3 WHERE repo_id = $1 AND number = $2`, repo.ID, number, at.Add(watchMargin).UnixMilli()), tx.Wake(task))
}

// WakeSoak reads a repository's bases now, if a later wave waits on one.
func WakeSoak(tx *store.Tx, repo stored.Repo) error {
	watched, err := column[int](tx, `SELECT 1 FROM tracked_pulls WHERE repo_id = $1 AND watch_until > 0 AND watch_until > $2 LIMIT 1`, repo.ID, clock.Now().UnixMilli())
	if err != nil || len(watched) == 0 {
		return err
	}
	return tx.Wake(Task(repo.Task(stored.TaskSoak, ""), store.Normal))
}

// WatchedMerge is a merge that a later wave waits on. Commit is empty when it is not known.
type WatchedMerge struct {
	Pull   stored.TrackedPull
	Commit string
	Base   release.Base
}

// WatchedMerges lists a repository's, oldest first.
func WatchedMerges(q store.Querier, repoID int64, now time.Time) (all []WatchedMerge, err error) {
	err = q.Each(`SELECT t.doc, t.base, coalesce((SELECT max(m.landed) FROM merges m WHERE m.repo_id = t.repo_id AND m.number = t.number), '')
		FROM tracked_pulls t WHERE t.repo_id = $1 AND t.watch_until > 0 AND t.watch_until > $2 ORDER BY t.ended_at`, func(rows *sql.Rows) error {
		var m WatchedMerge
		var pull, base sql.RawBytes
		err := errors.Join(rows.Scan(&pull, &base, &m.Commit), json.Unmarshal(pull, &m.Pull), json.Unmarshal(base, &m.Base))
		all = append(all, m)
		return err
	}, repoID, now.UnixMilli())
	return all, err
}

// SaveBase records how the base has fared since a merge.
func SaveBase(tx *store.Tx, repoID int64, number int, base release.Base) error {
	return errors.Join(putDoc(tx, base, `UPDATE tracked_pulls SET base = $1 WHERE repo_id = $2 AND number = $3`, repoID, number), MarkMoved(tx, repoID, number))
}

// MarkReverted records that a merge was undone.
func MarkReverted(tx *store.Tx, repoID int64, number int) error {
	changed, err := tx.Changed(`UPDATE tracked_pulls SET reverted = TRUE WHERE repo_id = $1 AND number = $2 AND state = 'merged' AND NOT reverted`, repoID, number)
	if err != nil || !changed {
		return err
	}
	return MarkMoved(tx, repoID, number)
}

// NoteReverts marks the merges into a branch that its new commits say they revert.
func NoteReverts(tx *store.Tx, repo stored.Repo, branch string, messages []string) error {
	for _, message := range messages {
		commits, numbers := release.Reverts(repo.Name, message)
		for _, commit := range commits {
			merged, err := column[int](tx, `SELECT number FROM merges WHERE repo_id = $1 AND base = $2 AND landed = $3`, repo.ID, branch, commit)
			if err != nil {
				return err
			}
			numbers = append(numbers, merged...)
		}
		for _, number := range numbers {
			pull, err := FindTrackedPull(tx, repo.ID, number)
			if err == nil && pull != nil && pull.Base == branch {
				err = MarkReverted(tx, repo.ID, number)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
