package state

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Commit names a commit in a repository.
//
// For each one, the suites and statuses that still run are tracked, so that a
// read can be put off until the last has finished. That never authorises
// anything, and the sweep makes up for a mark that is wrong.
type Commit struct {
	RepoID int64
	SHA    string
}

// Unit names the suite or status that a result finishes with.
func Unit(r checks.Result) string {
	if r.Suite == 0 {
		return "status:" + withoutNUL(r.Name)
	}
	return "suite:" + strconv.FormatInt(r.Suite, 10)
}

// NamedUnit stands for a required check that has not reported, whose suite is not known yet.
func NamedUnit(name string) string { return "name:" + withoutNUL(name) }

// MarkUnit notes whether a unit runs.
func (c Commit) MarkUnit(tx *store.Tx, unit string, running bool) error {
	return c.markUnit(tx, unit, running, time.Now(), time.Now().Add(time.Hour))
}

// MarkUnitIfNew notes that a unit runs, unless it is known already: a late webhook must not revive it.
func (c Commit) MarkUnitIfNew(tx *store.Tx, unit string) error {
	return c.markUnit(tx, unit, true, time.Now(), time.Time{})
}

func runUnit(r checks.Result) string { return fmt.Sprintf("run:%d:%d", r.Suite, r.ID) }

// MarkSuiteFinished notes that a suite is over. If none of its runs was heard of, it may have held any required check.
func (c Commit) MarkSuiteFinished(tx *store.Tx, suite int64) error {
	if err := c.MarkUnit(tx, Unit(checks.Result{Suite: suite}), false); err != nil {
		return err
	}
	return tx.Exec(`UPDATE ci_units SET running = FALSE WHERE repo_id = $1 AND head = $2 AND running AND unit LIKE 'name:%'
		AND NOT EXISTS (SELECT 1 FROM ci_units WHERE repo_id = $1 AND head = $2 AND unit LIKE $3 || '%')`, c.RepoID, c.SHA, fmt.Sprintf("run:%d:", suite))
}

// MarkRunFinished notes that a run is over, whatever its suite does.
func (c Commit) MarkRunFinished(tx *store.Tx, r checks.Result) error {
	return c.MarkUnit(tx, runUnit(r), false)
}

// MarkRunStarted notes that a run's suite runs, unless the news of the run's end came first.
func (c Commit) MarkRunStarted(tx *store.Tx, r checks.Result) error {
	ended, err := column[string](tx, `SELECT unit FROM ci_units WHERE repo_id = $1 AND head = $2 AND unit = $3`, c.RepoID, c.SHA, runUnit(r))
	if err != nil || len(ended) > 0 {
		return err
	}
	return c.MarkUnit(tx, Unit(r), true)
}

func (c Commit) markUnit(tx *store.Tx, unit string, running bool, at, ifOlderThan time.Time) error {
	return tx.Exec(`INSERT INTO ci_units (repo_id, head, unit, running, changed_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (repo_id, head, unit) DO UPDATE SET running = excluded.running, changed_at = excluded.changed_at WHERE ci_units.changed_at < $6`,
		c.RepoID, c.SHA, unit, running, at.UnixMilli(), millis(ifOlderThan))
}

// Running reports whether any unit still runs.
func (c Commit) Running(q store.Querier) (bool, error) {
	units, err := column[string](q, `SELECT unit FROM ci_units WHERE repo_id = $1 AND head = $2 AND running LIMIT 1`, c.RepoID, c.SHA)
	return len(units) > 0, err
}

// SyncUnits replaces the marks with what a read begun at readAt found running.
// It reports whether the last unit finished after that, so that the read is stale.
func (c Commit) SyncUnits(tx *store.Tx, running []string, readAt time.Time) (stale bool, err error) {
	if err := tx.Exec(`DELETE FROM ci_units WHERE repo_id = $1 AND head = $2 AND running AND changed_at < $3`, c.RepoID, c.SHA, readAt.UnixMilli()); err != nil {
		return false, err
	}
	for _, unit := range running {
		if err := c.markUnit(tx, unit, true, readAt.Add(-time.Millisecond), readAt); err != nil {
			return false, err
		}
	}
	return first(column[bool](tx, `SELECT EXISTS (SELECT 1 FROM ci_units WHERE repo_id = $1 AND head = $2 AND changed_at >= $3)
		AND NOT EXISTS (SELECT 1 FROM ci_units WHERE repo_id = $1 AND head = $2 AND running)`, c.RepoID, c.SHA, readAt.UnixMilli()))
}

// unlistedGrace is how long a failure counts that only a webhook has shown. GitHub leaves some runs,
// such as those started by hand, out of a pull request's checks for good.
const unlistedGrace = 5 * time.Minute

// failureKey is a run's ID. A status has none, so it gets a negative number from its name.
func failureKey(r checks.Result) int64 {
	if r.ID != 0 {
		return r.ID
	}
	return stored.NoRun - 1 - int64(crc32.ChecksumIEEE([]byte(r.Name)))
}

func (c Commit) saveFailure(tx *store.Tx, key int64, change func(*stored.Failure)) error {
	known, err := first(docs[stored.Failure](tx, `SELECT doc FROM ci_failures WHERE repo_id = $1 AND head = $2 AND run_id = $3`, c.RepoID, c.SHA, key))
	if err != nil {
		return err
	}
	f := cmp.Or(known, &stored.Failure{Until: time.Now().Add(unlistedGrace)})
	change(f)
	return putDoc(tx, f, `INSERT INTO ci_failures (doc, repo_id, head, run_id, seen_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (repo_id, head, run_id) DO UPDATE SET doc = excluded.doc, seen_at = CASE WHEN $6 THEN excluded.seen_at ELSE ci_failures.seen_at END`,
		c.RepoID, c.SHA, key, time.Now().UnixMilli(), known == nil || time.Since(f.HeardAt) < time.Second)
}

// RememberFailure keeps a failure that a read has listed.
func (c Commit) RememberFailure(tx *store.Tx, r checks.Result) error {
	return c.saveFailure(tx, failureKey(r), func(f *stored.Failure) { f.Result, f.Until = r, time.Time{} })
}

// HearFailure keeps a failure that a webhook told of. statusID is 0 for a run.
func (c Commit) HearFailure(tx *store.Tx, r checks.Result, statusID int64) error {
	return c.saveFailure(tx, failureKey(r), func(f *stored.Failure) {
		if !f.Until.IsZero() {
			f.Result = r
		}
		f.HeardAt, f.EndedAt, f.StatusID = time.Now(), r.EndedAt, max(f.StatusID, statusID)
	})
}

// ForgetFailedStatus drops a failed status that a later one of its name has replaced.
func (c Commit) ForgetFailedStatus(tx *store.Tx, name string, laterID int64) error {
	const row = ` FROM ci_failures WHERE repo_id = $1 AND head = $2 AND run_id = $3`
	key := failureKey(checks.Result{Name: name})
	known, err := first(docs[stored.Failure](tx, `SELECT doc`+row, c.RepoID, c.SHA, key))
	if err != nil || known == nil || known.StatusID > laterID {
		return err
	}
	return tx.Exec(`DELETE`+row, c.RepoID, c.SHA, key)
}

// RememberEmptyFailure notes that a suite failed without a run.
func (c Commit) RememberEmptyFailure(tx *store.Tx) error {
	return c.HearFailure(tx, checks.Result{ID: stored.NoRun}, 0)
}

// HasEmptyFailure reports whether that was noted.
func (c Commit) HasEmptyFailure(q store.Querier) (bool, error) {
	return first(column[bool](q, `SELECT EXISTS (SELECT 1 FROM ci_failures WHERE repo_id = $1 AND head = $2 AND run_id = $3)`, c.RepoID, c.SHA, stored.NoRun))
}

// FailedSince reports whether a failure has come in since a time.
func (c Commit) FailedSince(q store.Querier, since time.Time) (bool, error) {
	return first(column[bool](q, `SELECT EXISTS (SELECT 1 FROM ci_failures WHERE repo_id = $1 AND head = $2 AND seen_at >= $3)`, c.RepoID, c.SHA, since.UnixMilli()))
}

// Failures lists the failed runs that count at a time, and when the first of them stops counting, if any does.
func (c Commit) Failures(q store.Querier, now time.Time) (failures []*stored.Failure, lapses time.Time, err error) {
	found, err := docs[stored.Failure](q, `SELECT doc FROM ci_failures WHERE repo_id = $1 AND head = $2 AND run_id <> $3`, c.RepoID, c.SHA, stored.NoRun)
	for _, f := range found {
		if f.Until.IsZero() || f.Until.After(now) {
			failures = append(failures, f)
		}
		if f.Until.After(now) && (lapses.IsZero() || f.Until.Before(lapses)) {
			lapses = f.Until
		}
	}
	return failures, lapses, err
}
