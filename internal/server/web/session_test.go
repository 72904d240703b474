package web_test

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/server/web"
	"github.com/approvebot/approvebot/store"
)

func noRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func TestEveryPrivateRouteRefusesAStranger(t *testing.T) {
	s := newStand(t)
	id := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"))[0]
	fill := strings.NewReplacer("{$}", "", "{id}", id, "{owner}/{name}/{number}", "acme/shop/1")
	for _, route := range web.Routes(s.Config) {
		if route.Public == "" {
			s.stranger().send(route.Method, fill.Replace(route.Path), "action=approve&decision=approve&id="+id).
				is(http.StatusUnauthorized).has("Sign in with GitHub").lacks("lodash")
		} else if !strings.HasPrefix(route.Path, "/login") && !strings.HasPrefix(route.Path, "/static/") {
			t.Errorf("%s is public", route.Path)
		}
	}
	s.wantState(desk.Pending, id)
}

func TestSignInReturnsToThePageAskedFor(t *testing.T) {
	s := newStand(t)
	s.repo("acme/shop", heldPolicy)
	for next, want := range map[string]string{
		"/activity": "/activity", "/pulls/acme/shop/7": "/pulls/acme/shop/7", "/?repo=acme%2Fshop": "/?repo=acme%2Fshop",
		"//elsewhere.invalid": "/", `/\elsewhere.invalid`: "/", "https://elsewhere.invalid/": "/", "/\t/elsewhere.invalid": "/",
		"/activity\r\nX: y": "/", "/logout": "/", "": "/",
	} {
		p := s.stranger()
		p.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
			if r.URL.Hostname() != "127.0.0.1" {
				return http.ErrUseLastResponse
			}
			return nil
		}
		for _, landed := range []page{p.signIn("maintainer", next), p.post("/login", url.Values{"token": {" " + ownerToken + "\n"}, "next": {next}})} {
			if got := landed.is(http.StatusOK).Request.URL.String(); got != s.URL+want {
				t.Errorf("next=%q led to %s, want %s", next, got, want)
			}
		}
	}
}

func TestSigningInTwiceKeepsEachTabsPage(t *testing.T) {
	s := newStand(t)
	id := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"))[0]
	p, pages := s.stranger(), []string{"/approvals/" + id, "/pulls?q=lodash&stuck=true"}
	p.post(pages[0], url.Values{"action": {"approve"}}).is(http.StatusUnauthorized).has(`name="next" value="` + pages[0])
	var tabs []string
	for _, next := range pages {
		tabs = append(tabs, p.get("/login/github?next="+url.QueryEscape(next)).Request.URL.String())
	}
	var formTokens []string
	for i, authorize := range tabs {
		landed := p.post(authorize, url.Values{"login": {"maintainer"}}).is(http.StatusOK).Request
		formTokens = append(formTokens, p.formToken)
		// Going back repeats GitHub's answer, whose code is spent.
		for _, at := range []*http.Request{landed, p.get(landed.Response.Request.URL.String()).Request, p.get("/login?next=" + url.QueryEscape(pages[i])).Request} {
			if got := at.URL.RequestURI(); got != pages[i] {
				t.Errorf("tab %d is at %s, want %s", i, got, pages[i])
			}
		}
	}
	for range 2 {
		p.post("/logout", url.Values{"csrf": formTokens[:1]}, "Origin", s.URL).has("Sign in to approvebot").lacks(`id="refusal"`)
	}
}

func TestANonMemberIsToldWhyGitHubMayRefuse(t *testing.T) {
	s := newStand(t)
	s.gh.SetNonMembers("outsider")
	p := s.stranger()
	p.signIn("outsider", "/").is(http.StatusNotFound)
	p.get("/").is(http.StatusUnauthorized).has("not a member of the account")
}

func TestWrongTokensAreLoggedOnceAndLockNobodyOut(t *testing.T) {
	s := newStand(t)
	var log strings.Builder
	s.Config.Log = slog.New(slog.NewTextHandler(&log, nil))
	for range 50 {
		s.stranger().post("/login", url.Values{"token": {"a-guess"}}).is(http.StatusUnauthorized)
	}
	s.owner()
	if got := log.String(); strings.Count(got, "wrong owner token") != 1 || strings.Contains(got, "a-guess") {
		t.Errorf("the log is %q", got)
	}
}

func TestSignInRefusals(t *testing.T) {
	s := newStand(t)
	p := s.stranger()
	p.post("/login", url.Values{"token": {"a-guess"}}).is(http.StatusUnauthorized).has("reason=sign_in_failed").lacks("a-guess")
	p.signIn("", "/").is(http.StatusUnauthorized).has("cancelled")
	p.get("/login/callback?code=x&state=").is(http.StatusUnauthorized).has("did not start in this browser")

	authorize := p.get("/login/github").Request.URL
	if authorize.Query().Get("code_challenge_method") != "S256" {
		t.Errorf("no PKCE in %s", authorize)
	}
	p.client.CheckRedirect = noRedirects
	callback := p.post(authorize.String(), url.Values{"login": {"maintainer"}}).Header.Get("Location")
	other := s.stranger()
	otherState := other.get("/login/github").Request.URL.Query().Get("state")
	other.get(callback).is(http.StatusUnauthorized).has("did not start in this browser")
	other.get(strings.Replace(callback, authorize.Query().Get("state"), otherState, 1)).is(http.StatusUnauthorized).has("did not confirm")

	closed := s.replica(map[string]string{"APPROVEBOT_OWNER_TOKEN": "", "APPROVEBOT_CLIENT_ID": "", "APPROVEBOT_CLIENT_SECRET": ""})
	closed.stranger().post("/login", url.Values{"token": {""}}).is(http.StatusUnauthorized).has("Nobody can sign in yet")
}

func TestASessionSpansReplicasUntilItEnds(t *testing.T) {
	s := newStand(t)
	same, rotated := s.replica(nil), s.replica(map[string]string{"APPROVEBOT_OWNER_TOKEN": "another-" + ownerToken})
	for _, p := range []*person{s.owner(), s.as("maintainer")} {
		p.get(rotated.URL).is(http.StatusUnauthorized)
		cookie := p.get(same.URL).is(http.StatusOK).Request.Header.Get("Cookie")
		s.stranger().send(http.MethodGet, "/", "", "Cookie", cookie).is(http.StatusOK)
		p.post(same.URL+"/logout", url.Values{}).has("Sign in to approvebot")
		s.stranger().send(http.MethodGet, "/", "", "Cookie", cookie).is(http.StatusUnauthorized)
	}
	p := s.owner()
	s.write(func(tx *store.Tx) error {
		return tx.Exec(`UPDATE sessions SET expires_at = expires_at - $1`, (12 * time.Hour).Milliseconds())
	})
	p.get("/").is(http.StatusUnauthorized)
}

func TestBehindHTTPSAndAPath(t *testing.T) {
	p := newStand(t).replica(map[string]string{"APPROVEBOT_PUBLIC_URL": "https://tools.invalid/bot"}).stranger()
	p.client.CheckRedirect = noRedirects
	form := p.get("/").has(`action="/bot/login"`, `href="/bot/static/app.css`)
	if policy := form.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("Content-Security-Policy: %s", policy)
	}
	answer := p.post("/login", url.Values{"token": {ownerToken}}, "Origin", "https://tools.invalid").is(http.StatusSeeOther)
	if c := answer.Cookies()[0]; !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(c.Name, "__Host-") {
		t.Errorf("cookie: %s", c)
	}
	if got := answer.Header.Get("Location"); got != "/bot/" {
		t.Errorf("Location: %s", got)
	}
}

func TestCrossSitePostsAreRefused(t *testing.T) {
	s := newStand(t)
	id := s.raise(s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0"))[0]
	p, otherSession := s.owner(), s.owner().formToken
	for _, path := range []string{"/decide", "/approvals/" + id, "/pause", "/resume", "/logout"} {
		post := func(token string, header ...string) {
			form := url.Values{"csrf": {token}, "id": {id}, "decision": {"approve"}, "action": {"approve"}, "scope": {"*"}}
			p.post(path, form, header...).is(http.StatusForbidden).has("reason=cross_site")
		}
		post(p.formToken, "Sec-Fetch-Site", "cross-site")
		post(p.formToken, "Sec-Fetch-Site", "same-site")
		post(p.formToken, "Origin", "https://elsewhere.invalid")
		post("")
		post(otherSession)
	}
	s.stranger().post("/login", url.Values{"token": {ownerToken}}, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
	s.wantState(desk.Pending, id)
	p.get("/").is(http.StatusOK).lacks("Paused")
}
