package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/approvebot/approvebot/internal/state/stored"
)

// The calls that only doctor and its self-test make.

// Find looks a repository up by name, and returns it with its default branch. It fails with a 404 where the App is not installed.
func (c *Client) Find(ctx context.Context, fullName string) (repo Repo, defaultBranch string, err error) {
	owner, name, _ := strings.Cut(fullName, "/")
	path := "repos/" + url.PathEscape(owner) + "/" + url.PathEscape(name)
	installation, _, err := send[struct{ ID int64 }](ctx, c, 0, http.MethodGet, path+"/installation", nil)
	if err != nil {
		return Repo{}, "", err
	}
	found, _, err := send[struct {
		ID            int64
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
		Archived      bool
	}](ctx, c, installation.ID, http.MethodGet, path, nil)
	return c.In(stored.Repo{ID: found.ID, Installation: installation.ID, Name: found.FullName, Active: !found.Archived}), found.DefaultBranch, err
}

// Sample is a pull request to try reads on.
type Sample struct {
	Number     int
	Head, Base struct{ SHA string }
	User       struct{ Login string }
}

// Samples lists the newest open pull requests, or else the newest closed one.
func (r Repo) Samples(ctx context.Context, most int) ([]Sample, error) {
	samples, err := Call[[]Sample](ctx, r, http.MethodGet, fmt.Sprintf("pulls?state=open&per_page=%d", most), nil)
	if err != nil || len(samples) > 0 {
		return samples, err
	}
	return Call[[]Sample](ctx, r, http.MethodGet, "pulls?state=closed&per_page=1", nil)
}

// TryPages runs the queries for further pages, which only a large pull request would need.
func (r Repo) TryPages(ctx context.Context, p *Pull) error {
	var failures []error
	for _, query := range []string{resultsPage(ChecksPerPage), commitsPage, pathsPage} {
		_, err := r.page(ctx, p, query, "")
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// ScratchTip returns the commit at the tip of a branch.
func (r Repo) ScratchTip(ctx context.Context, branch string) (string, error) {
	ref, err := Call[struct{ Object struct{ SHA string } }](ctx, r, http.MethodGet, "git/ref/heads/"+EscapePath(branch), nil)
	return ref.Object.SHA, err
}

// ScratchBranch makes a new branch at a commit.
func (r Repo) ScratchBranch(ctx context.Context, branch, commit string) error {
	_, err := Call[Nothing](ctx, r, http.MethodPost, "git/refs", struct {
		Ref string `json:"ref"`
		SHA string `json:"sha"`
	}{"refs/heads/" + branch, commit})
	return err
}

// ScratchCommit adds a new file to a branch, and returns the commit.
func (r Repo) ScratchCommit(ctx context.Context, branch, path, message string) (string, error) {
	written, err := Call[struct{ Commit struct{ SHA string } }](ctx, r, http.MethodPut, "contents/"+EscapePath(path), struct {
		Branch  string `json:"branch"`
		Message string `json:"message"`
		Content []byte `json:"content"`
	}{branch, message, []byte(message + "\n")})
	return written.Commit.SHA, err
}

// ScratchPull opens a pull request, and returns its number.
func (r Repo) ScratchPull(ctx context.Context, head, base, title, body string) (int, error) {
	opened, err := Call[Sample](ctx, r, http.MethodPost, "pulls", struct {
		Head  string `json:"head"`
		Base  string `json:"base"`
		Title string `json:"title"`
		Body  string `json:"body"`
	}{head, base, title, body})
	return opened.Number, err
}

// CloseScratchPull closes a pull request.
func (r Repo) CloseScratchPull(ctx context.Context, number int) error {
	_, err := Call[Nothing](ctx, r, http.MethodPatch, fmt.Sprintf("pulls/%d", number), struct {
		State string `json:"state"`
	}{"closed"})
	return err
}
