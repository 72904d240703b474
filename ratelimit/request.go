package ratelimit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

var (
	// A repository, a label or a branch may itself be named graphql.
	repositoryPath = regexp.MustCompile(`/(repos|repositories|orgs|users)/`)
	tokenPath      = regexp.MustCompile(`/app/installations/\d+/access_tokens$`)
	contentPost    = regexp.MustCompile(`/(repos/[^/]+/[^/]+|repositories/\d+)/(pulls|issues|merges|releases|` +
		`(pulls|issues|commits)/[^/]+/(comments|comments/\d+/replies|reviews|reviews/\d+/events|requested_reviewers))$`)
	contentPut = regexp.MustCompile(`/pulls/\d+/merge(-async)?$`)

	contentMutations = []string{
		"mergePullRequest", "mergeBranch", "enqueuePullRequest", "enablePullRequestAutoMerge",
		"createPullRequest", "revertPullRequest", "createIssue", "addComment", "requestReviews",
		"addPullRequestReview", "submitPullRequestReview", "addPullRequestReviewComment",
		"addPullRequestReviewThread", "addPullRequestReviewThreadReply",
	}
)

// classify works out what a request costs. It returns the request to send,
// which is a copy if the body had to be read.
func classify(req *http.Request, installation int64) (*http.Request, tokens, error) {
	path := strings.TrimSuffix(req.URL.EscapedPath(), "/")
	switch {
	case strings.HasSuffix(path, "/graphql") && !repositoryPath.MatchString(path):
		return classifyGraphQL(req)
	case req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead:
		return req, tokens{rest: 1}, nil
	case tokenPath.MatchString(path):
		if installation != 0 {
			return req, tokens{}, nil // the App pays, and the response's headers describe its budget
		}
		return req, tokens{rest: 1}, nil
	case req.Method == http.MethodPost && contentPost.MatchString(path),
		req.Method == http.MethodPut && contentPut.MatchString(path):
		return req, tokens{rest: 1, writes: 1, content: 1}, nil
	}
	return req, tokens{rest: 1, writes: 1}, nil
}

func classifyGraphQL(req *http.Request) (*http.Request, tokens, error) {
	if req.Body == nil {
		return req, tokens{graphql: 1}, nil
	}
	body, err := io.ReadAll(req.Body)
	req.Body.Close()
	if err != nil {
		return nil, tokens{}, fmt.Errorf("read the GraphQL request: %w", err)
	}
	req = req.WithContext(req.Context())
	req.Body = io.NopCloser(bytes.NewReader(body))
	return req, graphQLCost(body), nil
}

// graphQLCost takes what it cannot read for the dearest kind of mutation.
func graphQLCost(body []byte) tokens {
	cost := tokens{graphql: 1}
	if !bytes.Contains(body, []byte("mutation")) {
		return cost
	}
	dearest := tokens{graphql: 1, writes: 1, content: 1}
	var payload struct {
		Query string `json:"query"`
	}
	if json.Unmarshal(body, &payload) != nil {
		return dearest
	}
	document, err := parser.ParseQuery(&ast.Source{Input: payload.Query})
	if err != nil {
		return dearest
	}
	for _, operation := range document.Operations {
		if operation.Operation != ast.Mutation {
			continue
		}
		cost[writes] = 1
		for _, selection := range operation.SelectionSet {
			if field, ok := selection.(*ast.Field); !ok || slices.Contains(contentMutations, field.Name) {
				return dearest
			}
		}
	}
	return cost
}
