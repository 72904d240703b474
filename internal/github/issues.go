package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/approvebot/approvebot/internal/github/ghdata"
)

// An issue takes at most 100 labels, so one page has them all.
const issueFields = ` fragment Plan on Issue { number title body url state author { __typename login } labels(first: 100) { nodes { name } } }`

// Issue is an issue with its labels.
type Issue struct {
	Number                  int
	Title, Body, URL, State string
	Author                  ghdata.Actor
	Labels                  struct{ Nodes []struct{ Name string } }
}

// ReadIssue returns nil for an issue that was deleted or moved.
func (r Repo) ReadIssue(ctx context.Context, number int) (*Issue, error) {
	const query = `query Plan($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) { issue(number: $number) { ...Plan } } }` + issueFields
	data, err := Query[struct{ Repository struct{ Issue *Issue } }](ctx, r.Client, r.Installation, query, pullVariables{Owner: r.owner, Name: r.name, Number: number}, QueryError.Missing)
	if err != nil {
		return nil, fmt.Errorf("reading %s#%d: %w", r.Name, number, err)
	}
	return data.Repository.Issue, nil
}

// OpenIssues lists the 1,000 open issues that changed last, of those with any of some labels.
func (r Repo) OpenIssues(ctx context.Context, labels []string) (all []*Issue, err error) {
	const query = `query Plans($owner: String!, $name: String!, $labels: [String!], $after: String) { repository(owner: $owner, name: $name) { ` +
		`issues(first: 100, after: $after, states: [OPEN], labels: $labels, orderBy: {field: UPDATED_AT, direction: DESC}) { ` +
		`pageInfo { hasNextPage endCursor } nodes { ...Plan } } } }` + issueFields
	variables := struct {
		Owner  string   `json:"owner"`
		Name   string   `json:"name"`
		Labels []string `json:"labels"`
		After  string   `json:"after,omitempty"`
	}{Owner: r.owner, Name: r.name, Labels: labels}
	for range 10 {
		data, err := Query[struct {
			Repository struct{ Issues connection[*Issue] }
		}](ctx, r.Client, r.Installation, query, variables, nil)
		if err != nil {
			return nil, fmt.Errorf("listing the issues of %s: %w", r.Name, err)
		}
		page := data.Repository.Issues
		if all, variables.After = append(all, page.Nodes...), page.PageInfo.EndCursor; !page.PageInfo.HasNextPage {
			break
		}
	}
	return all, nil
}

// RemoveLabel takes a label off a pull request or issue, if it is on.
func (r Repo) RemoveLabel(ctx context.Context, number int, label string) error {
	_, err := Call[[]Nothing](ctx, r, http.MethodDelete, fmt.Sprintf("issues/%d/labels/%s", number, url.PathEscape(label)), nil)
	if NotFound(err) {
		return nil
	}
	return err
}
