package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// OldHead is the title of a check run on a commit that is no longer the head.
const OldHead = "This commit is no longer the head"

// takeAnswers deals with the clicks and reviews that came before the read, so that it is newer than they are.
func (e *evaluation) takeAnswers() *Decision {
	if d := e.takeClicks(); d != nil {
		return d
	}
	for _, review := range e.Facts.Reviews {
		known := slices.ContainsFunc(e.Read.Before.Reviews, func(r *stored.Review) bool { return r.ID == review.ID })
		if e.judged() && known && review.Approves && !review.Spent && !e.passedOn(func(a Answer) bool { return a.Review != nil && a.Review.ID == review.ID }) {
			if d := e.takeReview(*review); d != nil {
				return d
			}
		}
	}
	return nil
}

func (e *evaluation) takeClicks() *Decision {
	for _, signal := range e.Facts.Signals {
		if e.unanswered(signal) && e.cameBeforeRead(signal) {
			if d := e.takeClick(signal); d != nil {
				return d
			}
		}
	}
	return nil
}

func (e *evaluation) unanswered(signal *stored.Signal) bool {
	return signal.Button != nil && !e.passedOn(func(a Answer) bool { return a.Click != nil && a.Click.ID == signal.ID })
}

// passedOn reports whether an answer has reached the inbox in this pass.
func (e *evaluation) passedOn(is func(Answer) bool) bool {
	return slices.ContainsFunc(e.Outcomes, func(o Outcome) bool {
		answer, ok := o.Effect.(Answer)
		return ok && o.Failure == nil && is(answer)
	})
}

func (e *evaluation) passOn(answer Answer) *Decision {
	if last, _ := did[Answer](e); last.Failure != nil {
		// It may be a revocation.
		return e.stall(answer.Click == nil && e.mayStand(e.plan()))
	}
	return e.then(answer)
}

func (e *evaluation) takeClick(signal *stored.Signal) *Decision {
	answer := Answer{Click: signal, Record: signal.Button.On}
	switch record := e.recordByID(answer.Record); {
	case signal.Button.Verb == checks.TryAgain:
		answer.Target, answer.Terms = e.target(), e.terms()
	case record == nil:
		e.answered(answer, refuse(reason.UnknownApproval, "The click by %s changed nothing: its button names no record of this pull request. Use the newest check.", signal.Sender))
		return nil
	case signal.Button.Verb == checks.Revoke && e.record != nil && e.record.CarriedFrom != "" && record.State == desk.Superseded:
		// Whoever revokes an approval means the one that it was carried over to as well.
		answer.Record = e.record.ID
	case record.State == desk.Superseded:
		e.answered(answer, refuse(reason.StaleClick, "The click by %s changed nothing: it was for commit %s into %s, and that request has lapsed. %s Use the buttons of the newest check.",
			signal.Sender, text.Short(record.Target.Head), record.Target.Base, record.Note.Text))
		return nil
	}
	return e.passOn(answer)
}

// takeReview counts a review once, for the commit, base and policy that it was given under.
// One that comes before its record waits for it.
func (e *evaluation) takeReview(review stored.Review) *Decision {
	answer, record := Answer{Review: &review}, e.current()
	pending := record != nil && record.State == desk.Pending
	// Once its request is decided it waits no longer for a read, or it would outlast a revocation.
	decided := record != nil && !pending && review.Head == e.pull.Head && review.Base == e.pull.Base
	_, stands := e.standingReview(review.Reviewer)
	switch outdated := !e.reviewLags(review.ID) && e.outdated(review); {
	case outdated && pending:
		e.answered(answer, refuse(reason.StaleClick, "The review by %s does not count: it was of commit %s into %s, and has expired or been overtaken by a change. Review the current head, or press Approve.",
			review.Reviewer, text.Short(review.Head), review.Base))
	case !outdated && !decided && (!stands || record == nil || e.reviewLags(review.ID)):
		if review.Revision == "" && review.Head == e.pull.Head {
			review.Revision, review.BaseCommit = e.revision(), e.target().BaseCommit
			e.change(SaveReview{Review: review})
		}
	case pending:
		answer.Record = record.ID
		return e.passOn(answer)
	default:
		e.answered(answer, nil)
	}
	return nil
}

// outdated includes a review from before someone asked again: it answered the request that has ended.
func (e *evaluation) outdated(review stored.Review) bool {
	return review.Head != e.pull.Head || review.Base != e.pull.Base ||
		review.Revision != "" && review.Revision != e.revision() ||
		review.BaseCommit != "" && review.BaseCommit != e.target().BaseCommit ||
		review.ReceivedAt.Add(e.policy.Approvals.Expires.Std()).Before(e.Now) ||
		submittedBefore(review, e.pull.ReboundAt) ||
		e.record != nil && e.record.Reopens != "" && (review.ReceivedAt.Before(e.record.CreatedAt) || submittedBefore(review, e.record.CreatedAt))
}

// submittedBefore goes by GitHub's time, since a webhook can be late.
func submittedBefore(review stored.Review, t time.Time) bool {
	return !review.SubmittedAt.IsZero() && review.SubmittedAt.Add(clockSlack).Before(t)
}

func refuse(code reason.Code, format string, args ...any) *reason.Refusal {
	return &reason.Refusal{Code: code, Text: fmt.Sprintf(format, args...)}
}

// Actor is who gave an answer, and through which channel.
func (a Answer) Actor() (login, channel string) {
	if a.Click != nil {
		return a.Click.Sender, stored.ByButton
	}
	return a.Review.Reviewer, stored.ByReview
}

// answered marks a click or review as dealt with, and keeps a refusal for the check.
func (e *evaluation) answered(a Answer, refusal *reason.Refusal) {
	pull := &e.pull
	if a.Click != nil {
		e.change(DropSignal{ID: a.Click.ID})
	} else {
		spent := *a.Review
		spent.Spent = true
		e.change(SaveReview{Review: spent})
	}
	if pull.Notice, pull.NoticeFor = "", e.occasion(); refusal == nil {
		if a.Click != nil && a.Click.Button.Verb == checks.TryAgain {
			pull.Parked, pull.Retries = nil, stored.Retries{}
		}
		return
	}
	pull.Notice = refusal.Error()
	login, channel := a.Actor()
	e.change(Audit{Action: "answer_refused", Actor: login, Subject: e.subject(),
		Detail: stored.Detail{Reason: refusal.Code, Text: refusal.Text, Channel: channel, Target: e.target()}})
	if a.Click != nil && a.Click.Head != pull.Head {
		// A click is answered where it was made.
		e.checks = append(e.checks, Check{a.Click.Head, checks.Report{Conclusion: checks.Failure, Title: OldHead, Summary: text.Markdown(pull.Notice)}})
	}
}

// occasion changes whenever a notice about a refused answer has gone out of date.
func (e *evaluation) occasion() string {
	if e.record == nil {
		return e.pull.Head
	}
	return e.pull.Head + e.record.ID + string(e.record.State)
}
