//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

func TestSIGHUPMovesATargetAndABrokenFileLeavesItThere(t *testing.T) {
	t.Parallel()
	var lastPath atomic.Value
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { lastPath.Store(r.URL.Path) }))
	t.Cleanup(receiver.Close)
	targetAt := func(path string) string {
		return fmt.Sprintf("targets: [{name: team, type: slack, url: %q}]\n", receiver.URL+path)
	}
	github, file := simulator(t), filepath.Join(t.TempDir(), "config.yml")
	must(t, os.WriteFile(file, []byte(targetAt("/first")), 0o600))
	bot := process.New(t, process.Settings(t, github, dbtest.SQLite(t)))
	bot.Env["APPROVEBOT_CONFIG"] = file
	bot.Start()
	github.SetWebhookURL(bot.HookURL())
	repo := github.Repo("acme/shop")
	repo.SetPolicy(fixtures.QuickPolicy + "hooks: [{name: tell, on: approval_pending, action: notify, params: {target: team}}]\n")

	for i, step := range []struct{ file, logged string }{
		{targetAt("/second"), "reloaded the configuration"},
		{targetAt("/third") + "agents: [", "the old agents and targets stay in force"},
	} {
		must(t, os.WriteFile(file, []byte(step.file), 0o600))
		must(t, syscall.Kill(bot.PID(), syscall.SIGHUP))
		eventually(t, step.logged, func() bool { return strings.Contains(bot.Log(), step.logged) })
		lastPath.Store("")
		repo.OpenBump(fixtures.Bump{Name: fmt.Sprint("library-", i), From: "1.0.0", To: "2.0.0"})
		eventually(t, "a notification", func() bool { return lastPath.Load() != "" })
		if got := lastPath.Load(); got != "/second" {
			t.Errorf("after %q it went to %s", step.logged, got)
		}
	}
	if log := bot.Log(); !strings.Contains(log, file) || strings.Contains(log, receiver.URL) {
		t.Errorf("the log must name the broken file, and no target's address:\n%s", log)
	}
}
