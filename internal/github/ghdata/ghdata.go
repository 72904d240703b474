// Package ghdata holds GitHub's answers as plain values, for code that must not import a client.
package ghdata

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
)

// Pull is a pull request, its policy and its base's protection, as one query saw them.
type Pull struct {
	Surface
	NodeID               string
	Number               int
	URL, Body            string
	Open, Merged         bool
	MergeCommit          string
	CreatedAt            time.Time
	Author, Editor       Actor
	Fork                 bool
	Branch, Head         string
	Base, BaseTip        string
	Additions, Deletions int

	// Paths holds the first hundred. It lacks a rename's old name.
	Paths              []string
	MorePaths, Renames bool
	Commits            []Commit
	MoreCommits        bool
	// Truncated names lists that matter and were too long to read.
	Truncated []string

	// MergeState and BaseCI are GitHub's words.
	Conflicts, Computing bool
	MergeState           string
	BaseCI               string
	HasQueue             bool
	// Beneath reports that other pull requests of its stack would merge with it.
	Beneath    bool
	Protection Protection

	Archived bool
	// Policy is the repository's own file, and Shared that of the owner's .github repository.
	Policy, Shared PolicyFile
	// SharedErr says why Shared could not be read.
	SharedErr error `json:"-"`

	// PageSize is how many checks each page was asked for.
	PageSize int
	Next     Cursors
}

// Cursors say where the further pages of a pull request's lists begin.
type Cursors struct{ Results, Commits, Paths string }

// Surface is the part of a pull request that can change without its head.
type Surface struct {
	Draft, InQueue bool
	Title          string
	UpdatedAt      time.Time
	ReviewDecision string
	Labels         []string
	Reviews        []Review
	Results        []checks.Result
	// MoreResults is set while Results holds only the first page.
	MoreResults bool
}

// Review is a reviewer's standing opinion. Its commit is left out, since GitHub can move that.
type Review struct {
	ID      int64
	Author  string
	State   string
	CanPush bool
}

// The opinions that matter.
const (
	ReviewApproved         = "APPROVED"
	ReviewChangesRequested = "CHANGES_REQUESTED"
	ReviewDismissed        = "DISMISSED"
)

// Commit is one commit of a pull request.
type Commit struct {
	SHA, Message string
	At           time.Time
	// Author and Committer are logins, and empty when GitHub knows no account for the address.
	Author, Committer string
	Address           string `json:"-"`
	SignedByGitHub    bool
}

// Actor is a user or a bot.
type Actor struct {
	Type string `json:"__typename"`
	Name string `json:"login"`
}

// IsBot goes by the account's type, which no user can choose.
func (a Actor) IsBot() bool { return a.Type == "Bot" }

// Login ends in "[bot]" for a bot, which GraphQL leaves out. It is empty for a deleted account.
func (a Actor) Login() string {
	if a.IsBot() {
		return strings.TrimSuffix(a.Name, "[bot]") + "[bot]"
	}
	return a.Name
}

// Protection is what classic protection and rulesets demand together.
type Protection struct {
	Required []checks.Requirement
	// Hidden are required checks that only the branch's own record shows.
	Hidden  []checks.Requirement
	Reviews int
	// Methods are those that both the repository and the branch allow.
	Methods []string
}

// Digest changes with the checks and reviews that are required.
func (p Protection) Digest() string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, p.Required, p.Reviews)))
}

// PolicyFile is a repository's own policy as last read. Path is empty when it has none.
type PolicyFile struct {
	Branch string `json:"branch,omitempty"`
	Path   string `json:"path,omitempty"`
	// Version changes whenever the file does.
	Version string `json:"version,omitempty"`
	Text    string `json:"text,omitempty"`
	// Problem says why there is a file and no text.
	Problem string `json:"problem,omitempty"`
	// Commit is the branch's tip in the read that this came from.
	Commit string `json:"-"`
}

// Same reports whether two reads found the same file.
func (f PolicyFile) Same(other PolicyFile) bool {
	f.Commit = other.Commit
	return f == other
}

// Landed is a commit of a base branch.
type Landed struct {
	SHA, Message string
	// Results is filled by BaseCI alone.
	Results []checks.Result
}

// BaseWindow is how many commits of a base are looked at.
const BaseWindow = 50

// Refusal is an answer from GitHub that says no, and proves that nothing was done.
type Refusal struct {
	Status  int
	Message string
}

// LongestCall is a little over the ten seconds after which GitHub gives up on a request.
const LongestCall = 11 * time.Second

// SharedRepo is the repository that holds an owner's policy.
const SharedRepo = ".github"

// Checks are all the checks that must pass.
func (p Protection) Checks() []checks.Requirement { return slices.Concat(p.Required, p.Hidden) }
