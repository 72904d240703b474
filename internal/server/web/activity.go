package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
)

const (
	auditShown = 30
	// auditSearched is how far back the rows of a person's own repositories are looked for.
	auditSearched = 1000
)

// period is a choice of how far back the report looks. Since is its name in the address.
type period struct{ Since, Label string }

var periods = []period{{"24h", "24 hours"}, {view.DefaultReportSince, "7 days"}, {"30d", "30 days"}}

type activityPage struct {
	frame
	Chart   chart
	Partial bool
	// Member is set for those who may see the rest.
	Member  bool
	Report  *view.Report
	Since   string
	Periods []period
	Budgets []accountBudgets
	Events  []event
	// Scopes are those that the viewer may pause.
	Scopes    []string
	CanRevoke bool
}

type accountBudgets struct {
	Account string
	Budgets []budget
}

type budget struct {
	ratelimit.Budget
	Label string
}

var budgetLabels = map[string]string{"rest": "REST requests", "graphql": "GraphQL points", "writes": "Writes a minute", "content": "Merges and reviews an hour"}

func (v *visit) showActivity() error {
	page := activityPage{Since: cmp.Or(v.r.FormValue("since"), view.DefaultReportSince), Periods: periods}
	since, err := view.Since(page.Since, clock.Now())
	if err != nil {
		return err
	}
	repos, err := state.Repos(v.q)
	if err != nil {
		return err
	}
	first := clock.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-chartDays)
	merges, err := state.CountMerges(v.q, first)
	if err != nil {
		return err
	}
	var ids []int64
	for _, m := range merges {
		ids = append(ids, m.RepoID)
	}
	for _, repo := range repos {
		ids = append(ids, repo.ID)
	}
	can := v.accessAmong(ids, lookupsPerView)
	page.Chart = chartOf(slices.DeleteFunc(merges, func(m state.MergeCount) bool { return !can.reads(m.RepoID) }), first)
	page.Partial, page.Member = can.partial, v.viewer.Owner || slices.ContainsFunc(ids, can.member)
	var parts errgroup.Group
	parts.Go(func() (err error) { page.frame, err = v.countedFrame("Activity", "activity", can); return err })
	if page.Member {
		repos = slices.DeleteFunc(repos, func(repo *stored.Repo) bool { return !can.member(repo.ID) })
		parts.Go(func() (err error) { page.Report, err = view.ReportOn(v.q, since, can.member); return err })
		parts.Go(func() (err error) { page.Budgets, err = v.budgets(repos); return err })
		parts.Go(func() (err error) { page.Events, err = v.recentEvents(can, repos); return err })
		page.offerScopes(repos, can)
	}
	if err := parts.Wait(); err != nil {
		return err
	}
	return v.render(http.StatusOK, "activity", page)
}

func (p *activityPage) offerScopes(repos []*stored.Repo, can access) {
	p.CanRevoke = can.viewer.Owner
	for _, repo := range repos {
		if can.viewer.Owner {
			p.Scopes = append(p.Scopes, repo.Owner())
		}
		if can.has(repo.ID, policy.RoleWrite) {
			p.Scopes, p.CanRevoke = append(p.Scopes, repo.Name), p.CanRevoke || can.has(repo.ID, policy.RoleMaintain)
		}
	}
	slices.Sort(p.Scopes)
	p.Scopes = slices.Compact(p.Scopes)
}

// budgets lists those of the installations that hold the repositories.
func (v *visit) budgets(repos []*stored.Repo) (all []accountBudgets, err error) {
	installations, err := state.Installations(v.q)
	if err != nil {
		return nil, err
	}
	for _, installation := range installations {
		if !slices.ContainsFunc(repos, func(repo *stored.Repo) bool { return repo.Installation == installation.ID }) {
			continue
		}
		limits, err := v.Limiter.Budgets(v.r.Context(), installation.ID)
		if err != nil {
			return nil, err
		}
		account := accountBudgets{Account: installation.Account}
		for _, limit := range limits {
			account.Budgets = append(account.Budgets, budget{limit, cmp.Or(budgetLabels[limit.Name], limit.Name)})
		}
		all = append(all, account)
	}
	return all, nil
}

// recentEvents includes the pauses of a wider scope that cover one of the viewer's own repositories.
func (v *visit) recentEvents(can access, own []*stored.Repo) (events []event, err error) {
	searched := auditSearched
	if v.viewer.Owner {
		searched = auditShown
	}
	rows, err := state.NewestAudit(v.q, searched)
	for _, row := range rows {
		e, err := eventOf(row)
		if err != nil {
			return nil, err
		}
		scope, isPause := strings.CutPrefix(row.Subject, "pause:")
		covers := func(repo *stored.Repo) bool { return (&stored.Pause{Scope: scope}).Covers(repo.Target()) }
		if id := e.Detail.Target.RepoID; can.member(id) || id == 0 && isPause && slices.ContainsFunc(own, covers) {
			events = append(events, e)
		}
		if len(events) == auditShown {
			break
		}
	}
	return events, err
}
