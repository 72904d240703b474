// Package hooks turns events into what a policy's hooks ask for: a
// notification to send, or an item in the inbox.
package hooks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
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
}

// About describes an event that concerns a record.
func About(on string, a *stored.Approval) Event {
	e := Event{
		On: on, Subject: a.Subject, Occasion: a.ID, Target: a.Target, Title: a.Title, URL: a.URL,
		Reason: a.Verdict.Reason, Text: a.Verdict.Rationale, Approval: a.ID, Involved: a.Terms.Excluded, Task: a.Task,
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
	for _, hook := range under.Policy.Hooks {
		if hook.On != e.On {
			continue
		}
		run := notify
		if hook.Action == policy.ActionEnqueueApproval {
			run = enqueue
		}
		if err := run(tx, under, hook, e); err != nil {
			return err
		}
	}
	return nil
}

func notify(tx *store.Tx, _ config.Effective, hook policy.Hook, e Event) error {
	sender := hook.Name
	if e.On == policy.OnReleaseBlocked {
		// Every repository that has the release fires this, and a target needs to hear it once.
		sender = strings.ToLower(hook.Params.Target)
	}
	id := approval.Key(sender, e.On, e.Subject, e.Occasion)[:32]
	if fresh, err := state.RecordHookEvent(tx, id, e.Subject); err != nil || !fresh {
		return err
	}
	payload, err := json.Marshal(Notification{id, hook.Name, hook.Params.Target, scan.Redact(hook.Params.Message), time.Now().UTC(), e})
	if err != nil {
		return err
	}
	// One lane for each target keeps a slow one from taking every worker.
	return tx.Wake(store.Task{Key: stored.TaskNotify + ":" + id, Lane: "target:" + hook.Params.Target, Payload: string(payload), Priority: store.Low})
}

// enqueue raises one item for a hook and a subject, ever. It is not decided again: the hook has asked for a person.
func enqueue(tx *store.Tx, under config.Effective, hook policy.Hook, e Event) error {
	why := fmt.Sprintf("Hook %q asks for an approval after %s: %s", hook.Name, e.On, cmp.Or(scan.Redact(hook.Params.Message), e.Text))
	target := e.Target
	target.Head, target.BaseCommit = "", ""
	item, created, err := approval.Raise(tx, stored.Approval{
		Key: approval.Key(approval.KindHook, hook.Name, e.Subject), Kind: approval.KindHook, Requester: stored.Self, Channel: approval.KindHook,
		Target: target, Digest: approval.Key(hook.Name, e.On), Title: e.Title, URL: e.URL, Task: e.Task,
		Request: desk.Request{Kind: approval.KindHook, Repo: target.Repo, Number: target.Number, Title: e.Title},
		Verdict: desk.Verdict{Lane: desk.OperatorApprove, Reason: reason.HookHold, Rationale: why, Rule: hook.Name, Level: under.Desk.Level, Revision: under.Desk.Revision},
		Terms:   approval.TermsOf(under.Approvals, e.Involved...),
	})
	if err != nil || !created {
		return err
	}
	// People must hear of the item too, but an item must not raise another.
	for _, other := range under.Policy.Hooks {
		if other.On == policy.OnApprovalPending && other.Action == policy.ActionNotify {
			if err := notify(tx, under, other, About(policy.OnApprovalPending, item)); err != nil {
				return err
			}
		}
	}
	return nil
}
