package request_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

func TestOneAgentCannotFillTheInbox(t *testing.T) {
	w := start(t, 0)
	w.call(harness.OwnerToken, http.MethodPost, "/api/requests", "", bash("make"))
	first := w.pending(bash("make 0"))
	for i := 1; i < 100; i++ {
		w.pending(bash(fmt.Sprint("make ", i)))
	}
	w.refuses(w.ask(bash("make more")), conflict, reason.TooManyPending)
	w.says(w.ask(bash("ls")), protocol.Act, reason.ReadOnly)
	if w.pending(bash("make 0")) != first {
		t.Error("a request that waits lost its record")
	}
	w.Must(w.resolve("maintainer", first, approval.Reject))
	w.pending(bash("make more"))
}

func TestLeavingTheRepositoryOutEarnsNoLaxerPolicy(t *testing.T) {
	w := start(t, 6)
	in := func(repo, command string) protocol.Request {
		request := bash(command)
		request.Repo = repo
		return request
	}
	w.Repo("elsewhere/vault", "acmm_level: 0\n"+fixtures.ManualPolicy)
	w.says(w.ask(in("", "make")), protocol.Act, reason.LevelPermits)

	w.Repo("acme/vault", "acmm_level: 0\n"+fixtures.ManualPolicy)
	w.says(w.ask(in("acme/shop", "make")), protocol.Act, reason.LevelPermits)
	w.says(w.ask(in("", "ls")), protocol.Act, reason.ReadOnly)
	for _, request := range []protocol.Request{in("", "make"), in("acme/old-name", "make"), in("acme/shop", "gh issue close 1 -R acme/old-name")} {
		got := w.ask(request)
		if w.says(got, protocol.Wait, reason.NoRule); !strings.Contains(got.Message, "acme/vault") {
			t.Errorf("it does not say why: %s", got.Message)
		}
	}
	id, owner := w.pending(in("", "make")), approval.OwnerToken(approval.ByAPI)
	_, err := w.Server.Inbox.Resolve(t.Context(), owner, approval.Answer{ID: id, Decision: approval.Approve})
	w.Must(err)
	_, err = w.Server.Inbox.Pause(t.Context(), owner, "acme/shop", "", false)
	w.Must(err)
	w.refuses(w.claim(id, in("", "make")), conflict, reason.Paused)
	w.Must(w.Server.Inbox.Resume(t.Context(), owner, "acme/shop"))
	w.says(w.claim(id, in("", "make")), protocol.Act, reason.Approved)
}

func TestTwoReplicasHandOutOneClaim(t *testing.T) {
	t.Parallel()
	w := world{World: harness.Start(t, harness.Level(0), harness.Config(agents), harness.Env("DATABASE", dbtest.Postgres(t)))}
	w.Repo("acme/shop", fixtures.ManualPolicy).SetRole("maintainer", "write")
	replicas := []string{w.URL, w.Replica()}
	for round := range 10 {
		request := protocol.Request{Kind: "rotation", Repo: "acme/shop", Target: "db", Arguments: json.RawMessage(fmt.Sprint(round))}
		path := protocol.Requests + "/" + w.approved(request) + "/claim"
		var claims sync.WaitGroup
		var won atomic.Int32
		for i := range 8 {
			replica, err := client.At(replicas[i%2], "builder")
			w.Must(err)
			claims.Go(func() {
				if _, err := client.Do[protocol.Answer](t.Context(), replica, http.MethodPost, path, request); err == nil {
					won.Add(1)
				} else if !strings.HasSuffix(err.Error(), "reason=wrong_state") {
					t.Errorf("a claim that lost got %v", err)
				}
			})
		}
		if claims.Wait(); won.Load() != 1 {
			t.Fatalf("%d claims succeeded", won.Load())
		}
	}
}

func TestAStoppingServerFinishesTheScansThatItOwes(t *testing.T) {
	w := start(t, 6)
	const asked = 4
	var asks sync.WaitGroup
	for i := range asked {
		// The long text keeps each scan running after its answer.
		arguments, _ := json.Marshal(map[string]string{"file_path": fmt.Sprint(i), "content": strings.Repeat("api key token = ", 4000) + secret})
		asks.Go(func() { w.ask(protocol.Request{Tool: "Write", Repo: "acme/shop", Arguments: arguments}) })
	}
	asks.Wait()
	w.Restart()
	if alerts := w.Audit(store.AuditFilter{Action: "scan_finding"}); len(alerts) != asked {
		t.Errorf("%d of %d alerts were recorded", len(alerts), asked)
	}
}

func TestVerdictsOfEveryKindAreCountedOnce(t *testing.T) {
	w := start(t, 0)
	w.Repo("acme/shop", fixtures.ManualPolicy+"plans: {label: plan}\n")
	for _, command := range []string{"ls", "ls", "make", "make", "gh pr merge 1"} {
		w.ask(bash(command))
	}
	w.shop.OpenIssue("developer", "Move the queue", "Steps.").Label("developer", "plan")
	w.Sweep()
	_, page := w.Call("", http.MethodGet, "/metrics", "")
	for lane, count := range map[string]int{"auto-approve": 2, "operator-approve": 2, "deny": 1} {
		if want := fmt.Sprintf("approvebot_verdicts_total{lane=%q} %d\n", lane, count); !strings.Contains(page, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
