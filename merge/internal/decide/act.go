package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	// maxReadAge bounds what a lost webhook can hide between a read and its side effect.
	maxReadAge = 20 * time.Second
	// rebaseLabel is Renovate's default rebaseLabel.
	rebaseLabel = "rebase"
)

// act first takes back what a step no longer permits, and then does what it asks for.
func (e *evaluation) act(s step) *Decision {
	if s.need != nil && e.failure == nil {
		return e.ask(s.need)
	}
	if d := e.withdraw(s); d != nil {
		return d
	}
	switch refusal, what := e.refusal(); {
	case s.need == nil && s.next == nil:
		return e.finish(s)
	case refusal != nil:
		return e.refused(what, refusal)
	case e.failure != nil && !e.failure.Until.IsZero() && s.next != nil:
		return e.awaitBudget(s)
	case e.failure != nil:
		return e.stall(true)
	}
	return s.next(s)
}

// withdraw takes back the queue entry and the review that an earlier permission led to. Each is tried whatever became of the other.
func (e *evaluation) withdraw(s step) *Decision {
	if _, tried := did[Dequeue](e); e.pull.Queued != nil && !s.queue && !tried {
		// A read may be older than the entry: one that stands in for a failed one, or one soon after a call that got no answer.
		unseen := e.Read.Recalled && e.failure != nil || s.next == nil && e.mayLack(e.pull.Queued.SentAt) && !e.mayStand(s)
		if e.live.InQueue || e.queued() || unseen {
			return e.then(Dequeue{Why: s.Text})
		}
		// An entry that GitHub dropped is remembered, so that it is not made twice.
		if !s.permitted || e.pull.Queued.Merge.Head != e.pull.Head {
			e.pull.Queued = nil
		}
	}
	return e.withdrawReview(s)
}

func (e *evaluation) withdrawReview(s step) *Decision {
	review := e.pull.Review
	_, dismissed := did[Dismiss](e)
	if _, submitted := did[Approve](e); review == nil || dismissed || submitted && review.ID == 0 {
		return nil
	}
	if review.ID == 0 {
		// The answer to that call was lost, so GitHub's list says whether it worked.
		if e.wanted(e.Identity == nil) {
			return e.ask(NeedIdentity{})
		}
		live, stands := e.standingReview(e.self())
		if !stands {
			if e.mayLack(review.SentAt) {
				e.lookAgain(review.SentAt)
			} else if e.Identity != nil {
				e.pull.Review = nil
			}
			return nil
		}
		review.ID = live.ID
	}
	if s.permitted && e.reviewed() && e.mayReview() && !e.rules().DryRun {
		return nil
	}
	return e.then(Dismiss{Review: review.ID, Why: s.Text, Message: "approvebot no longer permits this. " + text.Markdown(s.Reason.Line(s.Text))})
}

func (e *evaluation) awaitBudget(wanted step) *Decision {
	s := e.wait(reason.RateLimited, "Waiting for GitHub's limits", "Commit %s is next for %s as soon as GitHub's rate limits allow.", text.Short(e.pull.Head), e.pull.Base)
	if s.line = wanted.line; e.pull.Report != nil && e.pull.Report.Conclusion == s.conclusion {
		// explain and its page say that it waits. That is not worth a write.
		s.conclusion = ""
	}
	d := e.finish(s)
	d.Wake = Wake{At: e.failure.Until, Budget: e.failure.Err}
	return d
}

// overtaken is checked just before an effect that brings a merge nearer. The commit checks that the Facts still hold.
func (e *evaluation) overtaken() *Decision {
	var s step
	switch {
	case e.Now.Sub(e.Read.At) > maxReadAge:
		s = e.wait(reason.Stalled, "Stopped", "GitHub is slow, and the last read is too old to act on. It is read again.")
	case e.hasNewSignals():
		s = e.wait(reason.Superseded, "Stopped", "Something has just changed, so it is decided again.")
	default:
		return nil
	}
	s.conclusion, s.buttons, s.brief, s.onItsWay = checks.InProgress, nil, true, true
	return e.finish(e.keepingTurn(s))
}

func (e *evaluation) updateBranch(s step) *Decision {
	if d := e.overtaken(); d != nil {
		return d
	}
	if e.pull.Line != stored.HasTurn || e.pull.Update.Accepted == 0 {
		e.pull.UpdateAskedAt = e.Now
	}
	// The call may work though its answer is lost, so the commit is known as the App's from now on. Until GitHub agrees, it is asked for again.
	e.pull.UpdatedFrom, e.pull.Line = append(e.pull.UpdatedFrom, e.pull.Head), s.line
	if e.byListedBot() && strings.Contains(strings.ToLower(e.pull.Author), "renovate") {
		// A foreign commit would stop Renovate's own updates.
		return e.then(UpdateBranch{Label: rebaseLabel})
	}
	return e.then(UpdateBranch{})
}

// merge takes a permitted, green pull request one step further each time.
func (e *evaluation) merge(s step) *Decision {
	switch {
	case !e.Budget:
		return e.ask(NeedBudget{Rank: e.pull.Rank, Review: e.needsReview() && !e.reviewed() && !e.bySelf(), Check: e.gated() && e.pull.Status.Reason != reason.Merging})
	case e.approved() && (e.Roles == nil || e.Roles.Record != e.record.ID):
		return e.ask(NeedRoles{Record: e.record})
	case e.pull.Labeler != nil && e.Roles == nil:
		// A webhook never authorises a merge, so the timeline is asked who put the label on.
		return e.ask(NeedRoles{})
	}
	if d := e.overtaken(); d != nil {
		return d
	}
	if e.needsReview() && !e.reviewed() && e.mayReview() {
		e.pull.Review = &stored.OwnReview{Head: e.pull.Head, Base: e.pull.Base, SentAt: e.Now}
		return e.then(Approve{Body: fmt.Sprintf("approvebot permits commit %s. %s", e.pull.Head, text.Markdown(e.authority()))})
	}
	switch check, written := did[PassCheck](e); {
	case !e.gated():
	case !written && e.live.HasQueue:
		// The same words as once it is queued, which saves a write.
		s = e.inQueue()
		fallthrough
	case !written:
		e.display(s)
		return e.then(PassCheck{})
	case check.Shown != checks.Success:
		return e.finish(e.pass(reason.SharedCommit, "Waiting for another pull request",
			"%s requires this check, which cannot pass while another open pull request with commit %s is not permitted. Decide or close that one.",
			e.pull.Base, text.Short(e.pull.Head)).until(e.Now.Add(slowRecheck)))
	}
	intent := e.newIntent()
	if e.live.HasQueue {
		// The record stays approved, and so can be revoked, until the commit lands.
		e.pull.Queued = &stored.Queued{Merge: intent, SentAt: e.Now}
		return e.then(Enqueue{})
	}
	intent.InFlightUntil = e.Now.Add(ghdata.LongestCall)
	e.moveRecord(intent.ApprovalID, desk.Executing, stored.Status{})
	e.change(SaveMerge{Merge: intent})
	e.audit("merge_started", stored.Detail{Text: e.authority()})
	return e.then(Merge{Intent: intent})
}

func (e *evaluation) newIntent() stored.Merge {
	m := stored.Merge{
		RepoID: e.Repo.ID, Number: e.pull.Number, Head: e.pull.Head, Base: e.pull.Base, State: stored.Sending, At: e.Now,
		Method: e.method(), BaseTip: e.live.BaseTip, Lane: e.verdict.Lane, Rule: e.verdict.Rule, Bump: e.pull.Change.BumpIdentity(),
	}
	if e.approved() {
		m.Lane, m.ApprovalID, m.Approvers = desk.OperatorApprove, e.record.ID, e.record.Approvers()
	} else if e.verdict.Scanned {
		m.Lane = desk.SecurityScan
	}
	return m
}

// authority says who or what allows the merge.
func (e *evaluation) authority() string {
	if e.approved() {
		return "Approved by " + strings.Join(e.record.Approvers(), ", ") + "."
	}
	return e.verdict.Rationale
}

// did returns the outcome of this pass's last effect of a type.
func did[T Effect](e *evaluation) (Outcome, bool) {
	for _, outcome := range slices.Backward(e.Outcomes) {
		if _, is := outcome.Effect.(T); is {
			return outcome, true
		}
	}
	return Outcome{}, false
}
