package decide

import (
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

func (e *evaluation) event(on, occasion string, status stored.Status) Fire {
	return Fire{On: on, Occasion: occasion, Status: status, Target: e.target(), Involved: e.involved()}
}

// announce fires the events that the pull request's state amounts to, once under each policy.
func (e *evaluation) announce() {
	var announced []string
	for _, event := range e.standingEvents() {
		key := stored.Key(event.On, event.Occasion, e.revision())[:16]
		if announced = append(announced, key); !slices.Contains(e.pull.Announced, key) {
			e.change(event)
		}
	}
	e.pull.Announced = announced
}

func (e *evaluation) standingEvents() (events []Fire) {
	if len(e.rules().Hooks) == 0 {
		return nil
	}
	if record := e.record; e.rejected() {
		rejection := e.event(policy.OnReviewRejected, record.ID, stored.Status{Reason: record.Note.Reason, Text: record.Note.Text})
		rejection.Approval = record.ID
		events = append(events, rejection)
	}
	for _, review := range e.objections() {
		events = append(events, e.event(policy.OnReviewRejected, fmt.Sprint(review.Author, review.ID), objection([]ghdata.Review{review})))
	}
	if e.ci.State == checks.Red {
		failed := stored.Status{Reason: reason.CIFailed, Text: fmt.Sprintf("%s failed on commit %s.", text.List(e.ci.Names), text.Short(e.pull.Head))}
		events = append(events, e.event(policy.OnCIFailed, e.pull.Head, failed))
	}
	if e.live.Conflicts {
		events = append(events, e.event(policy.OnConflict, e.pull.Head, stored.Status{Reason: reason.Conflict, Text: "It has conflicts with " + e.pull.Base + "."}))
	}
	if scan := e.request.Scan; scan != nil && len(scan.Findings) > 0 {
		gravest := scan.Findings[0]
		events = append(events, e.event(policy.OnScanFinding, e.pull.Head, stored.Status{Reason: gravest.Code, Text: gravest.Message}))
	}
	return events
}
