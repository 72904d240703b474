package state

import (
	"database/sql"
	"encoding/json"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// SavePull writes a pull request's state.
func SavePull(tx *store.Tx, p *stored.Pull) error {
	summary, err := doc(p.PullSummary)
	if err != nil {
		return err
	}
	now, deniedBy, wouldMergeAt := clock.Now().UnixMilli(), "", int64(0)
	if v := p.Verdict; v != nil && v.Lane == desk.Deny && v.Reason != reason.Paused && v.Reason != reason.Held {
		deniedBy = stored.HeldBy(*v)
	}
	if p.Status.Reason == reason.DryRun {
		wouldMergeAt = now
	}
	return putDoc(tx, p, `INSERT INTO pulls (doc, summary, repo_id, number, open, head, base, line, saved_at, since, managed, title, reason, denied_by, would_merge_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (repo_id, number) DO UPDATE SET doc = excluded.doc, summary = excluded.summary, open = excluded.open,
			head = excluded.head, base = excluded.base, line = excluded.line, saved_at = excluded.saved_at,
			managed = excluded.managed, title = excluded.title, reason = excluded.reason, denied_by = excluded.denied_by,
			since = CASE WHEN pulls.reason = excluded.reason AND pulls.head = excluded.head THEN pulls.since ELSE excluded.since END,
			would_merge_at = coalesce(nullif(pulls.would_merge_at, 0), excluded.would_merge_at)`,
		summary, p.RepoID, p.Number, p.Open, p.Head, p.Base, string(p.Line), now, p.Managed, listed(p.Title), string(p.Status.Reason), deniedBy, wouldMergeAt)
}

func pulls(q store.Querier, where string, args ...any) (all []*stored.Pull, err error) {
	err = q.Each(`SELECT summary, doc FROM pulls `+where, func(rows *sql.Rows) error {
		var summary, rest sql.RawBytes
		if err := rows.Scan(&summary, &rest); err != nil {
			return err
		}
		p := new(stored.Pull)
		all = append(all, p)
		if err := json.Unmarshal(rest, p); err != nil {
			return err
		}
		return json.Unmarshal(summary, &p.PullSummary)
	}, args...)
	return all, err
}

// FindPull returns nil for a pull request that was never read.
func FindPull(q store.Querier, repoID int64, number int) (*stored.Pull, error) {
	return first(pulls(q, `WHERE repo_id = $1 AND number = $2`, repoID, number))
}

// PullsAt lists the pull requests with a head, open or not.
func PullsAt(q store.Querier, repoID int64, head string) ([]*stored.Pull, error) {
	return pulls(q, `WHERE repo_id = $1 AND head = $2 ORDER BY +number`, repoID, head)
}

// AmendPull changes what is remembered of a pull request without reading it from GitHub.
// It is for bookkeeping that the pull request's own task may overwrite.
func AmendPull(tx *store.Tx, repoID int64, number int, amend func(*stored.PullSummary)) error {
	p, err := FindPull(tx, repoID, number)
	if err != nil || p == nil {
		return err
	}
	amend(&p.PullSummary)
	return SavePull(tx, p)
}

// OpenPullsInto lists the open pull requests with a base.
func OpenPullsInto(q store.Querier, repoID int64, base string) ([]*stored.PullSummary, error) {
	return docs[stored.PullSummary](q, `SELECT summary FROM pulls WHERE repo_id = $1 AND base = $2 AND open`, repoID, base)
}

// FindPullSummary returns nil for a pull request that was never read.
func FindPullSummary(q store.Querier, repoID int64, number int) (*stored.PullSummary, error) {
	return first(docs[stored.PullSummary](q, `SELECT summary FROM pulls WHERE repo_id = $1 AND number = $2`, repoID, number))
}

// FindPullAtWork is FindPullSummary, and also reports whether the pull request's task is due or running.
func FindPullAtWork(q store.Querier, repo stored.Repo, number int) (known *stored.PullSummary, busy bool, err error) {
	busy, found, err := summariesAnd(q, `repo_id = $1 AND number = $2`, `SELECT 1 FROM tasks WHERE key = $3 AND (lease_until > 0 OR due_at <= $4)`,
		repo.ID, number, repo.PullTask(number).Key, clock.Now().UnixMilli())
	known, err = first(found, err)
	return known, busy, err
}

// summariesAnd lists pull requests, and in the same statement asks whether another query has a row. It saves a webhook a round trip.
func summariesAnd(q store.Querier, where, other string, args ...any) (exists bool, pulls []*stored.PullSummary, err error) {
	err = q.Each(`SELECT summary FROM pulls WHERE `+where+` UNION ALL SELECT '' WHERE EXISTS (`+other+`)`, func(rows *sql.Rows) error {
		var summary sql.RawBytes
		if err := rows.Scan(&summary); err != nil || len(summary) == 0 {
			exists = true
			return err
		}
		return decodeOnto(&pulls, summary)
	}, args...)
	return exists, pulls, err
}

// OpenPulls lists a repository's open pull requests.
func OpenPulls(q store.Querier, repoID int64) ([]*stored.PullSummary, error) {
	return docs[stored.PullSummary](q, `SELECT summary FROM pulls WHERE repo_id = $1 AND open ORDER BY number`, repoID)
}

// OpenPullsAt lists the open pull requests with a head.
func OpenPullsAt(q store.Querier, repoID int64, head string) ([]*stored.PullSummary, error) {
	return docs[stored.PullSummary](q, `SELECT summary FROM pulls WHERE repo_id = $1 AND head = $2 AND open`, repoID, head)
}

// FirstInLine returns the number of the first pull request in a base's line, or 0.
func FirstInLine(q store.Querier, repoID int64, base string, line stored.Line) (int, error) {
	return first(column[int](q, `SELECT number FROM pulls WHERE repo_id = $1 AND line = $2 AND line <> '' AND base = $3 ORDER BY number LIMIT 1`, repoID, string(line), base))
}

// FirstsInLine returns the first pull request in a line for each of a repository's bases.
func FirstsInLine(q store.Querier, repoID int64, line stored.Line) ([]int, error) {
	return column[int](q, `SELECT min(number) FROM pulls WHERE repo_id = $1 AND line = $2 AND line <> '' GROUP BY base`, repoID, string(line))
}

// WrittenCheck returns what the check run of a commit was last set to.
func WrittenCheck(q store.Querier, repoID int64, head string) (checks.Written, error) {
	written, err := first(docs[checks.Written](q, `SELECT doc FROM check_runs WHERE repo_id = $1 AND head = $2`, repoID, head))
	if written == nil {
		return checks.Written{}, err
	}
	return *written, err
}

// SaveWrittenCheck records what the check run of a commit was set to.
func SaveWrittenCheck(tx *store.Tx, repoID int64, head string, written checks.Written) error {
	return putDoc(tx, written, `INSERT INTO check_runs (doc, repo_id, head, saved_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repo_id, head) DO UPDATE SET doc = excluded.doc, saved_at = excluded.saved_at`, repoID, head, clock.Now().UnixMilli())
}
