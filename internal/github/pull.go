package github

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"
)

// SharedRepo is the repository that holds an owner's policy.
const SharedRepo = ghdata.SharedRepo

const isRequired = "isRequired(pullRequestNumber: $number)"

// ChecksPerPage is the most that GitHub lists at once. That many can take it too long.
const ChecksPerPage = 100

func decisionQuery(stack string, checks int) string {
	return compact(`query PullRequest($owner: String!, $name: String!, $number: Int!) {
		shared: repository(owner: $owner, name: "` + SharedRepo + `") { ` + policyFields(wholeBlob) + ` }
		repository(owner: $owner, name: $name) {
			nameWithOwner isArchived mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed ` + policyFields(wholeBlob) + `
			pullRequest(number: $number) {
				id url state body createdAt isCrossRepository headRefName headRefOid baseRefName additions deletions
				author { __typename login } editor { __typename login } mergeCommit { oid }
				mergeable mergeStateStatus isMergeQueueEnabled ` + stack + `
				baseRef {
					target { oid ... on Commit { statusCheckRollup { state } } }
					` + protectionFields + `
				}
				files(first: 100) { ` + fileFields + ` }
				commits(last: 100) { ` + commitFields + ` }
				` + sizedSurfaceFields(isRequired, checks) + `
			}
		}
	}`)
}

const stackFields = "stack { size baseRefName }"

var usualQuery = decisionQuery(stackFields, ChecksPerPage)

type pullVariables struct {
	Owner  string `json:"owner"`
	Name   string `json:"name"`
	Number int    `json:"number"`
	Cursor string `json:"cursor,omitempty"`
}

type decisionData struct {
	Shared     policyNode
	Repository *repositoryNode
}

type repositoryNode struct {
	policyNode
	NameWithOwner                                              string
	IsArchived                                                 bool
	MergeCommitAllowed, SquashMergeAllowed, RebaseMergeAllowed bool
	PullRequest                                                *pullNode
}

type pullNode struct {
	surfaceNode
	ID, URL, State, Body                 string
	CreatedAt                            time.Time
	IsCrossRepository                    bool
	HeadRefName, HeadRefOid, BaseRefName string
	Additions, Deletions                 int
	Author, Editor                       ghdata.Actor
	MergeCommit                          struct{ Oid string }
	Mergeable, MergeStateStatus          string
	IsMergeQueueEnabled                  bool
	Stack                                struct {
		Size        int
		BaseRefName string
	}
	BaseRef baseNode
	// Files is nil, without an error, when the change is too large for GitHub to list.
	Files   *connection[fileNode]
	Commits connection[commitNode]
}

// ReadPull reads a pull request in one query. A policy file that cannot be read is an error, never an absence.
func (r Repo) ReadPull(ctx context.Context, number int) (*Pull, error) {
	return r.ReadPullIn(ctx, number, ChecksPerPage)
}

// ReadPullIn is ReadPull with fewer checks on a page.
func (r Repo) ReadPullIn(ctx context.Context, number, checks int) (*Pull, error) {
	var sharedUnreadable, rulesUnreadable error
	tolerate := func(e QueryError) bool {
		if e.Under("shared") && !e.Missing() {
			sharedUnreadable = e
			return true
		}
		if e.Under("rules") && e.Type == "FORBIDDEN" && !withoutRulesets(e) {
			rulesUnreadable = e
			return true
		}
		absent := e.Missing() && (!e.Under("pullRequest") || len(e.Path) == 2)
		return absent || unnamedSource(e) || withoutRulesets(e)
	}
	query, noStacks := usualQuery, r.noStacks.Load()
	if noStacks {
		query = decisionQuery("", checks)
	} else if checks != ChecksPerPage {
		query = decisionQuery(stackFields, checks)
	}
	data, err := Query[decisionData](ctx, r.Client, r.Installation, query, pullVariables{Owner: r.owner, Name: r.name, Number: number}, tolerate)
	var unknown QueryError
	if errors.As(err, &unknown) && !noStacks && unknownField(unknown, "stack") {
		// Enterprise Server has no stacks.
		r.noStacks.Store(true)
		return r.ReadPullIn(ctx, number, checks)
	}
	if err != nil {
		return nil, err
	}
	repository := data.Repository
	// An old name can still lead here, and the server's limits go by the name.
	if repository == nil || repository.DatabaseID != r.ID || !strings.EqualFold(repository.NameWithOwner, r.Name) {
		return nil, ErrGone
	}
	if repository.PullRequest == nil {
		return nil, ErrNoPull
	}
	pull := repository.pull(number)
	pull.Shared, pull.SharedErr = data.Shared.file(), sharedUnreadable
	if of := repository.PullRequest.StatusCheckRollup.Commit.Oid; of != "" && of != pull.Head {
		return nil, errMoved
	}
	if rulesUnreadable != nil && !r.planLacksRulesets(ctx, pull.Base) {
		return nil, rulesUnreadable
	}
	if base := repository.PullRequest.BaseRef; pull.MergeState == "BLOCKED" && !pull.Draft && base.RefUpdateRule == nil && len(base.Rules.Nodes) == 0 {
		pull.Protection.Hidden, err = r.hiddenChecks(ctx, pull.Base)
	}
	pull.PageSize = checks
	return pull, err
}

func unknownField(e QueryError, field string) bool {
	return strings.Contains(e.Message, "'"+field+"'") || strings.Contains(e.Message, `"`+field+`"`)
}

var errMoved = errors.New("the head moved while it was being read")

func (r *repositoryNode) pull(number int) *Pull {
	n := r.PullRequest
	p := &Pull{
		Surface: n.surface(), NodeID: n.ID, Number: number, URL: n.URL, Body: n.Body,
		Open: n.State == "OPEN", Merged: n.State == "MERGED", MergeCommit: n.MergeCommit.Oid, CreatedAt: n.CreatedAt,
		Author: n.Author, Editor: n.Editor, Fork: n.IsCrossRepository,
		Branch: n.HeadRefName, Head: n.HeadRefOid, Base: n.BaseRefName, BaseTip: n.BaseRef.Target.Oid,
		Additions: n.Additions, Deletions: n.Deletions,
		Conflicts: n.Mergeable == "CONFLICTING" || n.MergeStateStatus == "DIRTY", Computing: n.Mergeable == "UNKNOWN",
		MergeState: n.MergeStateStatus, BaseCI: n.BaseRef.Target.StatusCheckRollup.State,
		HasQueue:   n.IsMergeQueueEnabled,
		Beneath:    n.Stack.Size > 1 && n.BaseRefName != n.Stack.BaseRefName,
		Protection: r.protection(), Archived: r.IsArchived, Policy: r.file(),
		Next: ghdata.Cursors{Results: n.StatusCheckRollup.Contexts.PageInfo.EndCursor},
	}
	addPaths(p, n.Files)
	addCommits(p, n.Commits)
	for list, more := range map[string]bool{
		"labels": n.Labels.PageInfo.HasNextPage, "reviews": n.LatestOpinionatedReviews.PageInfo.HasNextPage, "branch rules": n.BaseRef.Rules.PageInfo.HasNextPage,
	} {
		if more {
			p.Truncated = append(p.Truncated, list)
		}
	}
	slices.Sort(p.Truncated)
	return p
}

func addPaths(p *Pull, page *connection[fileNode]) {
	if page == nil {
		p.MorePaths, p.Next.Paths = true, ""
		return
	}
	for _, file := range page.Nodes {
		p.Paths = append(p.Paths, file.Path)
		p.Renames = p.Renames || file.ChangeType == "RENAMED"
	}
	p.MorePaths, p.Next.Paths = page.PageInfo.HasNextPage, page.PageInfo.EndCursor
}

func addCommits(p *Pull, page connection[commitNode]) {
	earlier := make([]ghdata.Commit, len(page.Nodes))
	for i, node := range page.Nodes {
		earlier[i] = node.commit()
	}
	p.Commits = append(earlier, p.Commits...)
	p.MoreCommits, p.Next.Commits = len(p.Commits) < page.TotalCount, page.PageInfo.StartCursor
}
