package github

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/google/go-github/v62/github"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
)

const (
	// compareCap is where the compare API stops listing files, without saying so.
	compareCap = 300
	// Lock files that come without a patch are read whole, within these bounds.
	maxLockFile  = 20 << 20
	maxLockFiles = 10
)

// ErrTooLarge means that a file is over the size that the caller would read.
var ErrTooLarge = errors.New("the file is too large")

// largeReads bounds the memory that whole lock files take at once.
var largeReads = make(chan struct{}, 1)

// Diff reads the change from the merge base of two commits to the second.
// A diff that GitHub will not produce comes back truncated, not as an error.
func (r Repo) Diff(ctx context.Context, base, head string) (diff.Diff, error) {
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

// Compare is Diff with the patches of large lock files.
func (r Repo) Compare(ctx context.Context, base, head string) (diff.Diff, error) {
	change, err := r.Diff(ctx, base, head)
	wholeReads := 0
	for i, file := range change.Files {
		if err == nil && !file.Whole() && bump.IsLockFile(file.Path) && wholeReads < maxLockFiles {
			wholeReads++
			change.Files[i], err = r.withContents(ctx, file, cmp.Or(change.MergeBase, base), head)
		}
	}
	return change, err
}

// withContents leaves a file that cannot be had without a patch, which the scan reports.
func (r Repo) withContents(ctx context.Context, file diff.File, base, head string) (diff.File, error) {
	select {
	case largeReads <- struct{}{}:
		defer func() { <-largeReads }()
	case <-ctx.Done():
		return file, ctx.Err()
	}
	var before []byte
	after, err := r.File(ctx, file.Path, head, maxLockFile)
	if err == nil && file.Status != "added" {
		before, err = r.File(ctx, cmp.Or(file.PreviousPath, file.Path), base, maxLockFile)
	}
	switch {
	case errors.Is(err, ErrTooLarge), Refused(err) != nil:
		return file, nil
	case err != nil:
		return file, err
	}
	return file.WithContents(before, after), nil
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
	content, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(content)) > limit {
		return nil, ErrTooLarge
	}
	return content, err
}
