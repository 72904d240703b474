package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/text"
)

// lookupsForEvidence is lower than for a list, since one page can show the evidence of many releases.
const lookupsForEvidence = 20

// releasesPage finds releases, and lists the blocks.
type releasesPage struct {
	frame
	Name    string
	Found   []*fleet.Release
	Blocks  []release.Block
	Partial bool
}

type releasePage struct {
	frame
	listing
	Release *fleet.Release
	// Versions is set for a package, which has no facts of its own and no Approve.
	Versions []*fleet.Release
	Rows     []releaseRow
	// Approvable lists the records on this page that the one button approves.
	Approvable []string
	Waivers    []string
	// Recallable counts the merges that have no revert.
	Recallable int
}

type releaseRow struct {
	fleet.Pull
	// Included marks a row that the page's Approve covers, and Mixed one that bumps other packages too.
	Included, Mixed bool
}

// standings are in the order of the page: what speaks against a release comes first.
var standings = []fleet.Standing{fleet.Reverted, fleet.Red, fleet.Rejected, fleet.Waiting, fleet.Merged, fleet.Closed}

func releasePath(id release.ID) string { return "/releases?id=" + url.QueryEscape(id.String()) }

// visibleTo narrows a release to the viewer's repositories, and notes in partial when some roles are not known yet.
func (v *visit) visibleTo(lookups int, partial *bool) fleet.Visible {
	if v.viewer.Owner {
		return nil
	}
	return func(repoIDs []int64) func(int64) bool {
		can := v.accessAmong(repoIDs, lookups)
		*partial = *partial || can.partial
		return can.reads
	}
}

func (v *visit) showReleases() (err error) {
	page := releasesPage{Name: text.Clip(strings.TrimSpace(text.Plain(v.r.FormValue("q"))), longestValue)}
	if v.r.Form.Has("id") {
		return v.showRelease(v.r.FormValue("id"))
	}
	if id, err := release.Parse(page.Name); err == nil {
		return v.redirect(releasePath(id))
	}
	visible := v.visibleTo(lookupsPerView, &page.Partial)
	if page.Name != "" {
		if page.Found, err = fleet.Find(v.q, page.Name, visible); err != nil {
			return err
		}
	}
	if page.Blocks, err = v.blocks(&page.Partial); err != nil {
		return err
	}
	if page.frame, err = v.countedFrame("Releases", "releases", access{viewer: v.viewer, partial: page.Partial}); err != nil {
		return err
	}
	return v.render(http.StatusOK, "releases", page)
}

// blocks shows anyone but an owner only those that touch a repository of theirs, and not who made them or why.
func (v *visit) blocks(partial *bool) (shown []release.Block, err error) {
	blocks, err := state.Blocks(v.q)
	slices.SortStableFunc(blocks, func(a, b release.Block) int { return b.At.Compare(a.At) })
	if err != nil || v.viewer.Owner {
		return blocks, err
	}
	for _, block := range blocks[:min(len(blocks), maxRows)] {
		r, err := fleet.Describe(v.q, block.ID, v.visibleTo(lookupsForEvidence, partial))
		if err != nil {
			return nil, err
		}
		if r != nil && r.Block != nil {
			shown = append(shown, *r.Block)
		}
	}
	return shown, nil
}

// releaseNamed also takes the name of a block that malware made for itself, which a person could not have typed.
func (v *visit) releaseNamed(typed string) (release.ID, error) {
	blocks, err := state.Blocks(v.q)
	if i := slices.IndexFunc(blocks, func(b release.Block) bool { return b.String() == typed }); i >= 0 {
		return blocks[i].ID, err
	}
	id, refusal := release.Parse(typed)
	return id, cmp.Or(err, refusal)
}

func (v *visit) showRelease(typed string) error {
	id, err := v.releaseNamed(typed)
	if err != nil {
		return err
	}
	page := releasePage{listing: listing{Filter: filterOf(v.r.URL, "id", "standing")}}
	page.Filter.values.Set("id", typed)
	if page.Release, err = fleet.Describe(v.q, id, v.visibleTo(lookupsPerView, &page.Partial)); err != nil || page.Release == nil {
		return cmp.Or[error](err, errNotVisible)
	}
	if id.Version == "" {
		if page.Versions, err = fleet.Find(v.q, id.Name, v.visibleTo(0, &page.Partial)); err != nil {
			return err
		}
		page.Versions = slices.DeleteFunc(page.Versions, func(r *fleet.Release) bool { return release.Loosely(r.ID).Registry != release.Loosely(id).Registry })
	}
	pulls := page.choosePulls()
	ids, keys := make([]int64, len(pulls)), make([]state.PullKey, len(pulls))
	for i, pull := range pulls {
		ids[i], keys[i] = pull.RepoID, state.PullKey{RepoID: pull.RepoID, Number: pull.Number}
	}
	facts, err := v.reader.FactsOf(keys)
	if err != nil {
		return err
	}
	can := v.accessAmong(ids, 0)
	for i, pull := range pulls {
		page.addRow(pull, facts[i], can)
	}
	if page.frame, err = v.countedFrame(page.Release.String(), "releases", can); err != nil {
		return err
	}
	return v.render(http.StatusOK, "release", page)
}

func (p *releasePage) choosePulls() []fleet.Pull {
	counts := map[string]int{}
	var pulls []fleet.Pull
	for _, pull := range p.Release.Pulls {
		if recallable(pull) {
			p.Recallable++
		}
		if counts[string(pull.Standing)]++; p.Filter.admits("standing", string(pull.Standing)) {
			pulls = append(pulls, pull)
		}
	}
	slices.SortStableFunc(pulls, func(a, b fleet.Pull) int {
		return slices.Index(standings, a.Standing) - slices.Index(standings, b.Standing)
	})
	p.Matching = len(pulls)
	p.addFacet("Standing", "standing", counts, nil)
	return turnTo(&p.listing, slices.Collect(slices.Chunk(pulls, maxRows)))
}

// addRow leaves out of Approve what a group's button would leave out, and what brings the release only along with another.
func (p *releasePage) addRow(pull fleet.Pull, facts view.Facts, can access) {
	a := facts.Record
	row := releaseRow{Pull: can.filterPull(pull, facts), Mixed: a != nil && a.Bump != nil && len(a.Bump.Dependencies) > 1}
	alone := pull.Named && !row.Mixed && p.Release.Version != "" && p.Release.Block == nil
	if alone && a != nil && a.State == desk.Pending && warning(a) == "" && can.decides(facts) && can.whyNotApprove(a) == "" {
		row.Included, p.Approvable, p.Waivers = true, append(p.Approvable, a.ID), withWaiver(p.Waivers, a)
	}
	p.Rows = append(p.Rows, row)
}

// addEvidence gives each group what is known of its release, from the first of its pull requests.
func (v *visit) addEvidence(items []item, partial *bool) error {
	var readers errgroup.Group
	partials := make([]bool, len(items))
	for i, group := range items {
		if target := group.Rows[0].Target; group.Label != "" {
			readers.Go(func() (err error) {
				items[i].Evidence, err = fleet.Evidence(v.q, target.RepoID, target.Number, v.visibleTo(lookupsForEvidence, &partials[i]))
				return err
			})
		}
	}
	err := readers.Wait()
	*partial = *partial || slices.Contains(partials, true)
	return err
}
