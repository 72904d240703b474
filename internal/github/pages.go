package github

import (
	"context"
	"errors"
	"strconv"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/text/names"
)

func pageQuery(fields string) string {
	return compact(`query Page($owner: String!, $name: String!, $number: Int!, $cursor: String) {
		repository(owner: $owner, name: $name) { pullRequest(number: $number) { headRefOid ` + fields + ` } } }`)
}

var (
	commitsPage = pageQuery(`commits(last: 100, before: $cursor) { ` + commitFields + ` }`)
	pathsPage   = pageQuery(`files(first: 100, after: $cursor) { ` + fileFields + ` }`)
)

func resultsPage(size int) string {
	return pageQuery(`statusCheckRollup { contexts(first: ` + strconv.Itoa(size) + `, after: $cursor) { ` + contextFields(isRequired) + ` } }`)
}

// page reads a further page, and fails if the head is no longer the one that was first read.
func (r Repo) page(ctx context.Context, p *Pull, query, cursor string) (*pullNode, error) {
	data, err := Query[decisionData](ctx, r.Client, r.Installation, query, pullVariables{r.owner, r.name, p.Number, cursor}, unnamedSource)
	if err != nil {
		return nil, err
	}
	if data.Repository == nil || data.Repository.PullRequest == nil || data.Repository.PullRequest.HeadRefOid != p.Head {
		return nil, errMoved
	}
	return data.Repository.PullRequest, nil
}

// ReadRest reads every further page of checks and commits. MoreCommits stays set past GitHub's cap.
func (r Repo) ReadRest(ctx context.Context, p *Pull) error {
	for pages := 1; p.MoreResults; pages++ {
		if pages*p.PageSize >= maxPages*ChecksPerPage {
			p.Truncated = append(p.Truncated, "checks")
			break
		}
		page, err := r.page(ctx, p, resultsPage(p.PageSize), p.Next.Results)
		if err != nil {
			return err
		}
		contexts := page.StatusCheckRollup.Contexts
		if len(contexts.Nodes) == 0 {
			return errors.New("a page of checks came back empty")
		}
		p.Results = append(p.Results, results(contexts)...)
		p.MoreResults, p.Next.Results = contexts.PageInfo.HasNextPage, contexts.PageInfo.EndCursor
	}
	for pages := 1; p.MoreCommits && p.Next.Commits != "" && pages < 3; pages++ {
		page, err := r.page(ctx, p, commitsPage, p.Next.Commits)
		if err != nil {
			return err
		}
		addCommits(p, page.Commits)
	}
	return nil
}

// maxPaths is where GitHub stops listing a pull request's files.
const maxPaths = 3000

// ReadPaths reads every further page of paths. MorePaths stays set at GitHub's cap.
func (r Repo) ReadPaths(ctx context.Context, p *Pull) error {
	for pages := 1; p.MorePaths && p.Next.Paths != "" && pages < maxPages; pages++ {
		page, err := r.page(ctx, p, pathsPage, p.Next.Paths)
		if err != nil {
			return err
		}
		addPaths(p, page.Files)
	}
	p.MorePaths = p.MorePaths || len(p.Paths) >= maxPaths
	return nil
}

var labelerQuery = compact(`query Labeler($owner: String!, $name: String!, $number: Int!) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) {
		timelineItems(last: 100, itemTypes: [LABELED_EVENT]) { nodes { ... on LabeledEvent { label { name } actor { __typename login } } } }
	} } }`)

// Labeler returns who last put one of the labels on a pull request, or "" if that is not among its last hundred labellings.
func (r Repo) Labeler(ctx context.Context, number int, labels []string) (login string, err error) {
	type event struct {
		Label struct{ Name string }
		Actor ghdata.Actor
	}
	data, err := Query[struct {
		Repository struct {
			PullRequest struct{ TimelineItems connection[event] }
		}
	}](ctx, r.Client, r.Installation, labelerQuery, pullVariables{Owner: r.owner, Name: r.name, Number: number}, nil)
	if err != nil {
		return "", err
	}
	for _, e := range data.Repository.PullRequest.TimelineItems.Nodes {
		if names.Contains(labels, e.Label.Name) {
			login = e.Actor.Login()
		}
	}
	return login, nil
}

const queueFields = "mergeQueueEntry { headCommit { oid } }"

type queueNode struct {
	PullRequest struct {
		MergeQueueEntry struct{ HeadCommit struct{ Oid string } }
	}
}

var queueQuery = compact(`query QueueEntry($owner: String!, $name: String!, $number: Int!) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) { ` + queueFields + ` } } }`)

// QueueCommit returns the commit on which the merge queue runs a pull request's checks, or "" while there is none.
func (r Repo) QueueCommit(ctx context.Context, number int) (string, error) {
	data, err := Query[struct{ Repository queueNode }](ctx, r.Client, r.Installation, queueQuery, pullVariables{Owner: r.owner, Name: r.name, Number: number}, nil)
	if errors.As(err, new(QueryError)) {
		// This only stands in for a webhook, so an App that may not read the queue goes on without it.
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return data.Repository.PullRequest.MergeQueueEntry.HeadCommit.Oid, nil
}
