package desk

import "slices"

// State is where an approval record stands.
type State string

// The states of an approval record.
const (
	Pending    State = "pending"
	Approved   State = "approved"
	Executing  State = "executing"
	Executed   State = "executed"
	Rejected   State = "rejected"
	Expired    State = "expired"
	Superseded State = "superseded"
	Revoked    State = "revoked"
	Failed     State = "failed"
	Uncertain  State = "uncertain"
)

// CanBecome reports whether a record may move from s to next.
func (s State) CanBecome(next State) bool {
	var allowed []State
	switch s {
	case Pending:
		// Revoked is here for the kill switch, which can withdraw what nobody has answered yet.
		allowed = []State{Approved, Rejected, Expired, Superseded, Revoked}
	case Approved:
		allowed = []State{Executing, Revoked, Expired, Superseded}
	case Executing:
		allowed = []State{Executed, Approved, Failed, Uncertain}
	case Uncertain:
		allowed = []State{Executed, Failed}
	case Executed, Rejected, Expired, Superseded, Revoked, Failed:
	}
	return slices.Contains(allowed, next)
}
