package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
)

const (
	auditShown = 30
	// auditSearched is how far back the rows of a person's own repositories are looked for.
	auditSearched = 1000
)

type activityPage struct {
	frame
	Chart   chart
	Budgets []accountBudgets
	Events  []event
	// Scopes are those that the viewer may pause.
	Scopes    []string
	CanRevoke bool
	// Revoked counts what the pause just made withdrew.
	Revoked int
	Partial bool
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
	repos, err := state.Repos(v.q)
	if err != nil {
		return err
	}
	first := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-chartDays)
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
	repos = slices.DeleteFunc(repos, func(repo *stored.Repo) bool { return !can.member(repo.ID) })
	if len(repos) == 0 && !v.viewer.Owner && !can.partial {
		return reason.RoleTooLow.Refuse("The activity cannot be shown: it takes at least the triage role in a repository. Ask for that role.")
	}
	page := activityPage{Partial: can.partial, Chart: chartOf(slices.DeleteFunc(merges, func(m state.MergeCount) bool { return !can.member(m.RepoID) }), first)}
	page.Revoked, _ = strconv.Atoi(v.r.FormValue("revoked")) // absent unless a pause led here
	if page.frame, err = v.countedFrame("Activity", "activity", can); err != nil {
		return err
	}
	if page.Budgets, err = v.budgets(repos); err != nil {
		return err
	}
	if page.Events, err = v.recentEvents(can); err != nil {
		return err
	}
	page.offerScopes(repos, can)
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
			account.Budgets = append(account.Budgets, budget{limit, budgetLabels[limit.Name]})
		}
		all = append(all, account)
	}
	return all, nil
}

func (v *visit) recentEvents(can access) (events []event, err error) {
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
		if can.member(e.Detail.Target.RepoID) {
			events = append(events, e)
		}
		if len(events) == auditShown {
			break
		}
	}
	return events, err
}

// scope reads the form's scope. The refusal is the same for a repository that is hidden and for one that is unknown.
func (v *visit) scope() (string, error) {
	scope := strings.TrimSpace(text.Plain(v.r.PostForm.Get("scope")))
	if v.viewer.Owner || !strings.Contains(scope, "/") {
		return scope, nil
	}
	repo, err := state.RepoByName(v.q, scope)
	if err != nil {
		return "", err
	}
	if repo != nil {
		if can, err := v.accessTo(repo.ID); err != nil || can.has(repo.ID, policy.RoleRead) {
			return scope, err
		}
	}
	return "", errNotVisible
}

func (v *visit) pause() error {
	scope, err := v.scope()
	if err != nil {
		return err
	}
	revoked, err := v.Inbox.Pause(v.r.Context(), v.viewer.Actor, scope, v.r.PostForm.Get("why"), v.r.PostForm.Has("revoke"))
	switch {
	case err != nil:
		return err
	case revoked > 0:
		return v.redirect(fmt.Sprint("/activity?revoked=", revoked))
	}
	return v.redirect("/activity")
}

func (v *visit) resume() error {
	scope, err := v.scope()
	if err != nil {
		return err
	}
	if err := v.Inbox.Resume(v.r.Context(), v.viewer.Actor, scope); err != nil {
		return err
	}
	return v.redirect("/activity")
}
