package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/approvebot/approvebot/internal/github/ghdata"

	"github.com/approvebot/approvebot/checks"
)

const (
	historyPage  = 100
	historyPages = 5
)

// Since lists a branch's commits after a known one, newest first.
// found is false when that commit is not among the last 500.
func (r Repo) Since(ctx context.Context, branch, known string) (commits []Landed, found bool, err error) {
	type listed struct {
		SHA    string
		Commit struct{ Message string }
	}
	for page := 1; page <= historyPages; page++ {
		batch, err := Call[[]listed](ctx, r, http.MethodGet, fmt.Sprintf("commits?sha=%s&per_page=%d&page=%d", url.QueryEscape(branch), historyPage, page), nil)
		if NotFound(err) {
			return commits, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		for _, commit := range batch {
			if commit.SHA == known {
				return commits, true, nil
			}
			commits = append(commits, Landed{SHA: commit.SHA, Message: commit.Commit.Message})
		}
		if len(batch) < historyPage {
			break
		}
	}
	return commits, false, nil
}

var baseQuery = compact(`query Base($owner: String!, $name: String!, $ref: String!, $count: Int!, $cursor: String) {
	repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) { target { ... on Commit {
		history(first: $count, after: $cursor) { pageInfo { hasNextPage endCursor }
			nodes { oid statusCheckRollup { state contexts(first: 100) { ` + contextFields("") + ` } } } }
	} } } } }`)

type refVariables struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
	Ref   string `json:"ref"`
}

// BaseCI lists a branch's newest commits with their checks, newest first.
func (r Repo) BaseCI(ctx context.Context, branch string) ([]Landed, error) {
	history, err := r.baseCIInPages(ctx, branch, ghdata.BaseWindow)
	if err == nil || NotDone(err) {
		return history, err
	}
	// With many checks, the whole window can take GitHub too long.
	return r.baseCIInPages(ctx, branch, ghdata.BaseWindow/10)
}

type historyNode struct {
	Oid               string
	StatusCheckRollup rollupNode
}

func (r Repo) baseCIInPages(ctx context.Context, branch string, count int) (history []Landed, err error) {
	variables := struct {
		refVariables
		Count  int    `json:"count"`
		Cursor string `json:"cursor,omitempty"`
	}{refVariables: refVariables{r.owner, r.name, "refs/heads/" + branch}, Count: count}
	for range ghdata.BaseWindow / count {
		data, err := Query[struct {
			Repository struct {
				Ref struct {
					Target struct{ History connection[historyNode] }
				}
			}
		}](ctx, r.Client, r.Installation, baseQuery, variables, unnamedSource)
		if err != nil {
			return nil, err
		}
		page := data.Repository.Ref.Target.History
		history, variables.Cursor = append(history, withResults(page.Nodes)...), page.PageInfo.EndCursor
		if !page.PageInfo.HasNextPage {
			break
		}
	}
	return history, nil
}

func withResults(commits []historyNode) (history []Landed) {
	for _, c := range commits {
		landed := Landed{SHA: c.Oid, Results: results(c.StatusCheckRollup.Contexts)}
		if rollup := c.StatusCheckRollup; rollup.Contexts.PageInfo.HasNextPage {
			// GitHub's own summary stands in for the pages that were not read.
			landed.Results = append(landed.Results, checks.Result{Name: "further checks", Outcome: checks.OutcomeOf(rollup.State)})
		}
		history = append(history, landed)
	}
	return history
}

var branchQuery = compact(`query Branch($owner: String!, $name: String!, $ref: String!, $branch: String!) {
	repository(owner: $owner, name: $name) {
		defaultBranchRef { name }
		ref(qualifiedName: $ref) { target { oid } }
		into: pullRequests(first: 1, states: [OPEN], baseRefName: $branch) { nodes { number } }
		from: pullRequests(first: 1, states: [OPEN], headRefName: $branch) { nodes { number } }
	} }`)

// Branch is what decides whether a branch may be deleted. Tip is empty when it is gone.
type Branch struct {
	Tip   string
	InUse bool
}

// ReadBranch reads a branch's tip, and whether it is the default branch or an open pull request uses it.
func (r Repo) ReadBranch(ctx context.Context, branch string) (Branch, error) {
	data, err := Query[struct {
		Repository struct {
			DefaultBranchRef struct{ Name string }
			Ref              struct{ Target struct{ Oid string } }
			Into, From       connection[struct{ Number int }]
		}
	}](ctx, r.Client, r.Installation, branchQuery, struct {
		refVariables
		Branch string `json:"branch"`
	}{refVariables{r.owner, r.name, "refs/heads/" + branch}, branch}, nil)
	if err != nil {
		return Branch{}, err
	}
	found := data.Repository
	return Branch{found.Ref.Target.Oid, found.DefaultBranchRef.Name == branch || len(found.Into.Nodes)+len(found.From.Nodes) > 0}, nil
}

// Contains reports whether a commit is in the history of a tip.
func (r Repo) Contains(ctx context.Context, tip, commit string) (bool, error) {
	comparison, err := Call[struct{ Status string }](ctx, r, http.MethodGet, "compare/"+url.PathEscape(commit)+"..."+url.PathEscape(tip)+"?per_page=1", nil)
	if Refused(err) != nil {
		return false, nil
	}
	return comparison.Status == "ahead" || comparison.Status == "identical", err
}
