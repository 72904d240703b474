package web_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/browser"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

type tab struct {
	*testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab { return tab{t, browser.New(t)} }

// load does something that leads to another page, and waits for that page.
func (b tab) load(step chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, step)
	must(b, err)
}

func (b tab) follow(selector string) { b.Helper(); b.load(chromedp.Click(chromedp.CSS(selector))) }

func (b tab) click(selector string) {
	b.Helper()
	must(b, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(selector))))
}

func (b tab) press(keys string) { b.Helper(); must(b, chromedp.Do(b.ctx, chromedp.KeyEvent(keys))) }

func (b tab) eval(script string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	must(b, err)
	return value
}

func (b tab) shows(selector, want string) {
	b.Helper()
	got, err := chromedp.Run(b.ctx, chromedp.Text(chromedp.CSS(selector)))
	if must(b, err); got != want {
		b.Fatalf("%s shows %q, want %q", selector, got, want)
	}
}

func (b tab) signIn(address, login string) {
	b.Helper()
	b.load(chromedp.Navigate(address))
	b.follow("#github")
	b.follow("button[value=" + login + "]")
}

func TestSignInFilterAndApproveFifty(t *testing.T) {
	b, w := newTab(t), harness.Start(t)
	var wanted, others []*fixtures.PR
	for i := range 25 {
		repo := w.GitHub.Repo(fmt.Sprint("acme/service-", i))
		repo.SetPolicy(fixtures.ManualPolicy)
		for _, dir := range []string{"", "admin"} {
			wanted = append(wanted, repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21", Dir: dir}))
		}
		if i < 3 {
			others = append(others, repo.OpenBump(fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"}))
		}
	}
	for _, pr := range slices.Concat(wanted, others) {
		pr.PassCI()
	}
	w.Idle()
	w.Asks(wanted[49])

	b.signIn(w.URL, "maintainer")
	b.shows("#pending", "53")
	b.follow(`.chip[href$="dependency=lodash"]`)
	b.shows(".group .title", "lodash 4.17.20 to 4.17.21, 25 repositories")
	b.click("#all")
	b.shows("#selected", "50 selected")
	b.follow("#approve")
	b.shows("h1", "Approved 50")
	w.Merges(wanted...)
	if landed := len(w.GitHub.History(fixtures.Landed)); landed != 50 {
		t.Errorf("%d merges, want 50", landed)
	}
	b.follow(`#nav a[href="/activity"]`)
	b.shows("#activity h2", "50 merges in 14 days")
	b.shows("#pending", "3")
}

func TestACheckRunLinksToAPageThatExplainsAndDecides(t *testing.T) {
	w := harness.Start(t)
	repo := w.Repo("acme/shop", fixtures.StarterPolicy+"merge: {settle: 0s, cooldown: 48h}\n")
	patch, major := repo.OpenBump(fixtures.Bump{Name: "zod", From: "3.0.0", To: "3.0.1"}), repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "5.0.0"})
	patch.PassCI()
	major.PassCI()
	record := w.Asks(major)
	p := stranger(t, w.URL)
	p.signIn("maintainer", "/")
	w.Restart()
	p.get(patch.Check().DetailsURL).is(http.StatusOK).has("reason=cooldown", "It is tried again", "in 48 h", "small-bumps", "The scan found nothing").lacks(`name="action"`)
	p.get(major.Check().DetailsURL).is(http.StatusOK).has(major.Head().SHA, "small-bumps did not match")

	major.Rebump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "6.0.0"})
	major.PassCI()
	newer := w.Asks(major)
	p.post("/approvals/"+record.ID, url.Values{"action": {"approve"}}).is(http.StatusConflict).has("superseded", "A newer record")
	p.get("/pulls/ACME/shop/2").has(`action="/approvals/` + newer.ID)
	p.post("/approvals/"+newer.ID, url.Values{"action": {"approve"}}).is(http.StatusOK)
	w.Merges(major)
	p.get("/pulls/acme/shop/2").has("reason=merged", "maintainer, by web")
	p.get("/pulls/acme/shop/99").is(http.StatusOK).has("reason=not_seen")
}

func TestInTheBrowser(t *testing.T) {
	b := newTab(t)
	start := func(t *testing.T) (_ tab, s *stand, lodash func(string) stored.Approval, ids []string) {
		s = newStand(t)
		lodash = func(name string) stored.Approval { return s.bump(s.repo(name, heldPolicy), "lodash", "4.0.0", "5.0.0") }
		shop := s.repo("acme/shop", heldPolicy)
		ids = s.raise(lodash("acme/a"), lodash("acme/b"), s.bump(shop, "react", "18.0.0", "19.0.0"), s.command(shop, strings.Repeat("x", 200)))
		b := tab{t, b.ctx}
		must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(1280, 900)))
		b.signIn(s.URL, "maintainer")
		return b, s, lodash, ids
	}

	t.Run("a refresh keeps the selection and adds nothing to it", func(t *testing.T) {
		b, s, lodash, ids := start(t)
		b.click("#all")
		b.click("#note")
		b.press("checked")
		late := s.raise(lodash("acme/late"))
		s.owner().post("/approvals/"+ids[3], url.Values{"action": {"reject"}})
		b.eval(`refresh()`)
		b.shows("#changed b", "Left out: 1 changed or decided, 1 new.")
		b.shows("#selected", "3 selected")
		b.eval(`refresh(true)`)
		b.shows(".group .title", "lodash 4.0.0 to 5.0.0, 3 repositories")
		b.shows("#row-"+late[0]+" .new", "new")
		b.shows("#selected", "3 selected")
		b.press(" twice" + kb.Enter)
		if got := b.eval(`document.querySelector("#note").value`); got != "checked twice" {
			t.Errorf("the note is %q", got)
		}
		b.follow("#approve")
		b.shows("h1", "Approved 3")
		s.wantState(desk.Approved, ids[:3]...)
		s.wantState(desk.Pending, late...)
	})

	t.Run("a group's button leaves out a commit that came after the page was opened", func(t *testing.T) {
		b, s, lodash, ids := start(t)
		s.write(func(tx *store.Tx) error {
			old, err := approval.Current(tx, ids[1])
			return cmp.Or(err, approval.Move(tx, old, desk.Superseded, reason.Superseded, "It was rebased."))
		})
		rebased := s.raise(lodash("acme/b"), lodash("acme/late"))
		b.eval(`refresh()`)
		b.shows(".group .left-out", "Left out: 1 changed or decided, 2 new.")
		b.follow("[name=group]")
		b.shows("h1", "Approved 1")
		s.wantState(desk.Pending, rebased...)
	})

	t.Run("one Approve is on screen for a selection", func(t *testing.T) {
		b, s, _, ids := start(t)
		const shown = `[...document.querySelectorAll("#approve, [name=group]")].filter(b => b.checkVisibility({visibilityProperty: true})).map(b => b.name)`
		before := b.eval(shown)
		b.click("[data-group]")
		b.click(".group summary")
		b.click("#tick-" + ids[1])
		if after := b.eval(shown); before != "group" || after != "decision" {
			t.Errorf("the buttons were %q, and are %q", before, after)
		}
		b.follow("#approve")
		s.wantState(desk.Approved, ids[0])
		s.wantState(desk.Pending, ids[1])
	})

	t.Run("the list refreshes by itself", func(t *testing.T) {
		b, s, lodash, _ := start(t)
		s.raise(lodash("acme/late"))
		b.eval(`(document.body.dataset.refresh = 0.01, schedule())`)
		_, err := chromedp.Run(b.ctx, chromedp.Poll[bool](`document.title.startsWith("(5)")`, chromedp.WithPollingInterval(10*time.Millisecond)))
		must(t, err)
	})

	t.Run("the keyboard is enough", func(t *testing.T) {
		b, s, _, ids := start(t)
		b.press("*" + kb.Escape)
		b.shows("#selected", "Nothing selected")
		b.press("jxjjxkr")
		b.shows("#selected", "3 selected")
		b.load(chromedp.KeyEvent(kb.Enter))
		s.wantState(desk.Rejected, ids[0], ids[1], ids[3])
		b.load(chromedp.Navigate(s.URL))
		b.press("j")
		b.load(chromedp.KeyEvent("o"))
		b.press("a")
		b.load(chromedp.KeyEvent(kb.Enter))
		s.wantState(desk.Approved, ids[2])
	})

	t.Run("every page fits a phone", func(t *testing.T) {
		b, s, _, ids := start(t)
		must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
		for _, path := range []string{"/", "/approvals/" + ids[0], "/approvals/" + ids[3], "/activity", "/login"} {
			b.load(chromedp.Navigate(s.URL + path))
			if width := b.eval("document.documentElement.scrollWidth"); width != "360" {
				t.Errorf("%s is %s pixels wide", path, width)
			}
		}
	})

	t.Run("it works without scripts", func(t *testing.T) {
		b, s, _, ids := start(t)
		_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		must(t, err)
		b.load(chromedp.Navigate(s.URL))
		b.click("#tick-" + ids[2])
		b.shows("#selected", "Selected rows")
		b.follow("#reject")
		b.follow("#back")
		b.follow("[name=group]")
		s.wantState(desk.Rejected, ids[2])
		s.wantState(desk.Approved, ids[:2]...)
	})
}
