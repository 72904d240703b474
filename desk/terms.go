package desk

import "slices"

// termsOf names the rules whose terms bind the request: each locked rule that
// matches, and then each rule that decided a file, highest priority first.
// A rule that could not be evaluated counts, since terms only tighten.
func (d Desk) termsOf(e *evaluator, decided []match) (names []string) {
	add := func(rule *compiledRule, matches []match) {
		if slices.ContainsFunc(matches, func(m match) bool { return m.rule == rule || m.broken == rule }) && !slices.Contains(names, rule.Name) {
			names = append(names, rule.Name)
		}
	}
	e.budget = decisionBudget
	for _, rule := range d.Locked.list() {
		if rule.HasTerms {
			add(rule, e.firstMatches([]*compiledRule{rule}, func(*compiledRule) bool { return true }))
		}
	}
	for _, rule := range d.Rules.list() {
		if rule.HasTerms {
			add(rule, decided)
		}
	}
	return names
}
