package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

func TestACheckRunLinksToAPageThatExplainsAndDecides(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	repo := w.Repo("acme/shop", fixtures.StarterPolicy+"merge: {settle: 0s, cooldown: 48h}\n")
	patch, major := repo.OpenBump(fixtures.Bump{Name: "zod", From: "3.0.0", To: "3.0.1"}), repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "5.0.0"})
	patch.PassCI()
	major.PassCI()
	record, p := w.Asks(major), visitor(w, "maintainer")
	w.Restart()
	p.get(patch.Check().DetailsURL).is(http.StatusOK).has("reason=cooldown", "It is tried again", "in 48 h", "small-bumps", "The scan found nothing").lacks(`name="action"`)
	p.get(major.Check().DetailsURL).is(http.StatusOK).has(major.Head().SHA, "small-bumps did not match")

	major.Rebump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "6.0.0"})
	major.PassCI()
	newer := w.Asks(major)
	p.post("/approvals/"+record.ID, url.Values{"action": {"approve"}}).is(http.StatusConflict).has("superseded")
	p.get("/approvals/"+record.ID).has("A newer record", "has another by now").lacks("tried again")
	p.get("/pulls/ACME/shop/2").has(`action="/approvals/` + newer.ID)
	p.post("/approvals/"+newer.ID, url.Values{"action": {"approve"}}).is(http.StatusOK)
	w.Merges(major)
	p.get("/pulls/acme/shop/2").has("reason=merged", "maintainer, by web")
	p.get("/pulls/acme/shop/99").is(http.StatusOK).has("reason=not_seen")

	link := patch.Check().DetailsURL
	repo.Rename("acme/store")
	w.Sweep()
	p.get(link).is(http.StatusOK).has("acme/store#1")
}

func TestARecordNamesEachFailedAndRunningCheck(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "5.0.0"})
	pr.StartCI("unit", "lint")
	w.Sweep()
	path, p := "/approvals/"+w.Asks(pr).ID, visitor(w, "maintainer")
	p.get(path).has("Running:</span> unit", "Running:</span> lint")
	pr.FailCI("lint")
	w.Sweep()
	p.get(path).has("Failed:</span> lint")
}

func TestAskAgainIsOfferedOnlyWhereItCanWork(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "5.0.0"})
	pr.PassCI()
	pages, p := []string{"/approvals/" + w.Asks(pr).ID, "/pulls/acme/shop/1"}, visitor(w, "maintainer")
	p.post(pages[0], url.Values{"action": {"reject"}})
	pr.Rebase()
	pr.PassCI()
	w.Idle()
	for _, path := range pages {
		p.get(path).has("reason=rejected", `value="ask-again"`)
	}
	pr.Close("maintainer")
	w.Idle()
	for _, path := range pages {
		p.get(path).lacks("Ask again")
	}

	s := newStand(t)
	deployment := s.draft(s.repo("acme/shop", heldPolicy), "Deploy to production", desk.Request{Kind: desk.KindDeploy})
	deployment.Target.RunID = 7
	path, owner := "/approvals/"+s.raise(deployment)[0], s.owner()
	owner.post(path, url.Values{"action": {"reject"}})
	owner.get(path).has("reason=rejected").lacks("Ask again")
}

func TestARecordLeadsWithWhatIsDecided(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	call, rotation := s.command(shop, "make release"), s.draft(shop, "Rotate a key", desk.Request{Kind: details.SecretRotation})
	call.Arguments, rotation.Arguments = []byte(`{"command": "make release", "cwd": "/srv/shop"}`), []byte(`{"secret": "shop/db"}`)
	ids, p := s.raise(s.bump(shop, "lodash", "4.0.0", "5.0.0"), call, rotation), s.owner()
	for i, want := range [][]string{
		{"<b>lodash</b>", "<code>4.0.0</code> → <code>5.0.0</code>", "package-lock.json", "/pull/3/files", "Release notes", "CI: Passed"},
		{"<pre>make release</pre>", "acme/shop", "/srv/shop"}, {"shop/db", "Not given"},
	} {
		page := p.get("/approvals/" + ids[i])
		page.body, _, _ = strings.Cut(page.body, `id="approve"`)
		page.has(want...).lacks("Digest", "How it was decided")
	}
	p.get("/").has("details missing")
}

func TestACallsEffectIsSaidOnce(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.owner()
	const said = "The call changes infrastructure."
	for _, scan := range []*desk.Scan{nil, {Findings: []desk.Finding{{Code: reason.OutsideEffect, Effect: "infrastructure", Message: said}}}} {
		call := s.command(shop, "terraform apply")
		call.Request.Effects, call.Request.Scan = []string{"infrastructure"}, scan
		if n := strings.Count(p.get("/approvals/"+s.raise(call)[0]).body, `class="warning">`+said); n != 1 {
			t.Errorf("with the scan %v it is said %d times", scan, n)
		}
	}
}
