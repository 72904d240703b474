package request_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

const conflict = http.StatusConflict

func TestAnApprovalServesOnceWithARestartAtEachStep(t *testing.T) {
	w, request := start(t, 0), bash("make release")
	id := w.pending(request)
	w.Restart()
	if again := w.pending(request); again != id {
		t.Fatalf("asking again gave %s, not %s", again, id)
	}
	w.refuses(w.claim(id, request), conflict, reason.StillPending)
	w.Must(w.resolve("maintainer", id, approval.Approve))
	w.Restart()
	w.says(w.watch(id, "30"), protocol.ClaimIt, reason.Approved)
	w.says(w.claim(id, request), protocol.Act, reason.Approved)
	w.Restart()
	w.refuses(w.claim(id, request), conflict, reason.WrongState)
	w.says(w.ask(request), protocol.Stop, reason.WrongState)
	w.says(w.report(id, 1, "done"), protocol.Stop, reason.Executed)
	w.Restart()
	w.says(w.report(id, 1, "done"), protocol.Stop, reason.Executed)
	w.refuses(w.report(id, 1, "failed"), conflict, reason.WrongState)
	w.refuses(w.claim(id, request), conflict, reason.Executed)
	if w.pending(request) == id {
		t.Error("what has run is not asked anew")
	}
}

func TestSeveralWaitAtOnceAndKeepTheirFirstAnswers(t *testing.T) {
	w := start(t, 0)
	yes, no, undecided := w.pending(bash("make a")), w.pending(bash("make b")), w.pending(bash("make c"))
	var waits sync.WaitGroup
	heard := make([]reply, 2)
	for i, id := range []string{yes, no} {
		waits.Go(func() { heard[i] = w.watch(id, "50s") })
	}
	w.Must(w.resolve("maintainer", no, approval.Reject))
	w.Must(w.resolve("maintainer", yes, approval.Approve))
	waits.Wait()
	w.says(heard[0], protocol.ClaimIt, reason.Approved)
	w.says(heard[1], protocol.Stop, reason.Rejected)
	w.says(w.watch(undecided, "10ms"), protocol.Wait, reason.NoRule)

	for _, id := range []string{yes, no} {
		for _, decision := range []approval.Decision{approval.Approve, approval.Reject} {
			if err := w.resolve("maintainer", id, decision); err == nil || !strings.HasSuffix(err.Error(), "reason=already_decided") {
				t.Errorf("a second answer got %v", err)
			}
		}
	}
	var claimed atomic.Int32
	for range 8 {
		waits.Go(func() {
			if w.claim(yes, bash("make a")).status == http.StatusOK {
				claimed.Add(1)
			}
		})
	}
	if waits.Wait(); claimed.Load() != 1 {
		t.Errorf("%d claims succeeded", claimed.Load())
	}

	// A rejection outlasts a change of policy, until an approver asks again.
	w.Repo("acme/shop", fixtures.QuickPolicy)
	w.says(w.ask(bash("make b")), protocol.Stop, reason.Rejected)
	_, err := w.Server.Inbox.AskAgain(t.Context(), approval.OwnerToken(approval.ByAPI), no)
	w.Must(err)
	w.pending(bash("make b"))
}

func TestAClaimFailsClosed(t *testing.T) {
	w := start(t, 0)
	request := protocol.Request{Kind: "secret-rotation", Repo: "acme/shop", Target: "db", Arguments: json.RawMessage(`{"ref": "a", "n": 1}`)}
	id := w.approved(request)
	for _, change := range []func(*protocol.Request){
		func(r *protocol.Request) { r.Arguments = json.RawMessage(`{"ref": "b", "n": 1}`) },
		func(r *protocol.Request) { r.Target = "cache" },
		func(r *protocol.Request) { r.Repo = "acme/other" },
		func(r *protocol.Request) { r.Kind = "network-change" },
		func(r *protocol.Request) { r.Uses = 2 },
	} {
		changed := request
		change(&changed)
		w.refuses(w.claim(id, changed), conflict, reason.DigestMismatch)
		w.pending(changed)
	}

	owner := approval.OwnerToken(approval.ByAPI)
	_, err := w.Server.Inbox.Pause(t.Context(), owner, "acme", "", false)
	w.Must(err)
	w.refuses(w.claim(id, request), conflict, reason.Paused)
	w.says(w.ask(bash("ls")), protocol.Stop, reason.Paused)
	w.Must(w.Server.Inbox.Resume(t.Context(), owner, "acme"))
	request.Arguments = json.RawMessage(`{"n":1,"ref":"a"}`)
	w.says(w.ask(request), protocol.ClaimIt, reason.Approved)

	w.Repo("acme/shop", fixtures.QuickPolicy)
	w.refuses(w.claim(id, request), conflict, reason.Superseded)

	for _, limits := range []string{strings.Replace(agents, "WebFetch", "Other", 1), agents + "guardrails: {repositories: [acme/other]}"} {
		harness.Config(agents)(w.World)
		w.Restart()
		id = w.approved(request)
		harness.Config(limits)(w.World)
		w.Restart()
		w.refuses(w.claim(id, request), conflict, reason.Superseded)
	}
}

func TestAnApproverMustStillHaveTheRole(t *testing.T) {
	w := start(t, 0)
	id := w.approved(bash("make"))
	fault := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RoutePermission}, Status: 502})
	w.refuses(w.claim(id, bash("make")), http.StatusServiceUnavailable, reason.Unavailable)
	fault.Clear()
	w.shop.SetRole("maintainer", "read")
	w.refuses(w.claim(id, bash("make")), conflict, reason.ApproverLostRole)
}

func TestAWindowServesAsOftenAsGranted(t *testing.T) {
	w := start(t, 6)
	window := protocol.Request{Kind: "maintenance-window", Repo: "acme/shop", Target: "db", Uses: 2, ExpiresIn: "2h", Rollback: "Fail over."}
	id := w.approved(window)
	w.says(w.claim(id, window), protocol.Act, reason.Approved)
	w.says(w.report(id, 1, "done"), protocol.ClaimIt, reason.Executed)
	w.says(w.claim(id, window), protocol.Act, reason.Approved)
	w.refuses(w.report(id, 1, "done"), conflict, reason.WrongState)
	w.says(w.report(id, 2, "done"), protocol.Stop, reason.Executed)
	w.refuses(w.claim(id, window), conflict, reason.Executed)
}

func TestExpiryAndSilence(t *testing.T) {
	w := start(t, 0)
	brief := bash("make brief")
	brief.ExpiresIn = "50ms"
	id := w.pending(brief)
	w.says(w.watch(id, "50s"), protocol.Stop, reason.Expired)
	w.refuses(w.claim(id, brief), conflict, reason.Expired)
	if w.pending(brief) == id {
		t.Error("what expired is not asked anew")
	}

	w.Repo("acme/short", fixtures.ManualPolicy+"approvals: {expires: 1s}\n").SetRole("maintainer", "write")
	unused := bash("make unused")
	unused.Repo = "acme/short"
	lapsing := w.approved(unused)

	silent := bash("make silent")
	id = w.approved(silent)
	w.says(w.call("builder", http.MethodPost, "/api/requests/{id}/claim", id, protocol.Claim{Request: silent, ReportWithin: "10ms"}), protocol.Act, reason.Approved)
	w.becomes(id, desk.Uncertain)
	w.refuses(w.claim(id, silent), conflict, reason.Uncertain)
	w.says(w.ask(silent), protocol.Stop, reason.Uncertain)
	w.says(w.report(id, 1, "failed"), protocol.Stop, reason.ActionFailed)

	w.becomes(lapsing, desk.Expired)
	w.refuses(w.claim(lapsing, unused), conflict, reason.Expired)
}

func TestIdempotencyKeys(t *testing.T) {
	w := start(t, 0)
	keyed := func(command, key string) protocol.Request {
		request := bash(command)
		request.Key = key
		return request
	}
	id := w.approved(keyed("make", "one"))
	w.refuses(w.ask(keyed("make all", "one")), conflict, reason.KeyReused)
	w.says(w.call("reader", http.MethodPost, "/api/requests", "", keyed("ls", "one")), protocol.Act, reason.ReadOnly)
	w.says(w.claim(id, keyed("make", "one")), protocol.Act, reason.Approved)
	w.report(id, 1, "done")
	w.says(w.ask(keyed("make", "one")), protocol.Stop, reason.Executed)

	for range 2 {
		w.says(w.ask(keyed("ls", "two")), protocol.Act, reason.ReadOnly)
	}
	w.refuses(w.ask(keyed("pwd", "two")), conflict, reason.KeyReused)
}

func TestSubmissionsAreChecked(t *testing.T) {
	w := start(t, 6)
	head := w.shop.Push("fix", fixtures.Change{}).SHA
	theirs := w.shop.OpenPR(fixtures.Pull{Author: "developer"})
	submit := func(token string, change func(*protocol.Submission)) reply {
		s := protocol.Submission{Repo: "acme/shop", Branch: "fix", Head: head, Title: "Fix it"}
		change(&s)
		return w.call(token, http.MethodPost, "/api/requests/pulls", "", s)
	}
	unchanged := func(*protocol.Submission) {}
	w.says(submit("reader", unchanged), protocol.Stop, reason.AgentMode)
	w.says(submit("builder", func(s *protocol.Submission) { s.Repo = "elsewhere/shop" }), protocol.Stop, reason.RepoNotAllowed)
	w.says(submit("builder", func(s *protocol.Submission) { s.Body = "Use " + secret }), protocol.Stop, reason.SecretFound)
	w.refuses(submit("builder", func(s *protocol.Submission) { s.Repo = "acme/absent" }), http.StatusNotFound, reason.UnknownRepo)
	w.refuses(submit("builder", func(s *protocol.Submission) { s.Branch = "../tags/v1" }), http.StatusBadRequest, reason.InvalidRequest)
	w.refuses(submit("builder", func(s *protocol.Submission) { s.Branch = "absent" }), conflict, reason.HeadNotPushed)
	w.refuses(submit("builder", func(s *protocol.Submission) { s.Head = theirs.Head().SHA }), conflict, reason.HeadNotPushed)
	w.refuses(submit("builder", func(s *protocol.Submission) { s.Base = "absent" }), conflict, reason.PullRefused)
	w.refuses(submit("builder", func(s *protocol.Submission) { s.Branch, s.Head = theirs.Branch(), theirs.Head().SHA }), conflict, reason.PullRefused)

	w.Repo("acme/shop", "dry_run: false\n")
	w.refuses(submit("builder", unchanged), conflict, reason.NotEnabled)

	w.Repo("acme/shop", fmt.Sprintf("tool_approval: {enabled: true, rules: [{name: ask, expr: %q, action: operator-approve}]}", `request.tool == "pr_open"`))
	held := submit("builder", unchanged)
	w.says(held, protocol.Wait, reason.RuleHolds)
	if len(w.shop.PRs()) != 1 {
		t.Fatal("a refused or held submission opened a pull request")
	}
	w.Must(w.resolve("maintainer", held.Approval.ID, approval.Approve))

	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: "POST /repos/{owner}/{repo}/pulls"}, After: true, Status: 502, Times: 1})
	w.refuses(submit("builder", unchanged), http.StatusServiceUnavailable, reason.Unavailable)
	w.says(submit("builder", unchanged), protocol.Act, reason.PullSubmitted)
	w.becomes(held.Approval.ID, desk.Executed)
	if opened := len(w.shop.PRs()); opened != 2 {
		t.Errorf("there are %d pull requests", opened)
	}
}

func TestABrokenPolicyPermitsNothingAndCostsNoApproval(t *testing.T) {
	w := start(t, 0)
	w.Repo("acme/shop", fixtures.ManualPolicy)
	request := protocol.Request{Kind: "maintenance", Repo: "acme/shop", Target: "db"}
	id := w.approved(request)
	w.Repo("acme/shop", "tool_approval: [")
	w.says(w.ask(request), protocol.Stop, reason.PolicyInvalid)
	w.refuses(w.claim(id, request), http.StatusBadRequest, reason.PolicyInvalid)
	w.Repo("acme/shop", fixtures.ManualPolicy)
	w.says(w.claim(id, request), protocol.Act, reason.Approved)
}
