package state

import (
	"github.com/approvebot/approvebot/desk"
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
func SaveAskedPlan(tx *store.Tx, issue Target, p AskedPlan) error {
	return putDoc(tx, p, `INSERT INTO asked_plans (doc, repo_id, number) VALUES ($1, $2, $3)
		ON CONFLICT (repo_id, number) DO UPDATE SET doc = excluded.doc`, issue.RepoID, issue.Number)
}

// PendingUnder counts the pending records whose subject starts with a prefix, which holds no % or _.
func PendingUnder(q store.Querier, prefix string) (int, error) {
	return first(column[int](q, `SELECT count(*) FROM approvals WHERE state = 'pending' AND subject LIKE $1`, prefix+"%"))
}
