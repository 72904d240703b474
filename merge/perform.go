package merge

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/merge/internal/decide"
	"github.com/approvebot/approvebot/ratelimit"
)

// perform carries out an effect whose intent is committed.
func (p *pass) perform(ctx context.Context, effect decide.Effect) decide.Outcome {
	if p.reserved != nil {
		ctx = p.reserved
	}
	// A process that was frozen since the decision must not act after another replica has taken over.
	ctx, cancel := context.WithDeadline(ctx, p.Now.Add(ghdata.LongestCall))
	defer cancel()
	// Stopping a merge goes before starting one.
	stopping, merging := ratelimit.WithPriority(ctx, ratelimit.Click), ratelimit.WithPriority(ctx, ratelimit.Merge)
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
			err = p.github.AddLabel(ctx, number, e.Label)
		} else {
			err = p.github.UpdateBranch(ctx, number, head)
		}
	case decide.PassCheck:
		o.Shown, err = p.publish(merging, p.github, head)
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
	actor.Login, actor.Channel = a.Actor()
	if a.Review != nil {
		_, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: a.Record, Decision: approval.Approve, ReviewID: a.Review.ID})
		return err
	}
	switch a.Click.Button.Verb {
	case checks.Approve:
		_, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: a.Record, Decision: approval.Approve})
	case checks.Reject:
		_, err = p.Inbox.Resolve(ctx, actor, approval.Answer{ID: a.Record, Decision: approval.Reject})
	case checks.Revoke:
		_, err = p.Inbox.Revoke(ctx, actor, a.Record, "")
	case checks.AskAgain:
		_, err = p.Inbox.AskAgain(ctx, actor, a.Record)
	case checks.TryAgain:
		err = p.Inbox.Authorize(ctx, actor, a.Target, a.Terms)
	default:
		err = reason.InvalidRequest.Refuse("The click by %s changed nothing: its button is unknown.", actor.Login)
	}
	return err
}

var ownTrailers = regexp.MustCompile(`(?im)^[ \t]*approvebot-[a-z-]+:.*$`)

func (p *pass) mergeCall(m stored.Merge) github.MergeCall {
	call := github.MergeCall{SHA: m.Head, Method: m.Method}
	if m.Method == policy.MethodRebase {
		return call
	}
	fields := policy.CommitFields{
		Title: p.Pull.Title, Body: scan.Redact(p.Read.Pull.Body), Author: p.Pull.Author, Head: m.Head, Base: m.Base,
		Rule: m.Rule, Approvers: strings.Join(m.Approvers, ", "), Number: m.Number,
	}
	trailers := []string{m.Trailer()}
	for _, approver := range m.Approvers {
		trailers = append(trailers, "Approvebot-Approved-By: "+approver)
	}
	if m.Rule != "" {
		trailers = append(trailers, "Approvebot-Rule: "+text.Plain(m.Rule))
	}
	// A description must not be able to speak in approvebot's name.
	templates := p.Read.Policy.Policy.Merge
	body := ownTrailers.ReplaceAllString(templates.CommitBody.Render(fields), "")
	call.Title = text.Plain(templates.CommitTitle.Render(fields))
	call.Message = strings.TrimSpace(strings.TrimSpace(body) + "\n\n" + strings.Join(trailers, "\n"))
	return call
}
