// Package harness runs the real server against the GitHub simulator, over
// HTTP and on a real database, so that a test reads like a short story.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/testkit/loopback"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/conformance"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

// OwnerToken is the server's APPROVEBOT_OWNER_TOKEN.
const OwnerToken = "owner-token-for-tests-only"

// World is a simulator and a server. By default the level is 3, the write
// budgets are off, and the only sweep is the one at start.
type World struct {
	T      testing.TB
	GitHub *fixtures.GitHub
	// Upstream stands in for OSV and deps.dev.
	Upstream *upstream.Upstream
	// Server is nil while stopped. URL stays the same over restarts.
	Server *server.Server
	URL    string
	// Env is the server's environment. A change takes effect at the next start.
	Env map[string]string

	log  lockedBuffer
	stop func()
}

// Option changes a World before its server starts.
type Option func(*World)

// Env sets a variable, named without its APPROVEBOT_ prefix.
func Env(name, value string) Option { return func(w *World) { w.Env["APPROVEBOT_"+name] = value } }

// Level sets the server's level.
func Level(level int) Option { return Env("ACMM_LEVEL", fmt.Sprint(level)) }

// Config sets the server's YAML.
func Config(yaml string) Option {
	return func(w *World) {
		path := filepath.Join(w.T.TempDir(), "config.yml")
		w.Must(os.WriteFile(path, []byte(yaml), 0o600))
		w.Env["APPROVEBOT_CONFIG"] = path
	}
}

// Start makes a world, starts its server, and waits for the first sweep.
func Start(t testing.TB, options ...Option) *World {
	t.Helper()
	w := New(t, fixtures.Options{}, options...)
	w.Start()
	return w
}

// New makes a world whose server has not started.
func New(t testing.TB, github fixtures.Options, options ...Option) *World {
	t.Helper()
	github.Fatalf = t.Fatalf
	w := &World{T: t, GitHub: fixtures.New(github), Upstream: upstream.New()}
	t.Cleanup(w.Upstream.Close)
	t.Cleanup(w.GitHub.Close)
	conformance.Watch(t, w.GitHub)
	app := w.GitHub.App()
	w.Env = map[string]string{
		"APPROVEBOT_LISTEN": loopback.Address(t), "APPROVEBOT_GITHUB_URL": w.GitHub.URL, "APPROVEBOT_DATABASE": dbtest.Location(t),
		"APPROVEBOT_APP_ID": fmt.Sprint(app.ID), "APPROVEBOT_PRIVATE_KEY": app.PrivateKey, "APPROVEBOT_WEBHOOK_SECRET": app.WebhookSecret,
		"APPROVEBOT_CLIENT_ID": app.ClientID, "APPROVEBOT_CLIENT_SECRET": app.ClientSecret,
		"APPROVEBOT_ACMM_LEVEL": "3", "APPROVEBOT_OWNER_TOKEN": OwnerToken,
		"APPROVEBOT_WRITES_PER_MINUTE": "0", "APPROVEBOT_CONTENT_PER_HOUR": "0", "APPROVEBOT_SWEEP_INTERVAL": "1h",
	}
	w.URL = "http://" + w.Env["APPROVEBOT_LISTEN"]
	w.Env["APPROVEBOT_PUBLIC_URL"] = w.URL
	maps.Copy(w.Env, w.Upstream.Env())
	for _, option := range options {
		option(w)
	}
	w.GitHub.SetWebhookURL(w.URL + "/api/github/hook")
	t.Cleanup(func() {
		if w.Stop(); t.Failed() {
			log := w.Log()
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-6000):])
		}
	})
	return w
}

// Start starts the server and waits until it is idle.
func (w *World) Start() {
	w.T.Helper()
	w.Server, w.stop = w.serve(w.Env)
	w.Idle()
}

// Replica starts one more server on the same database, and returns its URL.
func (w *World) Replica() string {
	w.T.Helper()
	env := maps.Clone(w.Env)
	env["APPROVEBOT_LISTEN"] = loopback.Address(w.T)
	_, stop := w.serve(env)
	w.T.Cleanup(stop)
	return "http://" + env["APPROVEBOT_LISTEN"]
}

func (w *World) serve(env map[string]string) (running *server.Server, stop func()) {
	w.T.Helper()
	settings, err := config.Load(func(name string) string { return env[name] })
	w.Must(err)
	ctx, cancel := context.WithCancel(context.Background())
	running, err = server.Open(ctx, settings, slog.New(slog.NewJSONHandler(&w.log, nil)))
	w.Must(err)
	listener, err := net.Listen("tcp", settings.Listen)
	w.Must(err)
	stopped := make(chan error, 1)
	go func() { stopped <- running.Serve(ctx, listener) }()
	return running, func() {
		cancel()
		if err := <-stopped; err != nil {
			w.T.Errorf("the server stopped with an error: %v", err)
		}
	}
}

// Stop stops the server gracefully, if it runs.
func (w *World) Stop() {
	if w.Server != nil {
		w.stop()
		w.Server = nil
	}
}

// Restart stops and starts the server, on the same database and address.
func (w *World) Restart() {
	w.T.Helper()
	w.Stop()
	w.Start()
}

// Must fails the test on an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Log is all that the server has logged.
func (w *World) Log() string {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	return w.log.text.String()
}

// Repo makes a repository with a policy, and waits until the server knows it.
func (w *World) Repo(name, policy string) *fixtures.Repo {
	w.T.Helper()
	repo := w.GitHub.Repo(name)
	repo.SetPolicy(policy)
	if w.Server != nil {
		w.Idle()
	}
	return repo
}

// Call sends a request with a bearer token, which may be empty, and returns the answer.
func (w *World) Call(token, method, path, body string) (status int, answer string) {
	w.T.Helper()
	request, err := http.NewRequest(method, w.URL+path, strings.NewReader(body))
	w.Must(err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	w.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	w.Must(err)
	return response.StatusCode, string(content)
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
