package state

import (
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/store"
)

// ApprovalsIn counts the records in a state, from the index alone.
func ApprovalsIn(q store.Querier, in desk.State) (int, error) {
	return first(column[int](q, `SELECT count(*) FROM approvals WHERE state = $1`, string(in)))
}
