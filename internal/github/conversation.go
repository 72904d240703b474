package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

type comment struct {
	Body string `json:"body"`
}

// Comment comments on a pull request or issue.
func (r Repo) Comment(ctx context.Context, number int, body string) error {
	_, err := Call[Nothing](ctx, r, http.MethodPost, fmt.Sprintf("issues/%d/comments", number), comment{body})
	return err
}

// HasComment reports whether one of the first hundred comments since a time holds the marker.
func (r Repo) HasComment(ctx context.Context, number int, since time.Time, marker string) (bool, error) {
	comments, err := Call[[]comment](ctx, r, http.MethodGet, fmt.Sprintf("issues/%d/comments?per_page=100&since=%s", number, since.UTC().Format(time.RFC3339)), nil)
	return slices.ContainsFunc(comments, func(c comment) bool { return strings.Contains(c.Body, marker) }), err
}

// AddLabels puts labels on a pull request or issue, in one request.
func (r Repo) AddLabels(ctx context.Context, number int, labels []string) error {
	_, err := Call[[]Nothing](ctx, r, http.MethodPost, fmt.Sprintf("issues/%d/labels", number), struct {
		Labels []string `json:"labels"`
	}{labels})
	return err
}

// RequestReview asks people, and teams by their slugs, to review a pull request.
func (r Repo) RequestReview(ctx context.Context, number int, logins, slugs []string) error {
	_, err := Call[Nothing](ctx, r, http.MethodPost, fmt.Sprintf("pulls/%d/requested_reviewers", number), struct {
		Reviewers []string `json:"reviewers,omitempty"`
		Teams     []string `json:"team_reviewers,omitempty"`
	}{logins, slugs})
	return err
}

// ReviewRequests lists the logins, and teams as org/slug, whose review is requested and not yet given.
func (r Repo) ReviewRequests(ctx context.Context, number int) (requested []string, err error) {
	open, err := Call[struct {
		Users []struct{ Login string }
		Teams []struct{ Slug string }
	}](ctx, r, http.MethodGet, fmt.Sprintf("pulls/%d/requested_reviewers", number), nil)
	for _, user := range open.Users {
		requested = append(requested, user.Login)
	}
	for _, team := range open.Teams {
		requested = append(requested, r.owner+"/"+team.Slug)
	}
	return requested, err
}
