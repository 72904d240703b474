package github

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/state/stored"
)

// The cheap, batched reads of the sweep. Each GraphQL batch costs one point.

// BatchSize is the most repositories or pull requests that one call takes.
const BatchSize = 25

// Installations lists all of the App's installations.
func (c *Client) Installations(ctx context.Context) (all []stored.Installation, err error) {
	grants, err := c.Grants(ctx)
	for _, in := range grants {
		all = append(all, stored.Installation{ID: in.ID, Account: in.Account.Login, Suspended: in.SuspendedAt != nil})
	}
	return all, err
}

// Repositories lists an installation's repositories.
func (c *Client) Repositories(ctx context.Context, installation int64) (all []stored.Repo, err error) {
	type page struct {
		Repositories []struct {
			ID       int64
			FullName string `json:"full_name"`
			Archived bool
		}
	}
	err = eachPage(ctx, c, installation, "installation/repositories", func(listed page) {
		for _, r := range listed.Repositories {
			all = append(all, stored.Repo{ID: r.ID, Installation: installation, Name: r.FullName, Active: !r.Archived})
		}
	})
	return all, err
}

func inOneQuery[Node any](ctx context.Context, c *Client, repos []stored.Repo, cursor string, fields func(i int) string) ([]answer[Node], error) {
	var parameters, selections []string
	variables := map[string]string{}
	if cursor != "" {
		parameters, variables["cursor"] = append(parameters, "$cursor: String"), cursor
	}
	for i, repo := range repos {
		in := c.In(repo)
		variables[fmt.Sprint("o", i)], variables[fmt.Sprint("n", i)] = in.owner, in.name
		parameters = append(parameters, fmt.Sprintf("$o%d: String!, $n%[1]d: String!", i))
		selections = append(selections, fmt.Sprintf("r%d: repository(owner: $o%[1]d, name: $n%[1]d) { %s }", i, fields(i)))
	}
	query := compact("query Batch(" + strings.Join(parameters, ", ") + ") { " + strings.Join(selections, " ") + " }")
	var broken []QueryError
	data, err := Query[map[string]*Node](ctx, c, repos[0].Installation, query, variables, func(e QueryError) bool {
		// A sweep only compares, so it can do without rules. The pull request's own read finds out why they are refused.
		if !e.Missing() && !unnamedSource(e) && (e.Type == "RESOURCE_LIMITS_EXCEEDED" || !e.Under("rules")) {
			broken = append(broken, e)
			return len(e.Path) > 0 && (len(repos) == 1 || e.Type != "RESOURCE_LIMITS_EXCEEDED")
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	answers := make([]answer[Node], len(repos))
	for i := range answers {
		alias := fmt.Sprint("r", i)
		if at := slices.IndexFunc(broken, func(e QueryError) bool { return e.Under(alias) }); at >= 0 {
			answers[i].err = fmt.Errorf("%w (at %s)", broken[at], strings.TrimPrefix(broken[at].Field(), alias+"."))
		} else if answers[i].node = (*data)[alias]; answers[i].node == nil {
			answers[i].err = ErrGone
		}
	}
	return answers, nil
}

// Listing is a repository's open pull requests and the version of its policy, without the text.
type Listing struct {
	Policy stored.PolicyFile
	// Protection is the default branch's, without merge methods.
	Protection Protection
	Pulls      []Listed
	// Problem says why the repository could not be listed. Nothing else is set then.
	Problem string
}

// Listed is an open pull request.
type Listed struct {
	Number    int
	Head      string `json:"headRefOid"`
	Base      string `json:"baseRefName"`
	UpdatedAt time.Time
}

// List lists the open pull requests of repositories of one installation, and counts the queries that took.
func (c *Client) List(ctx context.Context, repos []stored.Repo) (listings []*Listing, queries int, err error) {
	type node struct {
		policyNode
		Protected    baseNode
		PullRequests connection[Listed]
	}
	pulls := func(after string) string {
		return `pullRequests(states: [OPEN], first: 100` + after + `) { pageInfo { hasNextPage endCursor } nodes { number headRefOid baseRefName updatedAt } }`
	}
	answers, queries, err := batch[node](ctx, c, repos, "", func(int) string {
		return policyFields("oid") + " protected: defaultBranchRef { " + protectionFields + " } " + pulls("")
	})
	if err != nil {
		return nil, queries, err
	}
	listings = make([]*Listing, len(repos))
	for i, page := range answers {
		if page.err == nil && page.node.DatabaseID != repos[i].ID {
			page.err = ErrGone
		}
		if n := page.node; page.err == nil {
			listings[i] = &Listing{Policy: n.file(), Protection: n.Protected.requirements(), Pulls: n.PullRequests.Nodes}
		}
		for page.err == nil && page.node.PullRequests.PageInfo.HasNextPage {
			queries++
			more, _, err := batch[node](ctx, c, repos[i:i+1], page.node.PullRequests.PageInfo.EndCursor, func(int) string { return pulls(", after: $cursor") })
			if err != nil {
				return nil, queries, err
			}
			if page = more[0]; page.err == nil {
				listings[i].Pulls = append(listings[i].Pulls, page.node.PullRequests.Nodes...)
			}
		}
		if page.err != nil {
			listings[i] = &Listing{Problem: page.err.Error()}
		}
	}
	return listings, queries, nil
}

// Policies reads the policy files of repositories of one installation. One that cannot be read is nil.
func (c *Client) Policies(ctx context.Context, repos []stored.Repo) ([]*stored.PolicyFile, error) {
	answers, _, err := batch[policyNode](ctx, c, repos, "", wholePolicy)
	return filesOf(repos, answers), err
}

// ReadPolicy reads one repository's policy file. It is nil if GitHub will not show it, and a query that fails is an error.
func (r Repo) ReadPolicy(ctx context.Context) (*stored.PolicyFile, error) {
	alone := []stored.Repo{r.Repo}
	answers, err := inOneQuery[policyNode](ctx, r.Client, alone, "", wholePolicy)
	if err != nil {
		return nil, err
	}
	if failed, is := errors.AsType[QueryError](answers[0].err); is && failed.Type != "FORBIDDEN" {
		return nil, answers[0].err
	}
	return filesOf(alone, answers)[0], nil
}

func wholePolicy(int) string { return policyFields(wholeBlob) }

func filesOf(repos []stored.Repo, answers []answer[policyNode]) []*stored.PolicyFile {
	files := make([]*stored.PolicyFile, len(answers))
	for i, a := range answers {
		if n := a.node; n != nil && n.DatabaseID == repos[i].ID {
			files[i] = new(n.file())
		}
	}
	return files
}

var sharedQuery = compact(`query SharedPolicy($owner: String!) {
	shared: repository(owner: $owner, name: "` + SharedRepo + `") { ` + policyFields(wholeBlob) + ` } }`)

// SharedPolicy reads the policy file of the .github repository of this repository's owner.
func (r Repo) SharedPolicy(ctx context.Context) (stored.PolicyFile, error) {
	data, err := Query[decisionData](ctx, r.Client, r.Installation, sharedQuery, struct {
		Owner string `json:"owner"`
	}{r.owner}, QueryError.Missing)
	if err != nil {
		return stored.PolicyFile{}, err
	}
	return data.Shared.file(), nil
}

// Surfaces reads pull request numbers[i] of repos[i], for repositories of one installation, and counts the queries that took.
// One that cannot be read is nil. With an error come those from before it.
func (c *Client) Surfaces(ctx context.Context, repos []stored.Repo, numbers []int) ([]*Surface, int, error) {
	answers, queries, err := batch[struct{ PullRequest *surfaceNode }](ctx, c, repos, "", func(i int) string {
		return fmt.Sprintf("pullRequest(number: %d) { %s }", numbers[i], surfaceFields(""))
	})
	surfaces := make([]*Surface, len(answers))
	for i, a := range answers {
		if n := a.node; n != nil && n.PullRequest != nil {
			surfaces[i] = new(n.PullRequest.surface())
		}
	}
	return surfaces, queries, err
}

// QueueCommits is QueueCommit for pull request numbers[i] of repos[i], and counts the queries that took.
func (c *Client) QueueCommits(ctx context.Context, repos []stored.Repo, numbers []int) ([]string, int, error) {
	answers, queries, err := batch[queueNode](ctx, c, repos, "", func(i int) string {
		return fmt.Sprintf("pullRequest(number: %d) { %s }", numbers[i], queueFields)
	})
	commits := make([]string, len(answers))
	for i, a := range answers {
		if a.node != nil {
			commits[i] = a.node.PullRequest.MergeQueueEntry.HeadCommit.Oid
		}
	}
	return commits, queries, err
}
