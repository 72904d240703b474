package decide

import (
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// The stages of the plan for a pull request that is permitted and green.

const (
	// Some things change without a webhook, so those waits are looked at again now and then.
	slowRecheck  = time.Hour
	quickRecheck = 10 * time.Minute
	// turnLimit bounds how long one updated pull request keeps the others waiting.
	turnLimit = 2 * time.Hour
	// GitHub can accept an update and never make it, as when the pull request is closed for a moment.
	// So it is asked for again after updateWait, and after twice as long each time, which adds up to about turnLimit.
	updateWait, updateRequests = 30 * time.Second, 8
	// queueExit is how long after leaving the merge queue a pull request may still turn out to have merged.
	queueExit = 3 * time.Second
	// patience is how often GitHub may still be computing before the merge is tried anyway, and how many brief refusals are waited out.
	patience = 7
)

func (e *evaluation) awaitsGitHub() (step, bool) {
	live, parked := e.live, e.pull.Parked
	switch {
	case e.queued(), live.InQueue && e.pull.Queued != nil:
		// News that the entry is gone counts once a read shows it.
		return e.inQueue(), true
	case e.pull.Queued != nil && e.pull.Queued.Confirmed && e.pull.Queued.Merge.Head == live.Head && parked == nil:
		if known := e.pull.Queued.LeftAt.Add(queueExit); e.Now.Before(known) {
			return e.inQueue().until(known), true
		}
		s := e.parked(&stored.Parked{Final: true, Status: leftQueue})
		s.next = func(step) *Decision { return e.park(stored.Parked{Final: true, Status: leftQueue}) }
		return s, true
	case parked != nil && parked.Final:
		return e.parked(parked), true
	case live.Conflicts:
		remedy := "Rebase it, or resolve them."
		if e.byListedBot() && len(e.pull.UpdatedFrom) == 0 {
			remedy = "It awaits a rebase by " + live.Author.Login() + "."
		} else if e.byListedBot() {
			remedy = "Ask " + live.Author.Login() + " to recreate it: it does not rebase a branch that was updated."
		}
		return e.wait(reason.Conflict, "Conflicts", "It has conflicts with %s. %s", live.Base, remedy).until(e.Now.Add(slowRecheck)), true
	case live.Beneath:
		return e.wait(reason.Stacked, "Stacked", "Merging it now would take the pull requests beneath it along. It merges once they have.").until(e.Now.Add(slowRecheck)), true
	case parked != nil && (parked.Conditions == "" || parked.Conditions == e.conditions()) && e.Now.Before(parked.RetryAt):
		return e.parked(parked), true
	case live.Computing && e.pull.Waits < patience:
		s := e.wait(reason.Computing, "Waiting for GitHub", "GitHub is still working out whether it can merge.").underWay()
		s.brief = true
		return s, true
	}
	return step{}, false
}

var leftQueue = stored.Status{Reason: reason.Dequeued, Text: "It left the merge queue without merging: a check failed there, or someone took it out. Press Try again to queue it once more."}

func (e *evaluation) inQueue() step {
	s := e.pass(reason.InMergeQueue, "In the merge queue", "Commit %s is in the merge queue of %s.", text.Short(e.pull.Head), e.pull.Base)
	s.queue = true
	return s.until(e.Now.Add(quickRecheck))
}

const behind = "BEHIND"

func (e *evaluation) awaitsBase() (step, bool) {
	if e.Base == nil {
		return step{permitted: true, need: NeedBase{}}, true
	}
	culprit, unverified := e.judgeBase()
	inLine := func(s step, line stored.Line) (step, bool) {
		s.line = line
		return s.until(e.Now.Add(quickRecheck)), true
	}
	merge, base := e.rules().Merge, e.pull.Base
	switch {
	case merge.HaltOnRed && culprit != "" && !e.approved():
		return inLine(e.wait(reason.BaseRed, "The base is red", "Automatic merges into %s have stopped: its CI turned red with commit %s, which approvebot merged. They go on once it is green.",
			base, text.Short(culprit)), stored.AwaitsBase)
	case merge.MaxUnverified > 0 && unverified >= merge.MaxUnverified:
		return inLine(e.wait(reason.BaseUnverified, "Waiting for the base's CI", "merge.max_unverified lets %d merges run ahead of the CI on %s. It goes on once that has finished.",
			merge.MaxUnverified, base), stored.AwaitsBase)
	case e.live.MergeState != behind && e.pull.Behind != e.pull.Head || e.live.HasQueue:
		return step{}, false
	case merge.UpdateBranch == policy.UpdateNever || e.live.Fork:
		return e.wait(reason.Behind, "Behind the base", "%s takes only branches that are up to date. Update this one.", base).until(e.Now.Add(slowRecheck)), true
	}
	updating := e.wait(reason.Behind, "Updating the branch", "%s takes only branches that are up to date, so an update was asked for.", base)
	switch update := e.pull.Update; {
	case e.Now.Before(update.Due):
		return inLine(updating.until(update.Due), stored.HasTurn)
	case update.Accepted >= updateRequests:
		return e.wait(reason.Behind, "Behind the base", "%s takes only branches that are up to date, and the update that was asked for has not come. Update this one.", base).until(e.Now.Add(slowRecheck)), true
	case e.Base.Updating != 0 && e.Base.Updating != e.pull.Number:
		return inLine(e.wait(reason.Behind, "Waiting for its turn", "%s takes only branches that are up to date. They are updated one at a time, and another is ahead.", base), stored.AwaitsTurn)
	}
	updating.next = e.updateBranch
	return inLine(updating, stored.HasTurn)
}

// keepingTurn lets a pull request that was just updated stay first while its CI runs, or while it waits to be approved again.
func (e *evaluation) keepingTurn(s step) step {
	if ends := e.pull.UpdateAskedAt.Add(turnLimit); e.pull.Line == stored.HasTurn && e.Now.Before(ends) && s.onItsWay && !e.live.Draft {
		s.line = stored.HasTurn
		return s.until(ends)
	}
	return s
}

func (e *evaluation) needsReview() bool {
	// The read's review decision may rest on a review that the App has dismissed since.
	_, dismissed := did[Dismiss](e)
	decision := e.live.ReviewDecision
	return decision == "REVIEW_REQUIRED" || (decision == "" || dismissed) && e.live.Protection.Reviews > 0
}

// reviewed reports whether the App's review of this head is in place.
func (e *evaluation) reviewed() bool {
	review := e.pull.Review
	return review != nil && review.ID != 0 && review.Head == e.pull.Head && review.Base == e.pull.Base
}

func (e *evaluation) awaitsReviewers() step {
	if e.rules().Merge.Review == policy.ReviewNever {
		return e.wait(reason.ReviewRequired, "Waiting for a review",
			"%s requires a review, and merge.review leaves that to people. Ask them to approve it on GitHub.", e.pull.Base).until(e.Now.Add(slowRecheck))
	}
	return e.wait(reason.ReviewRequired, "Waiting for a review",
		"%s requires a review that the App cannot give: from a code owner, from more than one person, or on its own pull request. Ask them to approve it on GitHub.", e.pull.Base).until(e.Now.Add(slowRecheck))
}

// method is the policy's if the branch allows it, and else the first that it does.
func (e *evaluation) method() string {
	allowed := e.live.Protection.Methods
	if slices.Contains(allowed, e.rules().Merge.Method) {
		return e.rules().Merge.Method
	}
	if len(allowed) == 0 {
		return ""
	}
	return allowed[0]
}

func (e *evaluation) ready() step {
	switch {
	case e.live.ReviewDecision == "REVIEW_REQUIRED" && (e.reviewed() && !e.reviewLags(e.pull.Review.ID) || e.bySelf()), e.awaitsPeoplesReview():
		return e.awaitsReviewers()
	case e.method() == "" && !e.live.HasQueue:
		return e.wait(reason.NoMergeMethod, "No merge method", "The repository and the rules of %s allow no merge method in common. Allow one in both.", e.pull.Base).until(e.Now.Add(slowRecheck))
	}
	// This can be the check's last word, so it stays true afterwards.
	s := show(checks.Success, reason.Merging, "Permitted and green", "Commit %s is permitted and green, so approvebot merges it into %s.", text.Short(e.pull.Head), e.pull.Base)
	s.permitted, s.next = true, e.merge
	return s.underWay()
}
