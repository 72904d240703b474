// Package web owns the inbox in the browser: signing in, who may see what, and
// the pages. It decides nothing itself: every answer goes through package approval.
package web

import (
	"crypto/hmac"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/route"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// maxForm has room for many times approval.MaxBulk ids, so that too many get the refusal that says so.
const maxForm = 1 << 20

const rememberedRules = 50_000

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// Config is what the pages need.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	GitHub   *github.Client
	Limiter  *ratelimit.Limiter
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Fleet    *fleet.Fleet
	Log      *slog.Logger
}

type site struct {
	*Config
	// root is the path of the public address, which a proxy in front removes.
	root      string
	origins   *http.CrossOriginProtection
	templates templates
	roles     *roleCache
	// rules holds the label of today's rule for records that were decided under another policy.
	rules *lru.Cache[string, string]
	// sending holds the forms that are being handled.
	sending singleflight.Group
	// guesses keeps wrong tokens from flooding the log.
	guesses rate.Sometimes
}

// visit is one request.
type visit struct {
	*site
	w      http.ResponseWriter
	r      *http.Request
	q      store.Querier
	reader *view.Reader
	// viewer is nil for a stranger.
	viewer *viewer
}

// Routes returns the pages of the web inbox.
func Routes(c *Config) []route.Route {
	s := &site{Config: c, origins: http.NewCrossOriginProtection(), roles: newRoleCache(c.GitHub.Role)}
	if public, err := url.Parse(c.Settings.PublicURL); err == nil && public.Host != "" {
		s.root = public.Path
		// A proxy may rewrite Host. The address was checked when the settings were loaded.
		_ = s.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host)
	}
	s.rules, _ = lru.New[string, string](rememberedRules) // the size is valid
	s.guesses.Interval = time.Minute
	s.templates = parseTemplates(s.root)
	const get, post = http.MethodGet, http.MethodPost
	return []route.Route{
		{Method: get, Path: "/{$}", Handler: s.private((*visit).showInbox)},
		{Method: post, Path: "/decide", Handler: s.form((*visit).decideMany)},
		{Method: get, Path: "/approvals/{id}", Handler: s.private((*visit).showRecord)},
		{Method: post, Path: "/approvals/{id}", Handler: s.form((*visit).decideOne)},
		{Method: get, Path: "/results/{id}", Handler: s.private((*visit).showReceipt)},
		{Method: get, Path: "/pulls", Handler: s.private((*visit).showPulls)},
		{Method: get, Path: "/repositories", Handler: s.private((*visit).showRepos)},
		{Method: get, Path: "/pulls/{owner}/{name}/{number}", Handler: s.private((*visit).showPull)},
		{Method: get, Path: "/releases", Handler: s.private((*visit).showReleases)},
		{Method: post, Path: "/releases/block", Handler: s.form(forRelease((*visit).block))},
		{Method: post, Path: "/releases/unblock", Handler: s.form(forRelease((*visit).unblock))},
		{Method: post, Path: "/releases/recall", Handler: s.form(forRelease((*visit).recall))},
		{Method: get, Path: "/activity", Handler: s.private((*visit).showActivity)},
		{Method: post, Path: "/pause", Handler: s.form((*visit).pause)},
		{Method: post, Path: "/resume", Handler: s.form((*visit).resume)},
		{Method: post, Path: "/logout", Handler: s.public((*visit).signOut)},
		{Method: get, Path: "/login", Public: "it is the sign-in page", Handler: s.public((*visit).showSignIn)},
		{Method: post, Path: "/login", Public: "it checks the owner token that it is sent", Handler: s.public((*visit).signInWithToken)},
		{Method: get, Path: "/login/github", Public: "it only sends the browser to GitHub", Handler: s.public((*visit).leaveForGitHub)},
		{Method: get, Path: "/login/callback", Public: "GitHub vouches for the code that it is sent", Handler: s.public((*visit).returnFromGitHub)},
		{Method: get, Path: "/static/{file}", Public: "the style sheet, script and icon hold no data", Handler: s.public((*visit).serveStatic)},
	}
}

func (s *site) public(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		v := &visit{site: s, w: w, r: r, q: s.DB.Reader(r.Context())}
		v.reader = view.NewReader(v.q, s.Policies)
		err := v.readForm()
		if err == nil {
			err = handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

func (s *site) private(handle func(*visit) error) http.Handler {
	return s.public(func(v *visit) (err error) {
		if v.viewer, err = v.findViewer(); err != nil {
			return err
		}
		posted := v.r.Method == http.MethodPost
		switch {
		case v.viewer == nil && posted:
			return v.signInPage(http.StatusUnauthorized, v.cameFrom(), reason.SignInRequired.Refuse("Nothing was changed: you are not signed in. Sign in and try again."))
		case v.viewer == nil:
			return v.signInPage(http.StatusUnauthorized, v.r.URL.RequestURI(), nil)
		case posted && !v.formIsOwn():
			return errOtherSession
		}
		return handle(v)
	})
}

var errOtherSession = reason.CrossSite.Refuse("Nothing was changed: the form is not from this session. Reload the page and try again.")

func (v *visit) formIsOwn() bool {
	return hmac.Equal([]byte(v.r.PostForm.Get("csrf")), []byte(v.viewer.FormToken))
}

func (v *visit) readForm() error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	if v.origins.Check(v.r) != nil {
		return reason.CrossSite.Refuse("Nothing was changed: the form was sent from another site. Open the inbox and do it there.")
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	if v.r.ParseForm() != nil {
		return reason.InvalidRequest.Refuse("Nothing was changed: the form is malformed or too large. Send at most %d records at a time.", approval.MaxBulk)
	}
	return nil
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, v.root+path, http.StatusSeeOther)
	return nil
}

// refusal makes any error safe to show. The cause of a failure goes only to the log.
func (v *visit) refusal(err error) *reason.Refusal {
	var refusal *reason.Refusal
	if errors.As(err, &refusal) {
		if refusal.Code == reason.RoleTooLow && v.r.Method == http.MethodPost {
			v.roles.refused(v.viewer.Login)
		}
		return refusal
	}
	if v.r.Context().Err() == nil {
		v.Log.Error("a web request failed", "route", v.r.Pattern, "error", err)
	}
	return reason.Unavailable.Refuse("This could not be finished: the database or GitHub did not answer. Try again in a moment; the server's log has the cause.")
}

func statusOf(refusal *reason.Refusal) int {
	switch refusal.Code {
	case reason.Unavailable:
		return http.StatusServiceUnavailable
	case reason.NotVisible, reason.UnknownApproval:
		return http.StatusNotFound
	case reason.InvalidRequest, reason.TooMany:
		return http.StatusBadRequest
	case reason.CrossSite, reason.RoleTooLow, reason.NotInTeam, reason.SelfApproval, reason.OwnerOnly:
		return http.StatusForbidden
	case reason.RateLimited:
		return http.StatusTooManyRequests
	default:
		return http.StatusConflict
	}
}

func (v *visit) fail(err error) {
	refusal := v.refusal(err)
	status := statusOf(refusal)
	page := receiptPage{frame: frame{Title: http.StatusText(status), Viewer: v.viewer, Refusal: refusal}, Receipt: &receipt{Back: "/"}}
	if v.r.Method == http.MethodPost {
		page.Receipt.Back = v.cameFrom()
	}
	if v.render(status, "receipt", page) != nil {
		http.Error(v.w, refusal.Error(), status)
	}
}
