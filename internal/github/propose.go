package github

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/go-github/v62/github"
)

// Proposal is an open pull request, as REST lists it.
type Proposal struct {
	Number int
	URL    string `json:"html_url"`
	User   struct{ Login string }
}

// BranchTip is empty for a branch that does not exist.
func (r Repo) BranchTip(ctx context.Context, branch string) (string, error) {
	tip, err := Call[github.Reference](ctx, r, http.MethodGet, "git/ref/heads/"+EscapePath(branch), nil)
	if NotFound(err) {
		return "", nil
	}
	return tip.GetObject().GetSHA(), err
}

// Proposals lists the open pull requests from a branch, into one base or with "" into any.
func (r Repo) Proposals(ctx context.Context, branch, base string) ([]*Proposal, error) {
	query := url.Values{"state": {"open"}, "head": {r.owner + ":" + branch}}
	if base != "" {
		query.Set("base", base)
	}
	return Call[[]*Proposal](ctx, r, http.MethodGet, "pulls?"+query.Encode(), nil)
}

// Propose opens a pull request.
func (r Repo) Propose(ctx context.Context, branch, base, title, body string, draft bool) (*Proposal, error) {
	return Call[*Proposal](ctx, r, http.MethodPost, "pulls", github.NewPullRequest{Title: &title, Head: &branch, Base: &base, Body: &body, Draft: &draft})
}
