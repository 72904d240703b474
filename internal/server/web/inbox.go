package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state"
)

// pastRecords is how far back the tabs of decided records reach, for each state.
const pastRecords = 5000

// tab is one list of the inbox. Key is its name in the address.
type tab struct {
	Key, Label string
	states     []desk.State
}

var tabs = []tab{
	{"", "Waiting", []desk.State{desk.Pending}},
	{"uncertain", "Uncertain", []desk.State{desk.Uncertain}},
	{"approved", "Approved", []desk.State{desk.Approved, desk.Executing}},
	{"executed", "Done", []desk.State{desk.Executed}},
	{"rejected", "Rejected", []desk.State{desk.Rejected}},
	{"ended", "Ended", []desk.State{desk.Revoked, desk.Expired, desk.Superseded, desk.Failed}},
}

type inboxPage struct {
	frame
	Filter filter
	Tabs   []tab
	Facets []facet
	Items  []item
	// Matching counts the records on all pages.
	Matching, Uncertain, PolicyBugs int
	Partial, Selectable             bool
	Pages                           int
	Previous, Next                  string
}

func (v *visit) showInbox() error {
	f := filterOf(v.r.URL.Query())
	shown := tabs[max(0, slices.IndexFunc(tabs, func(t tab) bool { return t.Key == f.Tab }))]
	f.Tab = shown.Key
	pending, err := state.PendingBriefs(v.q)
	if err != nil {
		return err
	}
	listed, arrange := pending, grouped
	if f.Tab != "" {
		if listed, err = v.past(shown); err != nil {
			return err
		}
		arrange = singly
	}
	uncertain, err := state.Tallies(v.q, desk.Uncertain)
	if err != nil {
		return err
	}
	paused, err := v.pausedRepos()
	if err != nil {
		return err
	}
	matching := slices.DeleteFunc(slices.Clone(listed), func(b *state.Brief) bool { return !f.admits(b) })
	can := v.accessAmong(slices.Concat(reposIn(matching), reposOf(uncertain), reposIn(pending), paused), lookupsPerView)
	matching = slices.DeleteFunc(matching, func(b *state.Brief) bool { return !can.sees(b.RepoID, b.Kind) })

	page := inboxPage{Tabs: tabs, Facets: f.facets(matching), Matching: len(matching), Uncertain: can.count(uncertain), Partial: can.partial}
	if page.frame, err = v.frame("Inbox", "inbox", can); err != nil {
		return err
	}
	if can.partial {
		page.Refresh = soonSeconds
	}
	page.countPending(pending, can)
	batches := page.turnTo(f, paged(arrange(matching)))
	if page.Items, err = v.items(withKept(batches, matching, strings.Fields(v.r.FormValue("keep"))), can); err != nil {
		return err
	}
	page.Selectable = slices.ContainsFunc(page.Items, item.Selectable)
	return v.render(http.StatusOK, "inbox", page)
}

func (v *visit) past(t tab) (all []*state.Brief, err error) {
	for _, in := range t.states {
		briefs, err := state.NewestBriefs(v.q, in, pastRecords)
		if err != nil {
			return nil, err
		}
		all = append(all, briefs...)
	}
	slices.SortFunc(all, func(a, b *state.Brief) int { return cmp.Compare(b.Seq, a.Seq) })
	return all, nil
}

func reposIn(briefs []*state.Brief) []int64 {
	ids := make([]int64, len(briefs))
	for i, b := range briefs {
		ids[i] = b.RepoID
	}
	return ids
}

func (p *inboxPage) countPending(pending []*state.Brief, can access) {
	for _, b := range pending {
		if can.sees(b.RepoID, b.Kind) {
			p.Pending++
			if b.PolicyBug {
				p.PolicyBugs++
			}
		}
	}
}

// turnTo picks the page that the filter asks for, or the last one.
func (p *inboxPage) turnTo(f filter, pages [][]batch) []batch {
	f.Page = min(f.Page, len(pages))
	p.Filter, p.Pages = f, len(pages)
	if f.Page = p.Filter.Page - 1; f.Page >= 1 {
		p.Previous = f.Path()
	}
	if f.Page = p.Filter.Page + 1; f.Page <= len(pages) {
		p.Next = f.Path()
	}
	return pages[p.Filter.Page-1]
}
