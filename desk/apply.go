package desk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/internal/reason"
)

func (d Desk) inScope(rule *compiledRule) bool { return d.Level >= rule.MinLevel }

// applyRules decides each file by its first matching rule, and takes the strictest.
func (d Desk) applyRules(v *Verdict, e *evaluator, matches []match, kind string, base outcome) {
	if len(d.Rules.list()) == 0 {
		return
	}
	laneOf := func(m match) Lane {
		if m.rule == nil {
			return base.lane
		}
		return m.rule.Action
	}
	worst, broken, matched := 0, -1, false
	for file, m := range matches {
		matched = matched || m.rule != nil
		// Among equal lanes a rule explains more than its absence does.
		lane, worstLane := laneOf(m), laneOf(matches[worst])
		if lane.stricterThan(worstLane) || lane == worstLane && m.rule != nil && matches[worst].rule == nil {
			worst = file
		}
		if m.broken != nil && (broken < 0 || m.broken.Action.stricterThan(matches[broken].broken.Action)) {
			broken = file
		}
	}

	o := base
	switch rule := matches[worst].rule; {
	case rule == nil && matched && base.lane == OperatorApprove:
		o.why = fmt.Sprintf("No rule permits the change to %q, so a person decides.", e.path(worst))
	case rule == nil:
	case rule.Action.permits() && !d.relaxable(kind):
		o = outcome{lane: OperatorApprove, code: reason.NotRelaxable, why: fmt.Sprintf(
			"Rule %q permits this, but a person decides on %q unless the server names it in guardrails.relaxable_kinds.", rule.Name, kind)}
	default:
		o = ruleOutcome(rule, "Rule", e.path(worst))
	}
	if broken >= 0 && matches[broken].broken.Action.stricterThan(o.lane) {
		o = brokenOutcome(matches[broken], "Rule")
	}
	o.policyBug = d.Level >= autonomousLevel && (o.code == reason.RuleHolds || o.code == reason.RuleError)
	if o == base {
		v.note("rules", "No rule changes this.")
		return
	}
	v.set("rules", o)
}

// floors are rules that no priority outranks, with their layer's name and who set them.
type floors struct {
	*Rules
	layer, setBy string
}

// applyFloors takes the strictest floor that matches any file.
func applyFloors(v *Verdict, e *evaluator, f floors) {
	if len(f.list()) == 0 {
		return
	}
	// A policy must not be able to starve the floors by spending their budget.
	e.budget = decisionBudget
	subject := "The " + f.setBy + "'s rule"
	found := outcome{lane: AutoApprove}
	for _, lane := range []Lane{Deny, OperatorApprove, SecurityScan} {
		if v.Lane.stricterThan(lane) || found.lane != AutoApprove {
			break
		}
		matches := e.firstMatches(f.list(), func(rule *compiledRule) bool { return rule.Action == lane })
		if file := slices.IndexFunc(matches, func(m match) bool { return m.rule != nil }); file >= 0 {
			found = ruleOutcome(matches[file].rule, subject, e.path(file))
		} else if file := slices.IndexFunc(matches, func(m match) bool { return m.broken != nil }); file >= 0 && lane.stricterThan(v.Lane) {
			found = brokenOutcome(matches[file], subject)
		}
	}
	switch found.code {
	case "":
		v.note(f.layer, "No rule of the "+f.setBy+" makes this stricter.")
		return
	case reason.RuleHolds:
		found.code = reason.FloorHolds
	case reason.RuleDenies:
		found.code = reason.FloorDenies
	}
	v.set(f.layer, found)
}

func ruleOutcome(rule *compiledRule, subject, path string) outcome {
	o := outcome{lane: rule.Action, rule: rule.Name}
	what := "this"
	if path != "" && rule.readsPath() && !rule.Action.permits() {
		what = fmt.Sprintf("the change to %q", path)
	}
	var format string
	switch rule.Action {
	case AutoApprove:
		o.code, format = reason.RulePermits, "%s %q permits %s."
	case SecurityScan:
		o.code, format = reason.ScanRequired, "%s %q lets %s through only after a scan."
	case OperatorApprove:
		o.code, format = reason.RuleHolds, "%s %q asks for a person to approve %s."
	case Deny:
		o.code, format = reason.RuleDenies, "%s %q denies %s; change the request, or have the rule changed."
	}
	o.why = fmt.Sprintf(format, subject, rule.Name, what)
	return o
}

func brokenOutcome(m match, subject string) outcome {
	// CEL's message can quote the request, so it is left out: a command may hold a secret.
	cause := "it failed on this request, as an index past the end of a list does"
	if errors.Is(m.err, errTooCostly) {
		cause = m.err.Error()
	}
	return outcome{lane: OperatorApprove, code: reason.RuleError, rule: m.broken.Name,
		why: fmt.Sprintf("%s %q might have stopped this but could not be evaluated (%s), so a person decides.", subject, m.broken.Name, cause)}
}
