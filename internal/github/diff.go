package github

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/google/go-github/v62/github"

	"github.com/approvebot/approvebot/internal/change/diff"
)

// compareCap is where the compare API stops listing files, without saying so.
const compareCap = 300

// ErrTooLarge means that a file is over the size that the caller would read.
var ErrTooLarge = errors.New("the file is too large")

// Compare reads the change from the merge base of two commits to the second.
// A diff that GitHub will not produce comes back truncated, not as an error.
func (r Repo) Compare(ctx context.Context, base, head string) (diff.Diff, error) {
	comparison, err := Call[github.CommitsComparison](ctx, r, http.MethodGet, "compare/"+url.PathEscape(base)+"..."+url.PathEscape(head), nil)
	if refusal := Refused(err); refusal != nil && (refusal.Status == http.StatusUnprocessableEntity || refusal.Status == http.StatusNotAcceptable) {
		return diff.Diff{Truncated: true}, nil
	}
	if err != nil {
		return diff.Diff{}, err
	}
	change := diff.Diff{MergeBase: comparison.GetMergeBaseCommit().GetSHA(), Truncated: len(comparison.Files) >= compareCap}
	for _, f := range comparison.Files {
		change.Files = append(change.Files, diff.File{
			Path: f.GetFilename(), PreviousPath: f.GetPreviousFilename(), Status: f.GetStatus(),
			Patch: f.GetPatch(), BlobSHA: f.GetSHA(), Additions: f.GetAdditions(), Deletions: f.GetDeletions(),
		})
	}
	return change, nil
}

// File reads a file at a commit.
func (r Repo) File(ctx context.Context, path, sha string, limit int64) ([]byte, error) {
	rest, err := r.REST(r.Installation)
	if err != nil {
		return nil, err
	}
	request, err := rest.NewRequest(http.MethodGet, r.path("contents/"+EscapePath(path)+"?ref="+url.QueryEscape(sha)), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/vnd.github.raw+json")
	response, err := rest.BareDo(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.ContentLength > limit {
		return nil, ErrTooLarge
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(content)) > limit {
		return nil, ErrTooLarge
	}
	return content, err
}
