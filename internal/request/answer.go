package request

import (
	"fmt"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

func verdictAlone(v desk.Verdict) protocol.Answer {
	next, lead := protocol.Stop, "Denied. "
	if v.Lane == desk.AutoApprove {
		next, lead = protocol.Act, "Approved. "
	}
	return protocol.Answer{Next: next, Reason: v.Reason, Message: v.Reason.Line(lead + text.Plain(v.Rationale)), Verdict: v}
}

func about(a *stored.Approval, next protocol.Next, code reason.Code, format string, args ...any) protocol.Answer {
	return protocol.Answer{Next: next, Reason: code, Message: code.Line(text.Plain(fmt.Sprintf(format, args...))), Verdict: a.Verdict, Approval: view.Of(a)}
}

// describe tells a caller how its record stands. It never says to act: only a claim does.
func describe(record *stored.Approval) protocol.Answer {
	next, code, why := standing(record)
	return about(record, next, code, "%s", why)
}

func standing(a *stored.Approval) (protocol.Next, reason.Code, string) {
	ended := func(advice string) string { return fmt.Sprintf("Not permitted: %s. %s", approval.Outcome(a), advice) }
	switch a.State {
	case desk.Pending:
		return protocol.Wait, a.Verdict.Reason, fmt.Sprintf("Record %s waits for an approver, in the inbox. %s", a.ID, a.Verdict.Rationale)
	case desk.Approved:
		return protocol.ClaimIt, reason.Approved, fmt.Sprintf("Record %s is approved, and %d of its %d uses are left. Claim it just before acting.", a.ID, a.Uses-a.Used, a.Uses)
	case desk.Superseded:
		return protocol.AskAgain, reason.Superseded, ended("Ask again.")
	case desk.Executing:
		return protocol.Stop, reason.WrongState, ended("Wait until that use is reported.")
	case desk.Uncertain:
		return protocol.Stop, reason.Uncertain, ended("An approver must find out what happened, and settle it.")
	case desk.Rejected, desk.Revoked:
		return protocol.Stop, a.Note.Reason, ended("It holds until an approver reopens it with Ask again.")
	default:
		return protocol.Stop, a.Note.Reason, ended("Ask anew, with a new key if you gave one.")
	}
}
