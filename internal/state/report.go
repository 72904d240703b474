package state

import (
	"database/sql"
	"time"

	"github.com/approvebot/approvebot/store"
)

// Asking is one thing, such as a pull request, that needed a person, over all of its records.
type Asking struct {
	RepoID int64
	// HeldBy is what asked for the last record.
	HeldBy  string
	Pending bool
	// Answered says that a person approved or rejected, and Took how long after the first record.
	Answered bool
	Took     time.Duration
}

// Askings lists what was put before a person since a time.
func Askings(q store.Querier, since time.Time) (all []Asking, err error) {
	type start struct {
		index int
		at    int64
	}
	starts := map[string]start{}
	var repoID, created, answered int64
	var subject, heldBy string
	var pending bool
	fields := []any{&repoID, &subject, &heldBy, &pending, &created, &answered}
	err = q.Each(`SELECT repo_id, subject, held_by, state = 'pending', created_at, answered_at FROM approvals WHERE created_at >= $1 ORDER BY created_at`, func(rows *sql.Rows) error {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		first, known := starts[subject]
		if !known {
			first = start{len(all), created}
			starts[subject], all = first, append(all, Asking{RepoID: repoID})
		}
		a := &all[first.index]
		a.HeldBy, a.Pending = heldBy, a.Pending || pending
		if answered > 0 && !a.Answered {
			a.Answered, a.Took = true, time.Duration(answered-first.at)*time.Millisecond
		}
		return nil
	}, since.UnixMilli())
	return all, err
}

// PullCount is a number of pull requests in one repository. Name says which, where they differ.
type PullCount struct {
	RepoID int64
	Name   string
	Count  int
}

// CountWouldMerge counts the pull requests that a dry run has let pass since a time.
func CountWouldMerge(q store.Querier, since time.Time) ([]PullCount, error) {
	return pullCounts(q, `SELECT repo_id, '', count(*) FROM pulls WHERE would_merge_at > 0 AND would_merge_at >= $1 GROUP BY repo_id`, since)
}

// CountDenied counts the pull requests that were denied since a time, by the rule or finding.
func CountDenied(q store.Querier, since time.Time) ([]PullCount, error) {
	return pullCounts(q, `SELECT repo_id, denied_by, count(*) FROM pulls WHERE denied_by <> '' AND since >= $1 GROUP BY repo_id, denied_by`, since)
}

// CountLanded counts the merges since a time, by lane.
func CountLanded(q store.Querier, since time.Time) ([]PullCount, error) {
	return pullCounts(q, `SELECT repo_id, lane, count(*) FROM merges WHERE at >= $1 AND state = 'landed' GROUP BY repo_id, lane`, since)
}

func pullCounts(q store.Querier, query string, since time.Time) (all []PullCount, err error) {
	err = q.Each(query, func(rows *sql.Rows) error {
		var c PullCount
		err := rows.Scan(&c.RepoID, &c.Name, &c.Count)
		all = append(all, c)
		return err
	}, since.UnixMilli())
	return all, err
}
