package state

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state/clock"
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

// MarkUnit notes whether a unit runs.
func (c Commit) MarkUnit(tx *store.Tx, unit string, running bool) error {
	return c.markUnit(tx, unit, running, clock.Now(), clock.Now().Add(time.Hour))
}

// MarkUnitIfNew notes that a unit runs, unless it is known already: a late webhook must not revive it.
func (c Commit) MarkUnitIfNew(tx *store.Tx, unit string) error {
	return c.markUnit(tx, unit, true, clock.Now(), time.Time{})
}

// MarkSuiteFinished notes that a suite is over. If none of its runs was heard of, it may have held any required check.
func (c Commit) MarkSuiteFinished(tx *store.Tx, suite int64) error {
	if err := c.MarkUnit(tx, stored.UnitOf(checks.Result{Suite: suite}), false); err != nil {
		return err
	}
	return tx.Exec(`UPDATE ci_units SET running = FALSE WHERE repo_id = $1 AND head = $2 AND running AND unit LIKE 'name:%'
		AND NOT EXISTS (SELECT 1 FROM ci_units WHERE repo_id = $1 AND head = $2 AND unit LIKE $3 || '%')`, c.RepoID, c.SHA, fmt.Sprintf("run:%d:", suite))
}

// MarkRunStarted notes that a run's suite runs, unless the news of the run's end came first.
func (c Commit) MarkRunStarted(tx *store.Tx, r checks.Result) error {
	return tx.Exec(`INSERT INTO ci_units (repo_id, head, unit, running, changed_at) SELECT $1, $2, $3, TRUE, $4
		WHERE NOT EXISTS (SELECT 1 FROM ci_units WHERE repo_id = $1 AND head = $2 AND unit = $5)
		ON CONFLICT (repo_id, head, unit) DO UPDATE SET running = TRUE, changed_at = excluded.changed_at`,
		c.RepoID, c.SHA, stored.UnitOf(r), clock.Now().UnixMilli(), stored.RunUnit(r))
}

func (c Commit) markUnit(tx *store.Tx, unit string, running bool, at, ifOlderThan time.Time) error {
	return tx.Exec(`INSERT INTO ci_units (repo_id, head, unit, running, changed_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (repo_id, head, unit) DO UPDATE SET running = excluded.running, changed_at = excluded.changed_at WHERE ci_units.changed_at < $6`,
		c.RepoID, c.SHA, unit, running, at.UnixMilli(), millis(ifOlderThan))
}

// Progress reports whether any unit still runs, and lists the open pull requests at the commit, in one round trip.
func (c Commit) Progress(q store.Querier) (running bool, pulls []*stored.PullSummary, err error) {
	return summariesAnd(q, `repo_id = $1 AND head = $2 AND open`, `SELECT 1 FROM ci_units WHERE repo_id = $1 AND head = $2 AND running`, c.RepoID, c.SHA)
}

// Watch replaces the marks with what a read begun at readAt found running or over, and remembers the failures that it listed.
// The marks are dated back, so that they do not pass for a webhook's.
func (c Commit) Watch(tx *store.Tx, running, over []string, failed []checks.Result, readAt time.Time) error {
	old := readAt.Add(-2 * stored.TieLimit)
	err := tx.Exec(`DELETE FROM ci_units WHERE repo_id = $1 AND head = $2 AND running AND changed_at < $3`, c.RepoID, c.SHA, readAt.Add(-stored.TieLimit).UnixMilli())
	for _, unit := range running {
		err = errors.Join(err, c.markUnit(tx, unit, true, old, readAt.Add(-stored.TieLimit)))
	}
	for _, unit := range over {
		err = errors.Join(err, tx.Exec(`DELETE FROM ci_units WHERE repo_id = $1 AND head = $2 AND unit = $3`, c.RepoID, c.SHA, unit))
	}
	for _, result := range failed {
		err = errors.Join(err, c.RememberFailure(tx, result))
	}
	return err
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
	f := cmp.Or(known, &stored.Failure{Until: clock.Now().Add(unlistedGrace)})
	change(f)
	return putDoc(tx, f, `INSERT INTO ci_failures (doc, repo_id, head, run_id, seen_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (repo_id, head, run_id) DO UPDATE SET doc = excluded.doc, seen_at = excluded.seen_at`,
		c.RepoID, c.SHA, key, clock.Now().UnixMilli())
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
		f.HeardAt, f.EndedAt, f.StatusID = clock.Now(), r.EndedAt, max(f.StatusID, statusID)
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
