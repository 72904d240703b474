package merge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// rebaseLabel is Renovate's default rebaseLabel.
const rebaseLabel = "rebase"

// act carries out a step, and returns the step that its outcome leads to.
func (p *pass) act(ctx context.Context, s step) (next step, err error) {
	p.planned = true
	if err := p.withdraw(ctx, s); err != nil {
		return s, err
	}
	p.confirmed = s.permitted && s.conclusion == checks.Success
	switch {
	case s.Reason == reason.Computing:
		p.pull.Refusals++
		return s, nil
	case s.Reason == reason.Dequeued && p.pull.Parked == nil:
		return p.park(ctx, stored.Parked{Status: leftQueue, Final: true})
	case s.action == updateBranch:
		next, err = p.updateBranch(ctx, s)
	case s.action == mergeNow:
		next, err = p.merge(ctx, s)
	default:
		return s, nil
	}
	if until, limited := github.WaitUntil(err); limited {
		next = p.wait(reason.RateLimited, "Waiting for GitHub's limits", "Commit %s is next for %s as soon as GitHub's rate limits allow.", text.Short(p.pull.Head), p.pull.Base)
		next.wakeAt, next.limit, next.line = until, err, s.line
		return next, nil
	}
	if refusal := (*reason.Refusal)(nil); errors.As(err, &refusal) {
		// The kill switch, a revocation or an expiry came in since the read.
		p.pull.Refusals++
		next = p.wait(refusal.Code, "Stopped", "%s", refusal.Text).until(p.backoff())
		next.conclusion, next.buttons, next.passing = checks.InProgress, nil, true
		return next, nil
	}
	return next, err
}

// effect is a side effect other than the merge. It checks the kill switch, remembers the intent, acts and audits.
func (p *pass) effect(ctx context.Context, action string, remember func(), call func(context.Context) error) error {
	// The call is void once the check is old, as after a pause of the process.
	checked, cancel := context.WithTimeout(ctx, github.LongestCall)
	defer cancel()
	err := p.DB.Write(ctx, func(tx *store.Tx) error {
		if err := p.mayAct(tx); err != nil {
			return err
		}
		remember()
		return p.saveInterim(tx)
	})
	if err != nil {
		return err
	}
	if err := call(checked); err != nil {
		return err
	}
	return p.done(ctx, action, "")
}

func (p *pass) done(ctx context.Context, action, why string) error {
	p.log.Info(action, "head", p.pull.Head)
	return p.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return errors.Join(p.audit(tx, action, stored.Detail{Text: why}), p.saveInterim(tx))
	})
}

// withdraw takes back the queue entry and the review that an earlier permission led to.
func (p *pass) withdraw(ctx context.Context, s step) error {
	// Stopping a merge goes before starting one.
	ctx = ratelimit.WithPriority(ctx, ratelimit.Click)
	if p.pull.Queued != nil && s.Reason != reason.InMergeQueue && s.Reason != reason.Dequeued {
		if p.live.InQueue {
			if err := p.github.Dequeue(ctx, p.live.NodeID); err != nil {
				return err
			}
			p.dequeued = true
		}
		// An entry that GitHub dropped is remembered, so that it is not made twice.
		if p.live.InQueue || !s.permitted || p.pull.Queued.Merge.Head != p.pull.Head {
			p.pull.Queued = nil
		}
		if p.dequeued {
			if err := p.done(ctx, "dequeued", s.Text); err != nil {
				return err
			}
		}
	}
	return p.withdrawReview(ctx, s)
}

func (p *pass) withdrawReview(ctx context.Context, s step) (err error) {
	review := p.pull.Review
	if review == nil {
		return nil
	}
	if review.ID == 0 {
		// The answer to that call was lost, so GitHub's list says whether it worked.
		if p.self, err = p.GitHub.Login(ctx); err != nil {
			return err
		}
		live, stands := p.standingReview(p.self)
		if !stands {
			p.pull.Review = nil
			return nil
		}
		review.ID = live.ID
	}
	if s.permitted && p.reviewed() && !p.rules().DryRun {
		return nil
	}
	err = p.github.Dismiss(ctx, p.pull.Number, review.ID, "approvebot no longer permits this. "+text.Markdown(s.Reason.Line(s.Text)))
	action, why := "review_dismissed", s.Text
	if refusal := github.Refused(err); refusal != nil {
		// It was dismissed already, or protection limits who may dismiss.
		action, why, p.pull.Undismissed = "review_not_dismissed", quote(refusal), review.ID
	} else if err != nil {
		return err
	}
	p.pull.Review, p.reviewWithdrawn = nil, true
	return p.done(ctx, action, why)
}

func (p *pass) review(ctx context.Context) error {
	body := fmt.Sprintf("approvebot permits commit %s. %s", p.pull.Head, text.Markdown(p.authority()))
	return p.effect(ctx, "review_submitted", func() { p.pull.Review = &stored.OwnReview{Head: p.pull.Head, Base: p.pull.Base} }, func(ctx context.Context) (err error) {
		p.pull.Review.ID, err = p.github.Approve(ctx, p.pull.Number, p.pull.Head, body)
		return err
	})
}

func (p *pass) updateBranch(ctx context.Context, s step) (step, error) {
	action, call := "branch_updated", func(ctx context.Context) error { return p.github.UpdateBranch(ctx, p.pull.Number, p.pull.Head) }
	if p.byRenovate() {
		// A foreign commit would stop Renovate's own updates.
		action, call = "rebase_requested", func(ctx context.Context) error { return p.github.AddLabel(ctx, p.pull.Number, rebaseLabel) }
	}
	earlier := p.pull.UpdatedFrom
	err := p.effect(ctx, action, func() { p.pull.UpdatedFrom, p.pull.UpdateAskedAt = append(earlier, p.pull.Head), p.now }, call)
	if err == nil {
		return s, nil
	}
	if github.NotDone(err) {
		p.pull.UpdatedFrom = earlier
	} else {
		// It may have worked, so the commit must still be known as the App's. It is asked for again if it did not.
		p.pull.UpdateAskedAt = time.Time{}
	}
	if refusal := github.Refused(err); refusal != nil {
		return p.refused(ctx, "update the branch", refusal)
	}
	return s, errors.Join(err, p.DB.Write(ctx, p.saveInterim))
}

func (p *pass) enqueue(ctx context.Context) (step, error) {
	intent := p.newIntent()
	err := p.effect(ctx, "enqueued", func() { p.pull.Queued = &stored.Queued{Merge: *intent} }, func(ctx context.Context) error {
		err := p.github.Enqueue(ctx, p.live.NodeID, p.pull.Head)
		p.pull.Queued.Confirmed = err == nil
		return err
	})
	if refusal := github.Refused(err); refusal != nil {
		p.pull.Queued = nil
		return p.refused(ctx, "queue it", refusal)
	}
	if err != nil {
		return step{}, err
	}
	p.pull.Parked, p.pull.Refusals = nil, 0
	return p.inQueue(), nil
}
