package plans

import (
	"context"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Sweep makes up for missed webhooks. It costs one query for each 100 open plans, and wakes only those that differ.
func Sweep(ctx context.Context, s *ruling.Config, repo stored.Repo) error {
	q := s.DB.Reader(ctx)
	under, err := s.Policies.Stored(q, repo.Name, &repo)
	if err != nil || !working(under) {
		return err
	}
	issues, err := listPlans(ctx, s, repo, under)
	if err != nil {
		return err
	}
	var stale []int
	for _, i := range issues {
		current, err := upToDate(q, repo, under, i)
		if err != nil {
			return err
		}
		if !current {
			stale = append(stale, i.Number)
		}
	}
	live, err := state.LiveApprovalsIn(q, repo.ID)
	if err != nil {
		return err
	}
	for _, a := range live {
		if a.Kind == desk.KindPlanFromLabel && !slices.ContainsFunc(issues, func(i *issue) bool { return i.Number == a.Target.Number }) {
			stale = append(stale, a.Target.Number)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return s.DB.Write(ctx, func(tx *store.Tx) error {
		for _, number := range stale {
			if err := tx.Wake(state.Task(taskOf(repo, number), store.Low)); err != nil {
				return err
			}
		}
		return nil
	})
}

// listPlans lists the open issues that have the plan's label or a result's.
func listPlans(ctx context.Context, s *ruling.Config, repo stored.Repo, under lookup.Governing) (all []*issue, err error) {
	p := under.Policy.Plans
	labels := []string{p.ApprovedLabel, p.RejectedLabel}
	if enabled(under) {
		labels = append(labels, p.Label)
	}
	found, err := s.GitHub.In(repo).OpenIssues(ctx, labels)
	for _, i := range found {
		all = append(all, (*issue)(i))
	}
	return all, err
}

// upToDate reports whether the last verdict was on the issue as it is now, and the issue shows the result.
func upToDate(q store.Querier, repo stored.Repo, under lookup.Governing, i *issue) (bool, error) {
	subject, p := taskOf(repo, i.Number).Key, under.Policy.Plans
	if !i.submitted(under) {
		return askedUpToDate(q, repo, under, i)
	}
	last, err := state.LastVerdict(q, subject)
	if err != nil || last == nil || last.Digest != i.digest() || last.Verdict.Revision != under.Revision() ||
		last.Request.Paused || !slices.Equal(last.Request.Labels, i.inputLabels(p)) {
		return false, err
	}
	a, err := state.LatestApproval(q, subject)
	if a != nil && (a.State == desk.Superseded || a.Digest != last.Digest) {
		a = nil
	}
	needsRecord := a == nil && last.Verdict.Lane == desk.OperatorApprove
	return !needsRecord && i.shows(p, resultOf(p, last.Request, last.Verdict, a)), err
}

// askedUpToDate is upToDate for an issue that has a result's label and not the plan's.
func askedUpToDate(q store.Querier, repo stored.Repo, under lookup.Governing, i *issue) (bool, error) {
	plan, err := state.FindAskedPlan(q, repo.ID, i.Number)
	if err != nil || plan == nil {
		return !enabled(under), err
	}
	a, err := state.LatestApproval(q, plan.Subject)
	return i.shows(under.Policy.Plans, askedResult(under, i, plan, a)), err
}
