package redeliver

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

const (
	// window is how long GitHub can repeat a delivery.
	window = 3 * 24 * time.Hour
	// A delivery can enter GitHub's log late. Every pass looks back by
	// overlap, and one in each span of lateness looks back by that much.
	overlap  = time.Minute
	lateness = 15 * time.Minute

	pagesPerRun  = 20
	progressName = "redeliver"
)

// progress is how far GitHub's log has been read. Its times are GitHub's, so the clocks need not agree.
type progress struct {
	// Mark is the newest delivery of the last whole pass, and DeepMark that of the last which allowed for lateness.
	Mark     time.Time `json:"mark"`
	DeepMark time.Time `json:"deep_mark"`
	// Cursor and Newest belong to a pass that is under way.
	Cursor string    `json:"cursor"`
	Newest time.Time `json:"newest"`
}

func (p progress) deep() bool { return p.DeepMark.IsZero() || p.Mark.Sub(p.DeepMark) > lateness }

// advance takes in a page. The pass is over when the result has no Cursor.
func (p progress) advance(page []github.Delivery, next string, horizon time.Time) progress {
	until := p.Mark.Add(-overlap)
	if p.deep() {
		until = p.DeepMark.Add(-lateness)
	}
	reached := true
	for _, d := range page {
		at := d.DeliveredAt
		if at.After(p.Newest) {
			p.Newest = at
		}
		// Only the last of a page counts: a late delivery may stand among newer ones.
		reached = at.Before(until) || at.Before(horizon)
	}
	if p.Cursor = next; next != "" && !reached {
		return p
	}
	if p.deep() {
		p.DeepMark = p.Newest
	}
	p.Mark, p.Cursor = p.Newest, ""
	return p
}

// list notes what failed since the mark. It reads every delivery, since GitHub's filter for failures may leave out timeouts.
func (r *redeliverer) list(ctx context.Context) (complete bool, err error) {
	var p progress
	saved, err := state.Setting(r.DB.Reader(ctx), progressName)
	if err == nil && saved != "" {
		err = json.Unmarshal([]byte(saved), &p)
	}
	if err != nil {
		return false, err
	}
	horizon := clock.Now().Add(-window)
	for pages := range pagesPerRun {
		page, next, err := r.GitHub.Deliveries(ctx, p.Cursor)
		switch {
		case github.Refused(err) != nil && pages == 0:
			p.Cursor = "" // It has lapsed, so the pass starts again.
			continue
		case err != nil:
			return false, err
		}
		if p.Cursor == "" {
			r.mentionRefusals(page, p.Mark)
		}
		p = p.advance(page, next, horizon)
		if err := r.DB.Write(ctx, func(tx *store.Tx) error { return record(tx, page, p, horizon) }); err != nil || p.Cursor == "" {
			return true, err
		}
	}
	return false, nil
}

// mentionRefusals takes GitHub's word for a wrong secret. Intake keeps quiet, since anyone can send it a bad signature.
func (r *redeliverer) mentionRefusals(page []github.Delivery, mark time.Time) {
	for _, d := range page {
		if d.Arrived() {
			return // The newest come first, so any refusal from here on is over.
		}
		if d.StatusCode == http.StatusUnauthorized && d.DeliveredAt.After(mark) {
			r.Log.Warn("GitHub's webhooks are being refused; make APPROVEBOT_WEBHOOK_SECRET the same as the App's, and let any proxy pass them unchanged", "delivery", d.GUID)
			return
		}
	}
}

func record(tx *store.Tx, page []github.Delivery, p progress, horizon time.Time) (err error) {
	for _, d := range page {
		missed := state.Missed{
			GUID: d.GUID, Delivery: d.ID, SentAt: d.DeliveredAt,
			Urgent: d.Action == "requested_action" || d.Event == "pull_request_review" || d.Event == "deployment_protection_rule",
		}
		switch {
		case !d.Arrived():
			missed.Next = clock.Now()
			err = state.AddMissed(tx, missed)
		case d.Redelivery:
			err = state.SaveMissed(tx, missed)
		}
		if err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		return err
	}
	if err := state.ForgetMissed(tx, horizon); err != nil {
		return err
	}
	return state.SaveSetting(tx, progressName, string(encoded))
}
