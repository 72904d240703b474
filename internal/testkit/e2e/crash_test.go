package e2e

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

// holdMerge lets some merges through, and then keeps back the answer to one that has landed.
func holdMerge(t *testing.T, github *fixtures.GitHub, nth int64) (reached func() bool, release func()) {
	var calls atomic.Int64
	released := make(chan struct{})
	github.Fail(fixtures.Fault{Match: mergeCalls, After: true, Do: func(fixtures.Request) {
		if calls.Add(1) == nth {
			<-released
		}
	}})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return func() bool { return calls.Load() >= nth }, release
}

// midway returns when the tenth of thirty merges has landed without the App knowing. No webhook is sent after that.
func midway(t *testing.T, github *fixtures.GitHub) (prs []*fixtures.PR, release func()) {
	reached, release := holdMerge(t, github, 10)
	// Reads wait for the last webhook, so that the App's timeout cannot run out on the merge that is held.
	delivered := make(chan struct{})
	github.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteGraphQL}, Do: func(fixtures.Request) { <-delivered }})
	prs = openBumps(github, 1, 30)
	passCI(prs)
	github.WaitForWebhooks()
	github.SetWebhooks(fixtures.Webhooks{Off: true})
	close(delivered)
	eventually(t, "the tenth merge", reached)
	return prs, release
}

func TestKillInTheMiddleOfMergesLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	github := simulator(t)
	bot := serve(t, github, dbtest.SQLite(t))
	prs, release := midway(t, github)

	bot.Kill()
	release()
	if landed := len(github.History(fixtures.Landed)); landed != 10 {
		t.Fatalf("%d had landed at the kill, not 10", landed)
	}
	bot.Start()

	expectMergedOnce(t, prs...)
}

func TestSIGTERMFinishesTheMergeUnderWayAndLosesNothing(t *testing.T) {
	t.Parallel()
	github := simulator(t)
	bot := serve(t, github, dbtest.SQLite(t))
	prs, release := midway(t, github)

	go func() {
		for bot.Ready() {
			time.Sleep(10 * time.Millisecond)
		}
		release()
	}()
	if status := bot.Terminate(); status != 0 {
		t.Fatalf("the exit status is %d", status)
	}
	landed, logged := len(github.History(fixtures.Landed)), strings.Count(bot.Log(), `"msg":"merged"`)
	if landed != logged || landed == len(prs) {
		t.Fatalf("at the exit %d of %d had landed, and the App knew of %d", landed, len(prs), logged)
	}
	bot.Start()

	expectMergedOnce(t, prs...)
}
