package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// receipt is what came of a form. It is stored and shown at an address of its own, so that reloading
// and going back send nothing again. Its page offers no other action, for a second click to land on.
type receipt struct {
	// Key is empty for one that could not be stored.
	Key     string          `json:"-"`
	At      time.Time       `json:"at,omitzero"`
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

// failed reports whether GitHub or the database let any part of the form down.
func (r receipt) failed() bool {
	for _, a := range append(r.Records, answered{Refusal: r.Refusal}) {
		if a.Refusal != nil && a.Refusal.Code == reason.Unavailable {
			return true
		}
	}
	return false
}

// answerKey is where the result of a receipt's button is kept.
func (v *visit) answerKey(question string) string { return stored.Key(v.viewer.person(), question) }

func (v *visit) findReceipt(key string) (*receipt, error) {
	done, err := state.FindReceipt[receipt](v.q, key, v.viewer.person())
	if done != nil {
		done.Key = key
	}
	return done, err
}

// showReceipt shows, in place of a button that has been pressed, what came of it.
func (v *visit) showReceipt() error {
	var last *receipt
	for key := v.r.PathValue("id"); last == nil || last.Again != nil; key = v.answerKey(key) {
		done, err := v.findReceipt(key)
		if err != nil {
			return err
		}
		if done == nil {
			break
		}
		last = done
	}
	if last == nil {
		return reason.NotVisible.Refuse("This result is someone else's, or is no longer kept. The inbox shows how things stand.")
	}
	return v.receiptPage(last)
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
