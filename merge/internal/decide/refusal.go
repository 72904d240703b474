package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// attempted names an effect that GitHub may refuse for a reason of its own. It is empty for the others.
func attempted(effect Effect) string {
	switch effect.(type) {
	case Merge:
		return "merge"
	case Enqueue:
		return "queue it"
	case Approve:
		return "take the App's review"
	case UpdateBranch:
		return "update the branch"
	case Dismiss:
		return "dismiss the App's review"
	}
	return ""
}

// refusal is GitHub's no to a step towards the merge in this pass, or nil.
func (e *evaluation) refusal() (refusal *ghdata.Refusal, what string) {
	for _, o := range e.Outcomes {
		if _, withdraws := o.Effect.(Dismiss); !withdraws && o.Failure != nil && o.Failure.Refusal != nil && attempted(o.Effect) != "" {
			return o.Failure.Refusal, attempted(o.Effect)
		}
	}
	return nil, ""
}

// diagnosis is what a refusal by GitHub means.
type diagnosis struct {
	stored.Status
	// A brief refusal usually ends by itself, and a final one needs a person.
	brief, final bool
}

func diagnose(what string, refusal *ghdata.Refusal) diagnosis {
	const forbidden, conflict = 403, 409
	said := strings.ToLower(refusal.Message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	d, remedy := diagnosis{Status: stored.Status{Reason: reason.MergeRefused}}, "Meet that rule of the branch, or merge it by hand."
	switch {
	case says("stacked"):
		d.Reason, remedy = reason.Stacked, "The App cannot merge a pull request of a stack. Merge it on GitHub, or take it out of the stack."
	case says("workflow") && says("refusing to allow", "permission"):
		d.Reason, d.final, remedy = reason.MissingAccess, true, "Give the App the Workflows permission (workflows: write)."
	case refusal.Status == forbidden:
		d.Reason, d.final, remedy = reason.MissingAccess, true, "Give the App the Contents and Pull requests permissions (write), and Workflows (write) if the change touches a workflow."
	case says("not authorized to push"):
		d.Reason, d.final, remedy = reason.MissingAccess, true, "Add the App to those who may push to the branch."
	case says("review is required", "reviews are required", "code owner", "waiting on review"):
		d.Reason, remedy = reason.ReviewRequired, "The App's review is not enough here: ask a code owner or another reviewer to approve it on GitHub."
	case refusal.Status == conflict, says("was modified", "already in progress", "not mergeable", "status check", "up to date", "out of date", "expected head"):
		d.brief = true
	}
	d.Text = fmt.Sprintf("GitHub refused to %s: %s %s", what, quote(refusal), remedy)
	return d
}

func quote(refusal *ghdata.Refusal) string {
	return sentence(text.Clip(strings.Join(strings.Fields(refusal.Message), " "), 500))
}

// refused deals with a no from GitHub. The pull request is set aside, so it never blocks the others.
func (e *evaluation) refused(what string, refusal *ghdata.Refusal) *Decision {
	d := diagnose(what, refusal)
	if d.brief && e.live.MergeState == "BLOCKED" && e.pull.Waits >= len(quickRetries) && e.pull.Behind != e.pull.Head {
		// GitHub can say "blocked" of a branch that only needs an update.
		if e.wanted(e.HasBaseTip == nil) {
			return e.ask(NeedAncestry{})
		}
		if e.HasBaseTip != nil && !*e.HasBaseTip {
			e.pull.Behind = e.pull.Head
		}
	}
	if d.brief && e.pull.Refusals < patience {
		e.pull.Refusals++
		s := e.wait(d.Reason, "Waiting for GitHub", "GitHub refused to %s for the moment. It is tried again shortly.", what)
		// A repeated request for an update is refused when the first has just worked.
		s.brief, s.onItsWay = true, e.pull.Update.Accepted > 0
		return e.finish(e.keepingTurn(s))
	}
	parked := stored.Parked{Status: d.Status, Final: d.final, Conditions: e.conditions()}
	if !d.final {
		parked.RetryAt = e.Now.Add(slowRecheck)
	}
	return e.park(parked)
}

// park sets the pull request aside with the reason and the remedy. A missing permission ends an approval.
func (e *evaluation) park(parked stored.Parked) *Decision {
	pull, why := &e.pull, parked.Status
	repeated := pull.Parked != nil && pull.Parked.Status == why
	pull.Parked, pull.Retries = &parked, stored.Retries{}
	if pull.Queued != nil {
		pull.Queued.Confirmed = false
	}
	if !repeated {
		if why.Reason == reason.MissingAccess && e.approved() {
			pull.Parked = nil
			e.moveRecord(e.record.ID, desk.Failed, why)
		}
		e.audit("merge_failed", stored.Detail{Reason: why.Reason, Text: why.Text})
		e.change(e.event(policy.OnMergeFailed, pull.Head+string(why.Reason), why))
	}
	return e.then(Reload{})
}

// conditions covers what could make GitHub answer a merge differently.
func (e *evaluation) conditions() string {
	record := ""
	if e.approved() {
		record = e.record.ID
	}
	return stored.Key(e.pull.Signature, e.revision(), record, fmt.Sprint(e.live.MergeState == behind))
}
