package state

import (
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// FindTrackedPull returns nil for a pull request that was never seen to bring a release in.
func FindTrackedPull(q store.Querier, repoID int64, number int) (found *stored.TrackedPull, err error) {
	err = q.Each(`SELECT waves, doc FROM tracked_pulls WHERE repo_id = $1 AND number = $2`, func(rows *sql.Rows) error {
		found = new(stored.TrackedPull)
		var encoded sql.RawBytes
		return errors.Join(rows.Scan(&found.Waves, &encoded), json.Unmarshal(encoded, found))
	}, repoID, number)
	return found, err
}

// SaveTrackedPull writes what a pull request's own task knows of it.
func SaveTrackedPull(tx *store.Tx, t *stored.TrackedPull) error {
	return putDoc(tx, t, `INSERT INTO tracked_pulls (doc, repo_id, number, state, since, ended_at, waves) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (repo_id, number) DO UPDATE SET doc = excluded.doc, state = excluded.state, since = excluded.since, ended_at = excluded.ended_at, waves = excluded.waves`,
		t.RepoID, t.Number, string(t.State), millis(t.Since), millis(t.EndedAt), t.Waves)
}

// SaveCase keeps what a tracked pull request was judged on. With nil it is no longer judged.
func SaveCase(tx *store.Tx, repoID int64, number int, c *release.Case) error {
	const statement = `UPDATE tracked_pulls SET judged = $1 WHERE repo_id = $2 AND number = $3`
	if c == nil {
		return tx.Exec(statement, "", repoID, number)
	}
	return putDoc(tx, c, statement, repoID, number)
}

// SavePullReleases replaces a pull request's releases, and notes the first sight of each. Of two with one key, the first counts.
func SavePullReleases(tx *store.Tx, repoID int64, number int, all []stored.PullRelease, now time.Time) error {
	if err := tx.Exec(`DELETE FROM pull_releases WHERE repo_id = $1 AND number = $2`, repoID, number); err != nil {
		return err
	}
	// One order for all keeps two repositories from deadlocking over the rows that they share.
	all = slices.SortedStableFunc(slices.Values(all), func(a, b stored.PullRelease) int { return strings.Compare(a.Key, b.Key) })
	for _, r := range all {
		key, loose := withoutNUL(r.Key), release.Loosely(r.ID)
		err := putDoc(tx, r.ID, `INSERT INTO pull_releases (id, repo_id, number, key, role, name, version, registry, wants_age, wants_advisories)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING`,
			repoID, number, key, string(r.Role), withoutNUL(loose.Name), withoutNUL(loose.Version), loose.Registry, r.WantsAge, r.WantsAdvisories)
		if err == nil && r.Role != stored.RoleUnread {
			err = putDoc(tx, r.ID, `INSERT INTO releases (id, key, first_seen) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, key, now.UnixMilli())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StopLookups keeps a pull request from causing any more of them.
func StopLookups(tx *store.Tx, repoID int64, number int) error {
	return tx.Exec(`UPDATE pull_releases SET wants_age = FALSE, wants_advisories = FALSE WHERE repo_id = $1 AND number = $2`, repoID, number)
}

const broughtIn = `r.role IN ('named', 'along')`

// ReleasesOf lists what a pull request brings in.
func ReleasesOf(q store.Querier, repoID int64, number int) (all []stored.PullRelease, err error) {
	err = q.Each(`SELECT key, role, id FROM pull_releases r WHERE repo_id = $1 AND number = $2 AND `+broughtIn+` ORDER BY key`, func(rows *sql.Rows) error {
		var r stored.PullRelease
		var id sql.RawBytes
		err := errors.Join(rows.Scan(&r.Key, (*string)(&r.Role), &id), json.Unmarshal(id, &r.ID))
		all = append(all, r)
		return err
	}, repoID, number)
	return all, err
}

// Sighting is one release in one pull request.
type Sighting struct {
	stored.PullRelease
	Pull     stored.TrackedPull
	Repo     stored.Repo
	Reverted bool
	Base     release.Base
	// Recall is nil unless a revert was asked for.
	Recall *stored.Recall
}

func sightings(q store.Querier, where string, args ...any) (all []Sighting, err error) {
	err = q.Each(`SELECT r.key, r.role, r.id, t.waves, t.doc, t.reverted, t.base, p.id, p.installation, p.name, p.active, coalesce(c.doc, 'null')
		FROM pull_releases r
		JOIN tracked_pulls t ON t.repo_id = r.repo_id AND t.number = r.number
		JOIN repos p ON p.id = r.repo_id
		LEFT JOIN recalls c ON c.repo_id = r.repo_id AND c.number = r.number
		WHERE `+where+` ORDER BY p.name_key, r.number`, func(rows *sql.Rows) error {
		var s Sighting
		var id, pull, base, recall sql.RawBytes
		if err := rows.Scan(&s.Key, (*string)(&s.Role), &id, &s.Pull.Waves, &pull, &s.Reverted, &base, &s.Repo.ID, &s.Repo.Installation, &s.Repo.Name, &s.Repo.Active, &recall); err != nil {
			return err
		}
		err := errors.Join(json.Unmarshal(id, &s.ID), json.Unmarshal(pull, &s.Pull), json.Unmarshal(base, &s.Base), json.Unmarshal(recall, &s.Recall))
		all = append(all, s)
		return err
	}, args...)
	return all, err
}

// matching is a condition on pull_releases r. A part of the release that is empty matches all.
func matching(l release.Loose) (where string, args []any) {
	where, args = broughtIn+` AND r.name = $1 AND ($2 IN ('', r.registry) OR r.registry = '')`, []any{withoutNUL(l.Name), l.Registry}
	if l.Version != "" {
		return where + ` AND r.version = $3`, append(args, withoutNUL(l.Version))
	}
	return where, args
}

// Sightings lists the pull requests that bring a release in, by repository. Its version and its registry may be empty.
func Sightings(q store.Querier, l release.Loose) ([]Sighting, error) {
	where, args := matching(l)
	return sightings(q, where, args...)
}

// OpenSightings lists the open pull requests that bring a release in, or could: in a lock file
// that was not read, or in a change that was stored before releases were.
func OpenSightings(q store.Querier, l release.Loose) ([]Sighting, error) {
	// In the order in which a pull request becomes known, so that one which moves on between two queries is not missed.
	older, err := untracked(q)
	if err != nil {
		return nil, err
	}
	unread, err := sightings(q, `r.name = '' AND r.role = 'unread' AND r.registry IN ('', $1) AND t.state = 'open'`, l.Registry)
	if err != nil {
		return nil, err
	}
	where, args := matching(l)
	read, err := sightings(q, where+` AND t.state = 'open'`, args...)
	return slices.Concat(read, unread, older), err
}

// untracked lists the managed pull requests that have not been read since the upgrade that began to store releases.
func untracked(q store.Querier) (all []Sighting, err error) {
	older, err := pulls(q, `WHERE open AND managed
		AND NOT EXISTS (SELECT 1 FROM tracked_pulls t WHERE t.repo_id = pulls.repo_id AND t.number = pulls.number)
		AND doc NOT LIKE '%"knows_releases":true%'`)
	if err != nil {
		return nil, err
	}
	for _, p := range older {
		repo, err := RepoByID(q, p.RepoID)
		if err != nil {
			return nil, err
		}
		if repo != nil && repo.Active {
			all = append(all, Sighting{Repo: *repo, Pull: stored.TrackedPull{RepoID: p.RepoID, Number: p.Number, Granted: p.Permitted, Queued: p.Queued != nil}})
		}
	}
	return all, nil
}

// MergesUnderWay lists the merge calls that were sent for a release and have no outcome yet.
func MergesUnderWay(q store.Querier, l release.Loose) ([]*stored.Merge, error) {
	where, args := matching(l)
	return docs[stored.Merge](q, `SELECT m.doc FROM pull_releases r CROSS JOIN merges m
		WHERE `+where+` AND m.repo_id = r.repo_id AND m.number = r.number AND m.state = 'sending'`, args...)
}

// RecallOf returns the recall of a merged pull request, or nil.
func RecallOf(q store.Querier, repoID int64, number int) (*stored.Recall, error) {
	return first(docs[stored.Recall](q, `SELECT doc FROM recalls WHERE repo_id = $1 AND number = $2`, repoID, number))
}

// RecallBy returns the recall whose revert is this pull request, or nil.
func RecallBy(q store.Querier, repoID int64, revert int) (*stored.Recall, error) {
	return first(docs[stored.Recall](q, `SELECT doc FROM recalls WHERE repo_id = $1 AND revert = $2`, repoID, revert))
}

// SaveRecall writes a recall.
func SaveRecall(tx *store.Tx, r *stored.Recall) error {
	return putDoc(tx, r, `INSERT INTO recalls (doc, repo_id, number, revert) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repo_id, number) DO UPDATE SET doc = excluded.doc, revert = excluded.revert`, r.RepoID, r.Number, r.Revert)
}

// WatchMerges is how long after a merge its releases are still checked for advisories.
const WatchMerges = 14 * 24 * time.Hour
