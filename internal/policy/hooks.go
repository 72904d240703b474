package policy

import (
	"regexp"

	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// The events that a hook can be on.
const (
	OnApprovalPending = "approval_pending"
	OnPolicyBug       = "policy_bug"
	OnReviewRejected  = "review_rejected"
	OnMerged          = "merged"
	OnMergeFailed     = "merge_failed"
	OnScanFinding     = "scan_finding"
	OnPlanApproved    = "plan_approved"
	OnPlanRejected    = "plan_rejected"
	OnReleaseBlocked  = "release_blocked"
)

// The actions of a hook.
const (
	ActionNotify          = "notify"
	ActionEnqueueApproval = "enqueue-approval"
)

// Hook is an action to take on an event.
type Hook struct {
	Name   string `json:"name" jsonschema:"required" help:"A unique name."`
	On     string `json:"on" jsonschema:"required,enum=approval_pending,enum=policy_bug,enum=review_rejected,enum=merged,enum=merge_failed,enum=scan_finding,enum=plan_approved,enum=plan_rejected,enum=release_blocked" help:"The event."`
	Action string `json:"action" jsonschema:"required,enum=notify,enum=enqueue-approval" help:"Send a notification, or put an item in the inbox that holds the pull request."`
	Params Params `json:"params" help:"The action's parameters."`
}

// Params are a hook's parameters.
type Params struct {
	Target  string `json:"target" help:"For notify, the name of a target in the server's configuration. Never a URL."`
	Message string `json:"message" help:"Text to go with the notification or the inbox item."`
}

var targetName = regexp.MustCompile(`^[\w.-]{1,100}$`)

// IsTargetName reports whether name can name a notification target.
func IsTargetName(name string) bool { return targetName.MatchString(name) }

// Check never repeats a bad target, since a webhook's URL is a secret.
func (h *Hook) Check(at strictyaml.Place) {
	target := at.Key("params").Key("target")
	switch {
	case h.On == OnReleaseBlocked && h.Action != ActionNotify:
		at.Key("action").Errorf("release_blocked names other repositories, so it can only notify")
	case h.Action != ActionNotify && h.Params.Target != "":
		target.Errorf("only notify takes a target; remove it")
	case h.Action == ActionNotify && !IsTargetName(h.Params.Target):
		target.Errorf("notify needs the name of a target in the server's configuration, never a URL")
	}
}
