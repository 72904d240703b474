package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/approvebot/approvebot/internal/state"
)

const (
	// noRule stands in the address for records that no rule decided.
	noRule = "(none)"

	chipsShown = 6
	chipsKept  = 60
)

// filter is what the inbox's address asks for.
type filter struct {
	Tab, Rule, Repo, Dependency string
	// Search is a part of a repository, rule, bump or kind.
	Search string
	Bugs   bool
	Page   int
}

func filterOf(query url.Values) filter {
	page, _ := strconv.Atoi(query.Get("page")) // anything else is the first page
	return filter{
		Tab: query.Get("state"), Rule: query.Get("rule"), Repo: query.Get("repo"), Dependency: query.Get("dependency"),
		Search: strings.ToLower(strings.TrimSpace(query.Get("q"))), Bugs: query.Has("policy_bug"), Page: max(page, 1),
	}
}

// Path is the filter's address.
func (f filter) Path() string {
	query := url.Values{"state": {f.Tab}, "rule": {f.Rule}, "repo": {f.Repo}, "dependency": {f.Dependency}, "q": {f.Search}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if f.Bugs {
		query.Set("policy_bug", "1")
	}
	if f.Page > 1 {
		query.Set("page", strconv.Itoa(f.Page))
	}
	return strings.TrimSuffix("/?"+query.Encode(), "?")
}

// Narrows reports whether the filter leaves anything of its tab out.
func (f filter) Narrows() bool { return f != filter{Tab: f.Tab, Page: f.Page} }

func (f filter) admits(b *state.Brief) bool {
	return (f.Rule == "" || f.Rule == cmp.Or(b.Rule, noRule)) &&
		(f.Repo == "" || strings.EqualFold(f.Repo, b.Repo)) &&
		(f.Dependency == "" || slices.Contains(strings.Split(b.Dependencies, "\n"), f.Dependency)) &&
		(!f.Bugs || b.PolicyBug) &&
		(f.Search == "" || strings.Contains(strings.ToLower(b.Repo+"\n"+b.Rule+"\n"+b.Kind+"\n"+b.Bump+"\n"+b.Dependencies), f.Search))
}

// facet is a row of chips. More holds those behind a fold.
type facet struct {
	Name        string
	Chips, More []chip
}

// chip turns one filter on, or off if it is on.
type chip struct {
	Label, Path string
	Count       int
	On          bool
}

// facets counts the values among the records that the filter admits.
func (f filter) facets(briefs []*state.Brief) (all []facet) {
	rules, repos, dependencies := map[string]int{}, map[string]int{}, map[string]int{}
	for _, b := range briefs {
		rules[cmp.Or(b.Rule, noRule)]++
		repos[b.Repo]++
		for name := range strings.SplitSeq(b.Dependencies, "\n") {
			dependencies[name]++
		}
	}
	all = []facet{
		f.facet("Rule", rules, func(f *filter) *string { return &f.Rule }),
		f.facet("Repository", repos, func(f *filter) *string { return &f.Repo }),
		f.facet("Dependency", dependencies, func(f *filter) *string { return &f.Dependency }),
	}
	return slices.DeleteFunc(all, func(row facet) bool { return len(row.Chips) == 0 })
}

func (f filter) facet(name string, counts map[string]int, field func(*filter) *string) facet {
	delete(counts, "")
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	chosen := *field(&f)
	if chosen != "" {
		values = []string{chosen}
	}
	var chips []chip
	for _, value := range values[:min(len(values), chipsKept)] {
		next, c := f, chip{Label: value, Count: counts[value], On: value == chosen}
		next.Page, *field(&next) = 1, value
		if c.On {
			*field(&next) = ""
		}
		if value == noRule {
			c.Label = "no rule"
		}
		c.Path = next.Path()
		chips = append(chips, c)
	}
	shown := min(len(chips), chipsShown)
	return facet{Name: name, Chips: chips[:shown], More: chips[shown:]}
}
