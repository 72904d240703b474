package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/store"
)

func TestAFormSentTwiceAtOnceOrLaterGivesOneResult(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.as("maintainer")
	ids := s.raise(s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.command(shop, "make release"))
	for _, step := range []struct{ path, form, title string }{
		{"/decide", "group=" + strings.Join(ids[:2], "+"), "Approved 2"}, {"/decide", "decision=reject&id=" + ids[2], "Rejected 1"},
		{"/approvals/" + ids[0], "action=revoke", "Revoked"}, {"/approvals/" + ids[2], "action=ask-again", "Asked again"},
	} {
		var results [2]page
		var clicks sync.WaitGroup
		for i := range results {
			clicks.Go(func() { results[i] = new(*p).send(http.MethodPost, step.path, step.form+"&csrf="+p.formToken) })
		}
		clicks.Wait()
		late := p.send(http.MethodPost, step.path, step.form+"&csrf="+p.formToken)
		for _, result := range append(results[:], late) {
			p.get(result.Request.URL.Path).is(http.StatusOK).has("<h1>"+step.title+"</h1>").lacks("Not changed", `name="action"`)
			s.as("writer").get(result.Request.URL.Path).is(http.StatusNotFound)
		}
	}
	rows := 0
	must(t, store.EachAudit(s.DB.Reader(t.Context()), store.AuditFilter{}, func(store.AuditRow) error { rows++; return nil }))
	if rows != len(ids)+5 {
		t.Errorf("the audit has %d rows, want one for each record and one for each of five decisions", rows)
	}
}

func TestANoteOutlastsAFailureOfGitHub(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.as("maintainer")
	ids := s.raise(s.command(shop, "first"), s.command(shop, "second"))
	for path, form := range map[string]url.Values{"/approvals/" + ids[0]: {"action": {"reject"}}, "/decide": {"id": ids[1:], "decision": {"reject"}}} {
		form.Set("note", "not on a Friday")
		s.gh.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RoutePermission}, Status: http.StatusBadGateway})
		failed := p.post(path, form).has("reason=unavailable")
		s.gh.ClearFaults()
		p.again(failed).has("maintainer rejected it: not on a Friday")
	}
	s.wantState(desk.Rejected, ids...)
}

func TestAConfirmationWorksOnce(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.owner()
	s.raise(s.command(shop, "first"))
	question := p.post("/pause", url.Values{"scope": {"acme/shop"}, "revoke": {"on"}})
	p.again(question).has("revoked 1 record")
	p.post("/resume", url.Values{"scope": {"acme/shop"}})
	later := s.raise(s.command(shop, "second"))

	p.again(question).has("revoked 1 record", "Sent <time>").lacks("Paused: ")
	p.get(question.Request.URL.Path).has("revoked 1 record").lacks(`id="again"`)
	s.wantState(desk.Pending, later...)
	if rows := audited(t, s.DB.Reader(t.Context()), "paused"); rows != 1 {
		t.Errorf("the audit has %d pauses", rows)
	}
}

func TestAConfirmationCoversOnlyWhatItShowed(t *testing.T) {
	s := newStand(t)
	p := s.owner()
	block := func(why string) {
		p.post("/releases/block", url.Values{"release": {lodash5}, "why": {why}, "confirm": {"yes"}})
	}
	block("a false alarm")
	question := p.post("/releases/unblock", url.Values{"release": {lodash5}}).has("a false alarm")
	block("it phones home")
	question = p.again(question).has("this has changed since you were asked", "it phones home")
	p.get("/releases").has("it phones home")
	p.again(question).has("Unblocked")

	s.brings(s.lodash("acme/a"), release.Merged, checks.Green)
	question = p.post("/releases/recall", url.Values{"release": {lodash5}}).has("acme/a#1", "Open 1 revert<")
	s.brings(s.lodash("acme/b"), release.Merged, checks.Green)
	p.again(question).has("this has changed since you were asked", "acme/b#2", "Open 2 reverts")
	if rows := audited(t, s.DB.Reader(t.Context()), "release_recalled"); rows != 0 {
		t.Errorf("the audit has %d recalls", rows)
	}
}

func TestSendingsThatOverlapShareOneRun(t *testing.T) {
	s := newStand(t)
	s.repo("acme/shop", heldPolicy)
	p := s.as("writer")
	s.gh.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RoutePermission}, Hang: 200 * time.Millisecond})
	var clicks sync.WaitGroup
	for range 2 {
		clicks.Go(func() { new(*p).send(http.MethodPost, "/pause", "scope=acme/shop&csrf="+p.formToken) })
	}
	clicks.Wait()
	if rows := audited(t, s.DB.Reader(t.Context()), "paused"); rows != 1 {
		t.Errorf("the audit has %d pauses", rows)
	}
}
