package plans

import (
	"cmp"
	"context"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// The digest of a plan-approval that names an issue is the request's, this, and the issue's.
const digestJoint = "+"

// RequestDigest is the part of a record's digest that the caller's own words make.
func RequestDigest(digest string) string {
	request, _, _ := strings.Cut(digest, digestJoint)
	return request
}

func (i *issue) boundBy(digest string) bool {
	return strings.HasSuffix(digest, digestJoint+i.digest())
}

// Bind ties a plan-approval to an issue as it reads on GitHub now, and decides it.
func Bind(ctx context.Context, s *ruling.Config, c *ruling.Case, number int) error {
	d := &c.Draft
	// A caller that may not act here learns nothing of the issue, and cannot have it labelled.
	unpaused := d.Request
	unpaused.Paused = false
	if code := c.Under.Desk.Resolve(unpaused).Reason; code == reason.RepoNotAllowed || code == reason.AgentMode || c.Under.Broken != "" {
		c.Decide()
		return nil
	}
	repo, err := state.RepoByID(s.DB.Reader(ctx), d.Target.RepoID)
	switch {
	case err != nil:
		return err
	case repo == nil || !repo.Active:
		return reason.UnknownRepo.Refuse("Nothing was done: the App is not installed on %s. Check the name, or install it.", d.Target.Repo)
	case !c.Under.Enabled():
		return reason.NotEnabled.Refuse("Nothing was done: no policy enables approvebot in %s. Commit the file that approvebot policy init writes.", repo.Name)
	}
	i, err := readIssue(ctx, s, *repo, number)
	switch {
	case err != nil:
		return err
	case i == nil || i.State != "OPEN":
		return reason.IssueUnusable.Refuse("Nothing was done: %s has no open issue #%d. Check the number, or reopen it.", repo.Name, number)
	case i.submitted(c.Under):
		return reason.IssueUnusable.Refuse("Nothing was done: %s#%d has the label %q, which raises a request of its own. Wait for that one, or take the label off.",
			repo.Name, number, c.Under.Policy.Plans.Label)
	}
	j := &job{s, *repo, c.Under, number}
	own, scanRequest := j.draft(i), c.Scan
	d.Digest += digestJoint + own.Digest
	d.Target.Number, d.URL, d.Task, d.Title = number, own.URL, own.Task, cmp.Or(d.Title, own.Title)
	d.Terms.Excluded = own.Terms.Excluded
	d.Request.Number, d.Request.Title, d.Request.Labels, d.Request.Held = number, d.Title, own.Request.Labels, own.Request.Held
	c.Scan = func() desk.Scan { return desk.Scan{Findings: append(scanRequest().Findings, i.scan().Findings...)} }
	return j.decideOn(ctx, c, i)
}

// Asked fires the hooks of a plan-approval that was just recorded, and has the issue that it names report it.
func Asked(tx *store.Tx, c *ruling.Case, a *stored.Approval) error {
	d := &c.Draft
	if err := c.AnnouncePlan(tx, a); err != nil || d.Target.Number == 0 || c.Stopped() {
		return err
	}
	plan := state.AskedPlan{Subject: d.Subject, Digest: d.Digest, Lane: c.Lane(), Revision: d.Verdict.Revision, Recorded: a != nil}
	if known, err := state.FindAskedPlan(tx, d.Target.RepoID, d.Target.Number); err != nil || known != nil && *known == plan {
		return err
	}
	if err := state.SaveAskedPlan(tx, d.Target, plan); err != nil {
		return err
	}
	return tx.Wake(state.Task(d.Task, store.Normal))
}

// reviewAsked voids the plan-approvals that no longer stand for the issue, which is nil when gone, and announces the rest.
func (j *job) reviewAsked(ctx context.Context, i *issue) error {
	return j.DB.Write(ctx, func(tx *store.Tx) error {
		records, err := state.ApprovalsOf(tx, j.repo.ID, j.number)
		if err != nil {
			return err
		}
		for _, a := range records {
			if a.Kind != desk.KindPlanApproval {
				continue
			}
			if why := j.voids(i, a); why != "" && a.Live() {
				err = approval.Move(tx, a, desk.Superseded, reason.Superseded, why)
			} else {
				err = announce(tx, j.under, a)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) voids(i *issue, a *stored.Approval) string {
	switch {
	case i == nil || i.State != "OPEN":
		return "The issue is closed or gone."
	case !i.boundBy(a.Digest):
		return "The issue was edited."
	case i.submitted(j.under):
		return "The issue now has the plan's label, which raises a request of its own."
	case a.Verdict.Revision != j.under.Revision():
		return "The policy has changed."
	}
	return ""
}

// showAsked keeps an issue's label true to the newest plan-approval that named it.
func (j *job) showAsked(ctx context.Context, i *issue, plan *state.AskedPlan) (store.Again, error) {
	if i.State != "OPEN" && i.boundBy(plan.Digest) {
		// A finished plan keeps its label.
		return store.Again{}, j.noteBare(ctx, plan, i.shows(j.under.Policy.Plans, ""))
	}
	passed, err := ruling.CheckApprovers(ctx, j.Config, plan.Subject)
	if err != nil {
		return store.Again{}, err
	}
	q := j.DB.Reader(ctx)
	a, err := state.LatestApproval(q, plan.Subject)
	if err != nil {
		return store.Again{}, err
	}
	if a != nil && a.State == desk.Approved && a.ID != passed {
		return store.Again{}, nil // it was approved a moment ago, which has woken the task again
	}
	pause, err := state.PauseOn(q, j.repo.Target())
	if err != nil {
		return store.Again{}, err
	}
	result := askedResult(j.under, i, plan, a)
	again, err := j.showUnlessPaused(ctx, i, result, pause != nil)
	if err != nil {
		return again, err
	}
	return again, j.noteBare(ctx, plan, result == "" && !i.has(j.under.Policy.PullRequests.HoldLabel))
}

// noteBare records whether a plan, which may be nil, is left with no label to keep true. Only then may it be pruned.
func (j *job) noteBare(ctx context.Context, plan *state.AskedPlan, bare bool) error {
	if plan == nil || bare == (plan.BareSince != 0) {
		return nil
	}
	return j.DB.Write(ctx, func(tx *store.Tx) error {
		saved, err := state.FindAskedPlan(tx, j.repo.ID, j.number)
		if err != nil || saved == nil || *saved != *plan {
			return err // a newer plan has woken the task again
		}
		if saved.BareSince = 0; bare {
			saved.BareSince = clock.Now().UnixMilli()
		}
		return state.SaveAskedPlan(tx, stored.Target{RepoID: j.repo.ID, Number: j.number}, *saved)
	})
}

// askedResult is the label that a plan-approval has earned, or empty. a is its subject's newest record.
func askedResult(under lookup.Governing, i *issue, plan *state.AskedPlan, a *stored.Approval) string {
	p := under.Policy.Plans
	recorded := plan.Recorded && a != nil
	switch {
	case !i.boundBy(plan.Digest) || i.has(under.Policy.PullRequests.HoldLabel):
		return ""
	case plan.Lane == desk.Deny, recorded && a.State == desk.Rejected:
		return p.RejectedLabel
	case recorded && (a.State == desk.Executing || a.State == desk.Uncertain || a.State == desk.Executed):
		return p.ApprovedLabel
	case recorded && a.State == desk.Approved && a.Verdict.Revision == under.Revision():
		return p.ApprovedLabel
	case !plan.Recorded && plan.Lane == desk.AutoApprove && plan.Revision == under.Revision():
		return p.ApprovedLabel
	}
	return ""
}
