package desk

import "github.com/approvebot/approvebot/internal/reason"

// Lane is the desk's answer.
type Lane string

// The lanes, loosest first.
const (
	AutoApprove     Lane = "auto-approve"
	SecurityScan    Lane = "security-scan"
	OperatorApprove Lane = "operator-approve"
	Deny            Lane = "deny"
)

// Verdict is a lane and why the request is in it.
type Verdict struct {
	Lane   Lane        `json:"lane"`
	Reason reason.Code `json:"reason"`
	// Rationale is plain text on one line, without the reason code.
	Rationale string `json:"rationale"`
	// Rule names the rule that decided, if one did.
	Rule  string `json:"rule,omitempty"`
	Level int    `json:"level"`
	// CeilingBit reports that the level made the lane stricter.
	CeilingBit bool `json:"ceiling_bit,omitempty"`
	// Scanned reports that an auto-approval came through a green scan.
	Scanned bool `json:"scanned,omitempty"`
	// PolicyBug reports that a rule keeps the request waiting at level 6.
	PolicyBug bool   `json:"policy_bug,omitempty"`
	Revision  string `json:"policy_revision"`
	Requester string `json:"requester,omitempty"`
	Model     string `json:"model,omitempty"`
	// TermsOf names the rules whose own terms bind the request, the one that ranks highest first.
	TermsOf []string `json:"terms_of,omitempty"`
	// AllowedEffects are the request's effects that the deciding rules and the server allow.
	AllowedEffects []string `json:"allowed_effects,omitempty"`
	// Layers tells what each step of the decision made of the request, in order.
	Layers []Layer `json:"layers,omitempty"`
}

// Layer is the outcome of one step: stop, base, rules, locks, floors, doubts, ceiling or scan.
type Layer struct {
	Name string `json:"name"`
	Lane Lane   `json:"lane"`
	Note string `json:"note"`
}
