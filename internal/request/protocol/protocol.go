// Package protocol owns the bodies of the agents' API, which the server and the
// command line share. docs/openapi-agents.yaml describes them.
package protocol

import (
	"encoding/json"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
)

// The paths. A record's own is Requests, a slash and its id.
const (
	Requests = "/api/requests"
	Pulls    = "/api/requests/pulls"
)

// Request is what a caller wants to do.
type Request struct {
	// Kind is agent-tool when empty.
	Kind      string          `json:"kind,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Repo      string          `json:"repo,omitempty"`
	Target    string          `json:"target,omitempty"`
	Title     string          `json:"title,omitempty"`
	Rollback  string          `json:"rollback,omitempty"`
	Uses      int             `json:"uses,omitempty"`
	ExpiresIn string          `json:"expires_in,omitempty"`
	// Number is the issue that a plan-approval is about.
	Number int `json:"number,omitempty"`
	// Key is the caller's idempotency key.
	Key string `json:"key,omitempty"`
	// ReadOnly is believed only when it is false.
	ReadOnly *bool `json:"read_only,omitempty"`
	// Model names the model that asks. It is no part of what an approval binds.
	Model    string    `json:"model,omitempty"`
	Checkout *Checkout `json:"checkout,omitempty"`
}

// Checkout is where a tool call is made. Any of it may be left out.
type Checkout struct {
	// Root is its path on the caller's machine, and Dir the working directory, relative to Root if there is one.
	Root string `json:"root,omitempty"`
	Dir  string `json:"dir,omitempty"`
	// Branch is checked out, and Upstream is the branch that a bare `git push` writes to.
	Branch        string `json:"branch,omitempty"`
	Upstream      string `json:"upstream,omitempty"`
	DefaultBranch string `json:"default_branch,omitempty"`
}

// Claim repeats the request, so that the server works out the digest of what is about to be done.
type Claim struct {
	Request
	ReportWithin string `json:"report_within,omitempty"`
}

// The outcomes of a Report.
const (
	Done   = "done"
	Failed = "failed"
)

// Report is the outcome of one claim.
type Report struct {
	// Use is the record's "used" in the claim's answer.
	Use     int    `json:"use"`
	Outcome string `json:"outcome"`
	Note    string `json:"note,omitempty"`
}

// Next tells a caller what to do.
type Next string

// The next steps. Only Act permits the side effect.
const (
	Act      Next = "act"
	Wait     Next = "wait"
	ClaimIt  Next = "claim"
	AskAgain Next = "ask"
	Stop     Next = "stop"
)

// Answer says how a request stands.
type Answer struct {
	Next   Next        `json:"next"`
	Reason reason.Code `json:"reason"`
	// Message is one line that ends in the reason code.
	Message string       `json:"message"`
	Verdict desk.Verdict `json:"verdict"`
	// Approval is nil for an auto-approval and for a denial.
	Approval *view.Approval `json:"approval,omitempty"`
	// Pull is set once the App proposes a submitted head.
	Pull *Pull `json:"pull,omitempty"`
}

// Submission asks the App to propose the tip of a branch.
type Submission struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch"`
	Head   string `json:"head"`
	// Base is the default branch when empty.
	Base  string `json:"base,omitempty"`
	Title string `json:"title"`
	Body  string `json:"body,omitempty"`
	Draft bool   `json:"draft,omitempty"`
}

// Pull is the App's pull request.
type Pull struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Head   string `json:"head"`
	// Created is false when the pull request was open already.
	Created bool `json:"created"`
}
