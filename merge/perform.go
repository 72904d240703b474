package merge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
)

// perform carries out an effect whose intent is committed.
func (p *pass) perform(ctx context.Context, effect decide.Effect) decide.Outcome {
	if p.reserved != nil {
		ctx = p.reserved
	}
	// A process that was frozen since the decision must not act after another replica has taken over.
	ctx, cancel := context.WithTimeout(ctx, clock.Until(p.Now.Add(ghdata.LongestCall)))
	defer cancel()
	// Stopping a merge goes before starting one.
	stopping, merging := at(ctx, stored.RankStop), at(ctx, p.Pull.Rank)
	o, number, head := decide.Outcome{Effect: effect}, p.Pull.Number, p.Pull.Head
	var err error
	switch e := effect.(type) {
	case decide.Reload:
	case decide.Answer:
		if err = p.answer(ctx, e); errors.As(err, &o.Refusal) {
			err = nil
		}
	case decide.Dequeue:
		err = p.github.Dequeue(stopping, p.Read.Pull.NodeID)
	case decide.Dismiss:
		err = p.github.Dismiss(stopping, number, e.Review, e.Message)
	case decide.Approve:
		o.ReviewID, err = p.github.Approve(merging, number, head, e.Body)
	case decide.UpdateBranch:
		if e.Label != "" {
			err = p.github.AddLabel(merging, number, e.Label)
		} else {
			err = p.github.UpdateBranch(merging, number, head)
		}
	case decide.PassCheck:
		o.Shown, err = p.publish(merging, p.github, head, p.Pull.Rank)
	case decide.Enqueue:
		err = p.github.Enqueue(merging, p.Read.Pull.NodeID, head)
	case decide.Merge:
		o.Commit, err = p.github.Merge(merging, number, p.mergeCall(e.Intent))
	default:
		err = fmt.Errorf("no way to perform %T", effect)
	}
	if o.Failure = describeFailure(err); err != nil && o.Failure.Until.IsZero() {
		p.log.Warn("a call to GitHub failed", "effect", fmt.Sprintf("%T", effect), "head", head, "error", err)
	}
	return o
}

func (p *pass) answer(ctx context.Context, a decide.Answer) (err error) {
	var actor approval.Actor
	var record *stored.Approval
	defer func() {
		if refusal, is := errors.AsType[*reason.Refusal](err); is && record != nil {
			// It goes on the check run, which every reader sees.
			refusal.Text = strings.Replace(refusal.Text, approval.Outcome(record), approval.Outcome(record.Public()), 1)
		}
	}()
	actor.Login, actor.Channel = a.Actor()
	if a.Review != nil {
		record, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: a.Record, Decision: approval.Approve, ReviewID: a.Review.ID})
		return err
	}
	switch a.Click.Button.Verb {
	case checks.Approve:
		record, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: a.Record, Decision: approval.Approve})
	case checks.Reject:
		record, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: a.Record, Decision: approval.Reject})
	case checks.Revoke:
		record, err = p.Inbox.Revoke(ctx, actor, a.Record, "")
	case checks.AskAgain:
		record, err = p.Inbox.AskAgain(ctx, actor, a.Record)
	case checks.TryAgain:
		err = p.Inbox.Authorize(ctx, actor, a.Target, a.Terms)
	default:
		err = reason.InvalidRequest.Refuse("The click by %s changed nothing: its button is unknown.", actor.Login)
	}
	return err
}
