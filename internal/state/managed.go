package state

import (
	"database/sql"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// PullKey names a pull request.
type PullKey struct {
	RepoID int64
	Number int
}

// PullBrief is the part of a pull request that its list filters and counts by. Reading it touches only an index.
type PullBrief struct {
	PullKey
	Title  string
	Reason reason.Code
	Line   stored.Line
	// Since is when its head came to wait for this reason.
	Since time.Time
}

// ManagedPulls lists the open pull requests that are approvebot's to merge, the longest wait first.
func ManagedPulls(q store.Querier) ([]*PullBrief, error) {
	var list longList[PullBrief]
	var b PullBrief
	var since int64
	fields := []any{&b.RepoID, &b.Number, &b.Title, (*string)(&b.Reason), (*string)(&b.Line), &since}
	err := q.Each(`SELECT repo_id, number, title, reason, line, since FROM pulls WHERE open AND managed ORDER BY since, repo_id, number`, func(rows *sql.Rows) error {
		err := rows.Scan(fields...)
		b.Since = time.UnixMilli(since).UTC()
		list.add(b)
		return err
	})
	return list.all, err
}

// PullsInInbox is the set of pull requests with a record that waits for a person.
func PullsInInbox(q store.Querier) (map[PullKey]bool, error) {
	set := map[PullKey]bool{}
	var key PullKey
	err := q.Each(`SELECT repo_id, number FROM approvals WHERE state IN ('pending', 'uncertain')`, func(rows *sql.Rows) error {
		err := rows.Scan(&key.RepoID, &key.Number)
		set[key] = true
		return err
	})
	return set, err
}

// FailingPulls maps the pull requests whose task has failed at least so often in a row to that count.
func FailingPulls(q store.Querier, atLeast int) (map[PullKey]int, error) {
	failing := map[PullKey]int{}
	err := q.Each(`SELECT key, failures FROM tasks WHERE failures >= $1 AND key LIKE 'pull:%'`, func(rows *sql.Rows) error {
		var key string
		var failures int
		if err := rows.Scan(&key, &failures); err != nil {
			return err
		}
		repoID, name, err := stored.ParseRepoTask(key)
		if number, _ := strconv.Atoi(name); number > 0 {
			failing[PullKey{repoID, number}] = failures
		}
		return err
	}, atLeast)
	return failing, err
}
