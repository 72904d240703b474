package github

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

type fieldErrorsKey struct{}

// FieldErrors runs reads and returns every error in GitHub's GraphQL answers to them.
// The reads themselves report only the first, and none that they can do without.
func FieldErrors(ctx context.Context, reads func(context.Context) error) (found []QueryError, err error) {
	err = reads(context.WithValue(ctx, fieldErrorsKey{}, &found))
	return found, err
}

func noteFieldErrors(next http.RoundTripper) roundTripper {
	return func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		found, wanted := request.Context().Value(fieldErrorsKey{}).(*[]QueryError)
		if err != nil || !wanted || request.Method != http.MethodPost {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return nil, err
		}
		var answer struct{ Errors []QueryError }
		if json.Unmarshal(body, &answer) == nil {
			*found = append(*found, answer.Errors...)
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
}

// Field names where the error lies, without positions in lists. It is empty for an error of the whole query.
func (e QueryError) Field() string {
	var names []string
	for _, step := range e.Path {
		if name := ""; json.Unmarshal(step, &name) == nil {
			names = append(names, name)
		}
	}
	return strings.Join(names, ".")
}

// Expected reports whether the error only says that a policy file or the owner's .github repository is absent.
func (e QueryError) Expected() bool {
	return e.Missing() && (e.Under("yml") || e.Under("yaml") || e.Under("shared"))
}
