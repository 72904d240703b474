package ghfront

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/conformance"
)

type outcome struct {
	stdout, stderr string
	status         int
}

// front runs `approvebot gh` as main does.
func front(args ...string) outcome {
	var stdout, stderr bytes.Buffer
	root := &cobra.Command{Use: "approvebot", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Command())
	root.SetArgs(append([]string{"gh"}, args...))
	root.SetIn(strings.NewReader(""))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := 0
	if err := root.Execute(); err != nil {
		if status = 1; err.Error() != "" {
			fmt.Fprintln(&stderr, err)
		}
		var own interface{ ExitCode() int }
		if errors.As(err, &own) {
			status = own.ExitCode()
		}
	}
	return outcome{stdout.String(), stderr.String(), status}
}

func typed(line string) outcome { return front(strings.Fields(line)...) }

func decode[T any](t testing.TB, got outcome) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(got.stdout), &value); err != nil {
		t.Fatalf("%v in %+v", err, got)
	}
	return value
}

func (o outcome) has(t testing.TB, status int, fragments ...string) {
	t.Helper()
	if o.status != status {
		t.Errorf("want status %d, got %+v", status, o)
	}
	for _, fragment := range fragments {
		if !strings.Contains(o.stdout+o.stderr, fragment) {
			t.Errorf("want %s\nin %+v", fragment, o)
		}
	}
}

func script(t testing.TB, name, body string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func needGH(t testing.TB) string {
	path, err := locate()
	if err != nil {
		t.Skip("needs gh")
	}
	return path
}

// pointGH makes the simulator all that gh can reach. gh speaks plain HTTP to
// github.localhost, and the proxy takes every other host in order to refuse it.
func pointGH(t testing.TB, github *fixtures.GitHub) {
	target, err := url.Parse(github.URL + "/api/v3")
	if err != nil {
		t.Fatal(err)
	}
	forward := &httputil.ReverseProxy{Transport: new(http.Transport), Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); r.In.URL.Path == "/graphql" {
			r.Out.URL.Path = "/api/graphql"
		}
	}}
	public := strings.NewReplacer(target.String(), "http://api.github.localhost", github.URL, "http://github.localhost")
	forward.ModifyResponse = func(r *http.Response) error {
		defer r.Body.Close()
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(public.Replace(string(body))))
		r.Header.Set("Link", public.Replace(r.Header.Get("Link")))
		r.Header.Del("Content-Length")
		return err
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "api.github.localhost" {
			t.Errorf("gh asked for %s", r.Host)
			http.Error(w, "not the simulator", http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	home, token := t.TempDir(), github.PersonalToken("maintainer")
	for value, names := range map[string]string{
		proxy.URL:          "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy",
		home:               "GH_CONFIG_DIR XDG_STATE_HOME XDG_DATA_HOME XDG_CACHE_HOME",
		token:              "GH_TOKEN",
		"":                 "GH_ENTERPRISE_TOKEN NO_PROXY no_proxy GH_DEBUG DEBUG GH_FORCE_TTY CLICOLOR_FORCE GH_PAGER PAGER " + runningVariable,
		"1":                "GH_NO_UPDATE_NOTIFIER GH_NO_EXTENSION_UPDATE_NOTIFIER GH_PROMPT_DISABLED",
		"false":            "GH_TELEMETRY",
		"github.localhost": "GH_HOST",
		"acme/shop":        "GH_REPO",
	} {
		for name := range strings.FieldsSeq(names) {
			t.Setenv(name, value)
		}
	}
}

// shop is a repository that the real gh reads. No server runs.
func shop(t testing.TB) *fixtures.Repo {
	needGH(t)
	github := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	t.Cleanup(github.Close)
	conformance.Watch(t, github)
	pointGH(t, github)
	t.Setenv("APPROVEBOT_AGENT_TOKEN", "")
	return github.Repo("acme/shop")
}
