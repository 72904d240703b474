package policy

import (
	"cmp"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// Terms are a rule's own conditions for the requests that it decides. They only tighten the policy's.
type Terms struct {
	Count       int      `json:"count,omitempty" jsonschema:"minimum=1,maximum=20" help:"At least this many people must approve."`
	Role        Role     `json:"role,omitempty" jsonschema:"enum=read,enum=triage,enum=write,enum=maintain,enum=admin" help:"An approver needs at least this role."`
	Teams       []string `json:"teams,omitempty" help:"An approver must be in one of these teams, besides meeting approvals.teams."`
	Method      string   `json:"method,omitempty" jsonschema:"enum=squash,enum=merge,enum=rebase" help:"The merge method."`
	CommitTitle Template `json:"commit_title,omitempty" help:"Template of the merge commit's title."`
	CommitBody  Template `json:"commit_body,omitempty" help:"Template of the merge commit's body."`
	Cooldown    Duration `json:"cooldown,omitempty" help:"The least merge.cooldown."`
	MinAge      Duration `json:"min_age,omitempty" help:"The least releases.min_age."`
	Windows     Windows  `json:"windows,omitempty" jsonschema:"maxItems=20" help:"Windows that must be open as well, written like merge.windows."`
}

// Check accepts teams as approvals.teams does.
func (t *Terms) Check(at strictyaml.Place) { checkTeams(at.Key("teams"), t.Teams) }

// For returns the policy as it binds one request: tightened by the terms of the
// rules that decided it. Its digest is that of p.
func (p *Policy) For(v desk.Verdict) *Policy {
	if len(v.TermsOf) == 0 {
		return p
	}
	tight := *p
	tight.digest = p.Digest()
	// Where only one rule can have its way, the one that ranks highest comes last.
	for _, name := range slices.Backward(v.TermsOf) {
		rule, ok := p.rule(name)
		if !ok || rule.With == nil {
			continue
		}
		with := rule.With
		tight.Merge.Method = cmp.Or(with.Method, tight.Merge.Method)
		tight.Merge.CommitTitle = cmp.Or(with.CommitTitle, tight.Merge.CommitTitle)
		tight.Merge.CommitBody = cmp.Or(with.CommitBody, tight.Merge.CommitBody)
		tight.Approvals = tight.Approvals.Tightened(*with)
		tight.Merge.Cooldown = max(tight.Merge.Cooldown, with.Cooldown)
		tight.Merge.Windows = tight.Merge.Windows.and(with.Windows)
		tight.Releases.MinAge = max(tight.Releases.MinAge, with.MinAge)
	}
	return &tight
}

func (p *Policy) rule(name string) (Rule, bool) {
	i := slices.IndexFunc(p.ToolApproval.Rules, func(r Rule) bool { return r.Name == name })
	if i < 0 {
		return Rule{}, false
	}
	return p.ToolApproval.Rules[i], true
}

// Tightened returns a with the stricter of each of its terms and those of t.
func (a Approvals) Tightened(t Terms) Approvals {
	a.Count = max(a.Count, t.Count)
	if t.Role != "" && !a.Role.AtLeast(t.Role) {
		a.Role = t.Role
	}
	switch same := func(teams []string) bool { return slices.Equal(teams, t.Teams) }; {
	case len(t.Teams) == 0 || same(a.Teams) || slices.ContainsFunc(a.AlsoTeams, same):
	case len(a.Teams) == 0:
		a.Teams = t.Teams
	default:
		a.AlsoTeams = append(slices.Clip(a.AlsoTeams), t.Teams)
	}
	return a
}
