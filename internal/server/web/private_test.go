package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// marker is in every private field of TestPrivateTextReachesNoReaderAndNoCheckRun.
const marker = "hushhush"

// ownersMarker is in what only an owner may see.
const ownersMarker = "topsecret"

const hookPolicy = fixtures.ManualPolicy + `hooks:
  - {name: ` + marker + `-hook, on: review_rejected, action: enqueue-approval, params: {summary: ` + marker + `-summary}}
`

// visitor signs someone in to a world's pages.
func visitor(w *harness.World, login string) *person {
	p := stranger(w.T, w.URL)
	p.signIn(login, "/").is(http.StatusOK)
	return p
}

// crawl returns every page that links lead to. Of the lists' filters it follows only the tabs.
func (p *person) crawl(paths ...string) (pages []page) {
	seen := map[string]bool{}
	for i := 0; i < len(paths); i++ {
		if !seen[paths[i]] {
			seen[paths[i]], pages = true, append(pages, p.get(paths[i]))
			paths = append(paths, pages[len(pages)-1].all(`<a [^>]*href="(/[^"?]*(?:\?(?:state|stuck|id)=[^"&]*)?)"`)...)
		}
	}
	return pages
}

func TestPrivateTextReachesNoReaderAndNoCheckRun(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	shop, bank := w.Repo("acme/shop", hookPolicy), w.Repo("acme/bank", fixtures.ManualPolicy)
	shop.SetRole(marker+"-revoker", "write")
	bank.SetRole(marker+"-pauser", "maintain")
	var prs []*fixtures.PR
	var paths, ids []string
	for i, repo := range []*fixtures.Repo{shop, shop, shop, shop, shop, bank, bank, shop} {
		pr := repo.OpenBump(fixtures.Bump{Name: fmt.Sprint("library-", i), From: "1.0.0", To: "2.0.0", Public: true})
		pr.StartCI()
		prs, paths = append(prs, pr), append(paths, fmt.Sprintf("/pulls/%s/%d", repo.FullName(), pr.Number))
	}
	w.Sweep()
	for _, pr := range prs {
		ids = append(ids, w.Asks(pr).ID)
	}
	maintainer := visitor(w, "maintainer")
	press := func(p *person, id, action string) {
		p.post("/approvals/"+id, url.Values{"action": {action}, "note": {marker + "-" + action}}).is(http.StatusOK)
	}
	press(maintainer, ids[0], "reject")
	for _, id := range ids[1:6] {
		press(maintainer, id, "approve")
	}
	press(visitor(w, marker+"-revoker"), ids[1], "revoke")
	for _, pr := range prs[3:5] {
		pr.Dismiss("maintainer", pr.Review("reviewer", fixtures.ChangesRequested))
		w.Idle()
	}
	records, err := state.ApprovalsOf(w.Read(), shop.ID, prs[4].Number)
	must(t, err)
	for _, record := range records {
		if record.Kind == stored.KindHook {
			press(maintainer, record.ID, "reject")
		}
	}
	visitor(w, marker+"-pauser").pause("acme/bank", marker+"-why", "revoke").is(http.StatusOK)
	owner := stranger(t, w.URL).withToken(harness.OwnerToken)
	owner.post("/releases/block", url.Values{"release": {"npm:library-7@2.0.0"}, "why": {ownersMarker}, "confirm": {"yes"}}).is(http.StatusOK)
	w.Waits(prs[7], "failure", reason.ReleaseBlocked)
	owner.get("/releases").has(ownersMarker)

	for login, sees := range map[string]bool{"passer-by": false, "reader": false, "triager": true, "writer": true, "maintainer": true} {
		var all strings.Builder
		for _, page := range visitor(w, login).crawl(append(paths, "/")...) {
			page.lacks(ownersMarker)
			if all.WriteString(page.body); !sees {
				page.lacks(marker)
			}
		}
		for _, field := range []string{"reject", "approve", "revoke", "revoker", "hook", "summary", "pauser", "why"} {
			if sees && !strings.Contains(all.String(), marker+"-"+field) {
				t.Errorf("the %s sees %s-%s nowhere", login, marker, field)
			}
		}
	}
	// Without the pause, the check runs tell of the revocations.
	maintainer.post("/resume", url.Values{"scope": {"acme/bank"}}).is(http.StatusOK)
	w.Idle()
	visitor(w, "reader").get(paths[5]).has("reason=revoked").lacks(marker)
	for _, pr := range prs {
		for _, check := range pr.Head().Checks() {
			if written := fmt.Sprintf("%+v", check); strings.Contains(written, marker) || strings.Contains(written, ownersMarker) {
				t.Errorf("a check run says: %s", written)
			}
		}
	}
}
