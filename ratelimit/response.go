package ratelimit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// An outcome is what a response says about the limits. A request that got no
// response has the zero outcome.
type outcome struct {
	sent      instant
	took      time.Duration
	succeeded bool
	quota     quota
	// otherQuota marks headers that describe a budget not kept here, such as search.
	otherQuota bool
	// limited means that a limit was hit, and refused that GitHub therefore did nothing.
	limited, refused bool
	retryAfter       time.Duration
}

// A quota is the X-RateLimit headers. Its limit is 0 if they are absent or unreadable.
type quota struct {
	limit, remaining int
	// window is the reset by GitHub's clock, and reset the same moment by ours.
	window, reset instant
}

// maxPeek is more than any refusal's body. Longer ones stream through unread.
const maxPeek = 64 << 10

var limitMessage = regexp.MustCompile(`(?i)secondary rate limit|rate limit (already )?exceeded|abuse detection`)

// inspect reads a response and leaves its body as it was. On an error the body is closed.
func inspect(resp *http.Response, cost tokens, sent, now instant) (outcome, error) {
	ahead := clockAhead(resp.Header, sent, now)
	o := outcome{took: now - sent, succeeded: resp.StatusCode < http.StatusBadRequest, retryAfter: retryAfter(resp.Header, now-ahead)}
	switch resp.Header.Get("X-RateLimit-Resource") {
	case "", "core", "graphql":
		o.quota = readQuota(resp.Header, ahead)
	default:
		o.otherQuota = true
	}
	forbidden := resp.StatusCode == http.StatusForbidden
	switch {
	case resp.StatusCode == http.StatusTooManyRequests,
		forbidden && (o.retryAfter > 0 || resp.Header.Get("X-RateLimit-Remaining") == "0"):
		o.limited, o.refused = true, true
	case forbidden, resp.StatusCode == http.StatusOK && cost[graphql] > 0:
		body, err := peek(resp)
		if err != nil {
			return o, err
		}
		if forbidden {
			o.limited = limitMessage.Match(body)
			o.refused = o.limited
		} else {
			var hasData bool
			o.limited, hasData = graphQLLimit(body)
			// Part of a mutation may have run, and then the caller must see the answer.
			o.refused = o.limited && (!hasData || cost[writes] == 0)
		}
	}
	return o, nil
}

func peek(resp *http.Response) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(resp.Body, maxPeek))
	if err != nil {
		resp.Body.Close()
		return nil, fmt.Errorf("read GitHub's response: %w", err)
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), resp.Body), resp.Body}
	return head, nil
}

type graphQLError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func graphQLLimit(body []byte) (limited, hasData bool) {
	var answer struct {
		Data   map[string]json.RawMessage `json:"data"`
		Errors []graphQLError             `json:"errors"`
	}
	if !bytes.Contains(body, []byte(`"errors"`)) || json.Unmarshal(body, &answer) != nil {
		return false, false
	}
	for _, field := range answer.Data {
		hasData = hasData || string(field) != "null"
	}
	return slices.ContainsFunc(answer.Errors, func(e graphQLError) bool {
		// The other types quote names that users chose, such as a required check's.
		byMessage := e.Type == "" || e.Type == "FORBIDDEN"
		return e.Type == "RATE_LIMITED" || e.Type == "RATE_LIMIT" || byMessage && limitMessage.MatchString(e.Message)
	}), hasData
}

// clockAhead is how far our clock is ahead of GitHub's, at most. It is 0 if the
// Date header, which has whole seconds, could have come from our own clock.
func clockAhead(h http.Header, sent, now instant) time.Duration {
	date, err := http.ParseTime(h.Get("Date"))
	ahead := timeOf(now).Sub(date)
	// GitHub refuses the App's JWT from a clock that is even minutes off, so more is a wrong header.
	if err != nil || ahead.Abs() > time.Hour || ahead >= 0 && ahead < now-sent+time.Second {
		return 0
	}
	return ahead
}

func readQuota(h http.Header, ahead time.Duration) quota {
	limit, limitErr := strconv.ParseUint(h.Get("X-RateLimit-Limit"), 10, 29)
	remaining, remainingErr := strconv.ParseUint(h.Get("X-RateLimit-Remaining"), 10, 29)
	reset, resetErr := strconv.ParseUint(h.Get("X-RateLimit-Reset"), 10, 33)
	if limitErr != nil || remainingErr != nil || resetErr != nil {
		return quota{}
	}
	window := instant(reset) * time.Second
	return quota{int(limit), int(min(remaining, limit)), window, window + ahead}
}

// retryAfter is 0 without the header, else between a second and an hour, the longest of GitHub's windows.
func retryAfter(h http.Header, now instant) time.Duration {
	value := h.Get("Retry-After")
	if value == "" {
		return 0
	}
	var wait time.Duration
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(value); err == nil {
		wait = date.Sub(timeOf(now))
	} else {
		return 0
	}
	return min(max(wait, time.Second), time.Hour)
}
