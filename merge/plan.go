package merge

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// action is the one thing to do next. Zero is nothing.
type action int

const (
	// readBase asks for the base's health, and then for another plan.
	readBase action = iota + 1
	updateBranch
	mergeNow
)

// step is what the decision comes to: what to show, what to do, and when to look again.
type step struct {
	stored.Status
	title string
	// conclusion is empty where there is no check to show.
	conclusion checks.Conclusion
	buttons    []checks.Button
	// permitted means that no further approval is needed and nothing holds it.
	permitted bool
	action    action
	line      stored.Line
	wakeAt    time.Time
	// passing marks a wait that is usually over within a second, and limit a wait for a budget.
	passing bool
	limit   error
}

func show(conclusion checks.Conclusion, code reason.Code, title, format string, args ...any) step {
	return step{Status: stored.Status{Reason: code, Text: fmt.Sprintf(format, args...)}, title: title, conclusion: conclusion}
}

func (s step) with(record *stored.Approval, verbs ...checks.Verb) step {
	for _, verb := range verbs {
		s.buttons = append(s.buttons, checks.Button{Verb: verb, On: record.ID})
	}
	return s
}

func (s step) until(t time.Time) step {
	s.wakeAt = earliest(s.wakeAt, t)
	return s
}

// plan decides what becomes of an open pull request. The first stage with something to say wins.
func plan(v *view) step {
	for _, stage := range []func() (step, bool){v.outOfScope, v.stopped, v.awaitsPerson, v.awaitsCI, v.awaitsTime, v.leftToOthers, v.awaitsGitHub, v.awaitsBase} {
		if s, decided := stage(); decided {
			return v.keepingTurn(s)
		}
	}
	return v.keepingTurn(v.ready())
}

func (v *view) outOfScope() (step, bool) {
	var proposed *stored.PolicyCheck
	if v.pull.Change != nil {
		proposed = v.pull.Change.Policy
	}
	// A check that is there already must not be left saying something that is no longer so.
	wanted := func(conclusion checks.Conclusion) checks.Conclusion {
		if v.gated() || proposed != nil || v.kind != "" || v.pull.Report != nil {
			return conclusion
		}
		return ""
	}
	switch {
	case !v.governing.Enabled():
		s := show("", reason.NotEnabled, "Not enabled", "approvebot does nothing here. Set tool_approval.enabled in .github/approvebot.yml on the default branch to turn it on.")
		if v.pull.Report != nil {
			s.conclusion = checks.Cancelled
		}
		return s, true
	case v.kind == "" && proposed != nil && !proposed.Passed:
		return show(checks.Failure, reason.PolicyInvalid, "The proposed policy is broken", "The policy that this pull request proposes is broken or fails its own tests. Mend the file."), true
	case v.governing.Broken != "" && (proposed == nil || !proposed.Passed || v.kind != ""):
		return show(wanted(checks.Failure), reason.PolicyInvalid, "The policy is broken", "Nothing merges: %s cannot be read (%s). Mend it on the default branch.",
			v.governing.Source, text.Clip(v.governing.Broken, 2000)), true
	case v.kind != "":
		return step{}, false
	case v.pull.Labeler != nil:
		return show(wanted(checks.Success), reason.LabelNotAllowed, "Not managed", "approvebot will not merge this: the label %s was not put on by someone with the %s role. Have one of them put it on.",
			v.rules().PullRequests.QueueLabel, v.governing.Approvals.Role), true
	}
	return show(wanted(checks.Success), reason.NotManaged, "Not managed", "approvebot does not merge this pull request. Put the label %s on it to ask for that.", v.rules().PullRequests.QueueLabel), true
}

func (v *view) stopped() (step, bool) {
	var s step
	switch {
	case v.intent != nil && v.intent.State == stored.Landed:
		return v.landedButOpen(), true
	case v.intent != nil:
		return show(checks.ActionRequired, reason.Uncertain, "Did it merge?",
			"It cannot be told whether commit %s landed on %s, so no second merge is sent. Look at the branch, then run approvebot approvals settle %s, or settle it in the inbox.",
			text.Short(v.intent.Head), v.intent.Base, v.intent.ApprovalID), true
	case v.pause != nil:
		s = show(checks.Failure, reason.Paused, "Paused", "Nothing merges: %s paused %s. It goes on after approvebot resume.", v.pause.By, approval.ScopeName(v.pause.Scope))
	case v.held():
		s = show(checks.Failure, reason.Held, "On hold", "This does not merge while it has the label %s. Take the label off to go on.", v.rules().PullRequests.HoldLabel)
	case v.rejected():
		return ended(v.record, "Rejected"), true
	case v.verdict.Lane == desk.Deny:
		return show(checks.Failure, v.verdict.Reason, "Denied", "approvebot will not merge commit %s. %s", text.Short(v.pull.Head), v.verdict.Rationale), true
	default:
		return s, false
	}
	if v.approved() {
		s = s.with(v.record, checks.Revoke)
	}
	return s, true
}

func (v *view) landedButOpen() step {
	conclusion := checks.Success
	if v.intent.Head != v.pull.Head {
		conclusion = checks.Failure
	}
	return show(conclusion, reason.MergedButOpen, "Merged, but left open", "Commit %s landed on %s, and GitHub left this pull request open. It is not merged again: close it.",
		text.Short(v.intent.Head), v.intent.Base)
}

func ended(record *stored.Approval, title string) step {
	return show(checks.Failure, record.Note.Reason, title, "This does not merge: %s An approver can press Ask again.", sentence(record.Note.Text)).with(record, checks.AskAgain)
}

func sentence(s string) string { return strings.TrimSuffix(s, ".") + "." }

var endings = map[desk.State]string{desk.Rejected: "Rejected", desk.Revoked: "Approval revoked", desk.Expired: "Expired", desk.Failed: "The merge failed"}

func (v *view) awaitsPerson() (step, bool) {
	record, head := v.current(), text.Short(v.pull.Head)
	needed := v.verdict.Lane != desk.AutoApprove
	switch {
	case record != nil && endings[record.State] != "" && (needed || record.State != desk.Expired):
		return ended(record, endings[record.State]), true
	case record != nil && record.State == desk.Pending:
		s := show(checks.ActionRequired, v.verdict.Reason, "Waiting for approval", "Approve lets commit %s merge into %s once CI is green. %s", head, v.pull.Base, v.verdict.Rationale)
		if v.ci.State == checks.Red {
			s = show(checks.ActionRequired, reason.CIFailed, "CI failed", "Commit %s cannot merge: %s failed. It also needs an approval. %s", head, text.List(v.ci.Names), v.verdict.Rationale)
		}
		return s.with(record, checks.Approve, checks.Reject), true
	case v.hold != nil && v.hold.State == desk.Pending:
		return show(checks.ActionRequired, reason.HookHold, "Held for approval", "Commit %s does not merge until this is approved. %s", head, v.hold.Verdict.Rationale).with(v.hold, checks.Approve, checks.Reject), true
	case v.hold != nil:
		return ended(v.hold, "Held by a hook"), true
	case v.live.Draft && !v.approved():
		return show(checks.InProgress, reason.Draft, "Draft", "A draft does not merge. Mark it ready for review."), true
	case needed && !v.approved():
		// Only a red head is left without a record.
		return show(checks.InProgress, reason.CIFailed, "CI failed", "Commit %s cannot merge: %s failed. Once that passes, it needs an approval. %s", head, text.List(v.ci.Names), v.verdict.Rationale), true
	case len(v.objections()) > 0:
		s := step{Status: objection(v.objections()), title: "Changes requested", conclusion: checks.Failure}
		if v.approved() {
			s = s.with(record, checks.Revoke)
		}
		return s, true
	}
	return step{}, false
}

func objection(reviews []github.Review) stored.Status {
	logins := make([]string, len(reviews))
	for i, review := range reviews {
		logins[i] = review.Author
	}
	return stored.Status{Reason: reason.ChangesRequested, Text: text.List(logins) + " asked for changes. It merges once that review is approved or dismissed."}
}

// wait is the step of a pull request that is permitted and cannot merge yet.
func (v *view) wait(code reason.Code, title, format string, args ...any) step {
	s := show(checks.InProgress, code, title, format, args...)
	if s.permitted = true; v.approved() {
		s.conclusion, s.title = checks.Success, "Approved. "+title
		s = s.with(v.record, checks.Revoke)
	}
	return s
}

// pass is wait with a successful check in either lane, which must end when the window does.
func (v *view) pass(code reason.Code, title, format string, args ...any) step {
	s := v.wait(code, title, format, args...)
	s.conclusion = checks.Success
	return s.until(closesAt(v.rules().Merge.Windows, v.now))
}

// closesAt is when open windows next close, to the second, or a day from now if that is sooner. It is zero without windows.
func closesAt(windows policy.Windows, now time.Time) time.Time {
	if len(windows) == 0 {
		return time.Time{}
	}
	at := now
	for _, stride := range []time.Duration{time.Minute, time.Second} {
		for at.Sub(now) < 24*time.Hour {
			if opens, ever := windows.Next(at.Add(stride)); !ever || opens.After(at.Add(stride)) {
				break
			}
			at = at.Add(stride)
		}
	}
	return at.Add(time.Second)
}

func (v *view) awaitsCI() (step, bool) {
	head := text.Short(v.pull.Head)
	switch {
	case v.ci.State == checks.Red:
		return v.wait(reason.CIFailed, "CI failed", "Commit %s cannot merge: %s failed. Run it again or push a fix.", head, text.List(v.ci.Names)).until(v.failureLapses), true
	case v.live.Draft:
		return v.wait(reason.Draft, "Draft", "A draft does not merge. Mark it ready for review."), true
	case v.ci.State == checks.Pending:
		s := v.wait(reason.CIPending, "Waiting for CI", "Commit %s merges into %s once CI is green. It waits for %s.", head, v.pull.Base, text.List(v.ci.Names))
		if len(v.ci.Unreported) > 0 && v.pull.Base != v.live.Policy.Branch {
			// The sweep notices when a check is no longer required, but only on the default branch.
			s = s.until(v.now.Add(slowRecheck))
		}
		return s.until(v.failureLapses), true
	case v.ci.State == checks.Absent:
		return v.wait(reason.NoCI, "Waiting for CI", "No CI was seen passing on commit %s. It merges into %s once a check succeeds; a repository without CI needs merge.allow_no_checks.", head, v.pull.Base), true
	case v.now.Before(v.settlesAt()):
		return v.wait(reason.Settling, "Waiting for late CI", "Commit %s is green. It merges once it is %s old, in case more CI starts.", head, v.rules().Merge.Settle).until(v.settlesAt()), true
	}
	return step{}, false
}

const shownTime = "2006-01-02 15:04 MST"

func (v *view) awaitsTime() (step, bool) {
	merge := v.rules().Merge
	if ripe := v.pull.BumpSince.Add(merge.Cooldown.Std()); merge.Cooldown > 0 && !v.approved() && v.pull.Change.Bump != nil && v.now.Before(ripe) {
		return v.wait(reason.Cooldown, "Cooling down", "This bump merges by itself at %s, when it is %s old.", ripe.UTC().Format(shownTime), merge.Cooldown).until(ripe), true
	}
	switch opens, ever := merge.Windows.Next(v.now); {
	case !ever:
		return v.wait(reason.OutsideWindow, "Merges are frozen", "merge.windows has no opening ahead. It merges once the policy has one."), true
	case opens.After(v.now):
		return v.wait(reason.OutsideWindow, "Outside the merge window", "It merges by itself when the next window opens, at %s.", opens.UTC().Format(shownTime)).until(opens), true
	}
	return step{}, false
}

func (v *view) leftToOthers() (step, bool) {
	head := text.Short(v.pull.Head)
	switch {
	case v.rules().DryRun:
		return v.pass(reason.DryRun, "Would merge", "Commit %s would merge into %s now. Take dry_run out of the policy to let it.", head, v.pull.Base), true
	case !v.rules().Merge.Enabled:
		return v.pass(reason.GateOnly, "May merge", "Commit %s may merge into %s. merge.enabled is off, so that is left to you.", head, v.pull.Base), true
	}
	return step{}, false
}

func (v *view) parked(parked *stored.Parked) step {
	s := v.wait(parked.Status.Reason, "Parked", "%s", parked.Status.Text).until(parked.RetryAt)
	if parked.Status.Reason == reason.ReviewRequired {
		// Waiting for a reviewer is no failure.
		return v.awaitsReviewers()
	}
	if !v.approved() {
		s.conclusion = checks.Failure
	}
	s.buttons = append(s.buttons, checks.Button{Verb: checks.TryAgain, On: strconv.Itoa(v.pull.Number)})
	return s
}
