package api

import (
	"net/http"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Answer is the body of a call that changes one record. Decision is for resolve, and Done for settle.
type Answer struct {
	ID       string            `json:"id"`
	Decision approval.Decision `json:"decision,omitempty"`
	Done     *bool             `json:"done,omitempty"`
	Note     string            `json:"note,omitempty"`
}

// Answers is the body of a bulk call.
type Answers struct {
	IDs      []string          `json:"ids"`
	Decision approval.Decision `json:"decision"`
	Note     string            `json:"note,omitempty"`
}

// Result is what came of a call for one id. A refusal about the record's state comes with the record.
type Result struct {
	ID string `json:"id"`
	OK bool   `json:"ok"`
	// Status is the HTTP status that the id has, or would have, in a call of its own.
	Status   int            `json:"status"`
	State    desk.State     `json:"state,omitempty"`
	Error    string         `json:"error,omitempty"`
	Reason   reason.Code    `json:"reason,omitempty"`
	Approval *view.Approval `json:"approval,omitempty"`
}

// Results has one result for each id of a bulk call, in order.
type Results struct {
	Results []Result `json:"results"`
}

func (a api) result(id string, record *stored.Approval, err error) Result {
	result := Result{ID: id, OK: err == nil, Status: http.StatusOK, Approval: view.Of(record)}
	if record != nil {
		result.State = record.State
	}
	if err != nil {
		problem := httpjson.Describe(a.Log, err)
		result.Status, result.Error, result.Reason = httpjson.Status(err), problem.Error, problem.Reason
	}
	return result
}

func cleanID(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

func cleanDecision(typed approval.Decision) approval.Decision {
	return approval.Decision(cleanID(string(typed)))
}

func (a api) change(w http.ResponseWriter, r *http.Request, apply func(Answer) (*stored.Approval, error)) error {
	var answer Answer
	if err := httpjson.Read(w, r, maxBody, &answer); err != nil {
		return err
	}
	if answer.ID = cleanID(answer.ID); answer.ID == "" {
		return reason.InvalidRequest.Refuse(`Nothing was changed: a decision always names its record. Give its "id".`)
	}
	record, err := apply(answer)
	result := a.result(answer.ID, record, err)
	httpjson.Write(w, result.Status, result)
	return nil
}

func (a api) resolve(w http.ResponseWriter, r *http.Request) error {
	return a.change(w, r, func(answer Answer) (*stored.Approval, error) {
		return a.Inbox.Resolve(r.Context(), actor(r), approval.Answer{ID: answer.ID, Decision: cleanDecision(answer.Decision), Note: answer.Note})
	})
}

func (a api) revoke(w http.ResponseWriter, r *http.Request) error {
	return a.change(w, r, func(answer Answer) (*stored.Approval, error) {
		return a.Inbox.Revoke(r.Context(), actor(r), answer.ID, answer.Note)
	})
}

func (a api) askAgain(w http.ResponseWriter, r *http.Request) error {
	return a.change(w, r, func(answer Answer) (*stored.Approval, error) {
		return a.Inbox.AskAgain(r.Context(), actor(r), answer.ID)
	})
}

func (a api) settle(w http.ResponseWriter, r *http.Request) error {
	return a.change(w, r, func(answer Answer) (*stored.Approval, error) {
		if answer.Done == nil {
			return nil, reason.InvalidRequest.Refuse(`Nothing was settled: the call does not say whether the action happened. Set "done" to true or false.`)
		}
		return a.Inbox.Settle(r.Context(), actor(r), answer.ID, *answer.Done, answer.Note)
	})
}

func (a api) bulk(w http.ResponseWriter, r *http.Request) error {
	var answers Answers
	if err := httpjson.Read(w, r, maxBody, &answers); err != nil {
		return err
	}
	// An empty list is a selection of nothing. A missing one is a mistake.
	if answers.IDs == nil {
		return reason.InvalidRequest.Refuse(`Nothing was decided: a decision always names its records. List them in "ids".`)
	}
	for i, id := range answers.IDs {
		answers.IDs[i] = cleanID(id)
	}
	outcomes, err := a.Inbox.Bulk(r.Context(), actor(r), answers.IDs, cleanDecision(answers.Decision), answers.Note)
	results := make([]Result, len(outcomes))
	for i, outcome := range outcomes {
		results[i] = a.result(outcome.ID, outcome.Approval, outcome.Err)
	}
	return ok(w, Results{results}, err)
}
