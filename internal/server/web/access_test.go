package web_test

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

func TestNothingOfAnotherRepositoryShows(t *testing.T) {
	s := newStand(t)
	shop, vault := s.repo("acme/shop", heldPolicy), s.repo("hush/vault", heldPolicy)
	s.gh.Repo(vault.Name).SetRole("maintainer", "none")
	ids := s.raise(s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.bump(vault, "lodash", "4.0.0", "5.0.0"),
		s.bump(vault, "sealed", "1.0.0", "2.0.0"), s.command(stored.Repo{}, "rotate-keys"))
	s.write(func(tx *store.Tx) error {
		return state.SaveMerge(tx, &stored.Merge{RepoID: vault.ID, State: stored.Landed, Lane: desk.AutoApprove, At: time.Now()})
	})
	owner := s.owner()
	owner.pause("hush", "").has("Paused: hush")
	owner.get("/activity").has("1 merge in 14 days")
	owner.get("/").has(`id="pending">4<`, "lodash 4.0.0 to 5.0.0, 2 repositories", "3 items wait at level 6", "rotate-keys")

	p := s.as("maintainer")
	hidden := []string{"hush", "vault", "sealed", "rotate-keys", "2 repositories", "Paused"}
	p.get("/").has(`id="pending">1<`, "1 item waits at level 6").lacks(hidden...)
	p.get("/activity").has(`id="pending">1<`, "0 merges in 14 days", "acme/shop#1", "REST requests").lacks(hidden...)
	p.get("/?keep=" + ids[1]).lacks(hidden...)
	p.get("/pulls").has("1 pull request,").lacks(hidden...)
	p.get("/repositories").has("1 repository").lacks(hidden...)
	absent := p.get("/approvals/none").is(http.StatusNotFound).body
	for _, path := range []string{"/approvals/" + ids[1], "/approvals/" + ids[3], "/pulls/hush/vault/2", "/pulls/hush/none/2", "/pulls/acme/shop/x", "/pulls/a%00/b%ff/1"} {
		if p.get(path).is(http.StatusNotFound).body != absent {
			t.Errorf("%s differs from a page that does not exist", path)
		}
	}
	p.post("/pause", url.Values{"scope": {vault.Name}}).is(http.StatusNotFound).lacks(hidden...)
	p.post("/decide", url.Values{"id": ids, "decision": {"approve"}}).has("Approved 1 of 4", "reason=not_visible").lacks(hidden...)
	s.wantState(desk.Approved, ids[0])
	s.wantState(desk.Pending, ids[1:]...)
}

func TestAPasserByOnAPublicRepositorySeesOnlyMerges(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	s.gh.Repo(shop.Name).Configure(fixtures.Settings{Public: true})
	ids := s.raise(s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.command(shop, "rotate-keys"))
	s.owner().post("/pause", url.Values{"scope": {shop.Name}, "why": {"an incident"}})

	p := s.as("passer-by")
	p.get("/").has("Bump lodash", `id="pending">1<`, "Paused: acme/shop").lacks("rotate-keys", `name="id"`, "an incident", "Resume")
	p.get("/approvals/"+ids[0]).has("takes the write role").lacks(`name="action"`, "History")
	p.get("/approvals/" + ids[1]).is(http.StatusNotFound)
	p.get("/activity").is(http.StatusOK).has("0 merges").lacks("rotate-keys", "an incident", "Latest in the audit", "needed a person")
	p.post("/approvals/"+ids[0], url.Values{"action": {"approve"}}).is(http.StatusForbidden).has("reason=role_too_low")
	s.wantState(desk.Pending, ids...)
	s.as("triager").get("/").has("rotate-keys", "an incident").lacks(`name="id"`)
}

func TestButtonsFollowTheRecordsTerms(t *testing.T) {
	s := newStand(t)
	loose, strict := s.repo("acme/shop", heldPolicy), s.repo("acme/bank", heldPolicy+"approvals: {role: maintain, count: 2}\n")
	own := s.bump(loose, "react", "18.0.0", "19.0.0")
	own.Terms.Excluded = []string{"Writer"}
	ids := s.raise(s.bump(loose, "lodash", "4.0.0", "5.0.0"), s.bump(strict, "lodash", "4.0.0", "5.0.0"), own)

	writer := s.as("writer")
	if got := writer.get("/").has(`name="group" value="` + ids[0] + `"`).tickable(); !slices.Equal(got, []string{ids[0], ids[2]}) {
		t.Errorf("a writer can tick %v of %v", got, ids)
	}
	writer.get("/approvals/"+ids[2]).has("You took part", `value="reject"`).lacks(`value="approve"`)
	maintainer := s.as("maintainer")
	maintainer.post("/decide", url.Values{"id": ids[:2], "decision": {"approve"}}).has("Approved 1, and 1 needs more approvals")
	maintainer.get("/approvals/"+ids[1]).has("1 of 2", "You have approved").lacks(`value="approve"`)
}

func TestViewingRemembersARoleAndDecidingDoesNot(t *testing.T) {
	s := newStand(t)
	id := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"))[0]
	s.repo("acme/quiet", heldPolicy)
	p := s.as("writer")
	p.get("/approvals/" + id)
	p.get("/")
	if asked := s.gh.Count(fixtures.Match{Route: fixtures.RoutePermission}); asked != 1 {
		t.Errorf("three pages asked for %d roles, want 1", asked)
	}
	s.gh.Repo("acme/shop").SetRole("writer", "read")
	p.post("/decide", url.Values{"id": {id}, "decision": {"approve"}}).has("Approved 0 of 1", "reason=role_too_low")
	s.wantState(desk.Pending, id)
}

func TestTryingWithoutTheRoleCannotDrainTheBudget(t *testing.T) {
	s := newStand(t)
	id := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"))[0]
	p := s.as("reader")
	p.post("/decide", url.Values{"id": slices.Repeat([]string{id}, 100), "decision": {"approve"}}).has("Approved 0 of 100")
	s.gh.ResetRequests()
	p.post("/approvals/"+id, url.Values{"action": {"approve"}}).is(http.StatusTooManyRequests)
	if requests := s.gh.Requests(); len(requests) > 0 {
		t.Errorf("GitHub was asked: %v", requests)
	}
	s.as("writer").post("/approvals/"+id, url.Values{"action": {"approve"}}).is(http.StatusOK)
}

func TestARoleThatCannotBeHadShowsNothing(t *testing.T) {
	s := newStand(t)
	id := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"))[0]
	s.gh.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RoutePermission}, Status: http.StatusBadGateway})
	p := s.as("writer")
	p.get("/").has("still being looked up").lacks("lodash", "Nothing waits")
	p.get("/approvals/" + id).is(http.StatusServiceUnavailable).lacks("lodash")
	s.gh.ClearFaults()
	p.get("/").has("lodash").lacks("still being looked up")
}

func TestTheKillSwitch(t *testing.T) {
	s := newStand(t)
	ids := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"), s.bump(s.repo("acme/bank", heldPolicy), "react", "18.0.0", "19.0.0"))
	writer, maintainer, owner := s.as("writer"), s.as("maintainer"), s.owner()
	writer.post("/pause", url.Values{"scope": {"*"}}).is(http.StatusForbidden)
	writer.post("/pause", url.Values{"scope": {"acme/shop"}, "why": {"a bad release"}}).has("Paused: acme/shop", "a bad release")
	writer.get("/").lacks(">Resume<")
	writer.get("/approvals/" + ids[0]).has("Paused: acme/shop")
	writer.get("/approvals/" + ids[1]).lacks("Paused")
	writer.post("/resume", url.Values{"scope": {"acme/shop"}}).is(http.StatusForbidden)
	maintainer.get("/").has("Resume")
	maintainer.post("/resume", url.Values{"scope": {"acme/shop"}}).is(http.StatusOK).lacks("Paused:")
	s.wantState(desk.Pending, ids...)

	owner.post("/pause", url.Values{"scope": {""}}).is(http.StatusBadRequest)
	owner.post("/pause", url.Values{"scope": {"*"}}).has("Pause everything?").lacks("Paused:")
	owner.post("/pause", url.Values{"scope": {"acme"}}).has("Pause all of acme?").lacks("Paused:")
	owner.post("/pause", url.Values{"scope": {"acme/shop"}, "revoke": {"on"}}).has("and revoke all there?").lacks("Paused:")
	owner.again(owner.post("/pause", url.Values{"scope": {"*"}, "why": {"a drill"}, "revoke": {"on"}})).has("Paused: everything", "revoked 2 records")
	owner.get("/activity?revoked=57").lacks("revoked 57")
	s.as("triager").get("/activity").has("owner paused everything: a drill")
	s.wantState(desk.Revoked, ids...)
	owner.post("/pause", url.Values{"scope": {"acme/bank"}})
	maintainer.get("/").has("Nothing waits", "Paused: everything", "Paused: acme/bank").lacks(">Resume<")
	owner.post("/pause", url.Values{"scope": {"acme/shpo"}}).has("No repository has this name")
}

func TestResumeLiftsOnlyThePauseThatWasSeen(t *testing.T) {
	s := newStand(t)
	s.repo("acme/shop", heldPolicy)
	p := s.owner()
	p.pause("acme/shop", "the first")
	form := url.Values{"scope": {"acme/shop"}, "at": p.get("/").all(`name="at" value="(\d+)"`)}
	for range 2 {
		p.post("/resume", form).is(http.StatusOK).has("Resumed acme/shop")
	}
	time.Sleep(2 * time.Millisecond)
	p.pause("acme/shop", "the second")
	p.post("/resume", form).is(http.StatusConflict).has("was paused again", "the second")
}

func TestResumeLeavesALaterPauseUnderAFormerName(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.as("maintainer")
	p.pause("acme/shop", "the first")
	form := url.Values{"scope": {"acme/shop"}, "at": p.get("/").all(`name="at" value="(\d+)"`)}
	time.Sleep(2 * time.Millisecond)
	p.pause("acme/shop", "the second")
	shop.Name = "acme/store"
	s.gh.Repo("acme/shop").Rename(shop.Name)
	s.write(func(tx *store.Tx) error { return state.SaveRepo(tx, shop) })
	p.post("/resume", form).is(http.StatusConflict).has("was paused again")
}

func TestTheChartCountsAScannedMergeAsAutomaticAndKeepsArchivedRepositories(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	s.gh.Repo(shop.Name).SetArchived(true)
	s.write(func(tx *store.Tx) error {
		return cmp.Or(state.SaveMerge(tx, &stored.Merge{RepoID: shop.ID, State: stored.Landed, Lane: desk.SecurityScan, At: time.Now()}), state.RetireRepo(tx, shop))
	})
	s.as("writer").get("/activity").has("<b>1</b> Automatic", "1 automatically")
}
