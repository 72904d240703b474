package github

import (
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
	RefUpdateRule struct {
		RequiredStatusCheckContexts  []string
		RequiredApprovingReviewCount int
		RequiresLinearHistory        bool
	}
	Rules connection[struct {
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

// requirements leaves out the merge methods, which also depend on the repository.
func (base baseNode) requirements() Protection {
	p := Protection{Reviews: base.RefUpdateRule.RequiredApprovingReviewCount}
	for _, name := range base.RefUpdateRule.RequiredStatusCheckContexts {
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
	linear := base.RefUpdateRule.RequiresLinearHistory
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
