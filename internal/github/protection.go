package github

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/policy"
)

const protectionFields = `refUpdateRule { requiredStatusCheckContexts requiredApprovingReviewCount requiresLinearHistory }
	rules(first: 100) { pageInfo { hasNextPage } nodes { type parameters {
		... on RequiredStatusChecksParameters { requiredStatusChecks { context integrationId } }
		... on PullRequestParameters { allowedMergeMethods requiredApprovingReviewCount }
	} } }`

// withoutRulesets accepts a free private repository, which has none and says so with an error.
func withoutRulesets(e QueryError) bool {
	return e.Under("rules") && strings.Contains(e.Message, "Upgrade to GitHub")
}

type baseNode struct {
	Target struct {
		Oid               string
		StatusCheckRollup struct{ State string }
	}
	RefUpdateRule *classicRule
	Rules         connection[struct {
		Type       string
		Parameters struct {
			RequiredStatusChecks []struct {
				Context       string
				IntegrationID int64
			}
			AllowedMergeMethods          []string
			RequiredApprovingReviewCount int
		}
	}]
}

type classicRule struct {
	RequiredStatusCheckContexts  []string
	RequiredApprovingReviewCount int
	RequiresLinearHistory        bool
}

func (base baseNode) classic() *classicRule { return cmp.Or(base.RefUpdateRule, new(classicRule)) }

// requirements leaves out the merge methods, which also depend on the repository.
func (base baseNode) requirements() Protection {
	p := Protection{Reviews: base.classic().RequiredApprovingReviewCount}
	for _, name := range base.classic().RequiredStatusCheckContexts {
		p.Required = append(p.Required, checks.Requirement{Name: name})
	}
	for _, rule := range base.Rules.Nodes {
		for _, check := range rule.Parameters.RequiredStatusChecks {
			p.Required = append(p.Required, checks.Requirement{Name: check.Context, App: check.IntegrationID})
		}
		p.Reviews = max(p.Reviews, rule.Parameters.RequiredApprovingReviewCount)
	}
	return p
}

func (base baseNode) allows(method string) bool {
	linear := base.classic().RequiresLinearHistory
	for _, rule := range base.Rules.Nodes {
		linear = linear || rule.Type == "REQUIRED_LINEAR_HISTORY"
		if only := rule.Parameters.AllowedMergeMethods; len(only) > 0 && !slices.Contains(only, strings.ToUpper(method)) {
			return false
		}
	}
	return !linear || method != policy.MethodMerge
}

func (r *repositoryNode) protection() Protection {
	base := r.PullRequest.BaseRef
	p := base.requirements()
	enabled := []bool{r.SquashMergeAllowed, r.MergeCommitAllowed, r.RebaseMergeAllowed}
	for i, method := range []string{policy.MethodSquash, policy.MethodMerge, policy.MethodRebase} {
		if enabled[i] && base.allows(method) {
			p.Methods = append(p.Methods, method)
		}
	}
	return p
}

// planLacksRulesets asks REST, whose words for that are documented where GraphQL's are not.
func (r Repo) planLacksRulesets(ctx context.Context, branch string) bool {
	_, err := Call[[]Nothing](ctx, r, http.MethodGet, "rules/branches/"+EscapePath(branch), nil)
	refusal := Refused(err)
	return refusal != nil && strings.Contains(refusal.Message, "Upgrade to GitHub")
}

// hiddenChecks reads the required checks of a protection that GraphQL may not show to an App that can bypass it.
func (r Repo) hiddenChecks(ctx context.Context, branch string) (required []checks.Requirement, err error) {
	found, err := Call[struct {
		Protection struct {
			Checks struct{ Contexts []string } `json:"required_status_checks"`
		}
	}](ctx, r, http.MethodGet, "branches/"+EscapePath(branch), nil)
	if NotFound(err) {
		return nil, nil
	}
	for _, name := range found.Protection.Checks.Contexts {
		required = append(required, checks.Requirement{Name: name})
	}
	return required, err
}

// MayPush is false only if GitHub says that a branch's protection keeps the App from pushing to it.
func (r Repo) MayPush(ctx context.Context, branch string) (bool, error) {
	const query = `query Push($owner: String!, $name: String!, $ref: String!) { repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) { refUpdateRule { viewerCanPush } } } }`
	data, err := Query[struct {
		Repository struct {
			Ref struct{ RefUpdateRule struct{ ViewerCanPush *bool } }
		}
	}](ctx, r.Client, r.Installation, query, refVariables{r.owner, r.name, "refs/heads/" + branch}, nil)
	if err != nil {
		if errors.As(err, new(QueryError)) {
			return true, nil
		}
		return false, err
	}
	return *cmp.Or(data.Repository.Ref.RefUpdateRule.ViewerCanPush, new(true)), nil
}
