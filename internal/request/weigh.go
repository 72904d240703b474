package request

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/request/plans"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// maxCommand bounds a command in the audit. A record has it whole, in its arguments.
const maxCommand = 16 << 10

// weigh decides a request under each repository that it touches, and returns the strictest case.
func (a *api) weigh(ctx context.Context, who caller, in *asked) (*ruling.Case, error) {
	q, draft := a.DB.Reader(ctx), draftOf(who, in)
	var cases []*ruling.Case
	var revisions []string
	for _, name := range in.repos {
		c, err := a.decideIn(ctx, name, draft, in)
		if err != nil {
			return nil, err
		}
		if upstream(c) && in.Repo != "" {
			continue
		}
		cases, revisions = append(cases, c), append(revisions, c.Under.Revision())
	}
	if i := slices.IndexFunc(cases, unplaced); i >= 0 {
		if err := a.assumeTheStrictest(q, cases[i], draft, in); err != nil {
			return nil, err
		}
		revisions[i] = cases[i].Draft.Verdict.Revision
	}
	c := slices.MaxFunc(cases, func(a, b *ruling.Case) int { return cmp.Compare(strictness(a), strictness(b)) })
	d := &c.Draft
	d.Verdict.Revision = strings.Join(revisions, "+")
	// Rules saw the command as it was sent.
	d.Request.Command = text.Clip(toolcall.RedactText(in.call.Command), maxCommand)
	if d.Title == "" {
		d.Title = text.Clip(text.Plain(cmp.Or(d.Request.Command, strings.Join(strings.Fields(
			cmp.Or(d.Request.Tool, d.Kind)+" "+d.Target.Name+" "+text.List(d.Request.Files)), " "))), maxLine)
	}
	if c.Lane() != desk.OperatorApprove {
		return c, nil
	}
	d.Arguments = toolcall.Redact(in.Arguments)
	if len(in.missing) > 0 {
		d.Verdict.Rationale += " It does not give: " + strings.Join(in.missing, ", ") + "."
	}
	for _, other := range cases {
		if other != c && other.Lane() == desk.OperatorApprove {
			// One repository's approvers cannot speak for another, so it is left to the server's owners.
			d.Target.RepoID, d.Terms.Count = 0, max(d.Terms.Count, other.Draft.Terms.Count)
		}
	}
	return c, nil
}

func strictness(c *ruling.Case) int {
	return slices.Index([]desk.Lane{desk.AutoApprove, desk.OperatorApprove, desk.Deny}, c.Lane())
}

// upstream reports a permitted read of a repository that the App is not installed on. It has no
// policy or approvers, so the repository that the call is made from decides alone.
func upstream(c *ruling.Case) bool {
	r := &c.Draft.Request
	return r.RepoOnlyRead && c.Draft.Target.RepoID == 0 && r.Agent != nil && names.MatchAny(r.Agent.ReadRepos, r.Repo) && c.Lane() != desk.Deny
}

// unplaced reports an agent's side effect in no repository that the App knows.
func unplaced(c *ruling.Case) bool {
	r := &c.Draft.Request
	return c.Draft.Target.RepoID == 0 && r.Agent != nil && !r.ReadOnly && c.Lane() != desk.Deny
}

// assumeTheStrictest judges an unplaced case in each of the agent's repositories too,
// so that leaving a repository out, or using an old name, never earns a laxer policy.
func (a *api) assumeTheStrictest(q store.Querier, c *ruling.Case, draft stored.Approval, in *asked) error {
	repos, err := state.Repos(q)
	if err != nil {
		return err
	}
	for _, repo := range repos {
		allowed := c.Under.Desk.AllowedRepos
		if !names.MatchAny(draft.Request.Agent.Repos, repo.Name) || len(allowed) > 0 && !names.MatchAny(allowed, repo.Name) {
			continue
		}
		there, err := a.caseIn(q, repo.Name, repo, draft, in)
		if err != nil {
			return err
		}
		if there.Decide(); strictness(there) <= strictness(c) {
			continue
		}
		c.Draft.Verdict, c.Draft.Request.Paused = there.Draft.Verdict, there.Draft.Request.Paused
		c.Draft.Verdict.Rationale = fmt.Sprintf("It names no repository that the App knows, so it is judged as in %s, the strictest of the agent's. %s",
			repo.Name, there.Draft.Verdict.Rationale)
	}
	return nil
}

func (a *api) decideIn(ctx context.Context, name string, draft stored.Approval, in *asked) (c *ruling.Case, err error) {
	q := a.DB.Reader(ctx)
	var repo *stored.Repo
	if name != "" {
		if repo, err = state.RepoByName(q, name); err != nil {
			return nil, err
		}
	}
	if c, err = a.caseIn(q, name, repo, draft, in); err != nil {
		return nil, err
	}
	if in.Number != 0 {
		return c, plans.Bind(ratelimit.WithPriority(ctx, ratelimit.Click), a.Config, c, in.Number)
	}
	c.Decide()
	return c, nil
}

// caseIn reads what one repository, nil if unknown, adds to a request. It asks nothing of GitHub.
func (a *api) caseIn(q store.Querier, name string, repo *stored.Repo, draft stored.Approval, in *asked) (*ruling.Case, error) {
	holder := *cmp.Or(repo, &stored.Repo{Name: name})
	under, err := a.Policies.Stored(q, holder.Name, repo)
	if err != nil {
		return nil, err
	}
	draft.Target.Installation, draft.Target.RepoID, draft.Target.Repo = holder.Installation, holder.ID, holder.Name
	pause, err := state.PauseOn(q, draft.Target)
	if err != nil {
		return nil, err
	}
	draft.Request.Repo, draft.Request.Paused = holder.Name, pause != nil
	// Nobody is excluded: an agent's person is the one to supervise it. Its pull requests are another matter.
	draft.Terms = stored.TermsOf(under.Approvals)
	draft.Terms.Lasts = cmp.Or(in.lasts, draft.Terms.Lasts)
	if in.Kind == desk.KindPlanApproval {
		draft.Task = holder.Task(stored.TaskPlan, draft.Subject)
	}
	call := in.call.In(a.guarded(&holder, under.Policy, in))
	draft.Request.Effects, draft.Request.Doubts = call.Effects, slices.Concat(call.Denials, draft.Request.Doubts)
	// The repository that a call is made from is changed by any side effect.
	draft.Request.RepoOnlyRead = names.Contains(call.ReadRepos, name) && !strings.EqualFold(name, in.Repo)
	c := &ruling.Case{Under: under, Draft: draft, Repeatable: true, Scan: func() desk.Scan { return a.scanOf(in, call, under.Policy.Scan.ProtectedPaths) }}
	if in.Key == "" {
		c.Spent = func(a *stored.Approval) bool {
			return a.State == desk.Executed || a.State == desk.Failed || a.State == desk.Expired
		}
	}
	return c, nil
}

// guarded lists the branches and labels of a repository that an agent may not simply change.
func (a *api) guarded(repo *stored.Repo, p *policy.Policy, in *asked) toolcall.Repository {
	branches := append([]string{in.Checkout.DefaultBranch}, a.Settings.Server.Guardrails.ProtectedBranches...)
	if repo.Policy != nil {
		branches = append(branches, repo.Policy.Branch)
	}
	return toolcall.Repository{
		ProtectedBranches: branches,
		DeskLabels:        append([]string{p.PullRequests.HoldLabel, p.Plans.ApprovedLabel, p.Plans.RejectedLabel}, p.PullRequests.QueueLabels...),
	}
}

// scanOf scans once for all the repositories in which the call means the same.
func (a *api) scanOf(in *asked, call toolcall.Call, protected []string) desk.Scan {
	key := stored.Key(protected...) + stored.Key(call.Effects...) + stored.Key(call.Dangers...)
	if result, done := in.scans[key]; done {
		return result
	}
	result := a.scan(call, in.Arguments, protected)
	if in.Target+in.Title+in.Rollback != "" {
		words, _ := json.Marshal([]string{in.Target, in.Title, in.Rollback}) // strings always encode
		result.Findings = append(result.Findings, a.scan(toolcall.Call{}, words, nil).Findings...)
	}
	in.scans[key] = result
	return result
}
