package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	defaultLimit = 100
	maxLimit     = 10000
	allStates    = "all"
)

// States lists what the state filter takes.
var States = []string{
	string(desk.Pending), string(desk.Approved), string(desk.Executing), string(desk.Executed), string(desk.Rejected), string(desk.Expired),
	string(desk.Superseded), string(desk.Revoked), string(desk.Failed), string(desk.Uncertain), allStates,
}

// Page is part of a list of records, oldest first. Rules and the counts cover all of its pages.
type Page struct {
	Approvals      []*view.Approval `json:"approvals"`
	Total          int              `json:"total"`
	Rules          []string         `json:"rules"`
	PolicyBugCount int              `json:"policy_bug_count"`
	// Next is the "after" of the next page, and nil on the last.
	Next *string `json:"next"`
}

type filter struct {
	state.ApprovalFilter
	after int64
	limit int
}

func filterOf(values url.Values) (f filter, err error) {
	f.ApprovalFilter = state.ApprovalFilter{Repo: values.Get("repo"), Rule: values.Get("rule"), Dependency: values.Get("dependency"), Kind: values.Get("kind")}
	named := strings.ToLower(cmp.Or(values.Get("state"), string(desk.Pending)))
	if !slices.Contains(States, named) {
		return f, reason.InvalidRequest.Refuse("Nothing was listed: there is no such state. Name one of %s.", strings.Join(States, ", "))
	}
	if named != allStates {
		f.State = desk.State(named)
	}
	if f.limit, err = limitOf(values); err != nil {
		return f, err
	}
	if f.after, err = strconv.ParseInt(cmp.Or(cursorOf(values), "0"), 10, 64); err != nil {
		return f, errCursor
	}
	return f, nil
}

func limitOf(values url.Values) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(values.Get("limit"), "0"))
	if err != nil || limit < 0 {
		return 0, reason.InvalidRequest.Refuse(`Nothing was listed: "limit" is not a count. Give one from 1 to %d.`, maxLimit)
	}
	return min(cmp.Or(limit, defaultLimit), maxLimit), nil
}

// cursorOf takes three names, since a caller who guesses wrong would get the first page for ever.
func cursorOf(values url.Values) string {
	return cmp.Or(values.Get("after"), values.Get("next"), values.Get("cursor"))
}

var errCursor = reason.InvalidRequest.Refuse(`Nothing was listed: "after" is not a cursor. Give the "next" of the page before.`)

func (a api) list(w http.ResponseWriter, r *http.Request) error {
	values, err := query(r)
	if err != nil {
		return err
	}
	f, err := filterOf(values)
	if err != nil {
		return err
	}
	q := a.DB.Reader(r.Context())
	// One more than the page holds shows whether there is another.
	records, err := state.Approvals(q, f.ApprovalFilter, f.after, f.limit+1)
	if err != nil {
		return err
	}
	totals, err := state.ApprovalTotals(q, f.ApprovalFilter)
	if err != nil {
		return err
	}
	page := Page{Approvals: []*view.Approval{}, Total: totals.Records, Rules: totals.Rules, PolicyBugCount: totals.PolicyBugs}
	if len(records) > f.limit {
		records = records[:f.limit]
		page.Next = new(strconv.FormatInt(records[f.limit-1].Seq, 10))
	}
	for _, record := range records {
		page.Approvals = append(page.Approvals, view.Of(record))
	}
	return ok(w, page, nil)
}

func (a api) show(w http.ResponseWriter, r *http.Request) error {
	q, id := a.DB.Reader(r.Context()), cleanID(r.PathValue("id"))
	record, err := state.ApprovalByID(q, id)
	if err != nil {
		return err
	}
	if record == nil {
		return reason.UnknownApproval.Refuse("There is no record %q. List the approvals to find its id, or export the audit for one that was pruned.", text.Clip(id, 40))
	}
	detail, err := view.NewReader(q, a.Policies).Detail(record)
	return ok(w, detail, err)
}

func (a api) explain(w http.ResponseWriter, r *http.Request) error {
	number, err := strconv.ParseInt(r.PathValue("number"), 10, 32)
	if err != nil || number < 1 {
		return reason.InvalidRequest.Refuse("Nothing was explained: that is not a pull request's number. Give a whole number from 1.")
	}
	explanation, err := view.NewReader(a.DB.Reader(r.Context()), a.Policies).Explain(r.Context(), a.Limiter, text.Plain(r.PathValue("owner")+"/"+r.PathValue("repo")), int(number))
	return ok(w, explanation, err)
}
