package web_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/browser"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// TestInTheBrowser shares one Chromium. What could do harm is tried on both screens.
func TestInTheBrowser(t *testing.T) {
	t.Parallel()
	chromium := browser.Start(t)
	both, wide := []screen{desktop, phone}, []screen{desktop}
	for _, c := range []struct {
		name    string
		screens []screen
		run     func(tab)
	}{
		{"sign in, filter and approve fifty", wide, signInFilterAndApproveFifty},
		{"a refresh keeps the selection and adds nothing to it", wide, refreshKeepsTheSelection},
		{"a refresh keeps folds and focus, and says when it stops", wide, refreshKeepsThePlace},
		{"a group's evidence stays current while newcomers are left out", wide, evidenceStaysCurrent},
		{"a pull request's next commit must be taken in", wide, nextCommitMustBeTakenIn},
		{"the keyboard is enough", wide, keyboardIsEnough},
		{"a group's button leaves out a later commit", both, laterCommitIsLeftOut},
		{"one Approve is on screen for a selection", both, oneApproveIsOnScreen},
		{"a double click on Resume or Approve is one action", both, doubleClickIsOneAction},
		{"a group's result survives a double click, a reload and Back", both, resultSurvives},
		{"pausing everything takes a choice and a confirmation", both, pausingEverythingIsConfirmed},
		{"a recall is confirmed, and happens once", both, recallHappensOnce},
		{"a question that Back restores gives way to its result", wide, restoredQuestionGivesWay},
		{"a reader sees a pause without its name and reason", both, readerSeesOnlyThePause},
		{"a writer's pause leaves the owner's showing", both, ownersPauseStays},
		{"one approval of two is called that", both, oneOfTwo},
		{"an approved bump shows what keeps it", both, approvedBumpShowsWhy},
		{"a bump that a person pushed to is still found", both, pushedBumpIsFound},
		{"without webhooks the check points to the inbox", both, checkPointsToTheInbox},
		{"every page fits", []screen{phone}, everyPageFits},
		{"axe-core finds nothing serious, in light and dark", wide, axeFindsNothingSerious},
		{"it works without scripts", wide, worksWithoutScripts},
	} {
		for _, screen := range c.screens {
			t.Run(c.name+"/"+screen.name, func(t *testing.T) {
				b := tab{T: t, ctx: browser.Limit(t, chromium), chromium: chromium}
				b.do(screen.set)
				c.run(b)
			})
		}
	}
}

func (s *stand) lodash(repo string) stored.Approval {
	return s.bump(s.repo(repo, heldPolicy), "lodash", "4.0.0", "5.0.0")
}

// inbox opens an inbox with a group of two, another bump and a command.
func inbox(b tab) (_ tab, s *stand, ids []string) {
	s = newStand(b.T)
	shop := s.repo("acme/shop", heldPolicy)
	ids = s.raise(s.lodash("acme/a"), s.lodash("acme/b"), s.bump(shop, "react", "18.0.0", "19.0.0"), s.command(shop, strings.Repeat("x", 200)))
	return b.as(s.as("maintainer"), "/"), s, ids
}

func signInFilterAndApproveFifty(b tab) {
	w := harness.Start(b.T)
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
	w.Asks(wanted[49])

	b.load(chromedp.Navigate(w.URL))
	b.follow("#github")
	b.follow("button[value=maintainer]")
	b.shows("#pending", "53")
	b.follow(`.chip[href$="dependency=lodash"]`)
	b.shows(".group .title", "lodash 4.17.20 to 4.17.21, 25 repositories")
	b.click("#all")
	b.shows("#selected", "50 selected")
	b.follow("#approve")
	b.shows("h1", "Approved 50")
	w.Merges(wanted...)
	if landed := len(w.GitHub.History(fixtures.Landed)); landed != 50 {
		b.Errorf("%d merges, want 50", landed)
	}
	b.follow(`#nav a[href="/activity"]`)
	b.shows("#chart h2", "50 merges in 14 days")
	b.shows("#pending", "3")
}

func refreshKeepsTheSelection(b tab) {
	b, s, ids := inbox(b)
	b.click("#all")
	b.click("#note")
	b.press("checked")
	late := s.raise(s.lodash("acme/late"))
	s.owner().post("/approvals/"+ids[3], url.Values{"action": {"reject"}})
	b.eval(`refresh()`)
	b.shows("#changed b", "Left out: 1 changed or decided, 1 new.")
	b.shows("#selected", "3 selected")
	b.eval(`refresh(true)`)
	b.shows(".group .title", "lodash 4.0.0 to 5.0.0, 3 repositories")
	b.shows("#row-"+late[0]+" .new", "new")
	b.shows("#selected", "3 selected")
	b.press(" twice" + kb.Enter)
	b.is(`one("#note").value`, "checked twice")
	b.follow("#approve")
	b.shows("h1", "Approved 3")
	s.wantState(desk.Approved, ids[:3]...)
	s.wantState(desk.Pending, late...)
}

func refreshKeepsThePlace(b tab) {
	b, s, ids := inbox(b)
	b.click(".group summary")
	b.eval(`one("#row-` + ids[1] + ` .title").focus()`)
	s.owner().pause("acme/a", "")
	s.raise(s.lodash("acme/late"))
	b.eval(`(document.body.dataset.refresh = 0.01, schedule())`)
	b.until(`document.title.startsWith("(5)")`)
	b.eval(`refresh(true)`)
	b.is(`[one(".group details").open, document.activeElement.closest(".row").id]`, "true,row-"+ids[1])

	s.write(func(tx *store.Tx) error { return tx.Exec(`DELETE FROM sessions`) })
	b.eval(`(document.body.style.minHeight = one("main").style.minHeight = "400vh", scrollTo(0, 1500), refresh())`)
	b.is(`one("#stale").checkVisibility() && one("#stale").getBoundingClientRect().top >= 0`, "true")
}

func evidenceStaysCurrent(b tab) {
	s := newStand(b.T)
	s.rollOut()
	b = b.as(s.owner(), "/")
	s.raise(s.command(s.repo("acme/shop", heldPolicy), "make release"))
	s.brings(s.lodash("acme/also-red"), release.Open, checks.Red)
	b.eval(`refresh()`)
	b.shows("#changed b", "Left out: 1 new.")
	b.mentions(".group .evidence", "red in 2")
}

func nextCommitMustBeTakenIn(b tab) {
	s := newStand(b.T)
	first := s.lodash("acme/shop")
	id := s.raise(first)[0]
	b = b.as(s.owner(), "/pulls/acme/shop/1")
	s.supersede(id)
	b.eval(`refresh()`)
	b.shows("#approve", "(not shown)")
	next := first
	next.Key, next.Target.Head = "another", strings.Repeat("b", 40)
	s.raise(next)
	b.eval(`refresh()`)
	b.shows("#approve", "(not shown)")
	b.mentions("#changed", "This has changed")
	b.eval(`refresh(true)`)
	b.shows("#approve", "Approve bbbbbbb")
}

func keyboardIsEnough(b tab) {
	b, s, ids := inbox(b)
	b.press("*" + kb.Escape)
	b.shows("#selected", "Nothing selected")
	b.press("jxjjxkr")
	b.shows("#selected", "3 selected")
	b.load(chromedp.KeyEvent(kb.Enter))
	s.wantState(desk.Rejected, ids[0], ids[1], ids[3])
	b.open("/")
	b.press("j")
	b.load(chromedp.KeyEvent("o"))
	b.press("a")
	b.load(chromedp.KeyEvent(kb.Enter))
	s.wantState(desk.Approved, ids[2])
}

func laterCommitIsLeftOut(b tab) {
	b, s, ids := inbox(b)
	s.supersede(ids[1])
	rebased := s.raise(s.lodash("acme/b"), s.lodash("acme/late"))
	b.eval(`refresh()`)
	b.shows(".group .left-out", "Left out: 1 changed or decided, 2 new.")
	b.follow("[name=group]")
	b.shows("h1", "Approved 1")
	s.wantState(desk.Pending, rebased...)
}

func oneApproveIsOnScreen(b tab) {
	b, s, ids := inbox(b)
	const shown = `all("#approve, [name=group]").filter(b => b.checkVisibility({visibilityProperty: true})).map(b => b.name)`
	b.is(shown, "group")
	b.click("[data-group]")
	b.click(".group summary")
	b.click("#tick-" + ids[1])
	b.is(shown, "decision")
	b.follow("#approve")
	s.wantState(desk.Approved, ids[0])
	s.wantState(desk.Pending, ids[1])
}

func doubleClickIsOneAction(b tab) {
	b, s, ids := inbox(b)
	b.open("/approvals/" + ids[0])
	b.doubleClick("#approve")
	b.shows("h1", "Approved")
	s.wantState(desk.Approved, ids[0])

	owner := s.owner()
	owner.pause("acme/a", "")
	owner.pause("acme/b", "")
	b.as(owner, "/").doubleClick(`[value="acme/a"]`)
	owner.get("/").has("Paused: acme/b").lacks("Paused: acme/a")
}

func resultSurvives(b tab) {
	b, _, _ = inbox(b)
	// The first of two clicks is on its way when the second sends the form again.
	b.eval(`fetch("/decide", {method: "POST", body: new URLSearchParams(new FormData(one("#bulk"), one("[name=group]")))})`)
	b.doubleClick("[name=group]")
	b.shows("h1", "Approved 2")
	b.load(chromedp.Reload())
	b.shows("h1", "Approved 2")
	b.follow("#back")
	b.eval(`setTimeout(() => history.back())`)
	b.until(`document.querySelector("h1").innerText == "Approved 2"`)
}

func pausingEverythingIsConfirmed(b tab) {
	s := newStand(b.T)
	owner := s.owner()
	b = b.as(owner, "/activity")
	b.is(`one("#scope").value`, "")
	b.eval(`(one("#scope").value = "*", one("#why").focus())`)
	b.press("a drill" + kb.Enter)
	b.doubleClick("#pause")
	b.is(`one("#again").disabled || performance.now() > 700`, "true")
	b.shows("h1", "Pause everything?")
	b.until(`!one("#again").disabled`)
	// A slow double click ends after the button is armed.
	b.eval(`(window.sent = 0, onsubmit = () => (sent++, false))`)
	x, y := b.aim("#again")
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.is(`(onsubmit = null, sent)`, "0")
	owner.get("/").lacks("Paused:")
	b.follow("#again")
	b.mentions("#pauses", "Paused: everything", "a drill")
}

func recallHappensOnce(b tab) {
	w := harness.Start(b.T)
	pr := w.Repo("acme/shop", fixtures.QuickPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "4.0.1", Public: true})
	pr.PassCI()
	w.Merges(pr)
	b = b.as(stranger(b.T, w.URL).withToken(harness.OwnerToken), "/releases?id=npm:lodash@4.0.1")
	b.doubleClick("#recall")
	b.mentions("#lines", "acme/shop#1")
	b.eval(`one("#again").disabled = false`)
	b.eval(`fetch("/releases/recall", {method: "POST", body: new URLSearchParams(new FormData(one("#again").form))})`)
	b.doubleClick("#again")
	b.mentions("#lines", "Its revert is #2.")
	b.eval(`(document.body.dataset.left = true, setTimeout(() => history.back()))`)
	b.until(`!document.body.dataset.left && document.querySelector("h1").innerText == "Recall of npm:lodash@4.0.1"`)
	b.follow("#back")
	b.shows("#recall", "(not shown)")
	if rows := audited(b, w.Read(), "release_recalled"); rows != 1 {
		b.Errorf("the audit has %d recalls", rows)
	}
}

func restoredQuestionGivesWay(b tab) {
	owner := newStand(b.T).owner()
	question := owner.post("/pause", url.Values{"scope": {"*"}})
	b = b.as(owner, question.Request.URL.Path)
	owner.again(question)
	b.eval(`setTimeout(() => dispatchEvent(new PageTransitionEvent("pageshow", {persisted: true})))`)
	b.until(`document.querySelector("h1").innerText == "Paused everything"`)
}

func readerSeesOnlyThePause(b tab) {
	b, s, ids := inbox(b)
	s.as("maintainer").pause("acme/a", "an incident", "revoke")
	b = b.as(s.as("reader"), "/")
	for _, path := range []string{"/?state=ended", "/approvals/" + ids[0], "/pulls/acme/a/1"} {
		b.open(path)
		b.mentions("main", "Paused: acme/a")
		b.is(`/an incident|maintainer/.test(document.documentElement.outerHTML)`, "false")
	}
}

func ownersPauseStays(b tab) {
	s := newStand(b.T)
	s.repo("acme/shop", heldPolicy)
	s.owner().pause("acme/shop", "an incident")
	b = b.as(s.as("writer"), "/activity")
	b.eval(`(one("#scope").value = "acme/shop", one("#why").value = "lunch")`)
	b.follow("#pause")
	b.mentions("#pauses", "Paused by owner", "an incident")
}

func oneOfTwo(b tab) {
	s := newStand(b.T)
	bank := s.repo("acme/bank", heldPolicy+"approvals: {count: 2}\n")
	ids := s.raise(s.bump(bank, "lodash", "4.0.0", "5.0.0"), s.bump(bank, "lodash", "4.0.0", "5.0.0"))
	b = b.as(s.as("maintainer"), "/")
	b.follow("[name=group]")
	b.shows("h1", "Recorded: each has 1 of 2 approvals")
	b.open("/")
	b.click(".group summary")
	b.click("#tick-" + ids[0])
	b.mentions("#row-"+ids[0], "You have approved this.")
	b.shows("#approve", "(not shown)")
	b.shows("#reject", "Reject")
	s.wantState(desk.Pending, ids...)
}

func approvedBumpShowsWhy(b tab) {
	w := harness.Start(b.T)
	p, ids := visitor(w, "maintainer"), map[string]string{}
	for want, obstruct := range map[string]func(*fixtures.PR){
		"the label hold":    func(pr *fixtures.PR) { pr.Label("maintainer", "hold") },
		"asked for changes": func(pr *fixtures.PR) { pr.Review("reviewer", fixtures.ChangesRequested) },
		"conflicts":         func(pr *fixtures.PR) { pr.Conflict() },
		"is broken":         func(pr *fixtures.PR) { pr.Repo().SetPolicy("nonsense: [") },
	} {
		pr := w.Repo(fmt.Sprint("acme/service-", len(ids)), fixtures.ManualPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "5.0.0"})
		pr.PassCI()
		ids[want] = w.Asks(pr).ID
		obstruct(pr)
		w.Sweep()
		p.post("/approvals/"+ids[want], url.Values{"action": {"approve"}})
	}
	w.Idle()
	b = b.as(p, "/?state=approved")
	for want, id := range ids {
		b.mentions("#row-"+id, want)
	}
	for want, id := range ids {
		b.open("/approvals/" + id)
		b.mentions("#status", want)
	}
}

func pushedBumpIsFound(b tab) {
	w := harness.Start(b.T)
	pr := w.Repo("acme/shop", fixtures.QuickPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "4.0.1"})
	pr.Push(fixtures.Change{Author: "developer", Files: map[string]string{"fix.js": "fixed\n"}})
	pr.PassCI()
	row := "#row-" + w.Asks(pr).ID
	b = b.as(visitor(w, "maintainer"), "/?dependency=lodash")
	b.mentions(row, "lodash")
	b.click("#search")
	b.press("shop lodash")
	b.load(chromedp.KeyEvent(kb.Enter))
	b.mentions(row, "lodash")
	b.mentions("#facet-Dependency", "lodash")
}

func checkPointsToTheInbox(b tab) {
	w := harness.New(b.T, fixtures.Options{})
	w.GitHub.SetWebhookURL()
	pr := w.Repo("acme/shop", fixtures.ManualPolicy).OpenBump(fixtures.Bump{Name: "lodash", From: "4.0.0", To: "5.0.0"})
	pr.PassCI()
	w.Start()
	w.Sweep()
	b = b.as(visitor(w, "maintainer"), "/")
	b.load(chromedp.Navigate(pr.URL()))
	b.mentions("#check", "inbox")
	b.shows("#check button", "(not shown)")
	b.follow("#check > a")
	b.follow("#approve")
	w.Merges(pr)
}

// everyPage fills a stand, and returns the owner with the address of each kind of page.
func everyPage(t *testing.T) (*person, []string) {
	s := newStand(t)
	shop, owner := s.repo("acme/shop", heldPolicy), s.owner()
	s.repo("acme/broken", "nonsense: [")
	ids := append(s.rollOut(), s.raise(s.command(shop, strings.Repeat("x", 200)), s.bump(shop, "react", "18.0.0", "19.0.0"))...)
	result := owner.post("/decide", url.Values{"id": {ids[3], "unknown"}, "decision": {"reject"}}).Request.URL.Path
	question := owner.post("/pause", url.Values{"scope": {"*"}}).Request.URL.Path
	owner.pause("acme/b", "a drill")
	owner.post("/releases/block", url.Values{"release": {"npm:left-pad"}, "confirm": {"yes"}})
	return owner, []string{
		"/pulls/acme/red/3", "/releases?id=npm:left-pad",
		"/", "/?state=rejected&repo=acme", "/approvals/" + ids[0], "/approvals/" + ids[2], "/pulls", "/repositories", "/releases?q=lodash", lodash5Page,
		"/activity", result, question, "/approvals/unknown",
	}
}

// showAll unfolds a page, and brings out what the script shows only now and then.
const showAll = `(all("details").forEach(fold => fold.open = true), all("#stale, #changed, .new").forEach(part => part.hidden = false),
	all("#again").forEach(button => button.disabled = false), ticks().slice(0, 2).forEach(tick => tick.click()),
	all(".row[data-offer]").slice(-1).forEach(withdraw), document.body.dataset.refresh = 0)`

// visitEveryPage shows all of each page, and ends at the sign-in page.
func visitEveryPage(b tab, check func(b tab, path string)) {
	owner, paths := everyPage(b.T)
	for _, path := range paths {
		b.ctx = browser.Limit(b.T, b.chromium)
		b = b.as(owner, path)
		b.eval(showAll)
		check(b, path)
	}
	b.follow("#sign-out")
	check(b, "/login")
}

func everyPageFits(b tab) {
	visitEveryPage(b, func(b tab, path string) {
		if width := b.eval("document.documentElement.scrollWidth"); width != "360" {
			b.Errorf("%s is %s pixels wide", path, width)
		}
	})
}

func (b tab) prefer(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	must(b, err)
}

func axeFindsNothingSerious(b tab) {
	axe, err := os.ReadFile(filepath.Join(os.Getenv("APPROVEBOT_TEST_SCHEMAS"), "axe-core", "axe.min.js"))
	if err != nil {
		b.Skip("needs axe-core in APPROVEBOT_TEST_SCHEMAS")
	}
	visitEveryPage(b, func(b tab, path string) {
		_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(axe)+";true"))
		must(b, err)
		for _, scheme := range []string{"dark", "light"} {
			b.prefer(scheme)
			b.is(`getComputedStyle(document.body).backgroundColor == "rgb(15, 18, 24)"`, fmt.Sprint(scheme == "dark"))
			if found := b.eval(`axe.run({resultTypes: ["violations"]}).then(r => r.violations.filter(v => ["serious", "critical"].includes(v.impact))
				.flatMap(v => v.nodes.map(n => v.id + ": " + n.html.slice(0, 150) + " " + n.failureSummary)).join("\n"))`); found != "" {
				b.Errorf("%s in %s:\n%s", path, scheme, found)
			}
		}
	})
}

func worksWithoutScripts(b tab) {
	b, s, ids := inbox(b)
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(b, err)
	b.open("/")
	b.do(chromedp.Click(chromedp.CSS("#tick-" + ids[2])))
	for _, selector := range []string{"#reject", "#back", "[name=group]"} {
		b.load(chromedp.Click(chromedp.CSS(selector)))
	}
	s.wantState(desk.Rejected, ids[2])
	s.wantState(desk.Approved, ids[:2]...)
}
