package web_test

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// open stores a pull request that needs no approval.
func (s *stand) open(a stored.Approval, code reason.Code, text string) {
	t := a.Target
	s.write(func(tx *store.Tx) error {
		return state.SavePull(tx, &stored.Pull{Title: a.Title, URL: a.URL, PullSummary: stored.PullSummary{
			RepoID: t.RepoID, Number: t.Number, Open: true, Managed: true, Head: t.Head, Status: stored.Status{Reason: code, Text: text},
		}})
	})
}

func TestThePullRequestsPageSaysWhyEachWaitsAndWhatWouldFreeIt(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.owner()
	s.raise(s.bump(shop, "react", "18.0.0", "19.0.0"))
	s.open(s.bump(shop, "lodash", "4.0.0", "4.0.1"), reason.Conflict, "It has conflicts with main.")
	s.open(s.bump(shop, "zod", "3.0.0", "3.0.1"), reason.CIPending, "It waits for build.")
	all := p.get("/pulls").has("Open <b>3<", "Stuck <b>1<", "Decide it in the inbox.", "It waits for build.")
	all.lacks("restart the check")
	p.get("/pulls?stuck=true").has("Bump lodash", "It has conflicts with main.", "Rebase it").lacks("Bump react", "Bump zod")
	p.get(all.all(`href="([^"]+)"><span>Waiting for CI`)[0]).has("Bump zod").lacks("Bump lodash")
	p.get("/pulls?q=shop%232").has("Bump lodash").lacks("Bump zod")
}

func TestTheRepositoriesPageSaysWhereItIsOffBrokenDryOrPaused(t *testing.T) {
	s := newStand(t)
	policies := map[string]string{"on": heldPolicy, "off": "acmm_level: 3\n", "broken": "nonsense: [", "dry-run": heldPolicy + "dry_run: true\n", "paused": heldPolicy}
	for condition, policy := range policies {
		s.repo("acme/"+condition, policy)
	}
	p := s.owner()
	p.pause("acme/paused", "")
	for condition := range policies {
		page := p.get("/repositories?condition=" + condition)
		if got := page.all(`class="title" href="[^"]+">([^<]+)`); !slices.Equal(got, []string{"acme/" + condition}) {
			t.Errorf("%s: %v", condition, got)
		}
		page.has("acme/" + condition + "/.github/approvebot.yml")
	}
}

func TestARepositoryThatCannotBeReadSaysSoAndTellsMembersWhy(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	s.write(func(tx *store.Tx) error { return state.SaveRepoProblem(tx, shop.ID, "GitHub answered 502.") })
	member, reader := s.as("triager"), s.as("reader")
	for _, path := range []string{"/repositories?condition=failing", "/pulls/acme/shop/1"} {
		member.get(path).has("sweep could not read", "answered 502")
		reader.get(path).has("sweep could not read").lacks("answered 502")
	}
}

const (
	lodash5     = "npm:lodash@5.0.0"
	lodash5Page = "/releases?id=npm%3Alodash%405.0.0"
)

// rollOut has lodash 5 waiting in two repositories, red in a third and reverted in a hidden one.
func (s *stand) rollOut() (waiting []string) {
	var bumps []stored.Approval
	for _, name := range []string{"acme/a", "acme/b", "acme/red", "hush/vault"} {
		bumps = append(bumps, s.bump(s.repo(name, heldPolicy), "lodash", "4.0.0", "5.0.0"))
	}
	s.gh.Repo("hush/vault").SetRole("maintainer", "none")
	s.brings(bumps[0], release.Open, checks.Green, "plain-crypto")
	s.brings(bumps[1], release.Open, checks.Green)
	s.brings(bumps[2], release.Open, checks.Red)
	s.brings(bumps[3], release.Merged, checks.Green)
	s.open(bumps[2], reason.CIFailed, "Its build failed.")
	s.write(func(tx *store.Tx) error {
		advisory := release.Advisory{ID: "GHSA-1", Severity: "HIGH", Summary: `<a href="https://elsewhere.invalid">Prototype pollution</a>`}
		key := release.Key(release.ID{Ecosystem: "npm", Name: "lodash", Version: "5.0.0"})
		return cmp.Or(state.MarkReverted(tx, bumps[3].Target.RepoID, bumps[3].Target.Number), state.SaveAge(tx, key, time.Now().Add(-3*time.Hour), time.Time{}),
			state.SaveAdvisories(tx, key, release.Known{Checked: time.Now(), Advisories: []release.Advisory{advisory}}))
	})
	return s.raise(bumps[:2]...)
}

func TestTheEvidenceOnAReleaseComesBeforeEachButton(t *testing.T) {
	s := newStand(t)
	ids, owner, maintainer := s.rollOut(), s.owner(), s.as("maintainer")
	for _, path := range []string{"/", "/approvals/" + ids[0], lodash5Page} {
		page := owner.get(path)
		page.body, _, _ = strings.Cut(page.body, ">Approve ")
		page.has("Published 3 hours ago", "GHSA-1", "Reverted in 1, red in 1").lacks(`href="https://elsewhere`)
		maintainer.get(path).has("Red in 1").lacks("everted", "hush")
	}
	page := maintainer.get(lodash5Page).has("plain-crypto", "Prototype pollution", "Its build failed.", "not all that a repository contains")
	page.lacks(`id="block"`, `id="recall"`)
	maintainer.post("/decide", url.Values{"group": page.all(groupIDs)}).has("Approved 2")
	s.wantState(desk.Approved, ids...)
	maintainer.get("/releases?q=lodash").has(lodash5Page)
	maintainer.get("/releases?id=npm:unseen@1.0.0").is(http.StatusNotFound)
	owner.get("/releases?id=lodash").is(http.StatusBadRequest).has("names no ecosystem")
}

func TestBlockingAndRecallingAskFirstAndTakeAnOwner(t *testing.T) {
	s := newStand(t)
	s.rollOut()
	owner, maintainer := s.owner(), s.as("maintainer")
	owner.post("/releases/recall", url.Values{"release": {lodash5}}).has("Nothing to recall").lacks(`id="again"`)
	s.brings(s.lodash("acme/merged"), release.Merged, checks.Green)
	for _, action := range []string{"block", "unblock", "recall"} {
		maintainer.post("/releases/"+action, url.Values{"release": {lodash5}, "confirm": {"yes"}}).is(http.StatusForbidden)
		owner.post("/releases/"+action, url.Values{"release": {lodash5}}).has(lodash5+"?</h1>", "Cancel")
	}
	owner.get("/releases").has("Nothing is blocked")
	for _, name := range []string{lodash5, lodash5, "npm:sealed"} {
		owner.again(owner.post("/releases/block", url.Values{"release": {name}, "why": {"it phones home"}})).has("Blocked " + name)
	}
	owner.get("/releases").has("it phones home", "npm:sealed</a>, every version")
	maintainer.get("/releases").has(lodash5).lacks("phones home", "sealed")
	maintainer.get(lodash5Page).has("is blocked").lacks("phones home", `id="approve"`)
	for range 2 {
		owner.again(owner.post("/releases/unblock", url.Values{"release": {lodash5}})).is(http.StatusOK).has("Unblocked")
	}
	maintainer.get(lodash5Page).has(`id="approve"`).lacks("is blocked")
}
