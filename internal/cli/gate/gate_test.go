package gate

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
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

func TestACommandIsJudgedWhereItsCheckoutSendsIt(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GH_REPO", "")
	t.Chdir(t.TempDir())
	git := func(lines string) {
		for line := range strings.SplitSeq(lines, ";") {
			if out, err := exec.Command("git", strings.Fields(line)...).CombinedOutput(); err != nil {
				t.Fatalf("git %s: %s", line, out)
			}
		}
	}
	judged := func(line, want string) {
		t.Helper()
		cmd := new(cobra.Command)
		AddFlags(cmd)
		cmd.Flags().SetInterspersed(false)
		if err := cmd.ParseFlags(strings.Fields(line)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(reposOf(cmd, cmd.Flags().Args()), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	judged("git push", "")
	git("init -q -b fix; remote add origin work:me/shop; remote add upstream work:acme/shop; init -q vault; -C vault remote add origin work:acme/vault")
	for line, want := range map[string]string{
		"make": "me/shop", "git": "me/shop", "git -C": "me/shop", "git push": "me/shop", "git fetch upstream": "me/shop", "git push origin upstream": "me/shop",
		"git push -uo x upstream": "acme/shop", "git push -o origin upstream fix": "acme/shop", "git push --repo=upstream": "acme/shop", "gh issue close 1": "acme/shop",
		"git -c a.b=c -C vault push": "acme/vault", "git --git-dir=vault/.git commit": "acme/vault",
		"--repo me/shop git push upstream": "me/shop acme/shop", "--repo ACME/shop gh issue close 1": "ACME/shop",
	} {
		judged(line, want)
	}
	git("config branch.fix.remote upstream; config url.work:acme/.insteadOf short:; remote set-url --add origin work:me/mirror; config remote.origin.gh-resolved acme/ledger")
	judged("git push", "acme/shop")
	judged("git push short:vault", "acme/vault")
	judged("git push origin", "me/shop me/mirror")
	judged("gh issue close 1", "acme/ledger")
	t.Setenv("GH_REPO", "git.example/acme/vault")
	judged("/usr/bin/gh issue close 1", "acme/vault")
}
