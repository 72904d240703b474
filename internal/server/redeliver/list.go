package redeliver

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v62/github"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

const (
	// window is how long GitHub can repeat a delivery.
	window = 3 * 24 * time.Hour
	// A delivery can enter GitHub's log late. Every pass looks back by
	// overlap, and one in each span of lateness looks back by that much.
	overlap  = time.Minute
	lateness = 15 * time.Minute

	pageSize     = 100
	pagesPerRun  = 20
	progressName = "redeliver"
)

var errNoLog = errors.New("GitHub shows no log of deliveries for this App")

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
func (p progress) advance(page []*gogithub.HookDelivery, next string, horizon time.Time) progress {
	until := p.Mark.Add(-overlap)
	if p.deep() {
		until = p.DeepMark.Add(-lateness)
	}
	reached := true
	for _, d := range page {
		at := d.GetDeliveredAt().Time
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
func (r *redeliverer) list(ctx context.Context, client *gogithub.Client) (complete bool, err error) {
	var p progress
	saved, err := state.Setting(r.DB.Reader(ctx), progressName)
	if err == nil && saved != "" {
		err = json.Unmarshal([]byte(saved), &p)
	}
	if err != nil {
		return false, err
	}
	for pages := range pagesPerRun {
		page, response, err := client.Apps.ListHookDeliveries(ctx, &gogithub.ListCursorOptions{PerPage: pageSize, Cursor: p.Cursor})
		refusal, horizon := github.Refused(err), time.Now().Add(-window)
		switch {
		case refusal != nil && p.Cursor != "" && pages == 0:
			p.Cursor = "" // It has lapsed, so the pass starts again.
			continue
		case refusal != nil && p.Cursor == "", response != nil && response.StatusCode == http.StatusNotImplemented:
			return false, errNoLog
		case err != nil:
			return false, err
		}
		if p.Cursor == "" {
			r.mentionRefusals(page, p.Mark)
		}
		p = p.advance(page, response.Cursor, horizon)
		if err := r.DB.Write(ctx, func(tx *store.Tx) error { return record(tx, page, p, horizon) }); err != nil || p.Cursor == "" {
			return true, err
		}
	}
	return false, nil
}

// mentionRefusals takes GitHub's word for a wrong secret. Intake keeps quiet, since anyone can send it a bad signature.
func (r *redeliverer) mentionRefusals(page []*gogithub.HookDelivery, mark time.Time) {
	for _, d := range page {
		if d.GetStatusCode()/100 == 2 {
			return // The newest come first, so any refusal from here on is over.
		}
		if d.GetStatusCode() == http.StatusUnauthorized && d.GetDeliveredAt().After(mark) {
			r.Log.Warn("GitHub's webhooks are being refused; make APPROVEBOT_WEBHOOK_SECRET the same as the App's, and let any proxy pass them unchanged", "delivery", d.GetGUID())
			return
		}
	}
}

func record(tx *store.Tx, page []*gogithub.HookDelivery, p progress, horizon time.Time) (err error) {
	for _, d := range page {
		missed := state.Missed{
			GUID: d.GetGUID(), Delivery: d.GetID(), SentAt: d.GetDeliveredAt().Time,
			Urgent: d.GetAction() == "requested_action" || d.GetEvent() == "pull_request_review" || d.GetEvent() == "deployment_protection_rule",
		}
		switch {
		case d.GetStatusCode()/100 != 2:
			missed.Next = time.Now()
			err = state.AddMissed(tx, missed)
		case d.GetRedelivery():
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
