package desk

import (
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/effect"
)

// Allowance is what a permitting rule lets through although the scan objects.
type Allowance struct {
	// Effects are names from Request.Effects.
	Effects []string
}

// allowEffects records the effects that every deciding rule lists and the server
// lets a rule permit. It returns those that only the server stands against.
func (d Desk) allowEffects(v *Verdict, r *Request, matches []match) (withheld []string) {
	for _, name := range r.Effects {
		unlisted := func(m match) bool {
			return m.rule == nil || !m.rule.Action.permits() || m.rule.Allows == nil || !slices.Contains(m.rule.Allows.Effects, name)
		}
		switch kind := kindOfEffect(name); {
		case len(matches) == 0 || slices.ContainsFunc(matches, unlisted):
		case kind == "" || slices.Contains(d.RelaxableKinds, kind):
			v.AllowedEffects = append(v.AllowedEffects, name)
		default:
			withheld = append(withheld, name)
		}
	}
	return withheld
}

// kindOfEffect is the kind of request that an effect amounts to, if it amounts to one.
func kindOfEffect(name string) string {
	known, _ := effect.Named(name)
	return known.Kind
}

// remaining drops the findings on allowed effects, and says why a withheld one still counts.
func remaining(findings []Finding, allowed, withheld []string) []Finding {
	var left []Finding
	for _, f := range findings {
		switch {
		case f.Deny:
		case slices.Contains(allowed, f.Effect):
			continue
		case slices.Contains(withheld, f.Effect):
			f.Code = reason.NotRelaxable
			f.Message = fmt.Sprintf("A rule allows the effect %q, but a person decides unless the server names %q in guardrails.relaxable_kinds.", f.Effect, kindOfEffect(f.Effect))
		}
		left = append(left, f)
	}
	return left
}
