package merge

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// What the server hears while a pass is under way.

// maxReadAge bounds what a lost webhook can hide between a read and its side effect.
const maxReadAge = 20 * time.Second

// mayAct is checked in the transaction that records an intent. It refuses when the kill switch
// is on, or when the server has heard of anything since this pass began that might stop it.
func (p *pass) mayAct(tx *store.Tx) error {
	now := p.view
	var errs [4]error
	var news, failed, edited bool
	news, errs[0] = p.heardNews(tx)
	failed, errs[1] = p.commit().FailedSince(tx, p.readAt)
	edited, errs[2] = p.policyLags(tx)
	errs[3] = now.readRecords(tx)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	answered := now.hold != nil || now.occasion() != p.occasion() || p.approved() && !time.Now().Before(p.record.ExpiresAt)
	if time.Since(p.readAt) > maxReadAge {
		return reason.Stalled.Refuse("GitHub is slow, and the last read is too old to act on. It is read again.")
	}
	if news || failed || edited || answered {
		return reason.Superseded.Refuse("Something has just changed, so it is decided again.")
	}
	return approval.NotPaused(tx, p.target())
}

// heardNews reports whether a signal has come that this pass has not seen. It drops a label that tells nothing new.
func (p *pass) heardNews(tx *store.Tx) (news bool, err error) {
	signals, err := state.Signals(tx, p.repo.ID, p.pull.Number)
	for _, signal := range signals {
		switch {
		case err != nil, slices.ContainsFunc(p.signals, func(seen *stored.Signal) bool { return seen.ID == signal.ID }):
		case signal.Quiet && !p.labelling().Heeds(signal.Label):
			err = state.DeleteSignal(tx, p.repo.ID, p.pull.Number, signal.ID)
		default:
			news = true
		}
	}
	return news, err
}

// wakeOnNews covers the signals that came without a wake of their own.
func (p *pass) wakeOnNews(tx *store.Tx) error {
	if !p.pull.Open {
		return nil
	}
	if news, err := p.heardNews(tx); err != nil || !news {
		return err
	}
	return tx.Wake(state.Task(p.repo.PullTask(p.pull.Number), store.Normal))
}

func (p *pass) labelling() stored.Labelling { return p.labellingUnder(p.rules(), p.request.Labels) }

func (e *engine) labellingUnder(rules *policy.Policy, labels []string) stored.Labelling {
	readsLabels := func(rule policy.Rule) bool { return strings.Contains(rule.Expr, "labels") }
	return stored.Labelling{
		Labels: labels, QueueLabel: rules.PullRequests.QueueLabel, HoldLabel: rules.PullRequests.HoldLabel,
		RulesReadLabels: slices.ContainsFunc(rules.ToolApproval.Rules, readsLabels) || slices.ContainsFunc(e.Settings.Server.Floors.Rules, readsLabels),
	}
}
