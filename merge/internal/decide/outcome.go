package decide

import (
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// recordOutcome writes down what came of the last effect, before anything else is decided.
func (e *evaluation) recordOutcome() *Decision {
	for _, o := range e.Outcomes {
		// A refusal that has a meaning is an answer, and no failure.
		if o.Failure != nil && (o.Failure.Refusal == nil || attempted(o.Effect) == "") {
			e.failure = o.Failure
		}
	}
	if e.Recorded == len(e.Outcomes) {
		return nil
	}
	o, pull := e.Outcomes[e.Recorded], &e.pull
	done, refused := o.Failure == nil, o.Failure != nil && o.Failure.Refusal != nil
	switch effect := o.Effect.(type) {
	case Answer:
		if done {
			e.answered(effect, o.Refusal)
		}
	case Dequeue:
		if done {
			pull.Queued = nil
			e.claimOwn(stored.Claim{Topic: stored.TopicQueue})
			e.audit("dequeued", stored.Detail{Text: effect.Why})
		}
	case Dismiss:
		if refused {
			// It was dismissed already, or protection limits who may dismiss.
			pull.Review, pull.Undismissed = nil, effect.Review
			e.audit("review_not_dismissed", stored.Detail{Text: quote(o.Failure.Refusal)})
		} else if done {
			pull.Review = nil
			e.audit("review_dismissed", stored.Detail{Text: effect.Why})
		}
	case Approve:
		if refused {
			pull.Review = nil
		} else if done {
			pull.Review.ID = o.ReviewID
			e.claimOwn(stored.Claim{Topic: stored.TopicReview, Value: ghdata.ReviewApproved, ReviewID: o.ReviewID})
			e.audit("review_submitted", stored.Detail{})
		}
	case UpdateBranch:
		e.updated(effect, o.Failure)
	case Enqueue:
		if refused {
			pull.Queued = nil
		} else if done {
			pull.Parked = nil
			e.confirmEntry()
			e.audit("enqueued", stored.Detail{})
		}
	case Merge:
		return e.merged(effect.Intent, o)
	}
	return nil
}

// confirmEntry notes that an answer or a read has shown the queue entry. The next read may be older than the first word of it.
func (e *evaluation) confirmEntry() {
	entry := e.pull.Queued
	if !entry.SentAt.IsZero() {
		e.claimOwn(stored.Claim{Topic: stored.TopicQueue, On: true})
	}
	entry.Confirmed, entry.SentAt, entry.LeftAt = true, time.Time{}, time.Time{}
}

func (e *evaluation) updated(effect UpdateBranch, failure *Failure) {
	pull := &e.pull
	if failure != nil {
		if pull.Update.Accepted == 0 {
			// Others must not wait behind requests that keep failing.
			pull.UpdateAskedAt = time.Time{}
		}
		if failure.NotDone {
			pull.UpdatedFrom = pull.UpdatedFrom[:len(pull.UpdatedFrom)-1]
		}
		return
	}
	pull.Update = stored.Update{Accepted: pull.Update.Accepted + 1, Due: e.Now.Add(updateWait << pull.Update.Accepted)}
	if effect.Label != "" {
		e.audit("rebase_requested", stored.Detail{})
	} else {
		e.audit("branch_updated", stored.Detail{})
	}
}

func (e *evaluation) merged(intent stored.Merge, o Outcome) *Decision {
	if o.Failure != nil && o.Failure.NotDone {
		why := "The merge was not sent, or not accepted."
		if o.Failure.Refusal != nil {
			why = diagnose(attempted(o.Effect), o.Failure.Refusal).Text
		}
		return e.notLanded(intent, why)
	}
	// The pass has all of its inputs, and the check's last words need the verdict.
	e.classify()
	e.judge()
	if o.Failure == nil {
		return e.landed(intent, o.Commit, true)
	}
	// The call may have left late, and GitHub's own time limit starts only then.
	intent.At, intent.InFlightUntil, e.failure = e.Now, e.Now.Add(ghdata.LongestCall), nil
	if o.Failure.Answered {
		intent.InFlightUntil = time.Time{}
	}
	e.change(SaveMerge{Merge: intent})
	s := e.wait(reason.Merging, "Merging", "GitHub gave no clear answer to the merge of commit %s. approvebot is finding out whether it landed.", text.Short(intent.Head))
	if s.onItsWay = true; e.pull.Report != nil {
		// The answer is seconds away, which is not worth a write.
		s.conclusion = ""
	}
	return e.finish(e.keepingTurn(s).until(e.Now.Add(outcomeDelay)))
}
