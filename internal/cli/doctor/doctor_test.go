package doctor_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/cli/doctor"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

// patient is a healthy deployment, but for a database that does not exist yet.
type patient struct {
	*testing.T
	gh   *fixtures.GitHub
	repo *fixtures.Repo
	env  map[string]string
	// only is the repository that --repo names.
	only string
	// answer is the status that webhooks get.
	answer atomic.Int32
}

func healthy(t *testing.T) *patient {
	p := &patient{T: t}
	p.answer.Store(http.StatusAccepted)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(p.answer.Load())) }))
	t.Cleanup(hook.Close)
	p.gh = fixtures.New(fixtures.Options{WebhookURL: hook.URL + "/api/github/hook", Fatalf: t.Fatalf})
	t.Cleanup(p.gh.Close)
	p.repo = p.gh.Repo("acme/shop")
	p.repo.SetPolicy(fixtures.StarterPolicy)
	p.gh.WaitForWebhooks()
	app := p.gh.App()
	p.env = map[string]string{
		"APPROVEBOT_GITHUB_URL": p.gh.URL, "APPROVEBOT_APP_ID": fmt.Sprint(app.ID), "APPROVEBOT_PRIVATE_KEY": app.PrivateKey,
		"APPROVEBOT_WEBHOOK_SECRET": app.WebhookSecret, "APPROVEBOT_ACMM_LEVEL": "3", "APPROVEBOT_PUBLIC_URL": hook.URL,
		"APPROVEBOT_DATABASE": filepath.Join(t.TempDir(), "a.db"), "APPROVEBOT_OWNER_TOKEN": "an-owner-token-of-some-length",
	}
	return p
}

func (p *patient) examine() (doctor.Report, string) {
	p.gh.WaitForWebhooks()
	report := doctor.Examine(p.Context(), func(name string) string { return p.env[name] }, p.only)
	for _, f := range report.Findings {
		if (f.Status == doctor.OK) != (f.Remedy == "") {
			p.Errorf("remedy: %+v", f)
		}
	}
	var printed strings.Builder
	report.Print(&printed)
	return report, printed.String()
}

// expect wants one finding with the text in its detail or remedy, and no problem besides.
func (p *patient) expect(status doctor.Status, check, text string) {
	p.Helper()
	report, printed := p.examine()
	found := slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
		return f.Status == status && f.Check == check && strings.Contains(f.Detail+f.Remedy, text)
	})
	if !found || report.Problems != map[doctor.Status]int{doctor.Problem: 1}[status] {
		p.Errorf("want %s from %s with %q, got:\n%s", status, check, text, printed)
	}
}

func (p *patient) deliver(status int32) {
	p.answer.Store(status)
	p.gh.Send("push", []byte(`{}`))
	p.gh.WaitForWebhooks()
}

// alter changes GitHub's answers in ways that the simulator cannot.
func (p *patient) alter(change func(*http.Response)) {
	target, _ := url.Parse(p.gh.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error { change(r); return nil }
	site := httptest.NewServer(proxy)
	p.Cleanup(site.Close)
	p.env["APPROVEBOT_GITHUB_URL"] = site.URL
}

func (p *patient) alterInstallations(oldAndNew ...string) {
	p.alter(func(r *http.Response) {
		if strings.HasSuffix(r.Request.URL.Path, "/app/installations") {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(strings.NewReplacer(oldAndNew...).Replace(string(body))))
			r.Header.Del("Content-Length")
		}
	})
}

func (p *patient) skew(by time.Duration) {
	p.alter(func(r *http.Response) { r.Header.Set("Date", time.Now().Add(by).UTC().Format(http.TimeFormat)) })
}

func TestEachFaultIsFoundWithItsRemedy(t *testing.T) {
	const ok, warning, problem = doctor.OK, doctor.Warning, doctor.Problem
	for _, c := range []struct {
		status      doctor.Status
		check, text string
		fault       func(*patient)
	}{
		{problem, "settings", "approvebot setup", func(p *patient) { p.env = map[string]string{"APPROVEBOT_DATABASE": p.env["APPROVEBOT_DATABASE"]} }},
		{warning, "settings", "level is 0", func(p *patient) { delete(p.env, "APPROVEBOT_ACMM_LEVEL") }},
		{warning, "sign-in", "nobody can sign in", func(p *patient) { delete(p.env, "APPROVEBOT_OWNER_TOKEN") }},
		{warning, "sign-in", "no address to come back to", func(p *patient) {
			p.env["APPROVEBOT_CLIENT_ID"], p.env["APPROVEBOT_CLIENT_SECRET"], p.env["APPROVEBOT_PUBLIC_URL"] = "id", "secret", ""
		}},
		{warning, "permissions", "merge_queues: write", func(p *patient) { p.gh.SetPermission("merge_queues", "read") }},
		{problem, "key", "generate a key", func(p *patient) { p.gh.RotateKey(); p.gh.DeleteOldKeys() }},
		{problem, "key", "App 7", func(p *patient) { p.env["APPROVEBOT_APP_ID"] = "7" }},
		{problem, "key", "cannot reach", func(p *patient) { p.gh.Fail(fixtures.Fault{Drop: true}) }},
		{problem, "clock", "ahead of", func(p *patient) { p.skew(-time.Hour) }},
		{problem, "clock", "behind", func(p *patient) { p.skew(time.Hour) }},
		{problem, "permissions", "checks: write", func(p *patient) { p.gh.SetPermission("checks", "read") }},
		{warning, "permissions", "bumps of GitHub Actions", func(p *patient) { p.gh.SetPermission("workflows", "") }},
		{warning, "permissions", "administration: write", func(p *patient) { p.gh.SetPermission("administration", "write") }},
		{problem, "events", "event check_run", func(p *patient) {
			p.gh.SetEvents("pull_request", "pull_request_review", "check_suite", "status", "push", "repository")
		}},
		{warning, "webhook", "no webhooks", func(p *patient) { p.gh.SetWebhookURL() }},
		{warning, "webhook", "/new/api/github/hook", func(p *patient) { p.env["APPROVEBOT_PUBLIC_URL"] += "/new" }},
		{problem, "deliveries", "webhook secret", func(p *patient) { p.deliver(401) }},
		{problem, "deliveries", "approvebot serve", func(p *patient) { p.deliver(502) }},
		{warning, "deliveries", "Later ones arrived", func(p *patient) { p.deliver(502); p.deliver(202) }},
		{ok, "deliveries", "none of the last", func(p *patient) {
			p.deliver(502)
			p.answer.Store(202)
			p.gh.Redeliver(p.gh.Deliveries()[len(p.gh.Deliveries())-1])
		}},
		{problem, "installations", "/installations/new", func(p *patient) { p.repo.Installation().Delete() }},
		{warning, "installations", "acme has suspended", func(p *patient) { p.repo.Installation().Suspend() }},
		{problem, "installations", "acme has not accepted statuses: read", func(p *patient) { p.alterInstallations(`"statuses"`, `"whatever"`) }},
		{problem, "policy", "acme/shop/.github/approvebot.yml is broken", func(p *patient) { p.repo.SetPolicy("dryrun: true\n") }},
		{problem, "policy", "acme/.github/", func(p *patient) { p.gh.Repo("acme/.github").SetPolicy("dryrun: true\n"); p.gh.Repo("acme/site") }},
		{problem, "policy", `target "chat"`, func(p *patient) {
			p.repo.SetPolicy(fixtures.StarterPolicy + "\nhooks: [{name: tell, on: merged, action: notify, params: {target: chat}}]\n")
		}},
		{problem, "policy", "names teams", func(p *patient) {
			p.gh.SetPermission("members", "")
			p.repo.SetPolicy(fixtures.StarterPolicy + "\napprovals: {teams: [acme/core]}\n")
		}},
		{problem, "policy", "has plans", func(p *patient) {
			p.gh.SetPermission("issues", "")
			p.repo.SetPolicy(fixtures.StarterPolicy + "\nplans: {label: plan}\n")
		}},
		{problem, "policy", "cannot read", func(p *patient) {
			p.gh.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteGraphQL}, Status: 502})
		}},
		{warning, "policy", "does not turn the App on in acme/shop", func(p *patient) { p.repo.SetPolicy("acmm_level: 3\n") }},
		{ok, "policy", "in 1 as a dry run", func(p *patient) { p.repo.SetPolicy("dry_run: true\ntool_approval: {enabled: true}\n") }},
		{warning, "policy", "denies every request in acme/shop", func(p *patient) {
			p.env["APPROVEBOT_CONFIG"] = filepath.Join(p.TempDir(), "server.yml")
			_ = os.WriteFile(p.env["APPROVEBOT_CONFIG"], []byte("guardrails: {repositories: [acme/api]}"), 0o600)
		}},
		{ok, "installations", "installed on acme", func(p *patient) { p.alterInstallations(`"members"`, `"whatever"`, `"Organization"`, `"User"`) }},
		{warning, "installations", "not accepted members", func(p *patient) { p.alterInstallations(`"members"`, `"whatever"`) }},
		{warning, "policy", "policy init", func(p *patient) { p.gh.Repo("other/site") }},
		{problem, "database", "restore a backup", func(p *patient) { _ = os.WriteFile(p.env["APPROVEBOT_DATABASE"], []byte("not a database"), 0o600) }},
	} {
		t.Run(c.check+" "+c.text, func(t *testing.T) {
			p := healthy(t)
			c.fault(p)
			p.expect(c.status, c.check, c.text)
		})
	}
}

func TestAPolicyThatCannotBeUsedIsNeitherEnabledNorMissing(t *testing.T) {
	for _, fault := range []func(*patient){
		func(p *patient) { p.repo.SetPolicy("dryrun: true\n") },
		func(p *patient) { p.gh.SetPermission("contents", "") },
	} {
		p := healthy(t)
		fault(p)
		if _, printed := p.examine(); !strings.Contains(printed, "problem  policy") || strings.Contains(printed, "enabled in") {
			t.Errorf("got:\n%s", printed)
		}
	}
}

func TestTheDatabaseIsReadBesideItsServer(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		p := healthy(t)
		p.env["APPROVEBOT_DATABASE"] = location
		p.expect(doctor.Warning, "database", "none yet")
		db, err := store.Open(t.Context(), location)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		write := func(change func(*store.Tx) error) {
			if err := db.Write(t.Context(), change); err != nil {
				t.Fatal(err)
			}
		}
		if report, printed := p.examine(); report.Problems+report.Warnings > 0 || !strings.HasSuffix(printed, "0 problems, 0 warnings\n") {
			t.Errorf("a healthy deployment:\n%s", printed)
		}
		write(func(tx *store.Tx) error {
			return errors.Join(tx.Wake(store.Task{Key: "prune", Due: time.Now().Add(-time.Hour)}), tx.Audit(store.AuditRow{Data: []byte("{}")}))
		})
		p.expect(doctor.Warning, "database", "due for 1h")
		write(func(tx *store.Tx) error { return tx.Exec(`UPDATE audit_head SET seq = 2`) })
		p.expect(doctor.Problem, "database", "audit row 2 is missing")
	})
}

func TestPoliciesAreReadInBatchesAndNothingIsWritten(t *testing.T) {
	p := healthy(t)
	for i := range 59 {
		p.gh.Repo(fmt.Sprint("acme/service-", i))
	}
	p.expect(doctor.OK, "policy", "enabled in 1 of 60 repositories")
	if queries := p.gh.Count(fixtures.Match{Route: fixtures.RouteGraphQL}); queries != 3 {
		t.Errorf("%d queries", queries)
	}
	for _, request := range p.gh.Requests() {
		if request.Write && request.Route != fixtures.RouteToken {
			t.Errorf("wrote %s", request.Path)
		}
	}
}
