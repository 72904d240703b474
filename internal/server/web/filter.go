package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	chipsShown = 6
	chipsKept  = 60
	// longestValue keeps a filter short enough to survive signing in.
	longestValue = 200
)

// filter is what a list's address asks for. Every link and the search form keep all of it but the part that they change.
type filter struct {
	path   string
	values url.Values
	// tab names the parameter that picks the list's tab.
	tab    string
	search view.Search
}

// filterOf keeps the parameters that a list knows, besides q and page.
func filterOf(address *url.URL, tab string, chips ...string) filter {
	f, query := filter{path: address.Path, values: url.Values{}, tab: tab}, address.Query()
	for _, name := range append(chips, tab, "q", "page") {
		if value := text.Clip(strings.TrimSpace(query.Get(name)), longestValue); value != "" {
			f.values.Set(name, value)
		}
	}
	f.search = view.SearchFor(f.Get("q"))
	return f
}

// Get returns a parameter, or "".
func (f filter) Get(name string) string { return f.values.Get(name) }

// Path is the filter's address.
func (f filter) Path() string { return strings.TrimSuffix(f.path+"?"+f.values.Encode(), "?") }

// with changes one parameter, or removes it, and goes back to the first page.
func (f filter) with(name, value string) filter {
	f.values = maps.Clone(f.values)
	f.values.Del("page")
	if f.values.Del(name); value != "" {
		f.values.Set(name, value)
	}
	return f
}

// Kept lists what the search form sends along.
func (f filter) Kept() url.Values { return f.with("q", "").values }

// Cleared is the address of the same tab with nothing left out.
func (f filter) Cleared() string {
	return filter{path: f.path, values: url.Values{}}.with(f.tab, f.Get(f.tab)).Path()
}

// Narrows reports whether the filter leaves anything of its tab out.
func (f filter) Narrows() bool { return len(f.with(f.tab, "").values) > 0 }

// admits reports whether a chip is off, or is this value.
func (f filter) admits(name, value string) bool {
	chosen := f.Get(name)
	return chosen == "" || strings.EqualFold(chosen, value)
}

// listing is what every list has around its rows.
type listing struct {
	Filter filter
	Tabs   []chip
	Facets []facet
	// Hint says what the search finds.
	Hint string
	// Matching counts the rows on all pages.
	Matching, Page, Pages int
	Previous, Next        string
	Partial               bool
}

// facet is a row of chips. More holds those behind a fold.
type facet struct {
	Name        string
	Chips, More []chip
}

// chip is a link that changes one part of the filter.
type chip struct {
	Label, Path string
	Count       int
	On          bool
}

func (l *listing) addTab(label, value string, count int) {
	f := l.Filter
	l.Tabs = append(l.Tabs, chip{Label: label, Path: f.with(f.tab, value).Path(), Count: count, On: f.Get(f.tab) == value})
}

// addFacet offers the values among the matching rows, or else the chosen one, to turn it off. label may be nil.
func (l *listing) addFacet(title, name string, counts map[string]int, label func(string) string) {
	delete(counts, "")
	if label == nil {
		label = func(value string) string { return value }
	}
	var chips []chip
	if chosen := l.Filter.Get(name); chosen != "" {
		chips = []chip{{Label: label(chosen), Path: l.Filter.with(name, "").Path(), Count: l.Matching, On: true}}
	} else {
		for _, c := range commonest(counts, chipsKept) {
			chips = append(chips, chip{Label: label(c.value), Path: l.Filter.with(name, c.value).Path(), Count: c.count})
		}
	}
	if shown := min(len(chips), chipsShown); shown > 0 {
		l.Facets = append(l.Facets, facet{Name: title, Chips: chips[:shown], More: chips[shown:]})
	}
}

type counted struct {
	value string
	count int
}

// commonest keeps the top few as it goes, since a fleet has too many values to sort for each view.
func commonest(counts map[string]int, keep int) (top []counted) {
	order := func(a, b counted) int { return cmp.Or(b.count-a.count, cmp.Compare(a.value, b.value)) }
	for value, count := range counts {
		if next := (counted{value, count}); len(top) < keep || order(next, top[keep-1]) < 0 {
			at, _ := slices.BinarySearchFunc(top, next, order)
			top = slices.Insert(top, at, next)[:min(len(top)+1, keep)]
		}
	}
	return top
}

// turnTo picks the page that the filter asks for, or the last one.
func turnTo[Row any](l *listing, pages [][]Row) []Row {
	if len(pages) == 0 {
		return nil
	}
	asked, _ := strconv.Atoi(l.Filter.Get("page")) // anything else is the first page
	l.Page, l.Pages = min(max(asked, 1), len(pages)), len(pages)
	if l.Page > 1 {
		l.Previous = l.Filter.with("page", strconv.Itoa(l.Page-1)).Path()
	}
	if l.Page < l.Pages {
		l.Next = l.Filter.with("page", strconv.Itoa(l.Page+1)).Path()
	}
	return pages[l.Page-1]
}
