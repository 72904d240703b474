package api

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
)

// Pulls is part of the list of open managed pull requests, the longest wait first. The counts cover all of its pages.
type Pulls struct {
	Pulls   []view.Pull         `json:"pulls"`
	Total   int                 `json:"total"`
	Reasons map[reason.Code]int `json:"reasons"`
	// Next is the "after" of the next page, and nil on the last.
	Next *string `json:"next"`
}

const pullCursor = "%d.%d.%d"

func pullFilterOf(values url.Values) (f view.PullFilter, err error) {
	f = view.PullFilter{Reason: reason.Code(strings.ToLower(values.Get("reason"))), Repo: values.Get("repo"), Search: view.SearchFor(values.Get("q"))}
	if f.Stuck, err = strconv.ParseBool(cmp.Or(values.Get("stuck"), strconv.FormatBool(values.Has("stuck")))); err != nil {
		return f, reason.InvalidRequest.Refuse(`Nothing was listed: "stuck" must be true or false.`)
	}
	if f.Reason != "" && !slices.ContainsFunc(reason.All(), func(e reason.Entry) bool { return e.Code == f.Reason }) {
		return f, reason.InvalidRequest.Refuse(`Nothing was listed: "reason" is not a reason code. Give one such as ci_failed or conflict.`)
	}
	return f, nil
}

func (a api) pulls(w http.ResponseWriter, r *http.Request) error {
	values, err := query(r)
	if err != nil {
		return err
	}
	f, err := pullFilterOf(values)
	if err != nil {
		return err
	}
	limit, err := limitOf(values)
	if err != nil {
		return err
	}
	var after state.PullBrief
	if cursor := cursorOf(values); cursor != "" {
		var since int64
		if _, err := fmt.Sscanf(cursor, pullCursor, &since, &after.RepoID, &after.Number); err != nil {
			return errCursor
		}
		after.Since = time.UnixMilli(since)
	}
	reader := view.NewReader(a.DB.Reader(r.Context()), a.Policies)
	listed, err := reader.Pulls()
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(l *view.Listed) bool { return !f.Admits(l) })
	page := Pulls{Total: len(listed), Reasons: map[reason.Code]int{}}
	for _, l := range listed {
		page.Reasons[l.Reason]++
	}
	listed = slices.DeleteFunc(listed, func(l *view.Listed) bool { return view.CompareWaits(l.PullBrief, after) <= 0 })
	if len(listed) > limit {
		last := listed[limit-1]
		listed, page.Next = listed[:limit], new(fmt.Sprintf(pullCursor, last.Since.UnixMilli(), last.RepoID, last.Number))
	}
	page.Pulls, err = reader.Rows(listed)
	return ok(w, page, err)
}

func (a api) report(w http.ResponseWriter, r *http.Request) error {
	values, err := query(r)
	if err != nil {
		return err
	}
	since, err := view.Since(cmp.Or(values.Get("since"), view.DefaultReportSince), clock.Now())
	if err != nil {
		return err
	}
	q, named, included := a.DB.Reader(r.Context()), values.Get("repo"), map[int64]bool{}
	repos, err := state.KnownRepos(q)
	if err != nil {
		return err
	}
	for _, repo := range repos {
		if view.InRepo(repo.Name, named) {
			included[repo.ID] = true
		}
	}
	if named != "" && len(included) == 0 {
		return reason.UnknownRepo.Refuse(`Nothing was reported: approvebot knows no such repository or owner. Write "repo" as owner/name, or owner.`)
	}
	report, err := view.ReportOn(q, since, func(repoID int64) bool { return named == "" || included[repoID] })
	return ok(w, report, err)
}
