package gate

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestRepoReadsEveryFormOfAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://github.com/acme/shop":                "acme/shop",
		"https://user:word@github.com/acme/shop.git/": "acme/shop",
		"git@github.com:acme/shop.js.git":             "acme/shop.js",
		"ssh://git@git.example:2222/acme/shop.git":    "acme/shop",
		"work:acme/shop":                              "acme/shop",
		"/srv/acme/shop.git":                          "",
		"file:///srv/acme/shop.git":                   "",
		"../acme/shop":                                "",
	} {
		got := ""
		if match := remote.FindStringSubmatch(address); match != nil {
			got = match[1]
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestOnlyAVerdictRunsTheCommand(t *testing.T) {
	if _, err := exec.LookPath("echo"); err != nil {
		t.Skip("needs echo")
	}
	for name, body := range map[string]string{"a page": "<html>", "other JSON": "{}", "half an answer": `{"next": "claim"}`, "a closed port": ""} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }))
		defer server.Close()
		if body == "" {
			server.Close()
		}
		t.Setenv("APPROVEBOT_URL", server.URL)
		t.Setenv("APPROVEBOT_AGENT_TOKEN", "token")
		var out bytes.Buffer
		cmd := new(cobra.Command)
		cmd.SetOut(&out)
		result, _ := errors.AsType[exit](Run(cmd, []string{"echo", "ran"}))
		if result.status != ExitUnreachable || !strings.HasSuffix(result.text, "reason=unavailable") || out.Len() > 0 {
			t.Errorf("%s: got %+v and output %q", name, result, &out)
		}
	}
}
