package desk

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	maxUnmetRules      = 5
	maxUnmetConditions = 5
	maxConditionText   = 200
)

// Unmet is a permitting rule that did not match, with the conditions that kept it from matching.
type Unmet struct {
	Rule       string   `json:"rule"`
	Conditions []string `json:"conditions"`
}

// Unmet explains why permitting rules did not match: at most five rules, those
// nearest to matching first, with at most five conditions each. It evaluates
// every condition, so call it for an explanation and not for each decision.
func (d Desk) Unmet(r Request) []Unmet {
	d.Level = max(d.Level, 0)
	e := newEvaluator(&r)
	var all []Unmet
	for _, rule := range d.Rules.list() {
		if !rule.Action.permits() {
			continue
		}
		var failed []string
		if !d.inScope(rule) {
			failed = append(failed, fmt.Sprintf("min_acmm_level: %d (the level is %d)", rule.MinLevel, d.Level))
		}
		for _, c := range rule.conditions {
			if text, unmet := e.unmet(c); unmet {
				failed = append(failed, text)
			}
		}
		if len(failed) > 0 {
			all = append(all, Unmet{rule.Name, failed[:min(len(failed), maxUnmetConditions)]})
		}
	}
	slices.SortStableFunc(all, func(a, b Unmet) int { return cmp.Compare(len(a.Conditions), len(b.Conditions)) })
	return all[:min(len(all), maxUnmetRules)]
}

func (e *evaluator) unmet(c *condition) (string, bool) {
	for file := range e.paths {
		ok, err := e.holds(c, file)
		if ok && !c.perFile {
			break
		}
		if ok {
			continue
		}
		text := c.text
		if runes := []rune(text); len(runes) > maxConditionText {
			text = string(runes[:maxConditionText]) + "…"
		}
		if err != nil {
			text += " (could not be evaluated)"
		} else if c.perFile && e.path(file) != "" {
			text += fmt.Sprintf(" (not for %q)", e.path(file))
		}
		return text, true
	}
	return "", false
}
