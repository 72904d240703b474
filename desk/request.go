package desk

import "github.com/approvebot/approvebot/internal/reason"

// Kinds of request with a base verdict of their own. Any other kind waits for an operator.
const (
	KindSelfMerge     = "self-merge"
	KindQueuedMerge   = "queued-merge"
	KindAgentTool     = "agent-tool"
	KindPlanApproval  = "plan-approval"
	KindPlanFromLabel = "plan-from-label"
	KindDeploy        = "deploy"
)

// Request is everything a verdict depends on besides the policy. The audit
// stores it as JSON, so that a decision can be replayed under another policy.
type Request struct {
	Kind string `json:"kind"`
	// Requester is the login or agent name that asks.
	Requester string `json:"requester,omitempty"`
	// Repo is "owner/name".
	Repo        string   `json:"repo,omitempty"`
	Number      int      `json:"number,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	Author      string   `json:"author,omitempty"`
	Title       string   `json:"title,omitempty"`
	ChecksGreen bool     `json:"checks_green,omitempty"`
	Base        string   `json:"base,omitempty"`
	// Head is the name of the pull request's branch.
	Head string `json:"head,omitempty"`
	// The checks, ReviewRequests and AuthorTeams need filling only if Desk.Reads says so.
	ChecksPassed []string `json:"checks_passed,omitempty"`
	ChecksFailed []string `json:"checks_failed,omitempty"`
	// ChecksSkipped includes the neutral ones.
	ChecksSkipped []string `json:"checks_skipped,omitempty"`
	// ReviewRequests holds logins, and teams as org/slug.
	ReviewRequests []string `json:"review_requests,omitempty"`
	// AuthorTeams holds teams as org/slug.
	AuthorTeams []string `json:"author_teams,omitempty"`
	// Files holds every path touched, with both names of a rename. Rules run once for each, as file_path.
	Files        []string `json:"files,omitempty"`
	Additions    int      `json:"additions,omitempty"`
	Deletions    int      `json:"deletions,omitempty"`
	Ecosystem    string   `json:"ecosystem,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
	UpdateType   string   `json:"update_type,omitempty"`
	// Updates has one entry for each dependency that a bump moves.
	Updates []Update `json:"updates,omitempty"`
	// SecurityFix reports that the bump is the very fix that an advisory names.
	SecurityFix bool   `json:"security_fix,omitempty"`
	Environment string `json:"environment,omitempty"`

	Tool    string `json:"tool,omitempty"`
	Command string `json:"command,omitempty"`
	// Model is the model that the agent says it runs on.
	Model string `json:"model,omitempty"`
	// Effects names what the call does outside the checkout that is hard to take back.
	Effects  []string `json:"effects,omitempty"`
	ReadOnly bool     `json:"read_only,omitempty"`
	// RepoOnlyRead marks a call that has side effects, but only reads Repo, as a clone does.
	RepoOnlyRead bool `json:"repo_only_read,omitempty"`
	// IssuesOnly marks a call whose only side effect is on issues.
	IssuesOnly       bool `json:"issues_only,omitempty"`
	ReadsCredentials bool `json:"reads_credentials,omitempty"`
	// DirectPull marks a call that opens or merges a pull request without the desk.
	DirectPull bool `json:"direct_pull,omitempty"`
	// Agent is nil unless an agent asks.
	Agent *Agent `json:"agent,omitempty"`

	// Paused is the kill switch, and Held the hold label.
	Paused bool `json:"paused,omitempty"`
	Held   bool `json:"held,omitempty"`
	// Doubts send the request to an operator whatever the rules say: a fork, a foreign commit, a policy edit.
	Doubts []Finding `json:"doubts,omitempty"`
	// Scan is nil until the scanner has run.
	Scan *Scan `json:"scan,omitempty"`
}

// Update is one dependency that a bump moves.
type Update struct {
	Ecosystem  string `json:"ecosystem,omitempty"`
	Name       string `json:"name"`
	From       string `json:"from,omitempty"`
	To         string `json:"to,omitempty"`
	UpdateType string `json:"update_type,omitempty"`
	// Direct marks a dependency that a manifest names, and Development one that only development needs.
	Direct      bool `json:"direct,omitempty"`
	Development bool `json:"development,omitempty"`
}

// Agent is an agent's name and the limits that the server sets for it.
type Agent struct {
	Name string `json:"name"`
	Mode Mode   `json:"mode"`
	// Repos and DeniedTools are glob patterns. An agent with no Repos may name no repository.
	Repos       []string `json:"repos,omitempty"`
	DeniedTools []string `json:"denied_tools,omitempty"`
	// ReadRepos are glob patterns of further repositories, which it may read and not change.
	ReadRepos []string `json:"read_repos,omitempty"`
}

// Mode is the widest side effect that an agent may ask for.
type Mode string

// The modes, narrowest first.
const (
	ModeReadOnly       Mode = "read-only"
	ModeIssues         Mode = "issues"
	ModeIssuesAndPulls Mode = "issues-and-prs"
)

// Scan is the scanner's result. No findings is a green scan.
type Scan struct {
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is one objection to a request. Its message never holds a secret.
type Finding struct {
	Code    reason.Code `json:"code"`
	Message string      `json:"message"`
	// Deny refuses the request. Other findings send it to an operator.
	Deny bool   `json:"deny,omitempty"`
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
	// Effect is set when the finding is about one of Request.Effects.
	Effect string `json:"effect,omitempty"`
}
