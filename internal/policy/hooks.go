package policy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/text/names"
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
	OnCIFailed        = "ci_failed"
	OnConflict        = "conflict"
	OnStuck           = "stuck"
)

// The actions of a hook.
const (
	ActionNotify          = "notify"
	ActionEnqueueApproval = "enqueue-approval"
	ActionLabel           = "label"
	ActionComment         = "comment"
	ActionRequestReview   = "request-review"
)

// maxLabelLength is GitHub's limit.
const maxLabelLength = 50

// Hook is an action to take on an event.
type Hook struct {
	Name   string   `json:"name" jsonschema:"required" help:"A unique name."`
	On     string   `json:"on" jsonschema:"required,enum=approval_pending,enum=policy_bug,enum=review_rejected,enum=merged,enum=merge_failed,enum=scan_finding,enum=plan_approved,enum=plan_rejected,enum=release_blocked,enum=ci_failed,enum=conflict,enum=stuck" help:"The event."`
	After  Duration `json:"after,omitempty" help:"For stuck, how long the pull request must have been stuck."`
	Action string   `json:"action" jsonschema:"required,enum=notify,enum=enqueue-approval,enum=label,enum=comment,enum=request-review" help:"What to do. enqueue-approval puts an item in the inbox that holds the pull request."`
	Params Params   `json:"params" help:"The action's parameters."`
}

// Params are a hook's parameters.
type Params struct {
	Target    string   `json:"target" help:"For notify, the name of a target in the server's configuration. Never a URL."`
	Message   string   `json:"message" help:"The text of a comment, which may hold {{title}}, {{number}} and {{reason}}. Or text to go with the notification or the inbox item."`
	Kind      string   `json:"kind,omitempty" help:"For enqueue-approval, what sort of approval it is, such as security-review. Shown on the item."`
	Summary   string   `json:"summary,omitempty" help:"For enqueue-approval, one line that says what to decide. Shown on the item."`
	Labels    Labels   `json:"labels,omitempty" jsonschema:"maxItems=10" help:"For label, the labels to add."`
	Reviewers []string `json:"reviewers,omitempty" jsonschema:"maxItems=15" help:"For request-review, logins."`
	Teams     []string `json:"teams,omitempty" jsonschema:"maxItems=15" help:"For request-review, slugs of the organisation's teams."`
}

// WritesToGitHub reports whether the action changes the pull request or issue.
func (h Hook) WritesToGitHub() bool {
	return h.Action != ActionNotify && h.Action != ActionEnqueueApproval
}

var commentPlaceholders = []string{"title", "number", "reason"}

// Comment fills in the placeholders of a comment. The caller has made title and reason safe as Markdown.
func (h Hook) Comment(title string, number int, reason string) string {
	return fill(h.Params.Message, commentPlaceholders, []string{title, strconv.Itoa(number), reason})
}

var (
	codeSpan = regexp.MustCompile("`[^`{]+`")
	// breaksSpans matches what can keep backticks from making a code span: another backtick, a table, a block of HTML.
	breaksSpans = regexp.MustCompile("(?m)[`|]|^[ >]*<")
	blankLine   = regexp.MustCompile(`\n\s*\n`)
)

// titleStaysCode reports whether a title, set in backticks, is code wherever the message has it.
func titleStaysCode(message string) bool {
	const mark = "{title}"
	for _, paragraph := range blankLine.Split(fill(message, []string{"title"}, []string{mark}), -1) {
		paragraph = codeSpan.ReplaceAllString(paragraph, "code")
		if strings.Contains(paragraph, mark) && (breaksSpans.MatchString(paragraph) || strings.Contains(paragraph, `\`+mark)) {
			return false
		}
	}
	return true
}

var targetName = regexp.MustCompile(`^[\w.-]{1,100}$`)

// IsTargetName reports whether name can name a notification target.
func IsTargetName(name string) bool { return targetName.MatchString(name) }

// Check refuses an event that the action cannot serve, and parameters that it would not read.
func (h *Hook) Check(at strictyaml.Place) {
	switch {
	case h.On == OnReleaseBlocked && h.Action != ActionNotify:
		at.Key("action").Errorf("release_blocked names other repositories, so it can only notify")
	case h.Action == ActionRequestReview && slices.Contains([]string{OnMerged, OnPlanApproved, OnPlanRejected}, h.On):
		at.Key("action").Errorf("after %s there is no open pull request to review", h.On)
	case h.On == OnStuck && h.After == 0:
		at.Errorf("say how long it must have been stuck, such as after: 24h")
	case h.On != OnStuck && h.After != 0:
		at.Key("after").Errorf("only stuck takes a time; remove it")
	}
	params, at := h.Params, at.Key("params")
	for _, param := range []struct {
		key     string
		given   bool
		actions []string
	}{
		{"target", params.Target != "", []string{ActionNotify}},
		{"message", params.Message != "", []string{ActionNotify, ActionEnqueueApproval, ActionComment}},
		{"kind", params.Kind != "", []string{ActionEnqueueApproval}},
		{"summary", params.Summary != "", []string{ActionEnqueueApproval}},
		{"labels", len(params.Labels) > 0, []string{ActionLabel}},
		{"reviewers", len(params.Reviewers) > 0, []string{ActionRequestReview}},
		{"teams", len(params.Teams) > 0, []string{ActionRequestReview}},
	} {
		if param.given && !slices.Contains(param.actions, h.Action) {
			at.Key(param.key).Errorf("only %s takes this; remove it", strings.Join(param.actions, " or "))
		}
	}
	switch {
	case h.Action == ActionNotify && !IsTargetName(params.Target):
		// The value is never repeated, since a webhook's URL is a secret.
		at.Key("target").Errorf("notify needs the name of a target in the server's configuration, never a URL")
	case h.Action == ActionComment && strings.TrimSpace(params.Message) == "":
		at.Errorf("comment needs its text, such as params: {message: Please rebase.}")
	case h.Action == ActionComment:
		if err := checkPlaceholders(params.Message, commentPlaceholders); err != nil {
			at.Key("message").Errorf("%v", err)
		} else if !titleStaysCode(params.Message) {
			at.Key("message").Errorf("{{title}} is set as code so that it mentions nobody, which fails inside backticks, a table or HTML; put it in plain text")
		}
	case h.Action == ActionLabel && len(params.Labels) == 0:
		at.Errorf("label needs labels, such as params: {labels: [needs-rebase]}")
	case h.Action == ActionRequestReview && len(params.Reviewers)+len(params.Teams) == 0:
		at.Errorf("request-review needs reviewers or teams, such as params: {teams: [platform]}")
	}
}

// Check brings names into the form that GitHub takes.
func (p *Params) Check(at strictyaml.Place) {
	for i, label := range p.Labels {
		if p.Labels[i] = strings.TrimSpace(label); p.Labels[i] == "" || utf8.RuneCountInString(p.Labels[i]) > maxLabelLength {
			at.Key("labels").Index(i).Errorf("a label has 1 to %d characters", maxLabelLength)
		}
	}
	for i, typed := range p.Reviewers {
		if p.Reviewers[i] = cleanLogin(typed); !loginForm.MatchString(p.Reviewers[i]) {
			at.Key("reviewers").Index(i).Errorf("%q is not a login; a team goes under teams", typed)
		}
	}
	checkTeams(at.Key("teams"), p.Teams)
}

// ReservedLabel reports whether a label asks for a merge or stands for a plan's state. No hook may set one.
func (p *Policy) ReservedLabel(label string) bool {
	return p.PullRequests.QueueLabels.Has(label) || names.Contains([]string{p.Plans.Label, p.Plans.ApprovedLabel, p.Plans.RejectedLabel}, label)
}

// HasHook reports whether any hook is on the event.
func (p *Policy) HasHook(on string) bool {
	return slices.ContainsFunc(p.Hooks, func(h Hook) bool { return h.On == on })
}

func (p *Policy) checkHooks(at strictyaml.Place) {
	seen := uniqueNames{}
	for i, hook := range p.Hooks {
		seen.add(at.Index(i).Key("name"), hook.Name)
		for j, label := range hook.Params.Labels {
			if p.ReservedLabel(label) {
				at.Index(i).Key("params").Key("labels").Index(j).Errorf("%q is a queue or plan label, which a hook cannot set; use another", label)
			}
		}
	}
}
