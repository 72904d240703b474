package api

import (
	"net/http"
	"time"

	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// longAnswer is how long a route that reads much of the audit may go without writing.
const longAnswer = 5 * time.Minute

func (a api) exportAudit(w http.ResponseWriter, r *http.Request) error {
	values, err := query(r)
	if err != nil {
		return err
	}
	since, err := view.Since(values.Get("since"), clock.Now())
	if err != nil {
		return err
	}
	filter := store.AuditFilter{Since: since, Repo: values.Get("repo"), Action: values.Get("action"), Approval: cleanID(values.Get("approval"))}
	httpjson.Headers(w, "application/x-ndjson")
	out := &stream{w: w}
	err = view.ExportAudit(a.DB.Reader(r.Context()), filter, out)
	if err != nil && out.begun {
		// The status has been sent. Breaking the connection keeps a part from passing for the whole.
		a.Log.Warn("the audit's export broke off", "error", err)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	return err
}

// stream lets an answer last for as long as it makes progress.
type stream struct {
	w     http.ResponseWriter
	begun bool
}

func (s *stream) Write(line []byte) (int, error) {
	s.begun = true
	allowTime(s.w)
	return s.w.Write(line)
}

func allowTime(w http.ResponseWriter) {
	// A writer that has no deadline to move needs none moved.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(longAnswer))
}

func (a api) verifyAudit(w http.ResponseWriter, r *http.Request) error {
	allowTime(w)
	result, err := view.VerifyAudit(a.DB.Reader(r.Context()))
	return ok(w, result, err)
}

func (a api) replay(w http.ResponseWriter, r *http.Request) error {
	var trial view.Trial
	if err := httpjson.Read(w, r, maxBody, &trial); err != nil {
		return err
	}
	allowTime(w)
	result, err := view.Replay(a.DB.Reader(r.Context()), a.Settings, trial)
	return ok(w, result, err)
}
