package decide

import (
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
)

// heedWebhooks takes in what webhooks have said. It sets a read aside if that would overrule something which stops a merge.
func (e *evaluation) heedWebhooks() *Decision {
	if e.live == nil {
		return nil
	}
	e.takeSignals()
	for i, claim := range e.pull.Claims {
		if e.agrees(claim) {
			e.pull.Claims[i].Shown = claim.Shown || !e.live.UpdatedAt.Before(claim.At)
		} else if e.outranksRead(claim) {
			e.lagging = append(e.lagging, claim)
			if e.stops(claim) || !claim.HeardAt.After(e.Read.At) {
				e.lookAgain(claim.HeardAt)
			}
		}
	}
	if i := slices.IndexFunc(e.lagging, e.stops); i >= 0 {
		return e.standStill(lags(describe(e.lagging[i])), e.lagging[i].Value == stored.ClosedByMerge)
	}
	if push, unread := e.unreadPolicyPush(); unread {
		e.lookAgain(push.HeardAt)
		return e.standStill(lags("a push that may change the policy"), false)
	}
	e.moveToHead()
	return nil
}

func lags(what string) step {
	return show(checks.InProgress, reason.ReadLags, "Waiting for GitHub", "GitHub has told of %s, and does not show it yet. Nothing merges until it does.", what)
}

func describe(c stored.Claim) string {
	switch c.Topic {
	case stored.TopicLabel:
		return "a change of the label " + c.Name
	case stored.TopicReview:
		return "a change of the review by " + c.Name
	case stored.TopicOpen:
		return "its closing"
	}
	return "a new " + string(c.Topic)
}

// lookAgain doubles the wait with each look.
func (e *evaluation) lookAgain(heardAt time.Time) {
	e.wakeBy(e.Now.Add(min(max(e.Now.Sub(heardAt), 500*time.Millisecond), time.Minute)))
}

// takeSignals moves into the state what came before the read. A click stays until it has been answered.
func (e *evaluation) takeSignals() {
	pull := &e.pull
	for _, signal := range e.Facts.Signals {
		if !e.cameBeforeRead(signal) || signal.Button != nil {
			continue
		}
		if signal.Claim != nil {
			e.addClaim(*signal.Claim)
		}
		if signal.Retry {
			pull.Parked, pull.Retries = nil, stored.Retries{}
		}
		if e.isQueueLabel(signal.Label) {
			pull.Labeler = &stored.Labeler{Login: signal.Sender}
		}
		e.change(DropSignal{ID: signal.ID})
	}
	pull.Claims = slices.DeleteFunc(pull.Claims, func(c stored.Claim) bool { return e.Now.Sub(c.HeardAt) > stored.LagLimit })
}

// lastHeard is the time of the newest claim, taken in or not. It is zero if there is none.
func (e *evaluation) lastHeard() time.Time {
	times := []time.Time{{}}
	for _, claim := range e.pull.Claims {
		times = append(times, claim.HeardAt)
	}
	for _, signal := range e.Facts.Signals {
		if signal.Claim != nil {
			times = append(times, signal.At)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func (e *evaluation) cameBeforeRead(signal *stored.Signal) bool {
	return slices.ContainsFunc(e.Read.Before.Signals, func(s *stored.Signal) bool { return s.ID == signal.ID })
}

// hasNewSignals reports whether anything that could matter has come in since the read began.
func (e *evaluation) hasNewSignals() bool {
	return slices.ContainsFunc(e.Facts.Signals, func(s *stored.Signal) bool {
		return !e.cameBeforeRead(s) && (!s.Quiet || s.Label == "" || e.labelling().Heeds(s.Label))
	})
}

// addClaim keeps the newest claim on each topic. Of two in one second it cannot be told which that is,
// so one that stops a merge gives way only if a read had shown it before the other came.
func (e *evaluation) addClaim(next stored.Claim) {
	rival := func(c stored.Claim) bool { return c.Topic == next.Topic && strings.EqualFold(c.Name, next.Name) }
	if slices.ContainsFunc(e.pull.Claims, func(c stored.Claim) bool { return rival(c) && c.Compare(next) > 0 }) {
		return
	}
	e.pull.Claims = append(slices.DeleteFunc(e.pull.Claims, func(c stored.Claim) bool {
		// A merge names its commit, so a wrong head can never merge.
		return rival(c) && (c.Compare(next) < 0 || c.Shown || !e.stops(c) || c.Topic == stored.TopicHead)
	}), next)
}

// claimOwn notes what the App has just done, since reads lag its own writes too.
func (e *evaluation) claimOwn(c stored.Claim) {
	c.At, c.HeardAt = e.live.UpdatedAt, e.Now
	// It came after all that was heard before, which may be newer than the read.
	for _, earlier := range e.pull.Claims {
		if earlier.At.After(c.At) {
			c.At = earlier.At
		}
	}
	e.addClaim(c)
}

func (e *evaluation) agrees(c stored.Claim) bool {
	switch live := e.live; c.Topic {
	case stored.TopicHead:
		return live.Head == c.Value
	case stored.TopicBase:
		return live.Base == c.Value
	case stored.TopicOpen:
		return live.Open == c.On
	case stored.TopicDraft:
		return live.Draft == c.On
	case stored.TopicQueue:
		return live.InQueue == c.On
	case stored.TopicLabel:
		return names.Contains(live.Labels, c.Name) == c.On
	case stored.TopicReviewRequest:
		// These are read apart, and reviewRequests heeds the claim.
		return true
	}
	if c.Value == ghdata.ReviewDismissed {
		return !slices.ContainsFunc(e.live.Reviews, func(r ghdata.Review) bool { return r.ID == c.ReviewID && r.State != c.Value })
	}
	return slices.ContainsFunc(e.live.Reviews, func(r ghdata.Review) bool {
		return r.ID == c.ReviewID || r.ID > c.ReviewID && strings.EqualFold(r.Author, c.Name)
	})
}

func (e *evaluation) outranksRead(c stored.Claim) bool {
	order := e.live.UpdatedAt.Truncate(time.Second).Compare(c.At.Truncate(time.Second))
	// A review's payload need not carry the update time that the review itself gave the pull request.
	tie := order == 0 || c.At.IsZero() || c.Topic == stored.TopicReview && !c.Shown
	return order < 0 || tie && e.mayLag(c.HeardAt)
}

// mayLag reports whether the read may lack what was heard at a time. It goes by when the read began, since a slow pass makes it no newer.
func (e *evaluation) mayLag(heardAt time.Time) bool { return e.Read.At.Sub(heardAt) < stored.TieLimit }

// mayLack reports whether the read may lack the result of a call that was sent at a time and got no answer.
func (e *evaluation) mayLack(sentAt time.Time) bool { return e.mayLag(sentAt.Add(ghdata.LongestCall)) }

// stops reports whether a claim could keep a pull request from merging. The others only bring another look.
func (e *evaluation) stops(c stored.Claim) bool {
	switch c.Topic {
	case stored.TopicOpen:
		return !c.On
	case stored.TopicDraft, stored.TopicReviewRequest:
		return c.On
	case stored.TopicLabel:
		labelling := e.labelling()
		return labelling.RulesReadLabels || c.On && strings.EqualFold(c.Name, labelling.HoldLabel) || !c.On && e.isQueueLabel(c.Name)
	case stored.TopicReview:
		// A review that was counted and is missing now may have been dismissed. The dismissal of the App's own is its own doing.
		counted := e.record != nil && e.record.Live() && slices.ContainsFunc(e.record.Votes, func(v stored.Vote) bool { return v.ReviewID != 0 && v.ReviewID == c.ReviewID })
		return counted || c.Value == ghdata.ReviewChangesRequested || c.Value == ghdata.ReviewDismissed && !strings.HasSuffix(c.Name, "[bot]")
	}
	return c.Topic != stored.TopicQueue
}

// reviewLags reports whether a review is known of that the read does not show yet.
func (e *evaluation) reviewLags(id int64) bool {
	return slices.ContainsFunc(e.lagging, func(c stored.Claim) bool { return c.ReviewID == id && c.Value == ghdata.ReviewApproved })
}

// queued reports whether the pull request is in the merge queue, by the newest word.
func (e *evaluation) queued() bool {
	return e.live.InQueue != slices.ContainsFunc(e.lagging, func(c stored.Claim) bool { return c.Topic == stored.TopicQueue })
}

func (e *evaluation) unreadPolicyPush() (stored.PolicyPush, bool) {
	for _, push := range e.Facts.PolicyPushes {
		if !push.ShownBy(e.live.Policy, e.Now) {
			return push, !e.Read.Recalled
		}
	}
	for _, push := range e.Facts.SharedPushes {
		// It may add a lock, which binds a repository with a file of its own too.
		if !push.ShownBy(e.live.Shared, e.Now) {
			return push, !e.Read.Recalled
		}
	}
	return stored.PolicyPush{}, false
}
