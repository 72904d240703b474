// Package hooks turns events into what a policy's hooks ask for: a
// notification, an item in the inbox, or a label, comment or review request.
package hooks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Event is something that happened. Its text holds no secret.
type Event struct {
	// On is one of policy's event names.
	On string `json:"on"`
	// Subject is what it happened to. Occasion tells repeats that deserve a new notification from those that do not.
	Subject  string        `json:"subject"`
	Occasion string        `json:"occasion"`
	Target   stored.Target `json:"target"`
	Title    string        `json:"title"`
	URL      string        `json:"url,omitempty"`
	Reason   reason.Code   `json:"reason"`
	Text     string        `json:"text"`
	Approval string        `json:"approval,omitempty"`
	// Landed lists the pull requests that merged a blocked release, as owner/name#12.
	Landed []string `json:"landed,omitempty"`
	// Bump is nil unless the subject is one.
	Bump *bump.Bump `json:"bump,omitempty"`

	// Lasted is how long a pull request has been stuck.
	Lasted time.Duration `json:"-"`
	Author string        `json:"-"`
	// Involved may not approve an item that the event raises, and Task is woken when someone does.
	Involved []string    `json:"-"`
	Task     stored.Task `json:"-"`
}

// Notification is the payload of a notify task.
type Notification struct {
	// ID stays the same over retries.
	ID   string `json:"id"`
	Hook string `json:"hook"`
	// To names a target in the server's configuration.
	To      string    `json:"to"`
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at"`
	Event   Event     `json:"event"`
	// Items are what a digest or a release's message lists, and More counts those left out.
	Items []Item `json:"items,omitempty"`
	More  int    `json:"more,omitempty"`
	// Pages are the paths on this server at which people decide on the items.
	Pages []string `json:"pages,omitempty"`
}

// Item is one request in a message about several.
type Item struct {
	Target   string      `json:"target"`
	Title    string      `json:"title"`
	URL      string      `json:"url,omitempty"`
	Reason   reason.Code `json:"reason"`
	Approval string      `json:"approval,omitempty"`
	Stuck    bool        `json:"stuck,omitempty"`
}

// About describes an event that concerns a record.
func About(on string, a *stored.Approval) Event {
	e := Event{
		On: on, Subject: a.Subject, Occasion: a.ID, Target: a.Target, Title: a.Title, URL: a.URL,
		Reason: a.Verdict.Reason, Text: a.Verdict.Rationale, Approval: a.ID, Involved: a.Terms.Excluded, Task: a.Task,
		Bump: a.Bump, Author: a.Request.Author,
	}
	if a.Note != nil {
		e.Reason, e.Text = a.Note.Reason, a.Note.Text
	}
	return e
}

// Raised fires the events of a new pending record.
func Raised(tx *store.Tx, under config.Effective, a *stored.Approval) error {
	if err := Fire(tx, under, About(policy.OnApprovalPending, a)); err != nil || !a.Verdict.PolicyBug {
		return err
	}
	return Fire(tx, under, About(policy.OnPolicyBug, a))
}

// Fire runs the policy's hooks on an event, in the transaction that records it. Firing again does nothing.
func Fire(tx *store.Tx, under config.Effective, e Event) error {
	return fire(tx, under, hooksOn(under.Policy, e), e)
}

// Due reports whether Fire would do anything, so that an event which lasts costs no write.
func Due(q store.Querier, under config.Effective, e Event) (bool, error) {
	for _, hook := range hooksOn(under.Policy, e) {
		if at, err := state.HookEventTime(q, onceKey(hook, e)); err != nil || at.IsZero() {
			return true, err
		}
	}
	return false, nil
}

func hooksOn(p *policy.Policy, e Event) []policy.Hook {
	return slices.DeleteFunc(slices.Clone(p.Hooks), func(hook policy.Hook) bool {
		return hook.On != e.On || e.Lasted < hook.After.Std() || hook.WritesToGitHub() && !canWrite(hook, e)
	})
}

func fire(tx *store.Tx, under config.Effective, hooks []policy.Hook, e Event) (err error) {
	for _, hook := range hooks {
		switch hook.Action {
		case policy.ActionNotify:
			err = notify(tx, hook, e)
		case policy.ActionEnqueueApproval:
			err = enqueue(tx, under, hook, e)
		default:
			err = queueWrite(tx, hook, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onceKey is the same for firings that must have only one effect between them.
func onceKey(hook policy.Hook, e Event) string {
	switch {
	case hook.Action != policy.ActionNotify:
		return stored.Key(hook.Name, hook.Action, e.Subject)[:32]
	case e.On == policy.OnReleaseBlocked:
		// Every repository that has the release fires this, and a target needs to hear it once.
		return stored.Key(strings.ToLower(hook.Params.Target), e.On, e.Subject, e.Occasion)[:32]
	}
	return stored.Key(hook.Name, e.On, e.Subject, e.Occasion)[:32]
}

func notify(tx *store.Tx, hook policy.Hook, e Event) error {
	id := onceKey(hook, e)
	if fresh, err := state.RecordHookEvent(tx, id, e.Subject); err != nil || !fresh {
		return err
	}
	return Send(tx, Notification{ID: id, Hook: hook.Name, To: hook.Params.Target, Message: scan.Redact(hook.Params.Message), At: clock.Now().UTC(), Event: e})
}

// Send has a notification delivered once the transaction commits.
func Send(tx *store.Tx, note Notification) error {
	payload, err := json.Marshal(note)
	if err != nil {
		return err
	}
	// One lane for each target keeps a slow one from taking every worker.
	return tx.Wake(store.Task{Key: stored.TaskNotify + ":" + note.ID, Lane: "target:" + note.To, Payload: string(payload), Priority: store.Low})
}

// enqueue raises one item for a hook and a subject, ever. It is not decided again: the hook has asked for a person.
func enqueue(tx *store.Tx, under config.Effective, hook policy.Hook, e Event) error {
	if _, err := state.RecordHookEvent(tx, onceKey(hook, e), e.Subject); err != nil {
		return err
	}
	target := e.Target
	target.Head, target.BaseCommit = "", ""
	item, created, err := approval.Raise(tx, stored.Approval{
		Key: stored.Key(stored.KindHook, hook.Name, e.Subject), Kind: stored.KindHook, Requester: stored.Self, Channel: stored.KindHook,
		Target: target, Digest: stored.Key(hook.Name, e.On), Title: e.Title, URL: e.URL, Task: e.Task,
		Request: desk.Request{Kind: stored.KindHook, Repo: target.Repo, Number: target.Number, Title: e.Title},
		Verdict: desk.Verdict{Lane: desk.OperatorApprove, Reason: reason.HookHold, Rationale: request(hook, e), Rule: hook.Name, Level: under.Desk.Level, Revision: under.Desk.Revision},
		Terms:   stored.TermsOf(under.Approvals, e.Involved...),
	})
	if err != nil || !created {
		return err
	}
	// People must hear of the item too, but an item must not raise another.
	pending := About(policy.OnApprovalPending, item)
	return fire(tx, under, slices.DeleteFunc(hooksOn(under.Policy, pending), func(h policy.Hook) bool { return h.Action == policy.ActionEnqueueApproval }), pending)
}

// request says what an item asks for.
func request(hook policy.Hook, e Event) string {
	what := "an approval"
	if hook.Params.Kind != "" {
		what += " (" + hook.Params.Kind + ")"
	}
	own := strings.TrimSpace(hook.Params.Summary + " " + hook.Params.Message)
	return scan.Redact(fmt.Sprintf("Hook %q asks for %s after %s: %s", hook.Name, what, e.On, cmp.Or(own, e.Text)))
}
