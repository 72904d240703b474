package web_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// tab is Chromium's one tab, lent to a test.
type tab struct {
	*testing.T
	// ctx is chromium with a deadline.
	ctx, chromium context.Context
	site          string
}

type screen struct {
	name string
	set  chromedp.Action[chromedp.Void]
}

var (
	desktop = screen{"desktop", chromedp.EmulateViewport(1280, 900)}
	phone   = screen{"phone", chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch)}
)

func (b tab) do(step chromedp.Action[chromedp.Void]) { b.Helper(); must(b, chromedp.Do(b.ctx, step)) }

// load does something that leads to another page, and waits for that page.
func (b tab) load(step chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, step)
	must(b, err)
}

// as takes over a person's session, which spares each test three pages of signing in.
func (b tab) as(p *person, path string) tab {
	b.Helper()
	site, err := url.Parse(p.site)
	must(b, err)
	for _, cookie := range p.client.Jar.Cookies(site) {
		_, err := chromedp.Call(b.ctx, network.SetCookie, network.SetCookieParams{Name: cookie.Name, Value: cookie.Value, URL: p.site})
		must(b, err)
	}
	b.site = p.site
	b.open(path)
	return b
}

func (b tab) open(path string) { b.Helper(); b.load(chromedp.Navigate(b.site + path)) }

func (b tab) follow(selector string) { b.Helper(); b.load(chromedp.MouseClickXY(b.aim(selector))) }

func (b tab) click(selector string) { b.Helper(); b.do(chromedp.MouseClickXY(b.aim(selector))) }

// aim scrolls an element to the middle of the screen, and fails if a click there would hit anything else.
func (b tab) aim(selector string) (x, y float64) {
	b.Helper()
	found := b.eval(fmt.Sprintf(`(target => {
		target.scrollIntoView({block: "center"});
		const box = target.getClientRects()[0], x = box.x + box.width / 2, y = box.y + box.height / 2, hit = document.elementFromPoint(x, y);
		return target.contains(hit) ? x + " " + y : hit?.outerHTML;
	})(document.querySelector(%q))`, selector))
	if _, err := fmt.Sscan(found, &x, &y); err != nil {
		b.Fatalf("%s is covered by %.300s", selector, found)
	}
	return x, y
}

// until also waits through a change of page, which ends the script that was asking.
func (b tab) until(condition string) {
	b.Helper()
	for ; b.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if met, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition)); met {
			return
		}
	}
	b.Fatalf("gave up waiting for %s", condition)
}

func (b tab) press(keys string) { b.Helper(); b.do(chromedp.KeyEvent(keys)) }

// doubleClick is at its worst: the next page has come before the second click.
func (b tab) doubleClick(selector string) {
	b.Helper()
	x, y := b.aim(selector)
	b.load(chromedp.MouseClickXY(x, y))
	// A second click that the browser does not count as one finds no button either.
	b.is(`all("main button:enabled:not([data-wait])").length`, "0")
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

func (b tab) eval(script string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	must(b, err)
	return value
}

func (b tab) is(script, want string) {
	b.Helper()
	if got := b.eval(script); got != want {
		b.Fatalf("%s is %q, want %q", script, got, want)
	}
}

func (b tab) text(selector string) string {
	b.Helper()
	return b.eval(fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText : "(not shown)")(document.querySelector(%q))`, selector))
}

func (b tab) shows(selector, want string) {
	b.Helper()
	if got := b.text(selector); got != want {
		b.Fatalf("%s shows %q, want %q", selector, got, want)
	}
}

func (b tab) mentions(selector string, wanted ...string) {
	b.Helper()
	got := b.text(selector)
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			b.Fatalf("%s shows %q, without %q", selector, got, want)
		}
	}
}
