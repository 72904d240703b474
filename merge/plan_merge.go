package merge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/approval"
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
	// patience is how many passing refusals in a row are waited out.
	patience = 7
)

func (v *view) backoff() time.Time {
	return v.now.Add(time.Second << min(max(0, v.pull.Refusals-len(quickRetries)), 6))
}

// conditions covers what could make GitHub answer a merge differently.
func (v *view) conditions() string {
	record := ""
	if v.approved() {
		record = v.record.ID
	}
	// A review that was dismissed and given again differs only in its id.
	reviews := fmt.Sprint(v.live.ReviewDecision, v.live.Reviews)
	return approval.Key(v.pull.Signature, strings.Join(v.live.Labels, ","), reviews, v.governing.Revision(), record, strconv.FormatBool(v.live.MergeState == behind))
}

func (v *view) awaitsGitHub() (step, bool) {
	live, parked := v.live, v.pull.Parked
	switch {
	case live.InQueue:
		return v.inQueue(), true
	case v.pull.Queued != nil && v.pull.Queued.Confirmed && v.pull.Queued.Merge.Head == live.Head && parked == nil:
		return v.parked(&stored.Parked{Final: true, Status: leftQueue}), true
	case parked != nil && parked.Final:
		return v.parked(parked), true
	case live.Conflicts:
		remedy := "Rebase it, or resolve them."
		if v.byListedBot() && len(v.pull.UpdatedFrom) == 0 {
			remedy = "It awaits a rebase by " + live.Author.Login() + "."
		} else if v.byListedBot() {
			remedy = "Ask " + live.Author.Login() + " to recreate it: it does not rebase a branch that was updated."
		}
		return v.wait(reason.Conflict, "Conflicts", "It has conflicts with %s. %s", live.Base, remedy).until(v.now.Add(slowRecheck)), true
	case live.Beneath:
		return v.wait(reason.Stacked, "Stacked", "Merging it now would take the pull requests beneath it along. It merges once they have.").until(v.now.Add(slowRecheck)), true
	case parked != nil && (parked.Conditions == "" || parked.Conditions == v.conditions()) && v.now.Before(parked.RetryAt):
		return v.parked(parked), true
	case live.Computing && v.pull.Refusals < patience:
		s := v.wait(reason.Computing, "Waiting for GitHub", "GitHub is still working out whether it can merge.").until(v.backoff())
		s.passing = true
		return s, true
	}
	return step{}, false
}

var leftQueue = stored.Status{Reason: reason.Dequeued, Text: "It left the merge queue without merging: a check failed there, or someone took it out. Press Try again to queue it once more."}

func (v *view) inQueue() step {
	s := v.pass(reason.InMergeQueue, "In the merge queue", "Commit %s is in the merge queue of %s.", text.Short(v.pull.Head), v.pull.Base)
	if v.gated() && v.pull.Group == "" {
		// Without the check on its group, it would hold up the whole queue.
		return s.until(v.now.Add(time.Minute))
	}
	return s.until(v.now.Add(quickRecheck))
}

const behind = "BEHIND"

func (v *view) awaitsBase() (step, bool) {
	if v.base == nil {
		return step{action: readBase}, true
	}
	inLine := func(s step, line stored.Line) (step, bool) {
		s.line = line
		return s.until(v.now.Add(quickRecheck)), true
	}
	merge, base := v.rules().Merge, v.pull.Base
	switch {
	case merge.HaltOnRed && v.base.culprit != "" && !v.approved():
		return inLine(v.wait(reason.BaseRed, "The base is red", "Automatic merges into %s have stopped: its CI turned red with commit %s, which approvebot merged. They go on once it is green.",
			base, text.Short(v.base.culprit)), stored.AwaitsBase)
	case merge.MaxUnverified > 0 && v.base.unverified >= merge.MaxUnverified:
		return inLine(v.wait(reason.BaseUnverified, "Waiting for the base's CI", "merge.max_unverified lets %d merges run ahead of the CI on %s. It goes on once that has finished.",
			merge.MaxUnverified, base), stored.AwaitsBase)
	case v.live.MergeState != behind || v.live.HasQueue:
		return step{}, false
	case merge.UpdateBranch == policy.UpdateNever || v.live.Fork:
		return v.wait(reason.Behind, "Behind the base", "%s takes only branches that are up to date. Update this one.", base).until(v.now.Add(slowRecheck)), true
	}
	updating := v.wait(reason.Behind, "Updating the branch", "%s takes only branches that are up to date, so an update was asked for.", base)
	switch asked := slices.Contains(v.pull.UpdatedFrom, v.pull.Head) && !v.pull.UpdateAskedAt.IsZero(); {
	case asked && v.now.Before(v.pull.UpdateAskedAt.Add(turnLimit)):
		return inLine(updating, stored.HasTurn)
	case asked:
		return v.wait(reason.Behind, "Behind the base", "%s takes only branches that are up to date, and the update that was asked for has not come. Update this one.", base).until(v.now.Add(slowRecheck)), true
	case v.base.updating != 0 && v.base.updating != v.pull.Number:
		return inLine(v.wait(reason.Behind, "Waiting for its turn", "%s takes only branches that are up to date. They are updated one at a time, and another is ahead.", base), stored.AwaitsTurn)
	}
	updating.action = updateBranch
	return inLine(updating, stored.HasTurn)
}

// keepingTurn lets a pull request that was just updated stay first while its CI runs.
func (v *view) keepingTurn(s step) step {
	onItsWay := []reason.Code{reason.CIPending, reason.NoCI, reason.Settling, reason.Computing, reason.Merging}
	if ends := v.pull.UpdateAskedAt.Add(turnLimit); v.pull.Line == stored.HasTurn && v.now.Before(ends) && s.permitted && slices.Contains(onItsWay, s.Reason) {
		s.line = stored.HasTurn
		return s.until(ends)
	}
	return s
}

func (v *view) needsReview() bool {
	decision := v.live.ReviewDecision
	return decision == "REVIEW_REQUIRED" || (decision == "" || v.reviewWithdrawn) && v.live.Protection.Reviews > 0
}

// reviewed reports whether the App's review of this head is in place.
func (v *view) reviewed() bool {
	review := v.pull.Review
	return review != nil && review.ID != 0 && review.Head == v.pull.Head && review.Base == v.pull.Base
}

func (v *view) awaitsReviewers() step {
	return v.wait(reason.ReviewRequired, "Waiting for a review",
		"%s requires a review that the App cannot give: from a code owner, from more than one person, or on its own pull request. Ask them to approve it on GitHub.", v.pull.Base).until(v.now.Add(slowRecheck))
}

// method is the policy's if the branch allows it, and else the first that it does.
func (v *view) method() string {
	allowed := v.live.Protection.Methods
	if slices.Contains(allowed, v.rules().Merge.Method) {
		return v.rules().Merge.Method
	}
	if len(allowed) == 0 {
		return ""
	}
	return allowed[0]
}

func (v *view) ready() step {
	switch {
	case v.live.ReviewDecision == "REVIEW_REQUIRED" && (v.reviewed() || v.bySelf()):
		return v.awaitsReviewers()
	case v.method() == "" && !v.live.HasQueue:
		return v.wait(reason.NoMergeMethod, "No merge method", "The repository and the rules of %s allow no merge method in common. Allow one in both.", v.pull.Base).until(v.now.Add(slowRecheck))
	}
	// This can be the check's last word, so it stays true afterwards.
	s := show(checks.Success, reason.Merging, "Permitted and green", "Commit %s is permitted and green, so approvebot merges it into %s.", text.Short(v.pull.Head), v.pull.Base)
	s.permitted, s.action = true, mergeNow
	return s
}
