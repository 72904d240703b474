package setup_test

import (
	"bytes"
	"context"
	"encoding/json"
	"html"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/cli/doctor"
	"github.com/approvebot/approvebot/internal/cli/setup"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server"
	"github.com/approvebot/approvebot/internal/testkit/browser"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// run is set-up in an empty folder, with a GitHub that has no App yet.
type run struct {
	*testing.T
	gh      *fixtures.GitHub
	address string
	out     bytes.Buffer
	stop    func()
	ended   chan error
}

func prepare(t *testing.T) *run {
	t.Chdir(t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	for _, v := range config.Variables() {
		t.Setenv(v.Name, "")
		t.Setenv(v.Name+"_FILE", "")
	}
	gh := fixtures.New(fixtures.Options{NoApp: true, Fatalf: t.Fatalf})
	t.Cleanup(gh.Close)
	gh.SetWebhooks(fixtures.Webhooks{Off: true})
	gh.Repo("acme/shop").SetPolicy(fixtures.StarterPolicy)
	return &run{T: t, gh: gh, ended: make(chan error, 1)}
}

// answers name the simulator as the public address too, for tests that start no server.
func (r *run) answers() setup.Answers {
	return setup.Answers{GitHubURL: r.gh.URL, PublicURL: r.gh.URL + "/bot"}
}

func (r *run) start(a setup.Answers) error {
	ctx, stop := context.WithCancel(r.Context())
	r.stop = stop
	opened := make(chan string)
	go func() {
		r.ended <- setup.Run(ctx, setup.Options{Answers: a, Out: &r.out, Open: func(address string) { opened <- address }})
	}()
	select {
	case r.address = <-opened:
		return nil
	case err := <-r.ended:
		return err
	}
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

var stayingClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// get returns the page, or where it redirects to.
func (r *run) get(address string, status int) string {
	r.Helper()
	response, err := stayingClient.Get(address)
	r.must(err)
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		r.Fatalf("%s answered %d, want %d: %s", address, response.StatusCode, status, page)
	}
	if status == http.StatusSeeOther {
		return response.Header.Get("Location")
	}
	return string(page)
}

func (r *run) form() (action, manifest string) {
	found := regexp.MustCompile(`(?s)action="(.*?)".*name="manifest" value="(.*?)"`).FindStringSubmatch(r.get(r.address, http.StatusOK))
	return html.UnescapeString(found[1]), html.UnescapeString(found[2])
}

// register does the browser's part on GitHub, and returns the address that GitHub sends it back to.
func (r *run) register() string {
	action, manifest := r.form()
	response, err := stayingClient.PostForm(action, url.Values{"manifest": {manifest}, "confirm": {"yes"}})
	r.must(err)
	defer response.Body.Close()
	return response.Header.Get("Location")
}

// saved returns what a bare server would start with.
func (r *run) saved(path string) config.Settings {
	r.Helper()
	r.must(<-r.ended)
	getenv, err := config.Environment()
	r.must(err)
	s, err := config.Load(getenv)
	r.must(err)
	app := r.gh.App()
	if s.AppID != app.ID || string(s.PrivateKey) != app.PrivateKey || s.WebhookSecret != app.WebhookSecret ||
		s.ClientID != app.ClientID || s.ClientSecret != app.ClientSecret || s.GitHubURL != r.gh.URL || len(s.Warnings) > 0 || s.OwnerToken == "" {
		r.Errorf("saved %+v", s)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		r.Errorf("%s: %v, %v", path, info, err)
	}
	for _, secret := range []string{app.WebhookSecret, app.ClientSecret, s.OwnerToken, "PRIVATE KEY"} {
		if strings.Contains(r.out.String(), secret) {
			r.Errorf("a secret was printed: %s", &r.out)
		}
	}
	return s
}

func TestInChromiumFromTheFormToAnInstalledApp(t *testing.T) {
	tab := browser.New(t)
	r := prepare(t)
	r.must(r.start(setup.Answers{GitHubURL: r.gh.URL}))
	press := func(button string) (string, int64) {
		response, err := chromedp.RunResponse(tab, chromedp.Click(chromedp.CSS(button)))
		r.must(err)
		return response.URL, response.Status
	}
	r.must(chromedp.Do(tab, chromedp.Navigate(r.address),
		chromedp.SendKeys(chromedp.CSS("[name=org]"), "acme"), chromedp.SendKeys(chromedp.CSS("[name=public_url]"), r.answers().PublicURL+"/")))
	press("#continue")
	if at, _ := press("#register"); !strings.HasPrefix(at, r.gh.URL+"/organizations/acme/settings/apps/new?state=") {
		t.Fatalf("registering at %s", at)
	}
	if at, status := press("form button"); at != r.gh.URL+"/github-apps/approvebot-acme/installations/new" || status != http.StatusOK {
		t.Fatalf("ended on %s with %d", at, status)
	}
	press("form button")
	if s := r.saved(config.EnvFile); s.Level != 3 || s.PublicURL != r.answers().PublicURL {
		t.Errorf("level %d at %s", s.Level, s.PublicURL)
	}
	getenv, err := config.Environment()
	r.must(err)
	if report := doctor.Examine(t.Context(), getenv, ""); report.Problems > 0 {
		t.Errorf("doctor: %+v", report)
	}
}

func TestABareServerThenMergesOnAClick(t *testing.T) {
	r := prepare(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.must(r.start(setup.Answers{GitHubURL: r.gh.URL, PublicURL: "http://" + listener.Addr().String()}))
	installPage := r.get(r.register(), http.StatusSeeOther)
	running, err := server.Open(t.Context(), r.saved(config.EnvFile), slog.New(slog.DiscardHandler))
	r.must(err)
	go func() { r.ended <- running.Serve(t.Context(), listener) }()
	t.Cleanup(func() { r.must(<-r.ended) })

	r.gh.SetWebhooks(fixtures.Webhooks{})
	installed, err := stayingClient.PostForm(installPage, nil)
	r.must(err)
	installed.Body.Close()
	w, repo := &harness.World{T: t, GitHub: r.gh, Server: running}, r.gh.Repo("acme/shop")
	repo.SetRole("maintainer", "write")
	repo.SetPolicy(fixtures.StarterPolicy + "\nmerge: {settle: 0s}\n")
	pr := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "5.0.0"})
	pr.PassCI("test")
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestTheManifestIsAppYMLWithTheAddresses(t *testing.T) {
	r := prepare(t)
	a := r.answers()
	a.Name, a.PublicURL = `"><b>bot`, " "+a.PublicURL+config.HookPath
	r.must(r.start(a))
	action, text := r.form()
	var got setup.Manifest
	r.must(json.Unmarshal([]byte(text), &got))
	want, err := setup.ReadManifest()
	r.must(err)
	if public := r.answers().PublicURL; !strings.HasPrefix(action, r.gh.URL+"/settings/apps/new?state=") || got.Name != a.Name || got.Public ||
		got.Hook.URL != public+"/api/github/hook" || !got.Hook.Active || !slices.Equal(got.Callbacks, []string{public + "/login/callback"}) ||
		len(got.Permissions) != 11 || !slices.Equal(got.Events, want.Events) {
		t.Errorf("posts to %s: %s", action, text)
	}
	if page := r.get(r.address, http.StatusOK); strings.Contains(page, "<b>") {
		t.Error("the name became markup")
	}
}

func TestWithoutAPublicAddressWebhooksAreOff(t *testing.T) {
	r := prepare(t)
	r.must(r.start(setup.Answers{GitHubURL: r.gh.URL}))
	r.address = strings.Replace(r.address, "/?", "/review?github_url="+r.gh.URL+"&", 1)
	if _, manifest := r.form(); !strings.Contains(manifest, `"active":false`) {
		t.Fatal(manifest)
	}
	r.get(r.register(), http.StatusSeeOther)
	if s := r.saved(config.EnvFile); s.PublicURL != "" || !strings.Contains(r.out.String(), "Webhooks are off") {
		t.Errorf("public address %q, and it said: %s", s.PublicURL, &r.out)
	}
}

func TestThePageNeedsItsTokenAndStateAndIsGoneAfterwards(t *testing.T) {
	r := prepare(t)
	r.must(r.start(r.answers()))
	origin, _, _ := strings.Cut(r.address, "/?")
	back := r.register()
	for _, address := range []string{origin, r.address + "x", origin + "/review?token=", origin + "/edit", strings.Replace(back, "state=", "state=x", 1), origin + "/callback?code=x"} {
		if page := r.get(address, http.StatusForbidden); !strings.Contains(page, "reason=setup_link_invalid") {
			t.Errorf("%s: %s", address, page)
		}
	}
	r.get(back, http.StatusSeeOther)
	r.saved(config.EnvFile)
	if response, err := stayingClient.Get(r.address); err == nil {
		response.Body.Close()
		t.Error("the page is still served")
	}
}

func TestCredentialsAreNeverReplaced(t *testing.T) {
	r := prepare(t)
	const existing = "APPROVEBOT_PRIVATE_KEY_FILE=key.pem\n"
	r.must(r.start(r.answers()))
	back := r.register()
	r.must(os.WriteFile(config.EnvFile, []byte(existing), 0o600))
	r.get(back, http.StatusInternalServerError)
	r.stop()
	<-r.ended
	if err := r.start(r.answers()); err == nil || !strings.HasSuffix(err.Error(), "reason=already_set_up") {
		t.Errorf("a second run: %v", err)
	}
	if text, _ := os.ReadFile(config.EnvFile); string(text) != existing {
		t.Errorf("the file is now %s", text)
	}
	r.must(os.Remove(config.EnvFile))
	t.Setenv("APPROVEBOT_APP_ID", "1")
	if err := r.start(r.answers()); err == nil || !strings.Contains(err.Error(), "in the environment") {
		t.Errorf("with a variable set: %v", err)
	}
}

func TestOtherSettingsInTheFileStay(t *testing.T) {
	r := prepare(t)
	t.Setenv("APPROVEBOT_ENV_FILE", "my settings")
	r.must(os.WriteFile("my settings", []byte("APPROVEBOT_ACMM_LEVEL=1\r\nAPPROVEBOT_DATABASE=mine.db"), 0o644))
	r.must(r.start(r.answers()))
	r.get(r.register(), http.StatusSeeOther)
	if s := r.saved("my settings"); s.Level != 1 || s.Database != "mine.db" {
		t.Errorf("level %d, database %s", s.Level, s.Database)
	}
}

func TestAnAddressInTheShellThatWouldWinIsNamed(t *testing.T) {
	r := prepare(t)
	t.Setenv("APPROVEBOT_GITHUB_URL", r.gh.URL+"/")
	t.Setenv("APPROVEBOT_PUBLIC_URL", r.gh.URL+"/old")
	r.must(r.start(r.answers()))
	r.get(r.register(), http.StatusSeeOther)
	r.saved(config.EnvFile)
	if out := r.out.String(); !strings.Contains(out, "APPROVEBOT_PUBLIC_URL has another value") || strings.Contains(out, "APPROVEBOT_GITHUB_URL") {
		t.Errorf("it said: %s", out)
	}
}

func TestFailuresLoseNothing(t *testing.T) {
	failToSave := func(r *run) (back string) {
		r.must(r.start(r.answers()))
		back = r.register()
		r.gh.Fail(fixtures.Fault{Times: 1, Status: http.StatusServiceUnavailable})
		r.get(back, http.StatusBadGateway)
		r.must(os.Mkdir(config.EnvFile, 0o700))
		if page := r.get(back, http.StatusInternalServerError); !strings.Contains(page, r.gh.App().WebhookSecret) {
			r.Fatalf("the page lacks the credentials: %s", page)
		}
		r.must(os.Remove(config.EnvFile))
		return back
	}
	t.Run("a reload saves", func(t *testing.T) {
		r := prepare(t)
		back := failToSave(r)
		// This is all that is left if the terminal closes now.
		copies, _ := filepath.Glob(filepath.Join(os.TempDir(), "approvebot-credentials-*"))
		if len(copies) != 1 {
			t.Fatalf("the copies are %v", copies)
		}
		if text, _ := os.ReadFile(copies[0]); !strings.Contains(string(text), r.gh.App().ClientSecret) {
			t.Errorf("the copy holds %q", text)
		}
		r.get(back, http.StatusSeeOther)
		r.saved(config.EnvFile)
		if _, err := os.Stat(copies[0]); err == nil {
			t.Error("the copy is still there")
		}
	})
	t.Run("giving up prints", func(t *testing.T) {
		r := prepare(t)
		failToSave(r)
		r.stop()
		if err := <-r.ended; err == nil || !strings.Contains(r.out.String(), "APPROVEBOT_CLIENT_SECRET="+r.gh.App().ClientSecret) {
			t.Fatalf("%v: %s", err, &r.out)
		}
	})
}

func TestARegistrationThatIsNotFinishedNamesTheAppThatMayBeLeft(t *testing.T) {
	r := prepare(t)
	a := r.answers()
	a.Organization, a.Name = "acme", "taken"
	r.gh.TakeAppName("taken")
	r.must(r.start(a))
	if back := r.register(); back != "" {
		t.Fatalf("GitHub took the name, and went on to %s", back)
	}
	r.address = strings.Replace(r.address, "/?", "/review?org=acme&name=free&github_url="+r.gh.URL+"&", 1)
	r.register()
	r.stop()
	if err := <-r.ended; err == nil || !strings.Contains(err.Error(), `"free"`) || !strings.Contains(err.Error(), r.gh.URL+"/organizations/acme/settings/apps ") {
		t.Errorf("it ended with: %v", err)
	}
}

func TestAnOwnerTokenFromTheEnvironmentIsNotSaidToBeSaved(t *testing.T) {
	r := prepare(t)
	t.Setenv("APPROVEBOT_OWNER_TOKEN", "a-token-from-the-shell")
	r.must(r.start(r.answers()))
	r.get(r.register(), http.StatusSeeOther)
	if r.saved(config.EnvFile); strings.Contains(r.out.String(), "owner token") {
		t.Errorf("it said: %s", &r.out)
	}
}

func TestMistakesAreNamedBeforeAnythingIsRegistered(t *testing.T) {
	r := prepare(t)
	for want, a := range map[string]setup.Answers{
		"write it like https://":       {PublicURL: "bot.example.com"},
		"its scheme twice":             {PublicURL: "https://https://x"},
		"the port 99999":               {PublicURL: "https://bot.example.com:99999"},
		"ends in /login/callback":      {PublicURL: "https://bot.example.com/login/callback/"},
		"to a local address":           {PublicURL: "http://localhost:8080"},
		"not an organisation's login":  {Organization: "acme/shop"},
		"34 characters in an App's na": {Name: strings.Repeat("n", 35)},
	} {
		if err := r.start(a); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", a, err)
		}
	}
	t.Setenv("APPROVEBOT_ENV_FILE", "no such folder/settings")
	if err := r.start(r.answers()); err == nil || !strings.Contains(err.Error(), "cannot write") {
		t.Errorf("without a folder: %v", err)
	}
}
