package httpjson

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
)

func TestReadNamesWhatIsWrong(t *testing.T) {
	for body, want := range map[string]string{
		`{"id": "a", "extra": 1}`:    "",
		"\ufeff{\"id\": \"a\"}\r\n":  "",
		" \n":                        "the body is empty",
		`{"id": "a"} {"id": "b"}`:    "stops being JSON at byte 13",
		"id=a":                       "stops being JSON at byte 1",
		`{"id": 7}`:                  `"id" has the wrong type. Send a string`,
		`["a"]`:                      "Send a JSON object",
		strings.Repeat(" ", 1<<10+1): "limit of 1 KB. Send less in one call. reason=body_too_large",
	} {
		var into struct {
			ID string `json:"id"`
		}
		err := Read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), 1<<10, &into)
		if want == "" && (err != nil || into.ID != "a") || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.30q: got %+v and %v, want %q", body, into, err, want)
		}
	}
}

func TestFailShowsARefusalAndHidesAnyOtherCause(t *testing.T) {
	var logged bytes.Buffer
	log := slog.New(slog.NewTextHandler(&logged, nil))
	w := httptest.NewRecorder()
	Fail(w, log, fmt.Errorf("wrapped: %w", reason.RoleTooLow.Refuse("No.")))
	if w.Code != http.StatusForbidden || w.Body.String() != `{"error":"No. reason=role_too_low","reason":"role_too_low"}`+"\n" {
		t.Errorf("a refusal: %d %s", w.Code, w.Body)
	}
	w = httptest.NewRecorder()
	Fail(w, log, errors.New("disk full"))
	if w.Code != http.StatusServiceUnavailable || strings.Contains(w.Body.String(), "disk") || !strings.Contains(logged.String(), "disk full") {
		t.Errorf("another error: %d %s, log %s", w.Code, w.Body, &logged)
	}
}

func TestBearer(t *testing.T) {
	for header, want := range map[string]string{"Bearer abc": "abc", "bearer  abc ": "abc", "Bearer": "", "Basic abc": "", "abc": ""} {
		if got := Bearer(&http.Request{Header: http.Header{"Authorization": {header}}}); got != want {
			t.Errorf("%q gives %q, want %q", header, got, want)
		}
	}
}
