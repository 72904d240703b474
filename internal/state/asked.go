package state

import (
	"database/sql"
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// AskedPlan is the newest plan-approval that named an issue. The issue's label reports it.
type AskedPlan struct {
	Subject  string    `json:"subject"`
	Digest   string    `json:"digest"`
	Lane     desk.Lane `json:"lane"`
	Revision string    `json:"revision"`
	// Recorded says that the subject's newest record answers for it, and not the lane.
	Recorded bool `json:"recorded,omitempty"`
	// BareSince is when, in Unix milliseconds, the issue was found gone or was left with no result's label. Otherwise it is 0.
	BareSince int64 `json:"bare_since,omitempty"`
}

// FindAskedPlan returns nil for an issue that no plan-approval has named.
func FindAskedPlan(q store.Querier, repoID int64, number int) (*AskedPlan, error) {
	return first(docs[AskedPlan](q, `SELECT doc FROM asked_plans WHERE repo_id = $1 AND number = $2`, repoID, number))
}

// HasAskedPlans reports whether a plan-approval has named any issue of a repository.
func HasAskedPlans(q store.Querier, repoID int64) (bool, error) {
	number, err := first(column[int](q, `SELECT number FROM asked_plans WHERE repo_id = $1 LIMIT 1`, repoID))
	return number != 0, err
}

// SaveAskedPlan adds or replaces an issue's plan.
func SaveAskedPlan(tx *store.Tx, issue stored.Target, p AskedPlan) error {
	return putDoc(tx, p, `INSERT INTO asked_plans (doc, repo_id, number) VALUES ($1, $2, $3)
		ON CONFLICT (repo_id, number) DO UPDATE SET doc = excluded.doc`, issue.RepoID, issue.Number)
}

// pruneAskedPlans deletes the plans that were bare before a time, and have no record that could be reopened.
// One with a label stays, however old: without it, an edit of the issue would no longer take the label off.
func pruneAskedPlans(tx *store.Tx, before time.Time) error {
	var issues []stored.Target
	err := tx.Each(`SELECT repo_id, number, doc FROM asked_plans t WHERE doc LIKE '%"bare_since"%'
		AND NOT EXISTS (SELECT 1 FROM approvals a WHERE a.repo_id = t.repo_id AND a.number = t.number)
		AND NOT EXISTS (SELECT 1 FROM tasks WHERE key = 'plan:' || t.repo_id || ':' || t.number)`, func(rows *sql.Rows) error {
		var issue stored.Target
		var encoded []byte
		var plan AskedPlan
		if err := rows.Scan(&issue.RepoID, &issue.Number, &encoded); err != nil {
			return err
		}
		err := json.Unmarshal(encoded, &plan)
		if plan.BareSince != 0 && plan.BareSince < before.UnixMilli() {
			issues = append(issues, issue)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, issue := range issues {
		if err := tx.Exec(`DELETE FROM asked_plans WHERE repo_id = $1 AND number = $2`, issue.RepoID, issue.Number); err != nil {
			return err
		}
	}
	return nil
}

// PendingUnder counts the pending records whose subject starts with a prefix, which holds no % or _.
func PendingUnder(q store.Querier, prefix string) (int, error) {
	return first(column[int](q, `SELECT count(*) FROM approvals WHERE state = 'pending' AND subject LIKE $1`, prefix+"%"))
}
