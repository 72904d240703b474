package state

import (
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// ReleaseFacts is what is known of one release, for all repositories.
type ReleaseFacts struct {
	Key string
	ID  release.ID
	release.Known
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// ageOverdue is when "deps.dev does not know it" stops counting. A release can be seen long before it is published.
const ageOverdue = time.Minute

func releaseFacts(q store.Querier, where string, args ...any) (all []ReleaseFacts, err error) {
	err = q.Each(`SELECT key, id, first_seen, published_at, age_due, checked_at, failed_at, advisories FROM releases `+where, func(rows *sql.Rows) error {
		var f ReleaseFacts
		var id, advisories sql.RawBytes
		var seen, published, ageDue, checked, failed int64
		if err := rows.Scan(&f.Key, &id, &seen, &published, &ageDue, &checked, &failed, &advisories); err != nil {
			return err
		}
		f.Known = release.Known{FirstSeen: fromMillis(seen), Published: fromMillis(published), Checked: fromMillis(checked), Failed: fromMillis(failed)}
		f.AgeAsked = published != 0 || clock.Since(fromMillis(ageDue)) < ageOverdue
		err := errors.Join(json.Unmarshal(id, &f.ID), json.Unmarshal(advisories, &f.Advisories))
		all = append(all, f)
		return err
	}, args...)
	return all, err
}

// keysAtOnce is fixed, so that one prepared statement serves any number of keys.
const keysAtOnce = 32

var keyList = func() string {
	places := make([]string, keysAtOnce)
	for i := range places {
		places[i] = fmt.Sprintf("$%d", i+1)
	}
	return "(" + strings.Join(places, ", ") + ")"
}()

// KnownReleases leaves out the keys that were never seen.
func KnownReleases(q store.Querier, keys []string) (map[string]release.Known, error) {
	known := map[string]release.Known{}
	for chunk := range slices.Chunk(keys, keysAtOnce) {
		args := make([]any, keysAtOnce)
		for i := range args {
			args[i] = withoutNUL(chunk[i%len(chunk)])
		}
		found, err := releaseFacts(q, `WHERE key IN `+keyList, args...)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			known[f.Key] = f.Known
		}
	}
	return known, nil
}

// undated picks the releases whose publication time an open pull request still wants.
const undated = `WHERE published_at = 0 AND key IN (SELECT r.key FROM tracked_pulls t
	CROSS JOIN pull_releases r WHERE t.state = 'open' AND r.repo_id = t.repo_id AND r.number = t.number AND r.wants_age)`

// AgesDue lists the releases to ask deps.dev about, new ones first.
func AgesDue(q store.Querier, now time.Time, limit int) ([]ReleaseFacts, error) {
	return releaseFacts(q, undated+` AND age_due <= $1 ORDER BY age_due, first_seen LIMIT $2`, now.UnixMilli(), limit)
}

// NextAgeDue is zero when no age is wanted.
func NextAgeDue(q store.Querier) (time.Time, error) {
	due, err := first(column[int64](q, `SELECT coalesce(min(age_due) + 1, 0) FROM releases `+undated))
	return fromMillis(due), err
}

// SaveAge records deps.dev's answer, and when to ask again if that held no time.
func SaveAge(tx *store.Tx, key string, published, askAgain time.Time) error {
	return tx.Exec(`UPDATE releases SET published_at = $2, age_due = $3 WHERE key = $1`, key, millis(published), millis(askAgain))
}

// AdvisorySchedule says which releases OSV is asked about, and how long after an answer or a failure.
type AdvisorySchedule struct {
	// Of picks the open pull requests' releases, or those of the merges in the last WatchMerges.
	Of                        release.State
	AfterAnswer, AfterFailure time.Duration
}

const (
	watched = `WHERE key IN (SELECT r.key FROM tracked_pulls t CROSS JOIN pull_releases r
		WHERE t.state = $1 AND t.ended_at >= $2 AND r.repo_id = t.repo_id AND r.number = t.number
		AND r.wants_advisories AND (r.role <> 'replaced' OR t.state = 'open'))`
	advisoriesDue = `CASE WHEN failed_at > checked_at THEN failed_at + $4 ELSE checked_at + $3 END`
)

func (s AdvisorySchedule) args() []any {
	var since time.Time
	if s.Of == release.Merged {
		since = clock.Now().Add(-WatchMerges)
	}
	return []any{string(s.Of), millis(since), s.AfterAnswer.Milliseconds(), s.AfterFailure.Milliseconds()}
}

// Due lists the releases to ask about, new ones first.
func (s AdvisorySchedule) Due(q store.Querier, now time.Time, limit int) ([]ReleaseFacts, error) {
	return releaseFacts(q, watched+` AND `+advisoriesDue+` <= $5 ORDER BY `+advisoriesDue+` LIMIT $6`, append(s.args(), now.UnixMilli(), limit)...)
}

// Next is when the first release is due. It is zero when none is watched.
func (s AdvisorySchedule) Next(q store.Querier) (time.Time, error) {
	due, err := first(column[int64](q, `SELECT coalesce(min(`+advisoriesDue+`) + 1, 0) FROM releases `+watched, s.args()...))
	return fromMillis(due), err
}

// SaveAdvisories records OSV's answer, or its failure to give one.
func SaveAdvisories(tx *store.Tx, key string, known release.Known) error {
	return putDoc(tx, known.Advisories, `UPDATE releases SET advisories = $1, checked_at = $3, failed_at = $4 WHERE key = $2`, key, millis(known.Checked), millis(known.Failed))
}

// Blocks lists the blocks in force.
func Blocks(q store.Querier) ([]release.Block, error) {
	found, err := docs[release.Block](q, `SELECT doc FROM blocks ORDER BY key`)
	blocks := make([]release.Block, len(found))
	for i, block := range found {
		blocks[i] = *block
	}
	return blocks, err
}

// FindBlock returns the block on exactly this release or package, or nil.
func FindBlock(q store.Querier, on release.Loose) (*release.Block, error) {
	return first(docs[release.Block](q, `SELECT doc FROM blocks WHERE key = $1`, on.String()))
}

// SaveBlock adds or replaces a block.
func SaveBlock(tx *store.Tx, b release.Block) error {
	return errors.Join(
		putDoc(tx, b, `INSERT INTO blocks (doc, key) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET doc = excluded.doc`, release.Loosely(b.ID).String()),
		noteBlocksChanged(tx))
}

// DeleteBlock lifts a block.
func DeleteBlock(tx *store.Tx, on release.Loose) error {
	return errors.Join(tx.Exec(`DELETE FROM blocks WHERE key = $1`, on.String()), noteBlocksChanged(tx))
}

// noteBlocksChanged changes every pull request's Facts, so that no decision from before can be committed.
func noteBlocksChanged(tx *store.Tx) error { return SaveSetting(tx, "blocks", rand.Text()) }
