package web

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
)

// pullRows is how many pull requests a page holds.
const pullRows = 50

type pullsPage struct {
	frame
	listing
	Rows []view.Pull
}

func (v *visit) showPulls() error {
	f := filterOf(v.r.URL, "stuck", "reason", "repo")
	onlyStuck, _ := strconv.ParseBool(f.Get("stuck")) // anything else is all of them
	if f.values.Del("stuck"); onlyStuck {
		f.values.Set("stuck", "true")
	}
	listed, err := v.reader.Pulls()
	if err != nil {
		return err
	}
	wanted := view.PullFilter{Reason: reason.Code(f.Get("reason")), Repo: f.Get("repo"), Search: f.search}
	listed = slices.DeleteFunc(listed, func(l *view.Listed) bool { return !wanted.Admits(l) })
	ids := make([]int64, len(listed))
	for i, l := range listed {
		ids[i] = l.RepoID
	}
	can := v.accessAmong(ids, lookupsPerView)
	listed = slices.DeleteFunc(listed, func(l *view.Listed) bool { return !can.reads(l.RepoID) })
	stuck := slices.DeleteFunc(slices.Clone(listed), func(l *view.Listed) bool { return !l.Stuck })

	page := pullsPage{listing: listing{Filter: f, Partial: can.partial, Hint: "Find a title, repository or reason"}}
	page.addTab("Open", "", len(listed))
	page.addTab("Stuck", "true", len(stuck))
	if onlyStuck {
		listed = stuck
	}
	page.addChips(listed)
	if page.Rows, err = v.reader.RowsThrough(turnTo(&page.listing, slices.Collect(slices.Chunk(listed, pullRows))), can.filter); err != nil {
		return err
	}
	if page.frame, err = v.countedFrame("Pull requests", "pulls", can); err != nil {
		return err
	}
	return v.render(http.StatusOK, "pulls", page)
}

func (p *pullsPage) addChips(listed []*view.Listed) {
	reasons, repos := map[string]int{}, map[string]int{}
	for _, l := range listed {
		reasons[string(l.Reason)]++
		repos[l.Repo.Name]++
	}
	p.Matching = len(listed)
	p.addFacet("Why", "reason", reasons, func(code string) string { return view.Label(reason.Code(code)) })
	p.addFacet("Repository", "repo", repos, nil)
}
