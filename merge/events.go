package merge

import (
	"fmt"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

func (v *view) event(on, occasion string, status stored.Status) hooks.Event {
	return hooks.Event{
		On: on, Subject: v.subject(), Occasion: occasion, Target: v.target(), Title: v.pull.Title, URL: v.pull.URL,
		Reason: status.Reason, Text: status.Text, Involved: v.involved(), Task: v.repo.PullTask(v.pull.Number),
	}
}

// reopenHolds keeps closing and reopening a pull request from lifting a hook's hold.
func (p *pass) reopenHolds(tx *store.Tx) error {
	for _, item := range p.lapsed {
		again := *item
		again.Votes, again.Reopens, again.ExpiresAt = nil, "", time.Time{}
		if _, err := approval.Open(tx, again); err != nil {
			return err
		}
	}
	return nil
}

// standingEvents lists the events that a pull request's state amounts to. Firing one again does nothing.
func (v *view) standingEvents() (events []hooks.Event) {
	if len(v.rules().Hooks) == 0 {
		return nil
	}
	if v.rejected() {
		events = append(events, hooks.About(policy.OnReviewRejected, v.record))
	}
	for _, review := range v.objections() {
		events = append(events, v.event(policy.OnReviewRejected, fmt.Sprint(review.Author, review.ID), objection([]github.Review{review})))
	}
	if scan := v.request.Scan; scan != nil && len(scan.Findings) > 0 {
		events = append(events, v.findingEvent(scan))
	}
	return events
}

func (v *view) findingEvent(scan *desk.Scan) hooks.Event {
	gravest := scan.Findings[0]
	return v.event(policy.OnScanFinding, v.pull.Head, stored.Status{Reason: gravest.Code, Text: gravest.Message})
}
