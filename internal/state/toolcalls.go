package state

import (
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// StandingToolCalls lists the records of tool calls that a repeat of the call would be answered from.
func StandingToolCalls(q store.Querier) ([]*stored.Approval, error) {
	return docs[stored.Approval](q, `SELECT doc FROM approvals WHERE kind = $1
		AND state IN ('pending', 'approved', 'executing', 'uncertain', 'rejected', 'revoked')`, desk.KindAgentTool)
}

// ApprovedUnder lists the approved or claimed records of one kind whose subject starts with a prefix.
func ApprovedUnder(q store.Querier, prefix, kind string) ([]*stored.Approval, error) {
	return docs[stored.Approval](q, `SELECT doc FROM approvals WHERE state IN ('approved', 'executing') AND kind = $1 AND subject LIKE $2 ORDER BY seq`, kind, prefix+"%")
}
