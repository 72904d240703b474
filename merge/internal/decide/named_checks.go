package decide

import (
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

func (e *evaluation) rulesReadChecks() bool {
	return slices.ContainsFunc([]string{"checks_passed", "checks_failed", "checks_skipped"}, e.policy.Desk.Reads)
}

// addChecks lists the head's checks by outcome, those in merge.ignore_checks too.
// Where jobs share a name, the worst of them decides.
func (e *evaluation) addChecks() {
	if !e.rulesReadChecks() {
		return
	}
	worstLast := []checks.Outcome{checks.Skipped, checks.Passed, checks.Running, checks.Failed}
	outcomes := map[string]checks.Outcome{}
	// What CI counts goes with them, since it knows of failures that the read does not show yet.
	for _, r := range slices.Concat(checks.Judge(e.live.Results, nil, checks.Rules{OwnApp: e.Server.AppID}).Counted, e.ci.Counted) {
		if slices.Index(worstLast, r.Outcome) > slices.Index(worstLast, outcomes[r.Name]) {
			outcomes[r.Name] = r.Outcome
		}
	}
	with := func(outcome checks.Outcome) (names []string) {
		for name := range outcomes {
			if outcomes[name] == outcome {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names
	}
	e.request.ChecksPassed, e.request.ChecksFailed, e.request.ChecksSkipped = with(checks.Passed), with(checks.Failed), with(checks.Skipped)
}

// verdictAwaitsCI reports whether a person would be asked only because the checks that the rules read have not finished.
func (e *evaluation) verdictAwaitsCI() bool {
	return e.verdict.Lane == desk.OperatorApprove && (e.ci.State == checks.Pending || e.ci.State == checks.Absent) && e.rulesReadChecks()
}

// awaitsNamedChecks keeps such a pull request out of the inbox.
func (e *evaluation) awaitsNamedChecks() (step, bool) {
	if !e.verdictAwaitsCI() || e.current() != nil {
		return step{}, false
	}
	code := reason.CIPending
	if e.ci.State == checks.Absent {
		code = reason.NoCI
	}
	return show(checks.InProgress, code, "Waiting for CI", "The rules read the checks of commit %s, so it is decided once CI has finished.", text.Short(e.pull.Head)), true
}
