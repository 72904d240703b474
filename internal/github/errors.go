package github

import (
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"

	"github.com/approvebot/approvebot/ratelimit"
)

// ErrGone means that GitHub does not show the App this repository under its name.
var ErrGone = errors.New("GitHub does not show this to the App")

// ErrNoPull means that the repository is there and the pull request is not.
var ErrNoPull = errors.New("GitHub has no such pull request")

// WaitUntil reports whether err is a rate limit, and when to try again.
func WaitUntil(err error) (time.Time, bool) {
	var wait *ratelimit.WaitError
	var exhausted *github.RateLimitError
	switch {
	case errors.As(err, &wait):
		return wait.Until, true
	case errors.As(err, &exhausted):
		// go-github holds requests back by itself once it has seen the budget at zero.
		return exhausted.Rate.Reset.Add(time.Second), true
	}
	return time.Time{}, false
}

// Refusal is an answer from GitHub that says no, and proves that nothing was done.
type Refusal struct {
	Status  int
	Message string
}

// Refused returns the refusal in err, or nil. An expired token and a timeout are not refusals.
func Refused(err error) *Refusal {
	var rest *github.ErrorResponse
	if errors.As(err, &rest) && rest.Response != nil {
		status := rest.Response.StatusCode
		if status/100 != 4 || status == http.StatusUnauthorized || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
			return nil
		}
		refusal := &Refusal{status, rest.Message}
		for _, detail := range rest.Errors {
			refusal.Message += " " + detail.Message
		}
		return refusal
	}
	var query QueryError
	if errors.As(err, &query) {
		switch query.Type {
		case "FORBIDDEN":
			return &Refusal{http.StatusForbidden, query.Message}
		case "UNPROCESSABLE":
			return &Refusal{http.StatusMethodNotAllowed, query.Message}
		}
	}
	return nil
}

// NotFound reports whether GitHub answered 404.
func NotFound(err error) bool {
	refusal := Refused(err)
	return refusal != nil && refusal.Status == http.StatusNotFound
}

// Answered reports whether GitHub sent an answer to a failed call, and so is done with it.
func Answered(err error) bool {
	var rest *github.ErrorResponse
	return errors.As(err, &rest)
}

// NotDone reports whether a failed call provably had no effect.
func NotDone(err error) bool {
	var token *ghinstallation.HTTPError
	var dial *net.OpError
	var rest *github.ErrorResponse
	_, limited := WaitUntil(err)
	return limited || errors.As(err, &token) || errors.As(err, &dial) && dial.Op == "dial" ||
		errors.As(err, &rest) && rest.Response != nil && rest.Response.StatusCode == http.StatusUnauthorized || Refused(err) != nil
}
