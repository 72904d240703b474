package decide

import (
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// judgeBase returns the merge that turned the base red, while it still is, and how many merges
// are newer than the last commit whose CI has finished. It records a halt that begins or ends.
func (e *evaluation) judgeBase() (culprit string, unverified int) {
	base, merge := e.Base, e.rules().Merge
	culprit, unverified = walkBase(base.History, base.Ours, base.Halted, checks.Rules{OwnApp: e.Server.AppID, Ignore: merge.IgnoreChecks})
	if merge.HaltOnRed && culprit != base.Halted {
		if e.change(HaltBase{Culprit: culprit}); culprit == "" {
			e.audit("base_recovered", stored.Detail{})
		} else {
			e.audit("base_halted", stored.Detail{Reason: reason.BaseRed, Commit: culprit})
		}
	}
	return culprit, unverified
}

// walkBase walks a base's history from its tip. A halt lasts until the newest finished commit is green.
func walkBase(history []ghdata.Landed, ours []*stored.Merge, halted string, rules checks.Rules) (culprit string, unverified int) {
	isOurs := func(sha string) bool {
		return slices.ContainsFunc(ours, func(m *stored.Merge) bool { return m.Commit == sha })
	}
	red := false
	for _, commit := range history {
		switch checks.Judge(commit.Results, nil, rules).State {
		case checks.Green:
			if red && halted != "" {
				return halted, unverified
			}
			return culprit, unverified
		case checks.Red:
			// Only the oldest red commit, and the unjudged ones before it, can have turned it.
			red, culprit = true, ""
		default:
			if !red && isOurs(commit.SHA) {
				unverified++
			}
		}
		if red && isOurs(commit.SHA) {
			culprit = commit.SHA
		}
	}
	if halted == "" && len(history) == ghdata.BaseWindow {
		// The last green commit is out of sight behind a run of merges.
		return culprit, unverified
	}
	return halted, unverified
}
