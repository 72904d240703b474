package setup

import (
	"crypto/rand"
	"crypto/subtle"
	_ "embed" // for the pages
	"encoding/json"
	"html/template"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
)

//go:embed pages.html
var pagesText string

var pages = template.Must(template.New("").Funcs(template.FuncMap{"feature": Feature}).Parse(pagesText))

// flow is one run of set-up. It serves one request at a time.
type flow struct {
	origin, token string
	given         Answers
	file          envFile
	getenv        func(string) string
	done          chan struct{}

	mu sync.Mutex
	// plans are by the state that GitHub hands back.
	plans map[string]*plan
	// offered is the plan that the browser was last given to register.
	offered    *plan
	registered *registration
	over       bool
}

// registration is an App that exists on GitHub.
type registration struct {
	state, env, installURL, note string
	saved                        bool
	// rescue is a private file with env, for as long as that is not saved.
	rescue string
}

// view is what a page shows.
type view struct {
	Answers
	Token, Problem string

	Manifest             Manifest
	Action, ManifestJSON string

	File, Rescue, Env, InstallURL string
}

func (f *flow) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", f.guarded(f.start))
	mux.HandleFunc("GET /edit", f.guarded(func(w http.ResponseWriter, r *http.Request) { f.ask(w, answersIn(r), nil) }))
	mux.HandleFunc("GET /review", f.guarded(func(w http.ResponseWriter, r *http.Request) { f.review(w, answersIn(r)) }))
	mux.HandleFunc("GET /callback", f.callback)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "strict-origin")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.over {
			refuse(w, http.StatusGone, reason.SetupLink.Line("This set-up is over; the terminal says what comes next."))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (f *flow) guarded(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(f.token)) != 1 || f.registered != nil {
			refuse(w, http.StatusForbidden, reason.SetupLink.Line("This link's token is wrong or used; open the whole address that `approvebot setup` printed."))
			return
		}
		next(w, r)
	}
}

func answersIn(r *http.Request) Answers {
	query := r.URL.Query()
	return Answers{GitHubURL: query.Get("github_url"), Organization: query.Get("org"), PublicURL: query.Get("public_url"), Name: query.Get("name")}
}

func (f *flow) start(w http.ResponseWriter, _ *http.Request) {
	if f.given.PublicURL == "" {
		f.ask(w, f.given, nil)
		return
	}
	f.review(w, f.given)
}

func (f *flow) ask(w http.ResponseWriter, a Answers, problem error) {
	v, status := view{Answers: a, Token: f.token}, http.StatusOK
	if problem != nil {
		v.Problem, status = problem.Error(), http.StatusUnprocessableEntity
	}
	show(w, status, "ask", v)
}

func (f *flow) review(w http.ResponseWriter, a Answers) {
	p, err := newPlan(a)
	if err != nil {
		f.ask(w, a, err)
		return
	}
	p.manifest.Redirect = f.origin + "/callback"
	encoded, err := json.Marshal(p.manifest)
	if err != nil {
		f.ask(w, a, err)
		return
	}
	state := rand.Text()
	f.plans[state], f.offered = p, p
	show(w, http.StatusOK, "review", view{Answers: p.Answers, Token: f.token, Manifest: p.manifest, Action: p.appsURL() + "/new?state=" + state, ManifestJSON: string(encoded)})
}

// callback is where GitHub sends the browser back. Reloading it repeats whichever step failed.
func (f *flow) callback(w http.ResponseWriter, r *http.Request) {
	state, code := r.URL.Query().Get("state"), r.URL.Query().Get("code")
	p := f.plans[state]
	if p == nil || code == "" || f.registered != nil && f.registered.state != state {
		refuse(w, http.StatusForbidden, reason.SetupLink.Line("This answer does not belong to this set-up; start again from the address that `approvebot setup` printed."))
		return
	}
	if f.registered == nil {
		app, err := github.FinishRegistration(r.Context(), p.restURL, code)
		if err != nil {
			refuse(w, http.StatusBadGateway, reason.SetupFailed.Line("GitHub did not give the App's credentials: "+err.Error()+
				". Reload to try again; if that fails, delete the App in GitHub's settings and start again."))
			return
		}
		f.registered = &registration{state: state, env: envText(p, app, f.getenv), installURL: app.HTMLURL + "/installations/new", note: strings.TrimSpace(note(p, app) + overridden(p))}
	}
	app := f.registered
	if err := f.file.add(app.env); err != nil {
		if app.rescue == "" {
			app.rescue = rescue(app.env)
		}
		show(w, http.StatusInternalServerError, "unsaved", view{Problem: err.Error(), File: string(f.file), Rescue: app.rescue, Env: app.env, InstallURL: app.installURL})
		return
	}
	app.saved, f.over = true, true
	_ = os.Remove(app.rescue) // there mostly is none
	http.Redirect(w, r, app.installURL, http.StatusSeeOther)
	close(f.done)
}

// note is what is left to do on the App's settings page.
func note(p *plan, app github.Credentials) string {
	switch {
	case app.WebhookSecret == "":
		return "GitHub made no webhook secret. Enter the saved " + varWebhookSecret + " on the App's settings page."
	case p.PublicURL == "":
		return "Webhooks are off, so buttons and reviews on GitHub will not count; the inbox works. To turn them on, see docs/setup.md."
	}
	return ""
}

// overridden names the saved addresses that a server started from this shell would not use.
func overridden(p *plan) (lines string) {
	for _, saved := range [][2]string{{varGitHubURL, p.GitHubURL}, {varPublicURL, p.PublicURL}} {
		if set := os.Getenv(saved[0]); set != "" && !strings.EqualFold(strings.TrimRight(set, "/"), saved[1]) {
			lines += "\n" + saved[0] + " has another value in this shell, which wins over the saved one. Unset it before you start the server."
		}
	}
	return lines
}

func refuse(w http.ResponseWriter, status int, line string) {
	show(w, status, "refused", view{Problem: line})
}

func show(w http.ResponseWriter, status int, page string, v view) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, page, v)
}
