package desk

import (
	"maps"
	"slices"
)

// Reads reports whether a rule or a floor reads a field of the request, such as
// "author_teams". A caller need not fetch what nothing reads.
func (d Desk) Reads(field string) bool {
	return slices.ContainsFunc(slices.Concat(d.Rules.list(), d.Locked.list(), d.Floors.list()), func(rule *compiledRule) bool {
		return slices.ContainsFunc(rule.conditions, func(c *condition) bool { return c.fields[field] })
	})
}

// Comparison is a text that a rule compares with a field, by ==, != or in.
type Comparison struct {
	// Field is a field of the request, or of one of its updates.
	Field, Value string
	// Line and Column count from 1, within the expression.
	Line, Column int
}

// Comparisons lists those of the named rule, so that a caller can warn of values that never occur.
func (r *Rules) Comparisons(name string) []Comparison {
	if rule := r.named(name); rule != nil {
		return rule.comparisons
	}
	return nil
}

// MayMatch reports whether the named rule could match a request of which only the listed fields are known.
func (r *Rules) MayMatch(name string, request Request, known ...string) bool {
	rule := r.named(name)
	if rule == nil {
		return false
	}
	e := newEvaluator(&request)
	// These conditions see no long list, and there can be many rules.
	e.budget = maxConditionCost / 10
	for _, c := range rule.conditions {
		if slices.ContainsFunc(slices.Collect(maps.Keys(c.fields)), func(field string) bool { return !slices.Contains(known, field) }) {
			continue
		}
		if ok, err := e.holds(c, 0); !ok && err == nil {
			return false
		}
	}
	return true
}

func (r *Rules) named(name string) *compiledRule {
	if i := slices.IndexFunc(r.list(), func(rule *compiledRule) bool { return rule.Name == name }); i >= 0 {
		return r.ranked[i]
	}
	return nil
}
