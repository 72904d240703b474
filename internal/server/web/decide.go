package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// answered is what came of a form for one id.
type answered struct {
	ID      string          `json:"id"`
	Refusal *reason.Refusal `json:"refusal,omitempty"`
	// Entitled says that GitHub has just confirmed the person's role, so the record shows without another lookup.
	Entitled bool `json:"entitled,omitempty"`
}

// result is an answer with its record as it stands now.
type result struct {
	answered
	// Record is nil when the viewer may not see it.
	Record  *stored.Approval
	Heading string
	Status  stored.Status
}

// actions holds, for each button, the title of its result and the states that it leads to.
var actions = map[string]struct {
	title  string
	states []desk.State
}{
	"approve":   {"Approved", []desk.State{desk.Pending, desk.Approved, desk.Executing, desk.Executed}},
	"reject":    {"Rejected", []desk.State{desk.Rejected}},
	"revoke":    {"Revoked", []desk.State{desk.Revoked}},
	"ask-again": {"Asked again", nil},
	"done":      {"Settled as done", []desk.State{desk.Executed}},
	"not-done":  {"Settled as not done", []desk.State{desk.Failed}},
}

// repeats reports whether an action was refused only because the viewer has taken it already.
func (v *viewer) repeats(action string, record *stored.Approval) bool {
	switch {
	case record == nil || !slices.Contains(actions[action].states, record.State):
		return false
	case action == string(approval.Approve):
		return v.votedFor(record)
	}
	return record.Note != nil && strings.EqualFold(record.Note.By, v.Login)
}

// decideMany answers the ids in the form: those ticked, or those that a group's button carries.
func (v *visit) decideMany() (receipt, error) {
	form := v.r.PostForm
	ids, action := form["id"], form.Get("decision")
	if form.Has("group") {
		ids, action = chosenOf(strings.Fields(form.Get("group")), ids), string(approval.Approve)
	}
	if len(ids) == 0 {
		return receipt{}, reason.InvalidRequest.Refuse("Nothing was decided: nothing is selected. Go back and tick at least one row.")
	}
	answers, err := v.Inbox.Bulk(v.r.Context(), v.viewer.Actor, ids, approval.Decision(action), form.Get("note"))
	if err != nil {
		return receipt{}, err
	}
	var done receipt
	var decided []*stored.Approval
	for _, answer := range answers {
		a := answered{ID: text.Clip(answer.ID, 40), Entitled: answer.Approval != nil}
		if answer.Err == nil || v.viewer.repeats(action, answer.Approval) {
			decided = append(decided, answer.Approval)
		} else {
			a.Refusal = v.refusal(answer.Err)
		}
		done.Records = append(done.Records, a)
	}
	done.Title = headline(action, decided, len(ids))
	return done, nil
}

// chosenOf is the whole group, unless some of it is ticked.
func chosenOf(group, ticked []string) []string {
	if ticked = slices.DeleteFunc(slices.Clone(ticked), func(id string) bool { return !slices.Contains(group, id) }); len(ticked) > 0 {
		return ticked
	}
	return group
}

// headline does not call a record approved while it needs more approvals.
func headline(action string, decided []*stored.Approval, asked int) string {
	short := slices.DeleteFunc(slices.Clone(decided), func(a *stored.Approval) bool { return a.State != desk.Pending })
	if len(short) == asked && !slices.ContainsFunc(short, func(a *stored.Approval) bool { return votes(a) != votes(short[0]) }) {
		if asked > 1 {
			return "Recorded: each has " + votes(short[0])
		}
		return "Recorded: " + votes(short[0])
	}
	title := actions[action].title + " " + number(len(decided)-len(short))
	if len(decided) < asked {
		title += " of " + number(asked)
	}
	if len(short) > 0 {
		title += ", and " + count(len(short), "needs", "need") + " more approvals"
	}
	return title
}

func votes(a *stored.Approval) string {
	return fmt.Sprintf("%d of %d approvals", len(a.Votes), max(a.Terms.Count, 1))
}

// decideOne acts on a button of a record's page.
func (v *visit) decideOne() (receipt, error) {
	record, _, err := v.visibleRecord()
	if err != nil {
		return receipt{}, err
	}
	action := v.r.PostForm.Get("action")
	after, err := v.act(record, action, v.r.PostForm.Get("note"))
	if err != nil && !v.viewer.repeats(action, after) {
		return receipt{}, err
	}
	done := receipt{Title: actions[action].title, Records: []answered{{ID: after.ID, Entitled: true}}}
	if action == string(approval.Approve) && after.State == desk.Pending {
		done.Title = headline(action, []*stored.Approval{after}, 1)
	}
	return done, nil
}

func (v *visit) act(record *stored.Approval, action, note string) (*stored.Approval, error) {
	ctx, actor, id := v.r.Context(), v.viewer.Actor, record.ID
	switch action {
	case "approve", "reject":
		return v.Inbox.Resolve(ctx, actor, approval.Answer{ID: id, Decision: approval.Decision(action), Note: note})
	case "revoke":
		return v.Inbox.Revoke(ctx, actor, id, note)
	case "ask-again":
		return v.Inbox.AskAgain(ctx, actor, id)
	case "done", "not-done":
		return v.Inbox.Settle(ctx, actor, id, action == "done", note)
	}
	return nil, reason.InvalidRequest.Refuse("Nothing was changed: the form names no action. Use one of the buttons.")
}

// results says nothing about a record that the viewer may neither decide nor see.
func (v *visit) results(answers []answered) ([]result, access) {
	results := make([]result, len(answers))
	repoIDs, _ := v.pausedRepos() // without them, only their banners are missing
	for i, answer := range answers {
		results[i].answered = answer
		// Without its record, a result shows only the id.
		if record, _ := state.ApprovalByID(v.q, answer.ID); record != nil {
			results[i].Record, repoIDs = record, append(repoIDs, record.Target.RepoID)
		}
	}
	can := v.accessAmong(repoIDs, lookupsPerView)
	for i := range results {
		r := &results[i]
		if r.Record == nil || !r.Entitled && !can.sees(r.Record.Target.RepoID, r.Record.Kind) {
			if r.Record = nil; r.Refusal != nil && r.Refusal.Code != reason.Unavailable {
				r.Refusal = errNotVisible
			}
			continue
		}
		r.Heading = heading(r.Record)
		if r.Refusal == nil && i < maxRows {
			if facts, err := v.reader.RecordFacts(r.Record); err == nil {
				r.Status = can.filter(facts).Why()
			}
		}
	}
	return results, can
}

func refusedFor(err error, code reason.Code) bool {
	refusal, ok := errors.AsType[*reason.Refusal](err)
	return ok && refusal.Code == code
}
