package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

// receipt is what came of a form. It is stored and shown at an address of its own, so that reloading
// and going back send nothing again. Its page offers no other action, for a second click to land on.
type receipt struct {
	Title   string          `json:"title"`
	Text    string          `json:"text,omitempty"`
	Refusal *reason.Refusal `json:"refusal,omitempty"`
	Records []answered      `json:"records,omitempty"`
	Lines   []receiptLine   `json:"lines,omitempty"`
	// Back is the page that the form was on.
	Back string `json:"back"`
	// Again is the same form, to be confirmed or tried again.
	Again *resend `json:"again,omitempty"`
}

// receiptLine is a result that concerns no record.
type receiptLine struct {
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
	Text string `json:"text"`
}

type resend struct {
	Path   string     `json:"path"`
	Fields url.Values `json:"fields"`
	Label  string     `json:"label"`
	// Confirms marks a form that has not been acted on.
	Confirms bool `json:"confirms,omitempty"`
}

type receiptPage struct {
	frame
	Receipt *receipt
	// Refused and Decided have one result for each of the receipt's records between them.
	Refused, Decided []result
}

// form handles a post that changes something. The handler must give the same result when it is sent twice.
func (s *site) form(handle func(*visit) (receipt, error)) http.Handler {
	return s.private(func(v *visit) error {
		if !v.viewer.Owner && v.roles.refusedTooOften(v.viewer.Login) {
			return reason.RateLimited.Refuse("Nothing was changed: you have tried too many things that your role does not allow. Try again later.")
		}
		// A second click or a closed tab must not leave a form half done.
		v.r = v.r.WithContext(context.WithoutCancel(v.r.Context()))
		v.q = v.DB.Reader(v.r.Context())
		v.reader = view.NewReader(v.q, v.Policies)
		done, err := handle(v)
		if err != nil {
			done = receipt{Title: "Nothing was changed", Refusal: v.refusal(err)}
		}
		if done.Back = v.cameFrom(); done.failed() {
			done.Again = v.resend("Try again")
		}
		key := strings.ToLower(rand.Text())
		if err := v.DB.Write(v.r.Context(), func(tx *store.Tx) error { return state.SaveReceipt(tx, key, v.viewer.person(), done) }); err != nil {
			v.Log.Error("a form's result could not be stored", "error", err)
			return v.receiptPage(&done)
		}
		return v.redirect("/results/" + key)
	})
}

// failed reports whether GitHub or the database let any part of the form down.
func (r receipt) failed() bool {
	for _, a := range append(r.Records, answered{Refusal: r.Refusal}) {
		if a.Refusal != nil && a.Refusal.Code == reason.Unavailable {
			return true
		}
	}
	return false
}

// cameFrom is the page that a form was on.
func (v *visit) cameFrom() string { return localPath(cmp.Or(v.r.PostForm.Get("back"), v.r.URL.Path)) }

// resend keeps all that was typed.
func (v *visit) resend(label string) *resend {
	fields := maps.Clone(v.r.PostForm)
	fields.Del("csrf")
	return &resend{Path: v.r.URL.EscapedPath(), Fields: fields, Label: label}
}

func (v *visit) confirmed() bool { return v.r.PostForm.Has("confirm") }

// confirm asks before a form is acted on.
func (v *visit) confirm(question, consequence, label string) (receipt, error) {
	again := v.resend(label)
	again.Confirms = true
	again.Fields.Set("confirm", "yes")
	return receipt{Title: question, Text: consequence, Again: again}, nil
}

func (v *visit) showReceipt() error {
	done, err := state.FindReceipt[receipt](v.q, v.r.PathValue("id"), v.viewer.person())
	if err != nil || done == nil {
		return cmp.Or[error](err, reason.NotVisible.Refuse("This result is someone else's, or is no longer kept. The inbox shows how things stand."))
	}
	return v.receiptPage(done)
}

func (v *visit) receiptPage(done *receipt) error {
	page, status := receiptPage{Receipt: done}, http.StatusOK
	results, can := v.results(done.Records)
	for _, r := range results {
		if r.Refusal != nil {
			page.Refused = append(page.Refused, r)
		} else {
			page.Decided = append(page.Decided, r)
		}
	}
	// What was done must show even if the rest of the page cannot be read.
	page.frame, _ = v.countedFrame(done.Title, "", can)
	for i := range page.Pauses {
		page.Pauses[i].CanResume = false
	}
	switch {
	case done.Refusal != nil:
		page.Refusal, page.Refresh, status = done.Refusal, 0, statusOf(done.Refusal)
	case done.Again != nil || len(results) > maxRows:
		page.Refresh = 0
	case len(results) == 1:
		page.Refresh = soonSeconds
	}
	return v.render(status, "receipt", page)
}
