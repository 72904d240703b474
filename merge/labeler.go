package merge

import (
	"context"
	"strings"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// checkLabeler learns who put the queue label on: from its webhook, or else from the timeline.
func (p *pass) checkLabeler(ctx context.Context) error {
	known := p.pull.Labeler
	for _, signal := range p.signals {
		if strings.EqualFold(signal.Label, p.rules().PullRequests.QueueLabel) {
			known = &stored.Labeler{Login: signal.Sender}
		}
	}
	switch {
	case known == nil || !known.Allowed && known.Revision != "":
		return p.readLabeler(ctx)
	case known.Revision != p.governing.Revision():
		return p.judgeLabeler(ctx, known.Login)
	}
	return nil
}

func (p *pass) readLabeler(ctx context.Context) error {
	login, err := p.github.Labeler(ctx, p.pull.Number, p.rules().PullRequests.QueueLabel)
	if err != nil {
		return err
	}
	return p.judgeLabeler(ctx, login)
}

func (p *pass) judgeLabeler(ctx context.Context, login string) error {
	labeler := &stored.Labeler{Login: login, Revision: p.governing.Revision()}
	if login != "" {
		err := p.Inbox.Authorize(ctx, approval.Actor{Login: login}, p.target(), stored.Terms{Role: p.governing.Approvals.Role})
		if err != nil && refusalIn(err) == nil {
			return err
		}
		labeler.Allowed = err == nil
	}
	p.pull.Labeler = labeler
	return nil
}

// confirmLabeler asks GitHub afresh before a merge that no person has approved, since a webhook never authorises one.
func (p *pass) confirmLabeler(ctx context.Context) error {
	if p.pull.Labeler == nil {
		return nil
	}
	if err := p.readLabeler(ctx); err != nil || p.pull.Labeler.Allowed {
		return err
	}
	return reason.LabelNotAllowed.Refuse("The queue label was last put on by someone without the approver's role.")
}
