package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

func TestSelfTestAndDoctorPassBesideARunningServer(t *testing.T) {
	t.Parallel()
	github := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	t.Cleanup(github.Close)
	repo := github.Repo("acme/scratch")
	tip := repo.SetPolicy(fixtures.StarterPolicy)
	bot := process.New(t, process.Settings(t, github, filepath.Join(t.TempDir(), "approvebot.db")))
	bot.Start()
	github.SetWebhookURL(bot.HookURL())
	for _, arguments := range [][]string{{"selftest", "acme/scratch"}, {"doctor", "--repo", "acme/scratch"}} {
		cmd := exec.Command(bot.Binary, arguments...)
		cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader("yes\n")
		for name, value := range bot.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		output, err := cmd.CombinedOutput()
		if t.Logf("%s", output); err != nil || !strings.HasSuffix(string(output), "0 problems, 0 warnings\n") {
			t.Errorf("%s: %v", arguments[0], err)
		}
	}
	if pr := repo.PR(1); !pr.Merged() || repo.HasBranch(pr.Base()) || repo.HasBranch(pr.Branch()) || repo.Tip("main").SHA != tip.SHA {
		t.Error("want its pull request merged, both branches gone, and the default branch as it was")
	}
}
