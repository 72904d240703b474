package web

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
)

const (
	flowCookie = "approvebot_signin_"
	flowLife   = 10 * time.Minute
)

// ownPage matches this site's pages and nothing that a browser could read as another host.
var ownPage = regexp.MustCompile(`^/(activity|pulls|repositories|releases|(approvals|results)/\w+|pulls/[\w-]+/[\w.-]+/\d+)?(\?[!-~]*)?$`)

const longestPath = 2000

func localPath(next string) string {
	if len(next) <= longestPath && ownPage.MatchString(next) {
		return next
	}
	return "/"
}

type signInPage struct {
	frame
	Next string
	// GitHub is where signing in with GitHub starts. It is empty when that is not set up.
	GitHub string
	Token  bool
}

func (s *site) hasOAuth() bool { return s.Settings.ClientID != "" && s.Settings.PublicURL != "" }

func (v *visit) signInPage(status int, next string, refusal *reason.Refusal) error {
	page := signInPage{frame: frame{Title: "Sign in", Refusal: refusal}, Next: localPath(next), Token: v.Settings.OwnerToken != ""}
	if v.hasOAuth() {
		// The flow's cookie must be set at the address that GitHub comes back to.
		page.GitHub = v.Settings.Link("/login/github?next=" + url.QueryEscape(page.Next))
	}
	return v.render(status, "signin", page)
}

func (v *visit) showSignIn() error { return v.goOnOrSignIn(http.StatusOK, v.r.FormValue("next"), nil) }

// goOnOrSignIn spares the form to someone who is signed in.
func (v *visit) goOnOrSignIn(status int, next string, refusal *reason.Refusal) error {
	switch viewer, err := v.findViewer(); {
	case err != nil:
		return err
	case viewer != nil:
		return v.redirect(localPath(next))
	}
	return v.signInPage(status, next, refusal)
}

func (v *visit) signInWithToken() error {
	next, given := v.r.PostForm.Get("next"), strings.TrimSpace(v.r.PostForm.Get("token"))
	if v.Settings.OwnerToken == "" || !hmac.Equal([]byte(config.HashToken(given)), []byte(config.HashToken(v.Settings.OwnerToken))) {
		v.guesses.Do(func() { v.Log.Warn("a wrong owner token was tried", "route", v.r.Pattern, "from", v.r.RemoteAddr) })
		return v.signInPage(http.StatusUnauthorized, next, reason.SignInFailed.Refuse("You are not signed in: that is not the owner token. Paste the value of APPROVEBOT_OWNER_TOKEN."))
	}
	return v.startSession(approval.OwnerToken(approval.ByWeb), next)
}

func (s *site) oauth() *oauth2.Config {
	return &oauth2.Config{
		ClientID: s.Settings.ClientID, ClientSecret: s.Settings.ClientSecret, RedirectURL: s.Settings.Link("/login/callback"),
		Endpoint: oauth2.Endpoint{
			AuthURL:   s.Settings.GitHubURL + "/login/oauth/authorize",
			TokenURL:  s.Settings.GitHubURL + "/login/oauth/access_token",
			AuthStyle: oauth2.AuthStyleInParams,
		},
	}
}

// leaveForGitHub keeps the verifier in a cookie, so that any replica can finish the flow and a stranger writes nothing.
// Each flow has its own cookie, and its state holds the page to return to, so that tabs do not mix.
func (v *visit) leaveForGitHub() error {
	if !v.hasOAuth() {
		return v.redirect("/login")
	}
	state := rand.Text() + "." + base64.RawURLEncoding.EncodeToString([]byte(localPath(v.r.FormValue("next"))))
	verifier := oauth2.GenerateVerifier()
	v.setCookie(flowCookieFor(state), verifier, flowLife)
	http.Redirect(v.w, v.r, v.oauth().AuthCodeURL(state, oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
	return nil
}

func flowCookieFor(state string) string { return flowCookie + mac(state, "flow")[:32] }

func (v *visit) returnFromGitHub() error {
	state := v.r.FormValue("state")
	_, encoded, _ := strings.Cut(state, ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded) // a damaged one leads to the inbox
	next, verifier := string(decoded), v.cookie(flowCookieFor(state))
	refusal := func(why string) *reason.Refusal { return reason.SignInFailed.Refuse("You are not signed in: %s", why) }
	if !v.hasOAuth() || verifier == "" {
		return v.goOnOrSignIn(http.StatusUnauthorized, next, refusal("this sign-in did not start in this browser, or took over ten minutes. Start again here."))
	}
	refuse := func(why string) error { return v.signInPage(http.StatusUnauthorized, next, refusal(why)) }
	v.setCookie(flowCookieFor(state), "", 0)
	if v.r.FormValue("code") == "" {
		return refuse("it was cancelled or refused at GitHub. Start again here.")
	}
	login, err := github.Identify(v.r.Context(), v.Settings.RESTURL, v.oauth(), v.r.FormValue("code"), verifier)
	if err != nil {
		v.Log.Warn("sign-in with GitHub failed", "error", err)
		return refuse("GitHub did not confirm who you are. Try again; if it goes on, have an owner check APPROVEBOT_CLIENT_SECRET.")
	}
	v.roles.forget(login)
	return v.startSession(approval.Actor{Login: login}, next)
}
