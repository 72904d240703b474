package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/text"
)

// MergeCall is one request to merge exactly one commit.
type MergeCall struct {
	SHA     string `json:"sha"`
	Method  string `json:"merge_method"`
	Title   string `json:"commit_title,omitempty"`
	Message string `json:"commit_message,omitempty"`
}

// Merge merges a pull request if its head is still the call's SHA, and returns the commit that landed.
func (r Repo) Merge(ctx context.Context, number int, call MergeCall) (string, error) {
	result, err := Call[github.PullRequestMergeResult](ctx, r, http.MethodPut, fmt.Sprintf("pulls/%d/merge", number), call)
	if err == nil && !result.GetMerged() {
		return "", errors.New("GitHub's answer does not confirm the merge")
	}
	return result.GetSHA(), err
}

type queueVariables struct {
	ID   string `json:"id"`
	Head string `json:"head,omitempty"`
}

// Enqueue puts a pull request in the merge queue if its head is still the given one.
func (r Repo) Enqueue(ctx context.Context, nodeID, head string) error {
	const mutation = `mutation Enqueue($id: ID!, $head: GitObjectID!) { enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }`
	_, err := Query[Nothing](ctx, r.Client, r.Installation, mutation, queueVariables{nodeID, head}, nil)
	if refusal, ok := errors.AsType[QueryError](err); ok && strings.Contains(refusal.Message, "already in the queue") {
		// An earlier call lost its answer, or a person was faster. The App must know of the entry, to take it out on a hold.
		return nil
	}
	return err
}

// Dequeue takes a pull request out of the merge queue.
func (r Repo) Dequeue(ctx context.Context, nodeID string) error {
	const mutation = `mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }`
	_, err := Query[Nothing](ctx, r.Client, r.Installation, mutation, queueVariables{ID: nodeID}, nil)
	return err
}

type created struct{ ID int64 }

// Approve submits the App's approving review of one commit, and returns its id.
func (r Repo) Approve(ctx context.Context, number int, head, body string) (int64, error) {
	review, err := Call[created](ctx, r, http.MethodPost, fmt.Sprintf("pulls/%d/reviews", number),
		github.PullRequestReviewRequest{CommitID: &head, Body: &body, Event: github.String("APPROVE")})
	return review.ID, err
}

// Dismiss withdraws a review.
func (r Repo) Dismiss(ctx context.Context, number int, review int64, message string) error {
	_, err := Call[Nothing](ctx, r, http.MethodPut, fmt.Sprintf("pulls/%d/reviews/%d/dismissals", number, review),
		github.PullRequestReviewDismissalRequest{Message: &message})
	return err
}

// UpdateBranch merges the base into a pull request whose head is still the given one.
func (r Repo) UpdateBranch(ctx context.Context, number int, head string) error {
	_, err := Call[Nothing](ctx, r, http.MethodPut, fmt.Sprintf("pulls/%d/update-branch", number), github.PullRequestBranchUpdateOptions{ExpectedHeadSHA: &head})
	if accepted := new(github.AcceptedError); errors.As(err, &accepted) {
		return nil
	}
	return err
}

// AddLabel puts a label on a pull request or issue.
func (r Repo) AddLabel(ctx context.Context, number int, label string) error {
	_, err := Call[[]Nothing](ctx, r, http.MethodPost, fmt.Sprintf("issues/%d/labels", number), struct {
		Labels []string `json:"labels"`
	}{[]string{label}})
	return err
}

// DeleteBranch deletes a branch.
func (r Repo) DeleteBranch(ctx context.Context, branch string) error {
	_, err := Call[Nothing](ctx, r, http.MethodDelete, "git/refs/heads/"+EscapePath(branch), nil)
	return err
}

// GitHub's limits on a check run. The summary's counts bytes.
const (
	maxSummary     = 65535
	maxTitle       = 250
	maxAnnotations = 50
)

type checkRun struct {
	Name       string                   `json:"name"`
	HeadSHA    string                   `json:"head_sha,omitempty"`
	Status     string                   `json:"status"`
	Conclusion string                   `json:"conclusion,omitempty"`
	DetailsURL string                   `json:"details_url,omitempty"`
	ExternalID string                   `json:"external_id,omitempty"`
	Output     github.CheckRunOutput    `json:"output"`
	Actions    []*github.CheckRunAction `json:"actions,omitempty"`
}

// WriteCheck updates the App's check run with an id, or with 0 creates one on a commit. It returns the run's id.
func (r Repo) WriteCheck(ctx context.Context, id int64, head string, report checks.Report) (int64, error) {
	run := checkRun{
		Name: checks.Name, Status: string(checks.InProgress), DetailsURL: report.DetailsURL, ExternalID: report.ExternalID,
		Output: github.CheckRunOutput{Title: github.String(text.Clip(report.Title, maxTitle)), Summary: github.String(text.Clip(report.Summary, maxSummary))},
	}
	if report.Conclusion != checks.InProgress {
		run.Status, run.Conclusion = "completed", string(report.Conclusion)
	}
	for _, button := range report.Buttons {
		label, description := button.Face()
		run.Actions = append(run.Actions, &github.CheckRunAction{Label: label, Description: description, Identifier: button.Identifier()})
	}
	for _, a := range report.Annotations[:min(len(report.Annotations), maxAnnotations)] {
		level, line := "warning", max(a.Line, 1)
		if a.Failure {
			level = "failure"
		}
		run.Output.Annotations = append(run.Output.Annotations,
			&github.CheckRunAnnotation{Path: &a.Path, StartLine: &line, EndLine: &line, AnnotationLevel: &level, Message: &a.Message})
	}
	method, path := http.MethodPatch, fmt.Sprintf("check-runs/%d", id)
	if id == 0 {
		method, path, run.HeadSHA = http.MethodPost, "check-runs", head
	}
	written, err := Call[created](ctx, r, method, path, run)
	return written.ID, err
}
