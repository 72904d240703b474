package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
)

// pastRecords is how far back the tabs of decided records reach, for each state.
const pastRecords = 5000

// tab is one list of the inbox. key is its name in the address.
type tab struct {
	key, label string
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
	listing
	Items                 []item
	Uncertain, PolicyBugs int
	Selectable            bool
}

func (v *visit) showInbox() error {
	f := filterOf(v.r.URL, "state", "rule", "repo", "dependency", "policy_bug")
	shown := tabs[max(0, slices.IndexFunc(tabs, func(t tab) bool { return t.key == f.Get("state") }))]
	if shown.key != f.Get("state") {
		f.values.Del("state")
	}
	if f.Get("rule") == "(none)" {
		// The name that earlier links have.
		f.values.Set("rule", "no rule")
	}
	var pending []*state.Brief
	var uncertain []state.Tally
	var paused []int64
	err := v.reader.WithRepos(
		func() (err error) { pending, err = state.PendingBriefs(v.q); return err },
		func() (err error) { uncertain, err = state.Tallies(v.q, desk.Uncertain); return err },
		func() (err error) { paused, err = v.pausedRepos(); return err },
	)
	if err != nil {
		return err
	}
	listed, arrange := pending, grouped
	if shown.key != "" {
		if listed, err = v.past(shown); err != nil {
			return err
		}
		arrange = singly
	}
	if err := v.asOfToday(listed); err != nil {
		return err
	}
	matching := slices.DeleteFunc(slices.Clone(listed), func(b *state.Brief) bool { return !f.admitsRecord(b) })
	can := v.accessAmong(slices.Concat(reposIn(matching), reposOf(uncertain), reposIn(pending), paused), lookupsPerView)
	matching = slices.DeleteFunc(matching, func(b *state.Brief) bool { return !can.sees(b.RepoID, b.Kind) })

	page := inboxPage{Uncertain: can.count(uncertain)}
	page.listing = listing{Filter: f, Matching: len(matching), Partial: can.partial, Hint: "Find a title, repository or rule"}
	if page.frame, err = v.frame("Inbox", "inbox", can); err != nil {
		return err
	}
	page.countPending(pending, can)
	page.addChips(matching)
	batches := turnTo(&page.listing, paged(arrange(matching)))
	if page.Items, err = v.items(withKept(batches, matching, strings.Fields(v.r.FormValue("keep"))), can); err != nil {
		return err
	}
	if err := v.addEvidence(page.Items, &page.Partial); err != nil {
		return err
	}
	page.Selectable = slices.ContainsFunc(page.Items, item.Selectable)
	return v.render(http.StatusOK, "inbox", page)
}

// past lists a tab's records, the one decided last first.
func (v *visit) past(t tab) (all []*state.Brief, err error) {
	for _, in := range t.states {
		briefs, err := state.NewestBriefs(v.q, in, pastRecords)
		if err != nil {
			return nil, err
		}
		all = append(all, briefs...)
	}
	slices.SortStableFunc(all, func(a, b *state.Brief) int { return cmp.Compare(b.UpdatedAt, a.UpdatedAt) })
	return all, nil
}

// asOfToday gives each record the names that its row shows: its repository's, and while it waits, that of today's rule.
func (v *visit) asOfToday(briefs []*state.Brief) error {
	for _, b := range briefs {
		repo, err := v.reader.Repo(b.RepoID)
		if err != nil {
			return err
		}
		if b.Repo = cmp.Or(repo.Name, b.Repo); b.State != desk.Pending || b.Revision == repo.Governing.Revision() {
			continue
		}
		key := b.ID + repo.Governing.Revision()
		label, known := v.rules.Get(key)
		if !known {
			record, err := state.ApprovalByID(v.q, b.ID)
			if err != nil || record == nil {
				return cmp.Or[error](err, errNotVisible)
			}
			label = todayUnder(repo.Governing, record.Request, record.Verdict).Label()
			v.rules.Add(key, label)
		}
		b.HeldBy = label
	}
	return nil
}

func (f filter) admitsRecord(b *state.Brief) bool {
	return f.admits("rule", b.HeldBy) && view.InRepo(b.Repo, f.Get("repo")) && bumps(b, f.Get("dependency")) && (b.PolicyBug || f.Get("policy_bug") == "") &&
		(len(f.search) == 0 || f.search.Finds(b.Repo, b.Number, b.Words, b.HeldBy, b.Kind, tag(b.Kind, ""), b.Bump, b.Ecosystem, b.Dependencies))
}

// bumps goes by the title where the dependencies are not known, as after a person has pushed to a bump.
func bumps(b *state.Brief, dependency string) bool {
	if dependency == "" {
		return true
	}
	names := strings.Split(b.Dependencies, "\n")
	if b.Dependencies == "" && b.Number != 0 {
		names = strings.Fields(b.Words)
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, dependency) })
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

func (p *inboxPage) addChips(briefs []*state.Brief) {
	for _, t := range tabs {
		if t.key != "uncertain" || p.Uncertain > 0 || p.Filter.Get("state") == t.key {
			p.addTab(t.label, t.key, 0)
		}
	}
	rules, repos, dependencies := map[string]int{}, map[string]int{}, make(map[string]int, len(briefs))
	var unread []*state.Brief
	for _, b := range briefs {
		rules[b.HeldBy]++
		repos[b.Repo]++
		for name := range strings.SplitSeq(b.Dependencies, "\n") {
			dependencies[name]++
		}
		if b.Dependencies == "" && b.Number != 0 {
			unread = append(unread, b)
		}
	}
	for _, b := range unread {
		for _, word := range slices.Compact(slices.Sorted(strings.FieldsSeq(b.Words))) {
			if dependencies[word] > 0 {
				dependencies[word]++
			}
		}
	}
	p.addFacet("Rule", "rule", rules, nil)
	p.addFacet("Repository", "repo", repos, nil)
	p.addFacet("Dependency", "dependency", dependencies, nil)
	p.addFacet("Only", "policy_bug", nil, func(string) string { return "probable policy bugs" })
}
