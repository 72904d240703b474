package web_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/web"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const ownerToken = "the-owner-token-of-these-tests"

const heldPolicy = `tool_approval:
  enabled: true
  rules:
    - name: majors-need-a-person
      expr: request.update_type == "major"
      action: operator-approve
`

// stand is the pages on a real database and the simulator. No worker runs, so records stay as a test puts them.
type stand struct {
	testing.TB
	*web.Config
	URL   string
	gh    *fixtures.GitHub
	pulls int
}

func newStand(t testing.TB) *stand {
	t.Helper()
	gh := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	t.Cleanup(gh.Close)
	db, err := store.Open(t.Context(), dbtest.Location(t))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return serve(t, gh, db, nil)
}

// replica serves the same database from another address, with some variables changed.
func (s *stand) replica(env map[string]string) *stand { return serve(s.TB, s.gh, s.DB, env) }

func serve(t testing.TB, gh *fixtures.GitHub, db *store.DB, changed map[string]string) *stand {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	app := gh.App()
	env := map[string]string{
		"APPROVEBOT_GITHUB_URL": gh.URL, "APPROVEBOT_APP_ID": fmt.Sprint(app.ID), "APPROVEBOT_PRIVATE_KEY": app.PrivateKey,
		"APPROVEBOT_WEBHOOK_SECRET": app.WebhookSecret, "APPROVEBOT_CLIENT_ID": app.ClientID, "APPROVEBOT_CLIENT_SECRET": app.ClientSecret,
		"APPROVEBOT_OWNER_TOKEN": ownerToken, "APPROVEBOT_PUBLIC_URL": server.URL, "APPROVEBOT_ACMM_LEVEL": "6",
	}
	maps.Copy(env, changed)
	settings, err := config.Load(func(name string) string { return env[name] })
	must(t, err)
	limiter := ratelimit.New(ratelimit.Config{})
	client := github.New(settings, limiter)
	s := &stand{TB: t, Config: &web.Config{
		Settings: settings, DB: db, GitHub: client, Limiter: limiter, Policies: lookup.NewFinder(settings),
		Inbox: &approval.Inbox{DB: db, Directory: client, Server: settings.Server},
		Log:   slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}, URL: server.URL, gh: gh}
	s.Fleet = &fleet.Fleet{DB: db, Inbox: s.Inbox, GitHub: client, Policies: s.Policies, Log: s.Config.Log}
	for _, route := range web.Routes(s.Config) {
		mux.Handle(route.Method+" "+route.Path, route.Handler)
	}
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *stand) write(change func(*store.Tx) error) {
	s.Helper()
	must(s.TB, s.DB.Write(s.Context(), change))
}

func (s *stand) repo(name, policy string) stored.Repo {
	simulated := s.gh.Repo(name)
	repo := stored.Repo{ID: simulated.ID, Installation: simulated.Installation().ID(), Name: name, Active: true,
		Policy: &stored.PolicyFile{Branch: "main", Path: fixtures.PolicyPath, Text: policy}}
	s.write(func(tx *store.Tx) error {
		return cmp.Or(state.SaveInstallation(tx, stored.Installation{ID: repo.Installation, Account: repo.Owner()}),
			state.SaveRepo(tx, repo), state.SavePolicy(tx, repo.ID, *repo.Policy))
	})
	return repo
}

// draft is the record that the desk would raise for a request.
func (s *stand) draft(repo stored.Repo, title string, request desk.Request) stored.Approval {
	s.pulls++
	request.Repo, request.Title = repo.Name, title
	governing := s.Policies.Of(repo.Name, *cmp.Or(repo.Policy, &stored.PolicyFile{}), stored.PolicyFile{})
	verdict := governing.Desk.Resolve(request)
	if verdict.Lane != desk.OperatorApprove {
		verdict.Lane, verdict.Reason, verdict.Rationale = desk.OperatorApprove, reason.NoRule, "No rule permits it."
	}
	key := stored.Key(fmt.Sprint(s.pulls))
	return stored.Approval{
		Key: key, Digest: key, Kind: request.Kind, Requester: request.Requester, Title: title, Target: repo.Target(),
		Request: request, Verdict: verdict, Terms: stored.TermsOf(governing.Approvals, request.Requester),
	}
}

func (s *stand) bump(repo stored.Repo, name, from, to string) stored.Approval {
	a := s.draft(repo, fmt.Sprintf("Bump %s from %s to %s", name, from, to), desk.Request{
		Kind: desk.KindSelfMerge, Requester: fixtures.Dependabot, UpdateType: "major", Dependencies: []string{name},
		Files: []string{"package.json", "package-lock.json"}, ChecksGreen: true, Scan: &desk.Scan{},
	})
	a.Target.Number, a.Target.Base, a.Target.Head = s.pulls, "main", fmt.Sprintf("%.20x", sha256.Sum256([]byte(a.Key)))
	a.Subject, a.URL = stored.PullSubject(repo.ID, s.pulls), fmt.Sprintf("%s/%s/pull/%d", s.gh.URL, repo.Name, s.pulls)
	a.Bump = &bump.Bump{Ecosystem: "npm", UpdateType: "major", Dependencies: []bump.Dependency{{Name: name, From: from, To: to, UpdateType: "major"}}}
	return a
}

func (s *stand) command(repo stored.Repo, command string) stored.Approval {
	a := s.draft(repo, "Run a shell command", desk.Request{Kind: desk.KindAgentTool, Requester: "release-agent", Tool: "Bash", Command: command})
	a.Arguments = fmt.Appendf(nil, `{"command": %q, "timeout": 30}`, command)
	return a
}

// raise puts records in the inbox, and returns their ids.
func (s *stand) raise(drafts ...stored.Approval) (ids []string) {
	s.Helper()
	s.write(func(tx *store.Tx) error {
		for _, draft := range drafts {
			a, err := approval.Open(tx, draft)
			if t := a.Target; err == nil && t.Number != 0 {
				err = state.SavePull(tx, &stored.Pull{
					PullSummary: stored.PullSummary{RepoID: t.RepoID, Number: t.Number, Open: true, Managed: true, Head: t.Head, Base: t.Base, CI: checks.Green,
						Status: stored.Status{Reason: a.Verdict.Reason, Text: a.Verdict.Rationale}},
					Title: a.Title, Request: &a.Request, Verdict: &a.Verdict, ApprovalID: a.ID, URL: a.URL,
				})
			}
			if err != nil {
				return err
			}
			ids = append(ids, a.ID)
		}
		return nil
	})
	return ids
}

func (s *stand) supersede(id string) {
	s.write(func(tx *store.Tx) error {
		old, err := approval.Current(tx, id)
		return cmp.Or(err, approval.Move(tx, old, desk.Superseded, reason.Superseded, "It was rebased."))
	})
}

// brings stores that a bump names its release, and brings others along.
func (s *stand) brings(a stored.Approval, in release.State, ci checks.State, along ...string) {
	s.Helper()
	d := a.Bump.Dependencies[0]
	var all []stored.PullRelease
	for i, name := range append([]string{d.Name}, along...) {
		id := release.ID{Ecosystem: "npm", Name: name, Version: d.To}
		if all = append(all, stored.PullRelease{ID: id, Key: release.Key(id), Role: stored.RoleAlong}); i == 0 {
			all[0].Role = stored.RoleNamed
		}
	}
	s.write(func(tx *store.Tx) error {
		tracked := &stored.TrackedPull{RepoID: a.Target.RepoID, Number: a.Target.Number, State: in, Title: a.Title, URL: a.URL, CI: ci, Since: time.Now()}
		if in != release.Open {
			tracked.EndedAt = time.Now()
		}
		return cmp.Or(state.SaveTrackedPull(tx, tracked), state.SavePullReleases(tx, tracked.RepoID, tracked.Number, all, time.Now()))
	})
}

// audited counts the audit's rows of an action.
func audited(t testing.TB, q store.Querier, action string) (rows int) {
	must(t, store.EachAudit(q, store.AuditFilter{}, func(row store.AuditRow) error {
		if row.Action == action {
			rows++
		}
		return nil
	}))
	return rows
}

func (s *stand) wantState(want desk.State, ids ...string) {
	s.Helper()
	for _, id := range ids {
		a, err := state.ApprovalByID(s.DB.Reader(s.Context()), id)
		must(s.TB, err)
		if a.State != want {
			s.Fatalf("%s is %s, want %s", a.Target, a.State, want)
		}
	}
}

// person is a browser without scripts. Cookies go to every port of a host, and so to replicas.
type person struct {
	testing.TB
	client    *http.Client
	site      string
	formToken string
}

type page struct {
	testing.TB
	*http.Response
	body string
}

func stranger(t testing.TB, site string) *person {
	jar, _ := cookiejar.New(nil)
	return &person{TB: t, client: &http.Client{Jar: jar}, site: site}
}

func (s *stand) stranger() *person { return stranger(s.TB, s.URL) }

func (s *stand) owner() *person { return s.stranger().withToken(ownerToken) }

func (p *person) withToken(token string) *person {
	p.post("/login", url.Values{"token": {token}}).is(http.StatusOK)
	return p
}

func (s *stand) as(login string) *person {
	p := s.stranger()
	p.signIn(login, "/").is(http.StatusOK)
	return p
}

func (p *person) signIn(login, next string) page {
	authorize := p.get("/login/github?next=" + url.QueryEscape(next)).Request.URL
	return p.post(authorize.String(), url.Values{"login": {login}})
}

// pause confirms in advance.
func (p *person) pause(scope, why string, fields ...string) page {
	form := url.Values{"scope": {scope}, "why": {why}, "confirm": {"yes"}}
	for _, field := range fields {
		form.Set(field, "on")
	}
	return p.post("/pause", form)
}

// again presses the button that confirms a form, or tries it again.
func (p *person) again(on page) page {
	p.Helper()
	_, body, _ := strings.Cut(on.has(`id="again"`).body, `class="card receipt"`)
	on.body = body
	form, values := url.Values{}, on.all(`type="hidden" name="\w+" value="([^"]*)"`)
	for i, name := range on.all(`type="hidden" name="(\w+)"`) {
		form.Add(name, values[i])
	}
	return p.post(on.all(`action="([^"]+)"`)[0], form)
}

func (p *person) get(path string) page { return p.send(http.MethodGet, path, "") }

func (p *person) post(path string, form url.Values, header ...string) page {
	if !form.Has("csrf") {
		form.Set("csrf", p.formToken)
	}
	return p.send(http.MethodPost, path, form.Encode(), header...)
}

func (p *person) send(method, address, body string, header ...string) page {
	p.Helper()
	if strings.HasPrefix(address, "/") {
		address = p.site + address
	}
	request, err := http.NewRequestWithContext(p.Context(), method, address, strings.NewReader(body))
	must(p, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := p.client.Do(request)
	must(p, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(p, err)
	answer := page{p.TB, response, string(content)}
	if token := formToken.FindSubmatch(content); token != nil {
		p.formToken = string(token[1])
	}
	return answer
}

var formToken = regexp.MustCompile(`name="csrf" value="(\w+)"`)

// all returns the first group of each match.
func (p page) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (p page) tickable() []string { return p.all(`name="id" value="(\w+)"`) }

func (p page) is(status int) page {
	p.Helper()
	if p.StatusCode != status {
		p.Fatalf("%s answered %d, want %d:\n%.4000s", p.Request.URL, p.StatusCode, status, p.body)
	}
	return p
}

func (p page) has(texts ...string) page {
	p.Helper()
	for _, text := range texts {
		if !strings.Contains(p.body, text) {
			p.Fatalf("%s lacks %q:\n%.6000s", p.Request.URL, text, p.body)
		}
	}
	return p
}

func (p page) lacks(texts ...string) {
	p.Helper()
	for _, text := range texts {
		if before, _, found := strings.Cut(p.body, text); found {
			p.Fatalf("%s shows %q after %q", p.Request.URL, text, before[max(0, len(before)-200):])
		}
	}
}
