package github

import (
	"cmp"
	"context"
	"slices"

	"github.com/approvebot/approvebot/checks"
)

var suitesQuery = compact(`query Suites($owner: String!, $name: String!, $number: Int!) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) { commits(last: 1) { nodes { commit { oid
		checkSuites(last: 100) { nodes { databaseId conclusion app { slug } checkRuns(first: 1) { totalCount } workflowRun { event workflow { databaseId name } } } }
	} } } } } }`)

// actionsApp opens a suite for each run of a workflow, and for nothing else.
const actionsApp = "github-actions"

type listedSuite struct {
	suiteNode
	App       struct{ Slug string }
	CheckRuns struct{ TotalCount int }
}

// unstarted leaves out the suite that GitHub opens for an app which never reports, and later gives up on.
func (n listedSuite) unstarted() (outcome checks.Outcome, counts bool) {
	if n.CheckRuns.TotalCount > 0 {
		return "", false
	}
	isWorkflow := n.workflow() != "" || n.App.Slug == actionsApp
	switch n.Conclusion {
	case "STARTUP_FAILURE", "FAILURE", "ACTION_REQUIRED":
		return checks.Failed, true
	case "CANCELLED", "TIMED_OUT":
		// The run that took its place in a concurrency group may be another pull request's.
		return checks.Failed, isWorkflow
	case "":
		return checks.Running, isWorkflow
	}
	return "", false
}

// Unstarted lists, under their own names, the head's workflows that ended badly before they had a job, or still wait for one.
// Such a workflow has no check run, so it is not among a pull request's results.
func (r Repo) Unstarted(ctx context.Context, p *Pull) (results []checks.Result, err error) {
	type head struct {
		Commit struct {
			Oid         string
			CheckSuites connection[listedSuite]
		}
	}
	data, err := Query[struct {
		Repository struct {
			PullRequest struct{ Commits connection[head] }
		}
	}](ctx, r.Client, r.Installation, suitesQuery, pullVariables{Owner: r.owner, Name: r.name, Number: p.Number}, unnamedSource)
	if err != nil {
		return nil, err
	}
	heads := data.Repository.PullRequest.Commits.Nodes
	if len(heads) == 0 || heads[0].Commit.Oid != p.Head {
		return nil, errMoved
	}
	for _, suite := range heads[0].Commit.CheckSuites.Nodes {
		ranSince := slices.ContainsFunc(p.Results, func(run checks.Result) bool {
			return run.Suite > suite.DatabaseID && run.Workflow != "" && run.Workflow == suite.workflow() && run.Outcome != checks.Skipped
		})
		if outcome, counts := suite.unstarted(); counts && !ranSince {
			results = append(results, checks.Result{Suite: suite.DatabaseID, Name: cmp.Or(suite.WorkflowRun.Workflow.Name, "a check suite without runs"), Outcome: outcome})
		}
	}
	return results, nil
}
