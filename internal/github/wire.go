package github

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// The fragments that several queries share, each followed by its shape in Go.

const botSuffix = "[bot]"

func policyFields(blob string) string {
	return `databaseId defaultBranchRef { name target { oid ... on Commit {
		yml: file(path: "` + policy.Paths[0] + `") { object { ... on Blob { ` + blob + ` } } }
		yaml: file(path: "` + policy.Paths[1] + `") { object { ... on Blob { ` + blob + ` } } }
	} } }`
}

const wholeBlob = "oid text isTruncated"

type policyNode struct {
	DatabaseID       int64
	DefaultBranchRef struct {
		Name   string
		Target struct {
			Oid       string
			Yml, Yaml *entryNode
		}
	}
}

type entryNode struct {
	Object struct {
		Oid         string
		Text        *string
		IsTruncated bool
	}
}

func (n policyNode) file() stored.PolicyFile {
	file := stored.PolicyFile{Branch: n.DefaultBranchRef.Name, Commit: n.DefaultBranchRef.Target.Oid}
	for i, entry := range []*entryNode{n.DefaultBranchRef.Target.Yml, n.DefaultBranchRef.Target.Yaml} {
		if entry == nil {
			continue
		}
		file.Path = policy.Paths[i]
		file.Version = file.Path + "@" + entry.Object.Oid
		switch blob := entry.Object; {
		case blob.IsTruncated, blob.Text != nil && len(*blob.Text) > policy.MaxSize:
			file.Problem = "the file is over 256 KB"
		case blob.Text == nil:
			file.Problem = "it is not a UTF-8 text file"
		default:
			file.Text = *blob.Text
		}
		break
	}
	return file
}

// contextFields takes the isRequired field, or nothing where there is no pull request to ask about.
func contextFields(required string) string {
	return `pageInfo { hasNextPage endCursor } nodes { __typename
		... on CheckRun { databaseId name status conclusion startedAt completedAt ` + required + `
			checkSuite { databaseId status conclusion app { databaseId } workflowRun { event workflow { databaseId name } } } }
		... on StatusContext { context state ` + required + ` } }`
}

type rollupNode struct {
	State    string
	Commit   struct{ Oid string }
	Contexts connection[contextNode]
}

type contextNode struct {
	Type                     string `json:"__typename"`
	DatabaseID               int64
	Name, Status, Conclusion string
	Context, State           string
	IsRequired               bool
	StartedAt, CompletedAt   time.Time
	CheckSuite               suiteNode
}

type suiteNode struct {
	DatabaseID         int64
	Status, Conclusion string
	App                struct{ DatabaseID int64 }
	WorkflowRun        struct {
		Event    string
		Workflow struct {
			DatabaseID int64
			Name       string
		}
	}
}

// workflow is empty when unknown. One that runs on both push and pull_request tests two different things.
func (n suiteNode) workflow() string {
	workflow := n.WorkflowRun.Workflow
	if workflow.DatabaseID == 0 && workflow.Name == "" {
		return ""
	}
	return strconv.FormatInt(workflow.DatabaseID, 10) + ":" + workflow.Name + ":" + n.WorkflowRun.Event
}

func (n contextNode) result() checks.Result {
	switch n.Type {
	case "StatusContext":
		return checks.Result{Name: n.Context, Outcome: checks.OutcomeOf(n.State), Required: n.IsRequired}
	case "CheckRun":
	default:
		return checks.Result{Name: "a check that GitHub did not show", Outcome: checks.Running}
	}
	suite := n.CheckSuite
	result := checks.Result{
		ID: n.DatabaseID, App: suite.App.DatabaseID, Suite: suite.DatabaseID, Name: n.Name, Required: n.IsRequired,
		Workflow: suite.workflow(), Outcome: checks.Running, SuiteRunning: suite.Status != "COMPLETED",
		Cancelled: n.Conclusion == "CANCELLED", SuiteFailed: checks.OutcomeOf(suite.Conclusion) == checks.Failed, StartedAt: n.StartedAt, EndedAt: n.CompletedAt,
	}
	// A run can stay in progress for good although it has ended.
	if n.Status == "COMPLETED" || n.Conclusion != "" && !n.CompletedAt.IsZero() {
		result.Outcome = checks.OutcomeOf(cmp.Or(n.Conclusion, "missing"))
	}
	return result
}

func results(contexts connection[contextNode]) []checks.Result {
	all := make([]checks.Result, len(contexts.Nodes))
	for i, node := range contexts.Nodes {
		all[i] = node.result()
	}
	return all
}

// unnamedSource accepts a run whose workflow or app GitHub does not name, as when the App may not read
// Actions or the other app is private. Attempts are then told apart by suite, which is stricter.
func unnamedSource(e QueryError) bool {
	return e.Under("workflowRun") || e.Type == "FORBIDDEN" && (e.Under("checkSuite") || e.Under("checkSuites")) && e.Under("app")
}

// surfaceFields is what the sweep compares. The decision query reads the same.
func surfaceFields(required string) string { return sizedSurfaceFields(required, ChecksPerPage) }

func sizedSurfaceFields(required string, checks int) string {
	return `isDraft isInMergeQueue title updatedAt reviewDecision
		labels(first: 100) { pageInfo { hasNextPage } nodes { name } }
		latestOpinionatedReviews(first: 100) { pageInfo { hasNextPage }
			nodes { fullDatabaseId state authorCanPushToRepository author { __typename login } } }
		statusCheckRollup { commit { oid } contexts(first: ` + strconv.Itoa(checks) + `) { ` + contextFields(required) + ` } }`
}

type surfaceNode struct {
	IsDraft, IsInMergeQueue  bool
	Title, ReviewDecision    string
	UpdatedAt                time.Time
	Labels                   connection[struct{ Name string }]
	LatestOpinionatedReviews connection[struct {
		FullDatabaseID            json.Number
		State                     string
		AuthorCanPushToRepository bool
		Author                    ghdata.Actor
	}]
	StatusCheckRollup rollupNode
}

func (n surfaceNode) surface() Surface {
	s := Surface{
		Draft: n.IsDraft, InQueue: n.IsInMergeQueue, Title: n.Title, UpdatedAt: n.UpdatedAt, ReviewDecision: n.ReviewDecision,
		Results: results(n.StatusCheckRollup.Contexts), MoreResults: n.StatusCheckRollup.Contexts.PageInfo.HasNextPage,
	}
	for _, label := range n.Labels.Nodes {
		s.Labels = append(s.Labels, label.Name)
	}
	for _, review := range n.LatestOpinionatedReviews.Nodes {
		// A review without an id matches no webhook, so it never counts as an approval.
		id, _ := review.FullDatabaseID.Int64()
		s.Reviews = append(s.Reviews, ghdata.Review{ID: id, Author: review.Author.Login(), State: review.State, CanPush: review.AuthorCanPushToRepository})
	}
	return s
}

const commitFields = `totalCount pageInfo { startCursor } nodes { commit { oid message committedDate
	author { email user { login } } committer { user { login } } signature { isValid wasSignedByGitHub } } }`

type commitNode struct {
	Commit struct {
		Oid, Message      string
		CommittedDate     time.Time
		Author, Committer struct {
			Email string
			User  struct{ Login string }
		}
		Signature struct{ IsValid, WasSignedByGitHub bool }
	}
}

func (n commitNode) commit() ghdata.Commit {
	c := n.Commit
	author := c.Author.User.Login
	// GraphQL gives no user for some bots. Their address names them: "id+name[bot]@users.noreply.host".
	if local, host, _ := strings.Cut(c.Author.Email, "@"); strings.HasPrefix(host, "users.noreply.") && strings.HasSuffix(local, botSuffix) {
		bot := local[strings.IndexByte(local, '+')+1:]
		if author == "" || strings.EqualFold(author+botSuffix, bot) {
			author = bot
		}
	}
	return ghdata.Commit{SHA: c.Oid, Message: c.Message, At: c.CommittedDate, Author: author, Address: c.Author.Email, Committer: c.Committer.User.Login, SignedByGitHub: c.Signature.IsValid && c.Signature.WasSignedByGitHub}
}

const fileFields = `pageInfo { hasNextPage endCursor } nodes { path changeType additions deletions }`

type fileNode struct {
	Path, ChangeType     string
	Additions, Deletions int
}
