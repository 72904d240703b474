package decide

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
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
	// need is an input without which the plan cannot go on, and next what to do. Without either, it waits.
	need Input
	next func(step) *Decision
	// queue means that an entry in the merge queue may stay. onItsWay keeps the turn of a branch that was updated.
	queue, onItsWay bool
	line            stored.Line
	wakeAt          time.Time
	// brief marks a wait that is usually over within a second, and minor one that is not worth rewriting a check for.
	brief, minor bool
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

func (s step) underWay() step {
	s.onItsWay = true
	return s
}

// plan decides what becomes of an open pull request. The first stage with something to say wins.
// A new reason to wait is a new stage.
func (e *evaluation) plan() step {
	return e.keepingTurn(e.first(
		e.outOfScope, e.stopped, e.stoppedByReleases, e.awaitsNamedChecks, e.awaitsPerson,
		e.awaitsCI, e.awaitsReleases, e.awaitsTime, e.leftToOthers, e.awaitsGitHub, e.awaitsBase))
}

func (e *evaluation) first(stages ...func() (step, bool)) step {
	for _, stage := range stages {
		if s, decided := stage(); decided {
			return s
		}
	}
	return e.ready()
}

func (e *evaluation) outOfScope() (step, bool) {
	var proposed *stored.PolicyCheck
	if e.pull.Change != nil {
		proposed = e.pull.Change.Policy
	}
	// A check that is there already must not be left saying something that is no longer so.
	wanted := func(conclusion checks.Conclusion) checks.Conclusion {
		if e.gated() || proposed != nil || e.kind != "" || e.pull.Report != nil {
			return conclusion
		}
		return ""
	}
	switch {
	case !e.policy.Enabled:
		s := show("", reason.NotEnabled, "Not enabled", "approvebot does nothing here. Set tool_approval.enabled in .github/approvebot.yml on the default branch to turn it on.")
		if e.pull.Report != nil {
			s.conclusion = checks.Cancelled
		}
		return s, true
	case e.kind == "" && proposed != nil && !proposed.Passed:
		return show(checks.Failure, reason.PolicyInvalid, "The proposed policy is broken", "The policy that this pull request proposes is broken or fails its own tests. Mend the file."), true
	case e.policy.Broken != "" && (proposed == nil || !proposed.Passed || e.kind != ""):
		return show(wanted(checks.Failure), reason.PolicyInvalid, "The policy is broken", "Nothing merges: %s cannot be read (%s). Mend it on the default branch.",
			e.policy.Source, text.Clip(e.policy.Broken, 2000)), true
	case e.kind != "":
		return step{}, false
	case e.pull.Labeler != nil:
		return show(wanted(checks.Success), reason.LabelNotAllowed, "Not managed", "approvebot will not merge this: the label %s was not put on by someone with the %s role. Have one of them put it on.",
			e.rules().PullRequests.QueueLabels, e.policy.Approvals.Role), true
	}
	return show(wanted(checks.Success), reason.NotManaged, "Not managed", "approvebot does not merge this pull request. Put the label %s on it to ask for that.", e.rules().PullRequests.QueueLabels), true
}

func (e *evaluation) stopped() (step, bool) {
	var s step
	switch {
	case e.Facts.Intent != nil && e.Facts.Intent.State == stored.Landed:
		return e.landedButOpen(*e.Facts.Intent), true
	case e.Facts.Intent != nil:
		return show(checks.ActionRequired, reason.Uncertain, "Did it merge?",
			"It cannot be told whether commit %s landed on %s, so no second merge is sent. Look at the branch, then run approvebot approvals settle %s, or settle it in the inbox.",
			text.Short(e.Facts.Intent.Head), e.Facts.Intent.Base, e.Facts.Intent.ApprovalID), true
	case e.pause() != nil:
		s = show(checks.Failure, reason.Paused, "Paused", "Nothing merges while approvebot is paused for %s. It goes on after approvebot resume.", stored.ScopeName(e.pause().Scope))
	case e.held():
		s = show(checks.Failure, reason.Held, "On hold", "This does not merge while it has the label %s. Take the label off to go on.", e.rules().PullRequests.HoldLabel)
	case e.rejected():
		return ended(e.record, "Rejected"), true
	case e.verdict.Lane == desk.Deny:
		return show(checks.Failure, e.verdict.Reason, "Denied", "approvebot will not merge commit %s. %s", text.Short(e.pull.Head), e.verdict.Rationale), true
	default:
		return s, false
	}
	if e.approved() {
		s = s.with(e.record, checks.Revoke)
	}
	return s, true
}

func (e *evaluation) landedButOpen(m stored.Merge) step {
	conclusion := checks.Success
	if m.Head != e.pull.Head {
		conclusion = checks.Failure
	}
	return show(conclusion, reason.MergedButOpen, "Merged, but left open", "Commit %s landed on %s, and GitHub left this pull request open. It is not merged again: close it.",
		text.Short(m.Head), m.Base)
}

func ended(record *stored.Approval, title string) step {
	return show(checks.Failure, record.Note.Reason, title, "This does not merge: %s An approver can press Ask again.", sentence(record.Public().Note.Text)).with(record, checks.AskAgain)
}

func sentence(s string) string { return strings.TrimSuffix(s, ".") + "." }

var endings = map[desk.State]string{desk.Rejected: "Rejected", desk.Revoked: "Approval revoked", desk.Expired: "Expired", desk.Failed: "The merge failed"}

func (e *evaluation) awaitsPerson() (step, bool) {
	record, head := e.current(), text.Short(e.pull.Head)
	needed := e.verdict.Lane != desk.AutoApprove
	switch {
	case record != nil && endings[record.State] != "" && (needed || record.State != desk.Expired):
		return ended(record, endings[record.State]), true
	case record != nil && record.State == desk.Pending:
		s := show(checks.ActionRequired, e.verdict.Reason, "Waiting for approval", "Approve lets commit %s merge into %s once CI is green. %s", head, e.pull.Base, e.verdict.Rationale).underWay()
		if earlier := e.previous; earlier != nil && len(earlier.Votes) > 0 && slices.Contains(e.pull.UpdatedFrom, earlier.Target.Head) {
			s.Text += " It asks again because approvebot had the branch brought up to date, which made a new commit. With approvals.carry_over, an approval outlasts that."
		}
		if e.ci.State == checks.Red {
			s = show(checks.ActionRequired, reason.CIFailed, "CI failed", "Commit %s cannot merge: %s failed. It also needs an approval. %s", head, text.List(e.ci.Names), e.verdict.Rationale)
		}
		return s.with(record, checks.Approve, checks.Reject), true
	case e.hold != nil && e.hold.State == desk.Pending:
		return show(checks.ActionRequired, reason.HookHold, "Held for approval", "Commit %s does not merge until this is approved. %s", head, e.hold.Public().Verdict.Rationale).with(e.hold, checks.Approve, checks.Reject), true
	case e.hold != nil:
		return ended(e.hold, "Held by a hook"), true
	case e.live.Draft && !e.approved():
		return show(checks.InProgress, reason.Draft, "Draft", "A draft does not merge. Mark it ready for review."), true
	case needed && !e.approved():
		// Only a red head is left without a record.
		return show(checks.InProgress, reason.CIFailed, "CI failed", "Commit %s cannot merge: %s failed. Once that passes, it needs an approval. %s", head, text.List(e.ci.Names), e.verdict.Rationale), true
	case len(e.objections()) > 0:
		s := step{Status: objection(e.objections()), title: "Changes requested", conclusion: checks.Failure}
		if e.approved() {
			s = s.with(record, checks.Revoke)
		}
		return s, true
	}
	return step{}, false
}

func objection(reviews []ghdata.Review) stored.Status {
	logins := make([]string, len(reviews))
	for i, review := range reviews {
		logins[i] = review.Author
	}
	return stored.Status{Reason: reason.ChangesRequested, Text: text.List(logins) + " asked for changes. It merges once that review is approved or dismissed."}
}

// wait is the step of a pull request that is permitted and cannot merge yet.
func (e *evaluation) wait(code reason.Code, title, format string, args ...any) step {
	s := show(checks.InProgress, code, title, format, args...)
	if s.permitted = true; e.approved() {
		if s.title = "Approved. " + title; e.releaseHold() == nil {
			s.conclusion = checks.Success
		}
		s = s.with(e.record, checks.Revoke)
	}
	return s
}

// pass is wait with a successful check in either lane, which must end when the window does.
func (e *evaluation) pass(code reason.Code, title, format string, args ...any) step {
	s := e.wait(code, title, format, args...)
	s.conclusion = checks.Success
	return s.until(closesAt(e.rules().Merge.Windows, e.Now))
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

func (e *evaluation) awaitsCI() (step, bool) {
	head := text.Short(e.pull.Head)
	switch {
	case e.ci.State == checks.Red:
		return e.wait(reason.CIFailed, "CI failed", "Commit %s cannot merge: %s failed. Run it again or push a fix.", head, text.List(e.ci.Names)), true
	case e.live.Draft:
		return e.wait(reason.Draft, "Draft", "A draft does not merge. Mark it ready for review."), true
	case e.ci.State == checks.Pending:
		s := e.wait(reason.CIPending, "Waiting for CI", "Commit %s merges into %s once CI is green. It waits for %s.", head, e.pull.Base, text.List(e.ci.Names))
		if len(e.ci.Unreported) > 0 && e.pull.Base != e.live.Policy.Branch {
			// The sweep notices when a check is no longer required, but only on the default branch.
			s = s.until(e.Now.Add(slowRecheck))
		}
		return s.underWay(), true
	case e.ci.State == checks.Absent:
		return e.wait(reason.NoCI, "Waiting for CI", "No CI was seen passing on commit %s. It merges into %s once a check succeeds; a repository without CI needs merge.allow_no_checks.", head, e.pull.Base).underWay(), true
	case e.Now.Before(e.settlesAt()):
		return e.wait(reason.Settling, "Waiting for late CI", "Commit %s is green. It merges once it is %s old, in case more CI starts.", head, e.rules().Merge.Settle).until(e.settlesAt()).underWay(), true
	}
	return step{}, false
}

const shownTime = "2006-01-02 15:04 MST"

func (e *evaluation) awaitsTime() (step, bool) {
	merge := e.rules().Merge
	if ripe := e.pull.BumpSince.Add(merge.Cooldown.Std()); merge.Cooldown > 0 && !e.approved() && !e.releases.SecurityFix && e.pull.Change.Bump != nil && e.Now.Before(ripe) {
		return e.wait(reason.Cooldown, "Cooling down", "This bump merges by itself at %s, when it is %s old.", ripe.UTC().Format(shownTime), merge.Cooldown).until(ripe), true
	}
	switch opens, ever := merge.Windows.Next(e.Now); {
	case !ever:
		return e.wait(reason.OutsideWindow, "Merges are frozen", "merge.windows has no opening ahead. It merges once the policy has one."), true
	case opens.After(e.Now):
		return e.wait(reason.OutsideWindow, "Outside the merge window", "It merges by itself when the next window opens, at %s.", opens.UTC().Format(shownTime)).until(opens), true
	}
	return step{}, false
}

func (e *evaluation) leftToOthers() (step, bool) {
	if e.rules().DryRun {
		return e.dryRun(), true
	}
	return e.pass(reason.GateOnly, "May merge", "Commit %s may merge into %s. merge.enabled is off, so that is left to you.", text.Short(e.pull.Head), e.pull.Base), !e.rules().Merge.Enabled
}

// dryRun gives the reason that a live run would, and does nothing. Its check passes, so that people can still merge by hand.
func (e *evaluation) dryRun() step {
	live := e.first(e.awaitsGitHub, e.awaitsBase)
	switch {
	case live.need != nil:
		return live
	case live.Reason == reason.Merging && e.MayPush == nil:
		return step{permitted: true, need: NeedMayPush{}}
	case live.Reason == reason.Merging && !*e.MayPush:
		live.Status = stored.Status{Reason: reason.MissingAccess, Text: "The App is not among those who may push to " + e.pull.Base + ". Add it."}
	case live.Reason == reason.Merging || live.Reason == reason.InMergeQueue:
		return e.pass(reason.DryRun, "Would merge", "Commit %s would merge into %s now. Take dry_run out of the policy to let it.", text.Short(e.pull.Head), e.pull.Base)
	case live.line == stored.HasTurn:
		live.Text = e.pull.Base + " takes only branches that are up to date, so this one would be updated first."
	}
	s := e.pass(live.Reason, "Would not merge yet", "This is a dry run. %s", live.Text).until(live.wakeAt)
	s.brief = live.brief
	return s
}

func (e *evaluation) parked(parked *stored.Parked) step {
	s := e.wait(parked.Status.Reason, "Parked", "%s", parked.Status.Text).until(parked.RetryAt)
	if parked.Status.Reason == reason.ReviewRequired {
		// Waiting for a reviewer is no failure.
		return e.awaitsReviewers()
	}
	if !e.approved() {
		s.conclusion = checks.Failure
	}
	s.buttons = append(s.buttons, checks.Button{Verb: checks.TryAgain, On: strconv.Itoa(e.pull.Number)})
	return s
}
