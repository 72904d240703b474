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
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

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
		tracked, err := state.FindTrackedPull(tx, bumps[0].Target.RepoID, bumps[0].Target.Number)
		if err != nil {
			return err
		}
		tracked.Waves = `[{"repositories": ["*/vault"], "soak": "24h"}]`
		return state.SaveTrackedPull(tx, tracked)
	})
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
	maintainer.post("/releases/unblock", url.Values{"release": {lodash5}}).is(http.StatusForbidden).lacks("phones home")
	maintainer.get("/releases").has(lodash5).lacks("phones home", "sealed")
	maintainer.get(lodash5Page).has("is blocked").lacks("phones home", `id="approve"`)
	for range 2 {
		owner.again(owner.post("/releases/unblock", url.Values{"release": {lodash5}})).is(http.StatusOK).has("Unblocked")
	}
	maintainer.get(lodash5Page).has(`id="approve"`).lacks("is blocked")
}

func TestAReleasesApproveCoversNoOtherRelease(t *testing.T) {
	s := newStand(t)
	want, p := s.rollOut(), s.owner()
	mixed, newer, flagged := s.lodash("acme/mixed"), s.bump(s.repo("acme/newer", heldPolicy), "lodash", "4.0.0", "6.0.0"), s.lodash("acme/flagged")
	mixed.Bump.Dependencies = append(mixed.Bump.Dependencies, bump.Dependency{Name: "react", From: "18.0.0", To: "19.0.0"})
	flagged.Request.Scan.Findings = []desk.Finding{{Code: reason.InstallScript, Message: "It adds an install script."}}
	carrier := s.bump(s.repo("acme/carrier", heldPolicy), "zod", "4.0.0", "5.0.0")
	s.brings(carrier, release.Open, checks.Green, "lodash")
	for _, a := range []stored.Approval{mixed, newer, flagged} {
		s.brings(a, release.Open, checks.Green)
	}
	s.raise(mixed, newer, flagged, carrier)
	if got := p.get(lodash5Page).has("with other bumps", "comes along").all(groupIDs); !slices.Equal(got, []string{strings.Join(want, " ")}) {
		t.Errorf("Approve covers %v, want %v", got, want)
	}
	p.get("/releases?id=npm:lodash").has("lodash 5.0.0</a>: Published", "lodash 6.0.0</a>").lacks(`id="approve"`, "<dt>Published")
}

func TestTheWavesCountWhatTheViewerMaySee(t *testing.T) {
	s := newStand(t)
	s.rollOut()
	for p, want := range map[*person]string{
		s.owner():          "*/vault|24h|1 of 1|0 of 1|All other repositories||0 of 3|",
		s.as("maintainer"): "This counts only the repositories that you may see.|*/vault|24h|No pull request|All other repositories||0 of 3|",
	} {
		if got := strings.Join(p.get(lodash5Page).all(`<(?:td|caption)[^>]*>([^<]*)`), "|"); got != want {
			t.Errorf("the waves are %q, want %q", got, want)
		}
	}
}

func TestRecallIsOfferedAgainOnlyAfterAFailureWhichReadersAreNotTold(t *testing.T) {
	s := newStand(t)
	merged, owner := s.lodash("acme/shop"), s.owner()
	s.brings(merged, release.Merged, checks.Green)
	recall := &stored.Recall{RepoID: merged.Target.RepoID, Number: merged.Target.Number, State: stored.RecallPending}
	save := func(tx *store.Tx) error { return state.SaveRecall(tx, recall) }
	s.write(save)
	owner.get(lodash5Page).has("is being opened").lacks(`id="recall"`)
	recall.State, recall.Problem = stored.RecallFailed, "GitHub said "+marker
	s.write(save)
	owner.get(lodash5Page).has(`id="recall"`, marker)
	s.as("reader").get(lodash5Page).has("could not be reverted").lacks(marker)
}

func TestEveryApproveFollowsTheAgesThatItWaives(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	w.Upstream.Publish(upstream.NPM("client", "2.0.0"), time.Now().AddDate(0, -1, 0))
	w.Upstream.Publish(upstream.NPM("stowaway", "1.0.0"), time.Now())
	var prs []*fixtures.PR
	for _, name := range []string{"acme/a", "acme/b"} {
		prs = append(prs, w.Repo(name, fixtures.ManualPolicy+"releases: {min_age: 72h}\n").OpenBump(fixtures.Bump{
			Name: "client", From: "1.0.0", To: "2.0.0", Public: true, Brings: []fixtures.Bump{{Name: "stowaway", To: "1.0.0", Public: true}},
		}))
		prs[len(prs)-1].PassCI()
	}
	id, p := w.Asks(prs[0]).ID, visitor(w, "maintainer")
	w.Asks(prs[1])
	prs[0].Label("maintainer", "hold")
	w.Idle()
	for _, path := range []string{"/", "/?repo=acme/a", "/?repo=acme/b", "/approvals/" + id, "/pulls/acme/b/1", "/releases?id=npm:client@2.0.0"} {
		before, _, _ := strings.Cut(p.get(path).has(`id="approve"`).body, `id="approve"`)
		before, _, _ = strings.Cut(before, `name="group"`)
		if n := strings.Count(before, "waives releases.min_age (72h) for npm:stowaway@1.0.0"); n != 1 {
			t.Errorf("%s names the young release %d times before its button", path, n)
		}
	}
}
