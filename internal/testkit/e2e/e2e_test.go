// Package e2e tests the real binary from outside, against the GitHub simulator.
package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

func TestMain(m *testing.M) { process.Main(m) }

var mergeCalls = fixtures.Match{Route: fixtures.RouteMerge}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func simulator(t *testing.T) *fixtures.GitHub {
	github := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	t.Cleanup(github.Close)
	github.SetWebhooks(fixtures.Webhooks{Senders: 8})
	return github
}

// serve starts a process that gets the webhooks. It sweeps only at start.
func serve(t *testing.T, github *fixtures.GitHub, database string) *process.Process {
	bot := process.New(t, process.Settings(t, github, database))
	bot.Env["APPROVEBOT_SWEEP_INTERVAL"] = "1h"
	bot.Start()
	github.SetWebhookURL(bot.HookURL())
	return bot
}

// eventually is patient, because that only matters when a test fails.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// openBumps deals patch bumps, whose CI has started, out over repositories of one owner.
func openBumps(github *fixtures.GitHub, repos, bumps int) (prs []*fixtures.PR) {
	for i := range bumps {
		repo := github.Repo(fmt.Sprintf("acme/repo-%d", i%repos))
		if i < repos {
			repo.SetPolicy(fixtures.QuickPolicy)
		}
		pr := repo.OpenBump(fixtures.Bump{Name: fmt.Sprintf("library-%d", i), From: "1.2.3", To: "1.2.4"})
		pr.StartCI()
		prs = append(prs, pr)
	}
	return prs
}

func passCI(prs []*fixtures.PR) {
	for _, pr := range prs {
		pr.PassCI()
	}
}

// expectMergedOnce also waits for each check to say so, after which the App has nothing left to send.
func expectMergedOnce(t *testing.T, prs ...*fixtures.PR) {
	t.Helper()
	for _, pr := range prs {
		eventually(t, fmt.Sprintf("%s#%d to merge", pr.Repo().FullName(), pr.Number), func() bool { return pr.Merged() && pr.Check().State() == "success" })
	}
	for _, pr := range prs {
		if landed, calls := len(pr.History(fixtures.Landed)), len(pr.History(fixtures.MergeCalled)); landed != 1 || calls != 1 {
			t.Errorf("%s#%d landed %d times, from %d calls", pr.Repo().FullName(), pr.Number, landed, calls)
		}
	}
}
