package plans

import (
	"context"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
)

type issue github.Issue

// readIssue returns nil for an issue that was deleted or moved.
func readIssue(ctx context.Context, s *ruling.Config, repo stored.Repo, number int) (*issue, error) {
	i, err := s.GitHub.In(repo).ReadIssue(ctx, number)
	return (*issue)(i), err
}

func (i *issue) digest() string { return stored.Key(desk.KindPlanFromLabel, i.Title, i.Body) }

func (i *issue) author() string { return i.Author.Login() }

// labels lists the issue's labels in order, but for some.
func (i *issue) labels(except ...string) (all []string) {
	for _, label := range i.Labels.Nodes {
		if !names.Contains(except, label.Name) {
			all = append(all, label.Name)
		}
	}
	slices.Sort(all)
	return all
}

func (i *issue) has(label string) bool { return names.Contains(i.labels(), label) }

// submitted reports whether the issue has the label that raises a plan-from-label.
func (i *issue) submitted(under lookup.Governing) bool {
	return enabled(under) && i.has(under.Policy.Plans.Label)
}

func (i *issue) scan() desk.Scan { return desk.Scan{Findings: scan.Secrets(i.Title + "\n" + i.Body)} }

// inputLabels leaves out the result, which must not feed the decision.
func (i *issue) inputLabels(p policy.Plans) []string {
	return i.labels(p.ApprovedLabel, p.RejectedLabel)
}

// shows reports whether the issue has exactly this result, which is a label or empty.
func (i *issue) shows(p policy.Plans, result string) bool {
	return i.has(p.ApprovedLabel) == (result == p.ApprovedLabel) && i.has(p.RejectedLabel) == (result == p.RejectedLabel)
}

// resultOf is the label that a plan has earned, or empty. a is the record that answers for it, if there is one.
func resultOf(p policy.Plans, r *desk.Request, v *desk.Verdict, a *stored.Approval) string {
	switch {
	case r.Held:
		return ""
	case v.Lane == desk.Deny && !r.Paused, a != nil && a.State == desk.Rejected:
		return p.RejectedLabel
	case a == nil && v.Lane == desk.AutoApprove, a != nil && a.State == desk.Approved:
		return p.ApprovedLabel
	}
	return ""
}
