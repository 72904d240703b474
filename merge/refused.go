package merge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// diagnosis is what a refusal by GitHub means.
type diagnosis struct {
	stored.Status
	// A passing refusal usually ends by itself, and a final one needs a person.
	passing, final bool
}

func diagnose(what string, refusal *github.Refusal) diagnosis {
	said := strings.ToLower(refusal.Message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	d, remedy := diagnosis{Status: stored.Status{Reason: reason.MergeRefused}}, "Meet that rule of the branch, or merge it by hand."
	switch {
	case says("workflow") && says("refusing to allow", "permission"):
		d.Reason, d.final, remedy = reason.MissingAccess, true, "Give the App the Workflows permission (workflows: write)."
	case refusal.Status == http.StatusForbidden:
		d.Reason, d.final, remedy = reason.MissingAccess, true, "Give the App the Contents and Pull requests permissions (write), and Workflows (write) if the change touches a workflow."
	case says("not authorized to push"):
		d.Reason, d.final, remedy = reason.MissingAccess, true, "Add the App to those who may push to the branch."
	case says("review is required", "reviews are required", "code owner", "waiting on review"):
		d.Reason, remedy = reason.ReviewRequired, "The App's review is not enough here: ask a code owner or another reviewer to approve it on GitHub."
	case refusal.Status == http.StatusConflict, says("was modified", "already in progress", "not mergeable", "status check", "up to date", "out of date", "expected head"):
		d.passing = true
	}
	d.Text = fmt.Sprintf("GitHub refused to %s: %s %s", what, quote(refusal), remedy)
	return d
}

func quote(refusal *github.Refusal) string {
	return sentence(text.Clip(scan.Redact(strings.Join(strings.Fields(refusal.Message), " ")), 500))
}

// refused deals with a no from GitHub. The pull request is set aside, so it never blocks the others.
func (p *pass) refused(ctx context.Context, what string, refusal *github.Refusal) (step, error) {
	d := diagnose(what, refusal)
	if err := p.DB.Write(ctx, func(tx *store.Tx) error { return p.notLanded(tx, d.Text) }); err != nil {
		return step{}, err
	}
	if p.pull.Refusals++; d.passing && p.pull.Refusals <= patience {
		s := p.wait(d.Reason, "Waiting for GitHub", "GitHub refused to %s for the moment. It is tried again shortly.", what).until(p.backoff())
		s.passing = true
		return s, nil
	}
	parked := stored.Parked{Status: d.Status, Final: d.final, Conditions: p.conditions()}
	if !d.final {
		parked.RetryAt = p.now.Add(slowRecheck)
	}
	return p.park(ctx, parked)
}

// park sets the pull request aside with the reason and the remedy. A final refusal ends an approval.
func (p *pass) park(ctx context.Context, parked stored.Parked) (step, error) {
	repeated := p.pull.Parked != nil && p.pull.Parked.Status == parked.Status
	p.pull.Parked, p.pull.Refusals = &parked, 0
	if p.pull.Queued != nil {
		p.pull.Queued.Confirmed = false
	}
	if repeated {
		return p.parked(&parked), nil
	}
	p.log.Warn("parked", "reason", parked.Status.Reason, "why", parked.Status.Text)
	err := p.DB.Write(ctx, func(tx *store.Tx) error {
		if parked.Status.Reason == reason.MissingAccess && p.approved() {
			p.pull.Parked = nil
			if err := onRecord(tx, p.record.ID, func(tx *store.Tx, record *stored.Approval) error { return failed(tx, record, parked.Status) }); err != nil {
				return err
			}
		}
		return errors.Join(
			p.audit(tx, "merge_failed", stored.Detail{Reason: parked.Status.Reason, Text: parked.Status.Text}),
			hooks.Fire(tx, p.governing.Effective, p.event(policy.OnMergeFailed, p.pull.Head+string(parked.Status.Reason), parked.Status)),
			p.readRecords(tx), p.saveInterim(tx))
	})
	if s, held := p.awaitsPerson(); held {
		return s, err
	}
	return p.parked(&parked), err
}

func failed(tx *store.Tx, record *stored.Approval, why stored.Status) error {
	if record.State != desk.Approved {
		return nil
	}
	if err := approval.Move(tx, record, desk.Executing, why.Reason, why.Text); err != nil {
		return err
	}
	return approval.Move(tx, record, desk.Failed, why.Reason, why.Text)
}
