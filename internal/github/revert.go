package github

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// Revert is a pull request that undoes another.
type Revert struct {
	Number int
	URL    string
}

var (
	nodeQuery = compact(`query PullNode($owner: String!, $name: String!, $number: Int!) {
		repository(owner: $owner, name: $name) { pullRequest(number: $number) { id } } }`)
	revertMutation = compact(`mutation Revert($id: ID!, $title: String!, $body: String!) {
		revertPullRequest(input: {pullRequestId: $id, title: $title, body: $body}) { revertPullRequest { number url } } }`)
)

// PullNode returns a pull request's id in GraphQL.
func (r Repo) PullNode(ctx context.Context, number int) (string, error) {
	data, err := Query[struct {
		Repository struct{ PullRequest struct{ ID string } }
	}](ctx, r.Client, r.Installation, nodeQuery, struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
	}{r.owner, r.name, number}, nil)
	if err != nil {
		return "", err
	}
	return data.Repository.PullRequest.ID, nil
}

// Revert opens a pull request that undoes a merged one. Each call opens another.
func (r Repo) Revert(ctx context.Context, nodeID, title, body string) (Revert, error) {
	data, err := Query[struct {
		RevertPullRequest struct{ RevertPullRequest Revert }
	}](ctx, r.Client, r.Installation, revertMutation, struct {
		ID    string `json:"id"`
		Title string `json:"title"`
		Body  string `json:"body"`
	}{nodeID, title, body}, nil)
	if err != nil {
		return Revert{}, err
	}
	if data.RevertPullRequest.RevertPullRequest.Number == 0 {
		return Revert{}, errors.New("GitHub's answer does not name the revert")
	}
	return data.RevertPullRequest.RevertPullRequest, nil
}

// FindRevert looks among the newest 100 pull requests for the App's own whose body starts with a line. Number is 0 without one.
func (r Repo) FindRevert(ctx context.Context, firstLine string) (Revert, error) {
	self, err := r.Login(ctx)
	if err != nil {
		return Revert{}, err
	}
	newest, err := Call[[]struct {
		Number int
		URL    string `json:"html_url"`
		Body   string
		User   struct{ Login string }
	}](ctx, r, http.MethodGet, "pulls?state=all&sort=created&direction=desc&per_page=100", nil)
	for _, pull := range newest {
		if line, _, _ := strings.Cut(pull.Body, "\n"); strings.EqualFold(pull.User.Login, self) && strings.TrimSpace(line) == firstLine {
			return Revert{pull.Number, pull.URL}, nil
		}
	}
	return Revert{}, err
}
