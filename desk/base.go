package desk

import (
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text/names"
)

func denial(code reason.Code, format string, args ...any) outcome {
	return outcome{lane: Deny, code: code, why: fmt.Sprintf(format, args...)}
}

// stop applies what stands above the desk.
func stop(r *Request) (outcome, bool) {
	switch {
	case r.Paused:
		return denial(reason.Paused, "Nothing happens while approvebot is paused; ask an operator to resume it."), true
	case r.Held:
		return denial(reason.Held, "Nothing happens while the hold label is on; remove it to go on."), true
	}
	return outcome{}, false
}

// guardrail applies the denials that no rule overrides.
func (d Desk) guardrail(r *Request) (outcome, bool) {
	const ask = "ask the server's owner"
	mayRead := r.Agent != nil && (r.harmless() || r.RepoOnlyRead) && names.MatchAny(r.Agent.ReadRepos, r.Repo)
	checkRepo := r.Repo != "" && !mayRead
	switch {
	case checkRepo && len(d.AllowedRepos) > 0 && !names.MatchAny(d.AllowedRepos, r.Repo):
		return denial(reason.RepoNotAllowed, "This server may not act on %q; %s to add it to guardrails.repositories.", r.Repo, ask), true
	case r.ReadsCredentials:
		return denial(reason.CredentialRead, "Reading credentials is denied at every level; ask a person to do the step that needs them."), true
	case r.DirectPull:
		return denial(reason.DirectPull, "Opening or merging a pull request directly is denied; use `approvebot pr open`, and the desk decides on the merge."), true
	case r.Tool != "" && names.MatchAny(d.DeniedTools, r.Tool):
		return denial(reason.ToolDenied, "The tool %q is denied on this server; use another, or %s.", r.Tool, ask), true
	case r.Agent == nil:
	case r.Tool != "" && names.MatchAny(r.Agent.DeniedTools, r.Tool):
		return denial(reason.ToolDenied, "The tool %q is denied to agent %q; use another, or %s.", r.Tool, r.Agent.Name, ask), true
	case checkRepo && !names.MatchAny(r.Agent.Repos, r.Repo):
		return denial(reason.RepoNotAllowed, "Agent %q may not act on %q; %s to add it to the agent's repositories, or to read_repositories if it only reads.", r.Agent.Name, r.Repo, ask), true
	case !r.Agent.Mode.allows(r):
		return denial(reason.AgentMode, "Agent %q is in mode %q, which does not allow this side effect; %s for a wider mode.", r.Agent.Name, r.Agent.Mode, ask), true
	}
	return outcome{}, false
}

// allows takes an unknown mode for the narrowest.
func (m Mode) allows(r *Request) bool {
	return r.harmless() || m == ModeIssuesAndPulls || m == ModeIssues && r.IssuesOnly
}

// base is the verdict when no rule matches.
func (d Desk) base(r *Request) outcome {
	switch {
	case r.harmless():
		return outcome{lane: AutoApprove, code: reason.ReadOnly, why: "The call only reads."}
	case d.Level >= autonomousLevel && slices.Contains([]string{KindSelfMerge, KindAgentTool, KindPlanApproval, KindPlanFromLabel}, r.Kind):
		return outcome{lane: AutoApprove, code: reason.LevelPermits, why: fmt.Sprintf("Level %d permits this, and no rule holds it.", d.Level)}
	case d.Level >= scannedLevel && r.Kind == KindAgentTool:
		return outcome{lane: SecurityScan, code: reason.ScanRequired, why: fmt.Sprintf("Level %d permits a tool call after a scan.", d.Level)}
	}
	return outcome{lane: OperatorApprove, code: reason.NoRule, why: "No rule permits this, so a person decides."}
}

// relaxable reports whether a rule may take this kind out of the operator's lane.
func (d Desk) relaxable(kind string) bool {
	switch kind {
	case KindSelfMerge, KindQueuedMerge, KindAgentTool, KindPlanApproval, KindPlanFromLabel:
		return true
	}
	return slices.Contains(d.RelaxableKinds, kind)
}
