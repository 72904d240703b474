package stored

import (
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
)

// Anyone who can read a repository sees its check runs, and can sign in to the pages.
// All that is shown to them passes through the methods here, which return copies.

// Public leaves out who paused, and why. It returns nil for nil.
func (p *Pause) Public() *Pause {
	if p == nil {
		return nil
	}
	shown := *p
	shown.By, shown.Why = "", ""
	return &shown
}

// Public leaves out what people typed, who revoked, the approving teams, and all that a hook's item says. It returns nil for nil.
func (a *Approval) Public() *Approval {
	if a == nil {
		return nil
	}
	shown := *a
	shown.Note, shown.Terms.Teams, shown.Terms.AlsoTeams = a.Note.public(), nil, nil
	if a.Kind == KindHook {
		shown.Title, shown.Arguments, shown.Request = "A hook's item", nil, desk.Request{Kind: a.Kind}
		shown.Verdict = desk.Verdict{Lane: a.Verdict.Lane, Reason: a.Verdict.Reason, Rationale: "A hook in the policy asks for a further approval."}
	}
	return &shown
}

func (n *Note) public() *Note {
	switch {
	case n == nil || n.By == Self:
		return n
	case n.Reason == reason.Revoked:
		// The kill switch revokes in the name of whoever paused.
		return &Note{Reason: n.Reason, Text: "An approver revoked it."}
	}
	// What a person typed follows the first colon.
	deed, _, _ := strings.Cut(n.Text, ": ")
	return &Note{By: n.By, Reason: n.Reason, Text: strings.TrimSuffix(deed, ".") + "."}
}
