package github

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// QueryError is one entry of a GraphQL answer's errors. An answer can hold data beside them.
type QueryError struct {
	Type    string            `json:"type"`
	Message string            `json:"message"`
	Path    []json.RawMessage `json:"path"`
}

func (e QueryError) Error() string { return "GitHub's GraphQL API: " + e.Message }

// Under reports whether the error lies at or below a field or alias.
func (e QueryError) Under(field string) bool {
	return slices.ContainsFunc(e.Path, func(step json.RawMessage) bool { return string(step) == `"`+field+`"` })
}

// Missing reports whether the error only says that something does not exist.
func (e QueryError) Missing() bool { return e.Type == "NOT_FOUND" }

// Query runs a query or mutation as an installation. It fails on the first error that
// tolerate does not accept, since a partial answer must never pass for a whole one.
func Query[Data, Variables any](ctx context.Context, c *Client, installation int64, query string, variables Variables, tolerate func(QueryError) bool) (*Data, error) {
	rest, err := c.REST(installation)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(struct {
		Query     string    `json:"query"`
		Variables Variables `json:"variables"`
	}{query, variables})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.settings.GraphQLURL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", rest.UserAgent)
	response, err := rest.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GitHub's GraphQL API answered %s", response.Status)
	}
	var answer struct {
		Data   *Data        `json:"data"`
		Errors []QueryError `json:"errors"`
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, fmt.Errorf("reading GitHub's GraphQL answer: %w", err)
	}
	for _, problem := range answer.Errors {
		if answer.Data == nil || tolerate == nil || !tolerate(problem) {
			return nil, problem
		}
	}
	if answer.Data == nil {
		return nil, QueryError{Message: "the answer is empty"}
	}
	return answer.Data, nil
}

// compact spares every request the indentation of a query's source.
func compact(query string) string { return strings.Join(strings.Fields(query), " ") }

type connection[Node any] struct {
	TotalCount int
	PageInfo   struct {
		HasNextPage            bool
		StartCursor, EndCursor string
	}
	Nodes []Node
}

// maxPages bounds every walk over a list.
const maxPages = 50
