package stored

import (
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
)

// Self is the actor of what approvebot does by itself.
const Self = "approvebot"

// ActionVerdict is the audit action whose rows hold a decision's inputs. A record's
// change of state is "approval_" and the state.
const ActionVerdict = "verdict"

// ActionMerged is the audit action of a merge that has landed.
const ActionMerged = "merged"

// Entry is something to audit.
type Entry struct {
	Action, Actor, Subject, Approval string
	Detail
}

// Detail is the data of an audit row.
type Detail struct {
	Reason  reason.Code   `json:"reason,omitempty"`
	Text    string        `json:"text,omitempty"`
	Channel string        `json:"channel,omitempty"`
	Target  Target        `json:"target,omitzero"`
	Digest  string        `json:"digest,omitempty"`
	Commit  string        `json:"commit,omitempty"`
	Request *desk.Request `json:"request,omitempty"`
	Verdict *desk.Verdict `json:"verdict,omitempty"`
}
