package e2e

import (
	"database/sql"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
	"github.com/approvebot/approvebot/store"
)

// replicas starts three processes at the same moment on an empty database. Webhooks go to each in turn.
func replicas(t *testing.T, github *fixtures.GitHub, settings process.Env) (bots []*process.Process) {
	location := dbtest.Postgres(t)
	var hooks []string
	for range 3 {
		bot := process.New(t, process.Settings(t, github, location))
		bot.Env["APPROVEBOT_SWEEP_INTERVAL"] = "1h"
		for name, value := range settings {
			bot.Env[name] = value
		}
		bot.Launch()
		bots, hooks = append(bots, bot), append(hooks, bot.HookURL())
	}
	for _, bot := range bots {
		eventually(t, "a replica to be ready", bot.Ready)
	}
	github.SetWebhookURL(hooks...)
	return bots
}

func TestReplicasShareTheWorkAndMergeInTurn(t *testing.T) {
	t.Parallel()
	github := simulator(t)
	bots := replicas(t, github, nil)
	type call struct{ from, to time.Time }
	var mu sync.Mutex
	calls := map[string][]call{}
	github.Observe(func(x fixtures.Exchange) {
		if repo, _, _ := strings.Cut(x.Path, "/pulls/"); x.Route == fixtures.RouteMerge {
			mu.Lock()
			defer mu.Unlock()
			calls[repo] = append(calls[repo], call{x.Time, time.Now()})
		}
	})
	// Slow merges would overlap if anything let them.
	github.Fail(fixtures.Fault{Match: mergeCalls, Hang: 100 * time.Millisecond})
	prs := openBumps(github, 4, 48)
	passCI(prs)

	expectMergedOnce(t, prs...)
	mu.Lock()
	defer mu.Unlock()
	for repo, made := range calls {
		for i := 1; i < len(made); i++ {
			if made[i].from.Before(made[i-1].to) {
				t.Errorf("merges %d and %d of %s overlapped", i, i+1, repo)
			}
		}
	}
	// The quickest replica takes a repository's work, so one may need more chances.
	for _, bot := range bots {
		eventually(t, bot.URL()+" to work on a pull request", func() bool {
			prs[0].Repo().OpenBump(fixtures.Bump{Name: "another", From: "1.2.3", To: "1.2.4"})
			return strings.Contains(bot.Log(), `"pull_request"`)
		})
	}
}

func TestAKilledReplicasWorkIsTakenOver(t *testing.T) {
	t.Parallel()
	github, location := simulator(t), dbtest.Postgres(t)
	// It starts alone, so the merge that is under way is certainly its own.
	doomed := serve(t, github, location)
	prs, release := midway(t, github)
	serve(t, github, location)
	serve(t, github, location)

	doomed.Kill()
	release()

	expectMergedOnce(t, prs...)
}

func TestReplicasTogetherStayInsideThePrimaryBudget(t *testing.T) {
	t.Parallel()
	const limit = 30
	github := simulator(t)
	github.SetLimits(fixtures.Limits{REST: limit, GraphQL: limit, Window: 2 * time.Second})
	replicas(t, github, nil)
	prs := openBumps(github, 6, 30)
	passCI(prs)

	for _, pr := range prs {
		// A check that would only say "Merged" is left out while others wait.
		eventually(t, "each to merge", pr.Merged)
	}
	expectNoneRefused(t, github)
	if spent := len(slices.DeleteFunc(github.Requests(), func(r fixtures.Request) bool { return r.GraphQL || r.Cost == 0 })); spent <= 2*limit {
		t.Errorf("only %d REST requests were made, too few to test a limit of %d", spent, limit)
	}
}

func TestReplicasTogetherStayInsideTheContentBudget(t *testing.T) {
	t.Parallel()
	const limit = 12
	github := simulator(t)
	github.SetLimits(fixtures.Limits{ContentPerHour: limit})
	bots := replicas(t, github, process.Env{"APPROVEBOT_CONTENT_PER_HOUR": "12"})
	db, err := store.OpenReadOnly(t.Context(), bots[0].Env["APPROVEBOT_DATABASE"])
	must(t, err)
	defer db.Close()
	prs := openBumps(github, 6, 30)
	passCI(prs)

	for _, pr := range prs {
		eventually(t, "each to merge or wait for the budget", func() bool {
			known, err := state.FindPullSummary(db.Reader(t.Context()), pr.Repo().ID, pr.Number)
			return pr.Merged() || err == nil && known != nil && known.Status.Reason == reason.RateLimited
		})
	}
	expectNoneRefused(t, github)
	if merged := len(github.History(fixtures.Landed)); merged < limit/2 || merged > limit {
		t.Errorf("%d merged on a budget of %d", merged, limit)
	}
}

func expectNoneRefused(t *testing.T, github *fixtures.GitHub) {
	t.Helper()
	for _, request := range github.Requests() {
		if request.Limited {
			t.Errorf("GitHub refused %s %s", request.Method, request.Path)
		}
	}
}

func expectRecordedOnce(t *testing.T, location string, merged int) {
	t.Helper()
	db, err := store.OpenReadOnly(t.Context(), location)
	must(t, err)
	defer db.Close()
	for _, rows := range []string{"merges WHERE state = 'landed'", "pulls WHERE NOT open", "audit WHERE action = 'merged'"} {
		var count int
		must(t, db.Reader(t.Context()).Each("SELECT count(*) FROM "+rows, func(r *sql.Rows) error { return r.Scan(&count) }))
		if count != merged {
			t.Errorf("%d %s, for %d pull requests", count, rows, merged)
		}
	}
}
