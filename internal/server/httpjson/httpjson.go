// Package httpjson owns how the server's routes read and write JSON, and how an error becomes an answer.
package httpjson

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/approvebot/approvebot/internal/reason"
)

// Problem is the body of every error.
type Problem struct {
	// Error is one line that ends in the reason code.
	Error  string      `json:"error"`
	Reason reason.Code `json:"reason"`
}

// Write answers with v.
func Write[T any](w http.ResponseWriter, status int, v T) {
	Headers(w, "application/json")
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="approvebot"`)
	}
	w.WriteHeader(status)
	// The answers' types always encode, so an error means that the caller has gone.
	_ = json.NewEncoder(w).Encode(v)
}

// Headers marks an answer as data that must be neither cached nor taken for a page.
func Headers(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

// Read decodes a body of one JSON value and at most limit bytes, whatever its Content-Type.
// Unknown fields are ignored. The error is a *reason.Refusal that repeats nothing of the body.
func Read[T any](w http.ResponseWriter, r *http.Request, limit int64, into *T) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return reason.BodyTooLarge.Refuse("Nothing was done: the body is over the limit of %d KB. Send less in one call.", limit>>10)
	} else if err != nil {
		return reason.InvalidRequest.Refuse("Nothing was done: the body broke off. Send it again.")
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(bytes.TrimSpace(body)) == 0 {
		return reason.InvalidRequest.Refuse("Nothing was done: the body is empty. Send a JSON object.")
	}
	err = json.Unmarshal(body, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return reason.InvalidRequest.Refuse("Nothing was done: the body stops being JSON at byte %d. Send one JSON object.", syntax.Offset)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return reason.InvalidRequest.Refuse("Nothing was done: %q has the wrong type. Send %s there.", wrong.Field, jsonName(wrong.Type))
	}
	if err != nil {
		return reason.InvalidRequest.Refuse("Nothing was done: the body does not have the shape that this route takes. Send a JSON object as the API's reference describes.")
	}
	return nil
}

func jsonName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a number"
	}
}

// Status is the HTTP status of an error. A refusal that is not about the call or the caller is a conflict with how things stand.
func Status(err error) int {
	refusal, ok := errors.AsType[*reason.Refusal](err)
	if !ok {
		return http.StatusServiceUnavailable
	}
	switch refusal.Code {
	case reason.InvalidRequest, reason.ArgumentsInvalid, reason.PolicyInvalid:
		return http.StatusBadRequest
	case reason.Unauthorized:
		return http.StatusUnauthorized
	case reason.RoleTooLow, reason.NotInTeam, reason.SelfApproval, reason.OwnerOnly,
		reason.RepoNotAllowed, reason.ToolDenied, reason.AgentMode, reason.CredentialRead, reason.DirectPull:
		return http.StatusForbidden
	case reason.UnknownApproval, reason.UnknownRepo:
		return http.StatusNotFound
	case reason.TooMany, reason.BodyTooLarge, reason.ArgumentsTooLarge:
		return http.StatusRequestEntityTooLarge
	case reason.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusConflict
	}
}

// Describe is an error as the caller may see it. The cause of one that is no refusal goes only to the log.
func Describe(log *slog.Logger, err error) Problem {
	refusal, ok := errors.AsType[*reason.Refusal](err)
	if !ok {
		if !errors.Is(err, context.Canceled) {
			log.Error("call failed", "error", err)
		}
		refusal = reason.Unavailable.Refuse("The call did not finish: the database or GitHub did not answer. Try again, and see the server's log for the cause.")
	}
	return Problem{refusal.Error(), refusal.Code}
}

// Fail answers with an error.
func Fail(w http.ResponseWriter, log *slog.Logger, err error) {
	Write(w, Status(err), Describe(log, err))
}

// Bearer returns the request's bearer token, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
