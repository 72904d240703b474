package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/store"
)

func TestAFormSentTwiceAtOnceGivesOneResultTwice(t *testing.T) {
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
		for _, result := range results {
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
