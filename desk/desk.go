// Package desk owns the decision on every request for a side effect, and the
// states of an approval. It is pure: no network, no database, no clock.
package desk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/reason"
)

const (
	// scannedLevel is the lowest level at which a green scan can stand in for a person.
	scannedLevel = 3
	// autonomousLevel is the lowest level at which a request passes without either.
	autonomousLevel = 6
)

// Desk is a policy under a server's limits. The zero value sends every side effect to an operator.
type Desk struct {
	// Level is the autonomy level, the ceiling on every verdict.
	Level int
	// Revision identifies the policy, and is copied to each verdict.
	Revision string
	// Rules are the policy's. Floors are the server's: each one that matches
	// applies, at every level, and only ever makes a verdict stricter.
	Rules, Floors *Rules
	// Locked are the holding rules that the repository's owner has locked. They act as floors do.
	Locked *Rules
	// AllowedRepos and DeniedTools are glob patterns, and no AllowedRepos allows all.
	// RelaxableKinds are the further kinds, such as deploy, that a rule may permit.
	AllowedRepos, DeniedTools, RelaxableKinds []string
}

var lanes = []Lane{AutoApprove, SecurityScan, OperatorApprove, Deny}

func (l Lane) stricterThan(other Lane) bool {
	return slices.Index(lanes, l) > slices.Index(lanes, other)
}

func (l Lane) permits() bool { return l == AutoApprove || l == SecurityScan }

// outcome is what one step makes of a request.
type outcome struct {
	lane      Lane
	code      reason.Code
	why, rule string
	policyBug bool
}

// set makes the outcome the verdict, and records the layer.
func (v *Verdict) set(layer string, o outcome) {
	v.Lane, v.Reason, v.Rationale, v.Rule, v.PolicyBug = o.lane, o.code, oneLine(o.why), o.rule, o.policyBug
	v.note(layer, v.Rationale)
}

// note records a layer that left the lane as it was.
func (v *Verdict) note(layer, text string) {
	v.Layers = append(v.Layers, Layer{Name: layer, Lane: v.Lane, Note: oneLine(text)})
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// Resolve decides a request. The lane SecurityScan asks the caller to scan it
// and call again with Request.Scan set.
func (d Desk) Resolve(r Request) Verdict {
	v, _ := d.Metered(r)
	return v
}

// Metered is Resolve that also tells how much work the rules took, in about one
// unit for each comparison. The same request always takes the same.
func (d Desk) Metered(r Request) (v Verdict, work uint64) {
	d.Level = max(d.Level, 0)
	v = Verdict{Level: d.Level, Revision: d.Revision, Requester: r.Requester, Model: r.Model}
	if o, stopped := stop(&r); stopped {
		v.set("stop", o)
		return v, 0
	}
	if o, denied := d.guardrail(&r); denied {
		v.set("base", o)
		return v, 0
	}
	base := d.base(&r)
	v.set("base", base)
	e := newEvaluator(&r)
	matches := e.firstMatches(d.Rules.list(), d.inScope)
	d.applyRules(&v, e, matches, r.Kind, base)
	withheld := d.allowEffects(&v, &r, matches)
	v.TermsOf = d.termsOf(e, matches)
	applyFloors(&v, e, floors{d.Locked, "locks", "owner"})
	applyFloors(&v, e, floors{d.Floors, "floors", "server"})
	applyDoubts(&v, r.Doubts)
	if !r.harmless() {
		applyCeiling(&v)
	}
	if r.Scan != nil {
		applyScan(&v, remaining(r.Scan.Findings, v.AllowedEffects, withheld))
	}
	return v, e.work
}

// gravest picks the first finding that denies, or else the first.
func gravest(findings []Finding) outcome {
	f := findings[max(0, slices.IndexFunc(findings, func(f Finding) bool { return f.Deny }))]
	o := outcome{lane: OperatorApprove, code: f.Code, why: f.Message}
	if f.Deny {
		o.lane = Deny
	}
	if len(findings) > 1 {
		o.why += fmt.Sprintf(" (and %d more)", len(findings)-1)
	}
	return o
}

func applyDoubts(v *Verdict, doubts []Finding) {
	if len(doubts) == 0 {
		return
	}
	if o := gravest(doubts); v.Lane == Deny {
		v.note("doubts", o.why)
	} else {
		v.set("doubts", o)
	}
}

func applyCeiling(v *Verdict) {
	switch {
	case v.Level < scannedLevel && v.Lane.permits():
		v.CeilingBit = true
		v.set("ceiling", outcome{lane: OperatorApprove, code: reason.LevelCeiling, rule: v.Rule,
			why: fmt.Sprintf("%s But at level %d a person decides; from level %d a green scan is enough.", v.Rationale, v.Level, scannedLevel)})
	case v.Level < autonomousLevel && v.Lane == AutoApprove:
		v.CeilingBit = true
		v.set("ceiling", outcome{lane: SecurityScan, code: reason.ScanRequired, rule: v.Rule,
			why: fmt.Sprintf("%s Level %d asks for a scan first.", v.Rationale, v.Level)})
	default:
		v.note("ceiling", fmt.Sprintf("Level %d changes nothing.", v.Level))
	}
}

func applyScan(v *Verdict, findings []Finding) {
	if v.Lane == AutoApprove || v.Lane == Deny {
		return
	}
	green := "The scan found nothing."
	if len(v.AllowedEffects) > 0 {
		green = "The scan found nothing that the rule does not allow."
	}
	switch {
	case len(findings) > 0:
		if o := gravest(findings); o.lane.stricterThan(v.Lane) {
			v.set("scan", o)
		} else {
			v.note("scan", o.why)
		}
	case v.Lane == SecurityScan:
		v.Scanned = true
		v.set("scan", outcome{lane: AutoApprove, code: reason.ScanPassed, rule: v.Rule, why: v.Rationale + " " + green})
	default:
		v.note("scan", green)
	}
}
