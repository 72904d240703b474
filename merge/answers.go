package merge

import (
	"context"
	"errors"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const (
	// reviewLag is how long a review's webhook may be ahead of the API.
	reviewLag = 10 * time.Second
	// clockSlack allows for GitHub's whole seconds and another clock.
	clockSlack = 2 * time.Second
)

// takeAnswers passes clicks and reviews to the inbox, like an answer from any other surface.
func (p *pass) takeAnswers(ctx context.Context) error {
	for _, signal := range p.signals {
		if signal.Button == nil {
			continue
		}
		done := func(tx *store.Tx) error { return state.DeleteSignal(tx, p.repo.ID, p.pull.Number, signal.ID) }
		err := p.click(ctx, signal)
		if refusal := refusalIn(err); refusal != nil && signal.Head != p.pull.Head {
			p.explainOnOldHead(ctx, signal.Head, refusal)
		}
		if err := p.answered(ctx, signal.Sender, approval.ByButton, err, done); err != nil {
			return err
		}
	}
	if p.kind == "" || p.governing.Broken != "" {
		return nil
	}
	for _, review := range p.reviews {
		if review.Approves && !review.Spent {
			if err := p.takeReview(ctx, review); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) click(ctx context.Context, signal *stored.Signal) error {
	actor, id := approval.Actor{Login: signal.Sender, Channel: approval.ByButton}, signal.Button.On
	if signal.Button.Verb == checks.TryAgain {
		err := p.Inbox.Authorize(ctx, actor, p.target(), p.terms())
		if err == nil {
			p.pull.Parked, p.pull.Refusals = nil, 0
		}
		return err
	}
	record, err := state.ApprovalByID(p.DB.Reader(ctx), id)
	switch {
	case err != nil:
		return err
	case record == nil || record.Target.RepoID != p.repo.ID || record.Target.Number != p.pull.Number:
		return reason.UnknownApproval.Refuse("The click by %s changed nothing: its button names no record of this pull request. Use the newest check.", actor.Login)
	case signal.Button.Verb == checks.Revoke && p.record != nil && p.record.CarriedFrom != "" && record.State == desk.Superseded:
		// Whoever revokes an approval means the one that it was carried over to as well.
		id = p.record.ID
	case record.State == desk.Superseded:
		return reason.StaleClick.Refuse("The click by %s changed nothing: it was for commit %s into %s, and that request has lapsed. %s Use the buttons of the newest check.",
			actor.Login, text.Short(record.Target.Head), record.Target.Base, record.Note.Text)
	}
	switch signal.Button.Verb {
	case checks.Approve:
		_, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: id, Decision: approval.Approve})
	case checks.Reject:
		_, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: id, Decision: approval.Reject})
	case checks.Revoke:
		_, err = p.Inbox.Revoke(ctx, actor, id, "")
	default:
		_, err = p.Inbox.AskAgain(ctx, actor, id)
	}
	return err
}

// takeReview counts a review once, for the commit, base and policy that it was given under.
// One that comes before its record waits for it.
func (p *pass) takeReview(ctx context.Context, review *stored.Review) error {
	save := func(tx *store.Tx) error { return state.SaveReview(tx, p.repo.ID, p.pull.Number, *review) }
	record := p.current()
	_, stands := p.standingReview(review.Reviewer)
	var err error
	switch {
	case p.outdated(review):
		if record != nil && record.State == desk.Pending {
			err = reason.StaleClick.Refuse("The review by %s does not count: it was of commit %s into %s, and has expired or been overtaken by a change. Review the current head, or press Approve.",
				review.Reviewer, text.Short(review.Head), review.Base)
		}
	case !stands || record == nil:
		p.awaitsReview = p.awaitsReview || !stands && time.Since(review.ReceivedAt) < reviewLag
		if review.Revision != "" {
			return nil
		}
		review.Revision, review.BaseCommit = p.governing.Revision(), p.target().BaseCommit
		return p.DB.Write(ctx, save)
	case record.State == desk.Pending:
		_, err = p.Inbox.Resolve(ctx, approval.Actor{Login: review.Reviewer, Channel: approval.ByReview}, approval.Answer{ID: record.ID, Decision: approval.Approve, ReviewID: review.ID})
	}
	review.Spent = true
	return p.answered(ctx, review.Reviewer, approval.ByReview, err, save)
}

func (v *view) outdated(review *stored.Review) bool {
	return review.Head != v.pull.Head || review.Base != v.pull.Base ||
		review.Revision != "" && review.Revision != v.governing.Revision() ||
		review.BaseCommit != "" && review.BaseCommit != v.target().BaseCommit ||
		review.ReceivedAt.Add(v.governing.Approvals.Expires.Std()).Before(v.now) ||
		!review.SubmittedAt.IsZero() && review.SubmittedAt.Add(clockSlack).Before(v.pull.ReboundAt)
}

// answered marks a click or review as dealt with, keeps a refusal for the check, and judges anew.
func (p *pass) answered(ctx context.Context, login, channel string, outcome error, done func(*store.Tx) error) error {
	refusal := refusalIn(outcome)
	if outcome != nil && refusal == nil {
		return outcome
	}
	err := p.DB.Write(ctx, func(tx *store.Tx) error {
		if err := errors.Join(done(tx), p.readRecords(tx)); err != nil {
			return err
		}
		if p.pull.Notice, p.pull.NoticeFor = "", p.occasion(); refusal == nil {
			return nil
		}
		p.pull.Notice = refusal.Error()
		detail := stored.Detail{Reason: refusal.Code, Text: refusal.Text, Channel: channel, Target: p.target()}
		return state.Audit(tx, stored.Entry{Action: "answer_refused", Actor: login, Subject: p.subject(), Detail: detail})
	})
	if err != nil || p.kind == "" || p.governing.Broken != "" {
		return err
	}
	p.assess()
	return p.keepRecords(ctx)
}

// occasion changes whenever a notice about a refused answer has gone out of date.
func (v *view) occasion() string {
	if v.record == nil {
		return v.pull.Head
	}
	return v.pull.Head + v.record.ID + string(v.record.State)
}

// explainOnOldHead answers a click where it was made. The current head's check says the same, so a failure is only logged.
func (p *pass) explainOnOldHead(ctx context.Context, head string, refusal *reason.Refusal) {
	others, err := state.OpenPullsAt(p.DB.Reader(ctx), p.repo.ID, head)
	if err == nil && (len(others) == 0 || len(others) == 1 && others[0].Number == p.pull.Number) {
		err = p.write(ctx, p.github, head, checks.Report{Conclusion: checks.Failure, Title: oldHead, Summary: text.Markdown(refusal.Error())})
	}
	if err != nil {
		p.log.Warn("cannot answer a click on an earlier commit", "error", err)
	}
}

func (p *pass) dropSignals(ctx context.Context) error {
	if len(p.signals) == 0 {
		return nil
	}
	return p.DB.Write(ctx, p.deleteSignals)
}

func (p *pass) deleteSignals(tx *store.Tx) error {
	if p.unfinished {
		return nil
	}
	for _, signal := range p.signals {
		if err := state.DeleteSignal(tx, p.repo.ID, p.pull.Number, signal.ID); err != nil {
			return err
		}
	}
	return nil
}
