package stored

import (
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/text"
)

// WhyVoid says why a live record no longer stands for its request, as that was just decided. It is empty while it does.
// A broken policy voids nothing: nothing is permitted then, and mending a typo should not cost every approval.
func (a *Approval) WhyVoid(now Approval, policyBroken bool) string {
	samePolicy := a.Verdict.Revision == now.Verdict.Revision && a.Target.RepoID == now.Target.RepoID
	switch was, is := a.Target, now.Target; {
	case !a.Live() || policyBroken:
		return ""
	case was.Head != is.Head:
		return fmt.Sprintf("The head moved from %s to %s.", text.Short(was.Head), text.Short(is.Head))
	case was.Base != is.Base:
		return fmt.Sprintf("The base changed from %s to %s.", was.Base, is.Base)
	case a.Digest == now.Digest && (now.Request.Paused || now.Request.Held):
		return ""
	case !samePolicy:
		return "The policy changed."
	case was.BaseCommit != is.BaseCommit:
		return "The base branch moved, and approvals.pin_base is on."
	case a.Digest != now.Digest:
		return "What was asked for has changed."
	case !slices.Equal(a.Verdict.TermsOf, now.Verdict.TermsOf) && !a.Terms.SameApprovers(now.Terms):
		return "Other rules decide it now, and they ask for other approvers."
	case !sameLimits(a.Request.Agent, now.Request.Agent):
		return "The agent's limits have changed."
	case now.Verdict.Lane == desk.Deny, now.Verdict.Lane == desk.AutoApprove && a.State == desk.Pending:
		return "The verdict changed: " + now.Verdict.Rationale
	case a.Lines != "" && now.Lines != "" && a.Lines != now.Lines:
		return "The base was rewritten, so the same commit now changes other lines."
	}
	return ""
}

func sameLimits(a, b *desk.Agent) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode == b.Mode && slices.Equal(a.Repos, b.Repos) && slices.Equal(a.DeniedTools, b.DeniedTools)
}
