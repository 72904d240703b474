package decide

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

func TestCIThatEndsDuringASlowPassBringsAnotherLook(t *testing.T) {
	w := mergeable()
	w.live.Results[0].Outcome = checks.Running
	w.Facts.Units = []stored.Unit{{Name: "suite:1", At: noon.Add(time.Second)}}
	w.Now = noon.Add(time.Minute)
	if d := w.decide(t); d.Wake.At.IsZero() {
		t.Errorf("it waits for CI that has ended: %+v", d.Pull.Status)
	}
}

func TestAReadThatLagsOverrulesNoStop(t *testing.T) {
	hold := stored.Claim{Topic: stored.TopicLabel, Name: "hold", On: true, HeardAt: noon.Add(-time.Second)}
	for name, spoil := range map[string]func(*world){
		"a hold without a time, and a slow read": func(w *world) {
			w.signal(stored.Signal{Claim: new(hold)})
			w.Now = noon.Add(stored.TieLimit)
		},
		"a hold in whole seconds, and a read with fractions": func(w *world) {
			claim := hold
			claim.At, w.live.UpdatedAt = w.live.UpdatedAt, w.live.UpdatedAt.Add(300*time.Millisecond)
			w.signal(stored.Signal{Claim: &claim})
		},
		"a hold heard by a replica whose clock is ahead": func(w *world) {
			claim := hold
			claim.HeardAt = noon.Add(time.Second)
			w.signal(stored.Signal{Claim: &claim})
		},
		"an objection with an old update time": func(w *world) {
			w.signal(stored.Signal{Claim: &stored.Claim{
				Topic: stored.TopicReview, Name: "maintainer", Value: ghdata.ReviewChangesRequested, ReviewID: 5, At: noon.Add(-time.Hour), HeardAt: hold.HeardAt,
			}})
		},
		"a failure, and a slow read": func(w *world) {
			failed := w.live.Results[0]
			failed.Outcome = checks.Failed
			w.Facts.Failures = []*stored.Failure{{Result: failed, HeardAt: hold.HeardAt}}
			w.Now = noon.Add(stored.TieLimit)
		},
	} {
		w := mergeable()
		spoil(w)
		if d := w.decide(t); merges(d) || d.Wake.At.IsZero() {
			t.Errorf("%s: the effect is %T, and the next look at %v", name, d.Effect, d.Wake.At)
		}
	}
}

// readFails makes the stored read, an hour old, stand in for one that has failed.
func (w *world) readFails(t *testing.T) {
	t.Helper()
	w.Pull = *w.decide(t).Pull
	w.Read = Recall(w.Pull, w.Pull.Read.Surface, w.Read.Policy, noon)
	w.Now, w.Failure = noon.Add(time.Hour), &Failure{Err: errors.New("timeout")}
}

func TestAStopDequeuesThoughNoReadHasWorkedSinceItWasQueued(t *testing.T) {
	w := mergeable()
	w.live.HasQueue = true
	w.readFails(t)
	w.Pull.Queued.Confirmed, w.Facts.Pauses = true, []*stored.Pause{{Scope: "*"}}
	d := w.decide(t)
	if _, dequeues := d.Effect.(Dequeue); !dequeues {
		t.Errorf("the effect is %T, and the entry %v", d.Effect, d.Pull.Queued)
	}
}

func TestACallWithoutAnAnswerIsForgottenOnlyOnALateRead(t *testing.T) {
	const limit = ghdata.LongestCall + stored.TieLimit
	for age, remembered := range map[time.Duration]bool{limit - time.Second: true, limit: false} {
		w := mergeable()
		sentAt := w.Read.At.Add(-age)
		w.Facts.Pauses = []*stored.Pause{{Scope: "*"}}
		w.Pull.Review = &stored.OwnReview{SentAt: sentAt}
		if d := w.decide(t); (d.Pull.Review != nil) != remembered || remembered && (d.Wake.At.IsZero() || d.Wake.At.After(w.Now.Add(limit))) {
			t.Errorf("after %s the review is %+v, and the next look at %s", age, d.Pull.Review, d.Wake.At)
		}
		w.Pull.Queued = &stored.Queued{SentAt: sentAt}
		d := w.decide(t)
		if _, dequeues := d.Effect.(Dequeue); dequeues != remembered || (d.Pull.Queued != nil) != remembered {
			t.Errorf("after %s the effect is %T, and the entry %+v", age, d.Effect, d.Pull.Queued)
		}
	}
}

func TestAnEnqueueWithoutAnAnswerIsRepeatedAndNotUndone(t *testing.T) {
	for computing, want := range map[bool]Effect{false: Enqueue{}, true: nil} {
		w := mergeable()
		w.live.HasQueue = true
		w.Pull, w.live.Computing = *w.decide(t).Pull, computing
		if d := w.decide(t); d.Effect != want || d.Pull.Queued == nil {
			t.Errorf("while computing is %t the effect is %T, and the entry %+v", computing, d.Effect, d.Pull.Queued)
		}
	}
}

func TestAFailureThatIsIgnoredDoesNotUndoAnEnqueue(t *testing.T) {
	w := mergeable()
	w.live.HasQueue = true
	w.under("merge: {ignore_checks: [lint]}")
	w.Pull = *w.decide(t).Pull
	w.Facts.Failures = []*stored.Failure{{Result: checks.Result{ID: 2, Suite: 1, App: 2, Name: "lint", Outcome: checks.Failed}, HeardAt: noon.Add(time.Second)}}
	if d := w.decide(t); d.Effect != (Enqueue{}) {
		t.Errorf("the effect is %T", d.Effect)
	}
}

func TestAReadThatStillShowsAConfirmedEntryKeepsTheNewsThatItLeft(t *testing.T) {
	w := mergeable()
	w.live.HasQueue = true
	w.Pull, w.live.InQueue = *w.decide(t).Pull, true
	w.Pull = *w.decide(t).Pull
	w.claim(stored.Claim{Topic: stored.TopicQueue})
	if d := w.decide(t); len(d.Pull.Claims) != 1 || d.Pull.Claims[0].On {
		t.Errorf("the claims are %+v", d.Pull.Claims)
	}
}

func TestAnEntryThatOnlyOneReadHasShownOutranksAnOlderRead(t *testing.T) {
	w := mergeable()
	w.live.HasQueue = true
	w.Pull, w.live.InQueue = *w.decide(t).Pull, true
	w.Pull, w.live.InQueue = *w.decide(t).Pull, false
	w.Facts.Pauses = []*stored.Pause{{Scope: "*"}}
	d := w.decide(t)
	if _, dequeues := d.Effect.(Dequeue); !dequeues {
		t.Errorf("the effect is %T, and the entry %+v", d.Effect, d.Pull.Queued)
	}
}

func TestAStoredReadOfAnEarlierHeadDoesNotBringThatHeadBack(t *testing.T) {
	w := mergeable()
	w.Pull = *w.decide(t).Pull
	w.live.Head, w.Change, w.Failure = "b", nil, &Failure{Err: errors.New("the diff timed out")}
	pull := *w.decide(t).Pull
	if read := Recall(pull, w.live.Surface, w.Read.Policy, noon); read != nil && read.Pull.Head != pull.Head {
		t.Errorf("a read of %s stands in for one of %s", read.Pull.Head, pull.Head)
	}
}

func TestAnApprovalDoesNotMergeOnAReadThatLacksItsReview(t *testing.T) {
	for name, at := range map[string]time.Time{"no update time": {}, "an older one": noon.Add(-time.Hour)} {
		w := mergeable()
		w.record(desk.Approved, reason.Approved).Votes = []stored.Vote{{By: "maintainer", ReviewID: 5}}
		w.Pull.Claims = []stored.Claim{{Topic: stored.TopicReview, Name: "maintainer", Value: ghdata.ReviewApproved, ReviewID: 5, At: at, HeardAt: noon, Shown: true}}
		if d := w.decide(t); merges(d) {
			t.Errorf("with %s it merges, though the review may have been dismissed", name)
		}
	}
}

// leftTheQueue has a read that still shows the entry, and a newer webhook that says it is gone.
func leftTheQueue() *world {
	w := mergeable()
	w.live.HasQueue, w.live.InQueue = true, true
	w.claim(stored.Claim{Topic: stored.TopicQueue})
	return w
}

func TestTheAppsOwnEntryOutranksEarlierNewsOfADequeue(t *testing.T) {
	w := leftTheQueue()
	d := w.decide(t)
	if _, enqueues := d.Effect.(Enqueue); !enqueues {
		t.Fatalf("the effect is %T", d.Effect)
	}
	w.Pull, w.Facts.Signals, w.Outcomes = *d.Pull, nil, []Outcome{{Effect: Enqueue{}}}
	d = w.decide(t)
	if d.Effect != nil || d.Pull.Status.Reason != reason.InMergeQueue || len(d.Pull.Claims) != 1 || !d.Pull.Claims[0].On {
		t.Errorf("the effect is %T, the reason %s, and the claims %+v", d.Effect, d.Pull.Status.Reason, d.Pull.Claims)
	}
}

func TestWhatSomeoneTookOutOfTheQueueIsLeftAloneWhileReadsLag(t *testing.T) {
	w := leftTheQueue()
	w.Pull.Queued = &stored.Queued{Merge: stored.Merge{Head: "a"}, Confirmed: true}
	if d := w.decide(t); d.Effect != nil || d.Pull.Queued == nil || !d.Wake.At.After(noon) {
		t.Errorf("the effect is %T, the entry %v, and the next look at %s", d.Effect, d.Pull.Queued, d.Wake.At)
	}
}

func TestAReadFromBeforeTheOpeningEndsNothing(t *testing.T) {
	for name, recently := range map[string]func(*world){
		"a hold was heard": func(w *world) {
			w.signal(stored.Signal{At: noon, Claim: &stored.Claim{Topic: stored.TopicLabel, Name: "hold", On: true, HeardAt: noon}})
		},
		"a hold was taken in": func(w *world) {
			w.Pull.Claims = []stored.Claim{{Topic: stored.TopicLabel, Name: "hold", On: true, HeardAt: noon}}
		},
		"it was first read": func(w *world) { w.Pull.HeadSeenAt = noon.Add(-time.Second) },
	} {
		w := mergeable()
		recently(w)
		w.Read.Pull = nil
		if d := w.decide(t); d.Pull != nil || len(w.changes) > 0 || !d.Wake.At.After(noon) {
			t.Errorf("%s a moment ago: the changes are %+v, and the next look at %s", name, w.changes, d.Wake.At)
		}
		w.Now = noon.Add(stored.LagLimit)
		w.Read.At = w.Now
		if d := w.decide(t); d.Pull == nil || d.Pull.Open {
			t.Errorf("%s long ago, and it is not taken for gone", name)
		}
	}
}

func TestAReviewThatReadsLagDoesNotOutlastADecision(t *testing.T) {
	for in, wantSpent := range map[desk.State]bool{desk.Pending: false, desk.Approved: true, desk.Revoked: true, desk.Rejected: true} {
		w := mergeable()
		w.record(in, "")
		w.live.Results[0].Outcome = checks.Running
		w.Facts.Reviews = []*stored.Review{{ID: 5, Reviewer: "maintainer", Approves: true, Head: "a", Base: "main", ReceivedAt: noon}}
		w.claim(stored.Claim{Topic: stored.TopicReview, Name: "maintainer", Value: ghdata.ReviewApproved, ReviewID: 5})
		w.decide(t)
		spent := slices.ContainsFunc(w.changes, func(c Change) bool { saved, ok := c.(SaveReview); return ok && saved.Review.Spent })
		if spent != wantSpent {
			t.Errorf("with a record that is %s, spent is %v", in, spent)
		}
	}
}

func TestAReviewOfWhatReadsDoNotShowYetIsKeptForItsOwnRequest(t *testing.T) {
	for _, review := range []stored.Review{{Head: "b", Base: "main"}, {Head: "a", Base: "release"}} {
		w := mergeable()
		w.record(desk.Revoked, "")
		review.ID, review.Reviewer, review.Approves, review.ReceivedAt = 5, "maintainer", true, noon
		w.Facts.Reviews = []*stored.Review{&review}
		w.claim(stored.Claim{Topic: stored.TopicReview, Name: "maintainer", Value: ghdata.ReviewApproved, ReviewID: 5})
		w.decide(t)
		if slices.ContainsFunc(w.changes, func(c Change) bool { saved, ok := c.(SaveReview); return ok && saved.Review.Spent }) {
			t.Errorf("a review of %s into %s was spent on another request", review.Head, review.Base)
		}
	}
}

func TestAReviewCountsOnlyIfItCameAfterAskAgain(t *testing.T) {
	for name, c := range map[string]struct {
		submitted, received time.Duration
		counts              bool
	}{
		"heard before":           {-time.Second, -time.Second, false},
		"given before, and late": {-time.Minute, time.Second, false},
		"given after":            {0, time.Second, true},
	} {
		w := mergeable()
		w.record(desk.Revoked, "")
		again := w.record(desk.Pending, "")
		again.ID, again.Reopens, again.CreatedAt = "again", "r", noon
		w.Facts.Reviews = []*stored.Review{{ID: 5, Reviewer: "maintainer", Approves: true, Head: "a", Base: "main", SubmittedAt: noon.Add(c.submitted), ReceivedAt: noon.Add(c.received)}}
		w.live.Reviews = []ghdata.Review{{ID: 5, Author: "maintainer", State: ghdata.ReviewApproved, CanPush: true}}
		w.Read.Before = w.Facts
		if _, counts := w.decide(t).Effect.(Answer); counts != c.counts {
			t.Errorf("%s: counts is %t", name, counts)
		}
	}
}
