package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const (
	// batchPrefix starts the key of a task that sends one message for one release.
	batchPrefix = stored.TaskNotify + ":release:"
	// quietTime is how long latecomers wait after a release's message. Bots open their pull requests over hours.
	quietTime = 24 * time.Hour
)

// releasesOf lists what a bump moves to, whatever versions it starts from. It is empty if that is not known.
func releasesOf(b *bump.Bump) (releases []string) {
	if b == nil {
		return nil
	}
	for _, d := range b.Dependencies {
		if d.To != "" {
			releases = append(releases, d.Name+" "+d.To)
		}
	}
	slices.Sort(releases)
	return slices.Compact(releases)
}

// gather keeps a notification for its release's message.
func (n notifier) gather(ctx context.Context, target config.Target, note hooks.Notification, encoded string) error {
	e := note.Event
	batch := batchPrefix + stored.Key(append(releasesOf(e.Bump), e.Bump.Ecosystem, e.On, strings.ToLower(target.Name))...)[:32]
	return n.DB.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(state.Gather(tx, batch, e.Subject, encoded),
			tx.Wake(store.Task{Key: batch, Priority: store.Low, Due: clock.Now().Add(target.Gather.Std())}))
	})
}

// sendBatch turns what was gathered into one notification.
func (n notifier) sendBatch(ctx context.Context, batch string) (store.Again, error) {
	last, err := state.HookEventTime(n.DB.Reader(ctx), batch)
	if next := last.Add(quietTime); err != nil || clock.Now().Before(next) {
		return store.Again{At: next}, err
	}
	return store.Again{}, n.DB.Write(ctx, func(tx *store.Tx) error {
		notes, err := takeCurrent(tx, batch)
		if err != nil || len(notes) == 0 {
			return err
		}
		return errors.Join(state.NoteBatchSent(tx, batch), hooks.Send(tx, oneMessage(batch, notes)))
	})
}

// takeCurrent leaves out requests that were answered while their notification waited.
func takeCurrent(tx *store.Tx, batch string) (notes []hooks.Notification, err error) {
	gathered, err := state.TakeGathered(tx, batch)
	if err != nil {
		return nil, err
	}
	for _, encoded := range gathered {
		var note hooks.Notification
		if err := json.Unmarshal([]byte(encoded), &note); err != nil {
			return nil, err
		}
		if note.Event.On == policy.OnApprovalPending {
			record, err := state.ApprovalByID(tx, note.Event.Approval)
			if err != nil {
				return nil, err
			}
			if record == nil || record.State != desk.Pending {
				continue
			}
		}
		notes = append(notes, note)
	}
	return notes, nil
}

func oneMessage(batch string, notes []hooks.Notification) hooks.Notification {
	first, now := notes[0], clock.Now().UTC()
	b := first.Event.Bump
	note := hooks.Notification{
		ID: stored.Key(batch, now.String())[:32], Hook: first.Hook, To: first.To, Message: first.Message, At: now,
		Event: hooks.Event{
			On: first.Event.On, Subject: batch, Reason: first.Event.Reason,
			Target: stored.Target{Name: strings.TrimSpace(b.Ecosystem + " " + text.List(releasesOf(b)))},
			Title:  fmt.Sprint("in ", count(len(notes), "pull request")), Text: first.Event.Text,
		},
		Pages: []string{pageOf(first.Event.On, b)},
	}
	for _, one := range notes[:min(len(notes), maxItems)] {
		e := one.Event
		note.Items = append(note.Items, hooks.Item{Target: e.Target.String(), Title: e.Title, URL: e.URL, Reason: e.Reason, Approval: e.Approval})
	}
	note.More = len(notes) - len(note.Items)
	return note
}

// pageOf is where people act on an event for all pull requests of a dependency.
func pageOf(on string, b *bump.Bump) string {
	d := b.Dependencies[slices.IndexFunc(b.Dependencies, func(d bump.Dependency) bool { return d.To != "" })]
	switch on {
	case policy.OnApprovalPending, policy.OnPolicyBug:
		return inboxPage + "?dependency=" + url.QueryEscape(d.Name)
	case policy.OnMerged:
		return "/releases?id=" + url.QueryEscape(b.Ecosystem+":"+d.Name+"@"+d.To)
	}
	return "/pulls?q=" + url.QueryEscape(d.Name)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
