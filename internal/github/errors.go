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
	if wait, ok := errors.AsType[*ratelimit.WaitError](err); ok {
		return wait.Until, true
	}
	// go-github holds requests back by itself once it has seen the budget at zero.
	if exhausted, ok := errors.AsType[*github.RateLimitError](err); ok {
		return exhausted.Rate.Reset.Add(time.Second), true
	}
	return time.Time{}, false
}

// Refused returns the refusal in err, or nil. An expired token and a timeout are not refusals.
func Refused(err error) *Refusal {
	if rest, ok := errors.AsType[*github.ErrorResponse](err); ok && rest.Response != nil {
		status := rest.Response.StatusCode
		if status/100 != 4 || status == http.StatusUnauthorized || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
			return nil
		}
		refusal := &Refusal{Status: status, Message: rest.Message}
		for _, detail := range rest.Errors {
			refusal.Message += " " + detail.Message
		}
		return refusal
	}
	switch query, _ := errors.AsType[QueryError](err); query.Type {
	case "FORBIDDEN":
		return &Refusal{Status: http.StatusForbidden, Message: query.Message}
	case "UNPROCESSABLE":
		return &Refusal{Status: http.StatusMethodNotAllowed, Message: query.Message}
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
	_, limited := WaitUntil(err)
	_, noToken := errors.AsType[*ghinstallation.HTTPError](err)
	network, _ := errors.AsType[*net.OpError](err)
	rest, _ := errors.AsType[*github.ErrorResponse](err)
	return limited || noToken || network != nil && network.Op == "dial" ||
		rest != nil && rest.Response != nil && rest.Response.StatusCode == http.StatusUnauthorized || Refused(err) != nil
}
