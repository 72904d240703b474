package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

type resultsPage struct {
	frame
	Back string
	// Refused and Decided have one result for each id between them.
	Refused, Decided []result
}

type result struct {
	ID, Heading string
	// Record is nil when the viewer may not see it.
	Record  *stored.Approval
	Refusal *reason.Refusal
}

// decideMany answers the ids in the form: those ticked, or those that a group's button carries.
func (v *visit) decideMany() error {
	form := v.r.PostForm
	ids, decision := form["id"], approval.Decision(form.Get("decision"))
	if form.Has("group") {
		ids, decision = chosenOf(strings.Fields(form.Get("group")), ids), approval.Approve
	}
	if len(ids) == 0 {
		return reason.InvalidRequest.Refuse("Nothing was decided: nothing is selected. Go back and tick at least one row.")
	}
	// Closing the tab must not leave a selection half decided.
	answers, err := v.Inbox.Bulk(context.WithoutCancel(v.r.Context()), v.viewer.Actor, ids, decision, form.Get("note"))
	if err != nil {
		return err
	}
	page := resultsPage{Back: localPath(form.Get("back"))}
	results, can := v.results(answers)
	for _, r := range results {
		if r.Refusal != nil {
			page.Refused = append(page.Refused, r)
		} else {
			page.Decided = append(page.Decided, r)
		}
	}
	title := "Approved "
	if decision == approval.Reject {
		title = "Rejected "
	}
	title += number(len(page.Decided))
	if len(page.Refused) > 0 {
		title += " of " + number(len(ids))
	}
	if page.frame, err = v.countedFrame(title, "inbox", can); err != nil {
		return err
	}
	page.Refresh = 0
	return v.render(http.StatusOK, "results", page)
}

// chosenOf is the whole group, unless some of it is ticked.
func chosenOf(group, ticked []string) []string {
	if ticked = slices.DeleteFunc(ticked, func(id string) bool { return !slices.Contains(group, id) }); len(ticked) > 0 {
		return ticked
	}
	return group
}

// results says nothing about a record that the viewer may neither decide nor see.
func (v *visit) results(answers []approval.Result) ([]result, access) {
	results := make([]result, len(answers))
	var repoIDs []int64
	for i, answer := range answers {
		r := result{ID: text.Clip(answer.ID, 40), Record: answer.Approval}
		if answer.Err != nil {
			r.Refusal = v.refusal(answer.Err)
		}
		if r.Record == nil {
			r.Record, _ = state.ApprovalByID(v.q, answer.ID) // without it the result shows only the id
		}
		if r.Record != nil {
			r.Heading, repoIDs = heading(r.Record), append(repoIDs, r.Record.Target.RepoID)
		}
		results[i] = r
	}
	can := v.accessAmong(repoIDs, lookupsPerView)
	for i, r := range results {
		if answers[i].Approval == nil && (r.Record == nil || !can.sees(r.Record.Target.RepoID, r.Record.Kind)) {
			results[i] = result{ID: r.ID, Refusal: errNotVisible}
			if r.Refusal.Code == reason.Unavailable {
				results[i].Refusal = r.Refusal
			}
		}
	}
	return results, can
}

// decideOne acts on a button of a record's page.
func (v *visit) decideOne() error {
	record, can, err := v.visibleRecord()
	if err != nil {
		return err
	}
	after, err := v.act(record.ID, v.r.PostForm.Get("action"), v.r.PostForm.Get("note"))
	if err == nil {
		return v.redirect("/approvals/" + after.ID)
	}
	if after != nil {
		record = after
	}
	return v.recordPage(record, can, v.refusal(err))
}

func (v *visit) act(id, action, note string) (*stored.Approval, error) {
	ctx, actor := v.r.Context(), v.viewer.Actor
	switch decision := approval.Decision(action); {
	case slices.Contains([]approval.Decision{approval.Approve, approval.Reject}, decision):
		return v.Inbox.Resolve(ctx, actor, approval.Answer{ID: id, Decision: decision, Note: note})
	case action == "revoke":
		return v.Inbox.Revoke(ctx, actor, id, note)
	case action == "ask-again":
		return v.Inbox.AskAgain(ctx, actor, id)
	case action == "done", action == "not-done":
		return v.Inbox.Settle(ctx, actor, id, action == "done", note)
	}
	return nil, reason.InvalidRequest.Refuse("Nothing was changed: the form names no action. Use one of the buttons.")
}
