package notify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

var patch = fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"}

func enqueueOn(event string) string {
	return fmt.Sprintf("hooks:\n  - {name: second-look, on: %s, action: enqueue-approval}\n", event)
}

// onlyItem repeats every webhook and sweeps, and then expects one item of a hook.
func onlyItem(w *harness.World, want desk.State) string {
	w.T.Helper()
	w.Idle()
	for _, delivery := range w.GitHub.Deliveries() {
		w.GitHub.Redeliver(delivery)
	}
	w.Sweep()
	items, err := state.Approvals(w.Read(), state.ApprovalFilter{Kind: stored.KindHook}, 0, 10)
	if w.Must(err); len(items) != 1 {
		w.T.Fatalf("hooks raised %d items, want 1", len(items))
	}
	if items[0].State != want {
		w.T.Fatalf("the item is %s, want %s", items[0].State, want)
	}
	return items[0].ID
}

func approve(w *harness.World, id string) {
	w.T.Helper()
	if status, answer := w.Call(harness.OwnerToken, http.MethodPost, "/api/approvals/resolve", fmt.Sprintf(`{"id": %q, "decision": "approve"}`, id)); status != http.StatusOK {
		w.T.Fatal(answer)
	}
}

func TestAnItemOnApprovalPendingIsASecondApprovalAskedOnce(t *testing.T) {
	w, _ := start(t, 0)
	pr := w.Repo("acme/shop", fixtures.QuickPolicy+enqueueOn("approval_pending")).OpenBump(major)
	pr.PassCI()
	approve(w, w.Asks(pr).ID)
	w.Waits(pr, "action_required", reason.HookHold)
	item := onlyItem(w, desk.Pending)

	pr.Push(fixtures.Change{})
	pr.PassCI()
	record := w.Asks(pr)
	approve(w, item)
	onlyItem(w, desk.Executed)
	w.Asks(pr)
	approve(w, record.ID)
	w.Merges(pr)
	onlyItem(w, desk.Executed)
}

func TestAnItemOnMergedWaitsForAPersonAndHoldsNothingElse(t *testing.T) {
	w, _ := start(t, 0)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy+enqueueOn("merged"))
	pr := repo.OpenBump(patch)
	pr.PassCI()
	w.Merges(pr)
	approve(w, onlyItem(w, desk.Pending))
	onlyItem(w, desk.Executed)
	for _, name := range []string{"zod", "yaml"} {
		next := repo.OpenBump(fixtures.Bump{Name: name, From: "3.0.0", To: "3.0.1", Dir: name})
		next.PassCI()
		w.Merges(next)
	}
}

func TestAnItemOnMergeFailedHoldsTheNextAttempt(t *testing.T) {
	w, _ := start(t, 0)
	pr := w.Repo("acme/shop", fixtures.QuickPolicy+enqueueOn("merge_failed")).OpenBump(patch)
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteMerge}, Status: http.StatusForbidden, Message: "Resource not accessible by integration"})
	pr.PassCI()
	w.Waits(pr, "action_required", reason.HookHold)
	w.GitHub.ClearFaults()
	item := onlyItem(w, desk.Pending)
	w.Waits(pr, "action_required", reason.HookHold)
	approve(w, item)
	w.Waits(pr, "failure", reason.MissingAccess)
	pr.Click("maintainer", "Try again")
	w.Merges(pr)
	onlyItem(w, desk.Executed)
}

const tellOfFindings = "  - {name: tell, on: scan_finding, action: notify, params: {target: ledger}}\n"

func TestAFindingAfterAMergeIsAnnouncedOnceWithoutTheSecret(t *testing.T) {
	w, ledger := start(t, 0, harness.Level(6))
	secret, leaky := "ghp"+"_"+"Zq4Lw8Rt2Vn6Xc0Bk3Md7Hf1Js5Pg9Ya4Ue2", patch
	leaky.Files = fixtures.Files{".npmrc": "_authToken=" + secret + "\n"}
	pr := w.Repo("acme/shop", fixtures.ManualPolicy+enqueueOn("scan_finding")+tellOfFindings).OpenBump(leaky)
	pr.PassCI()
	w.Merges(pr)
	item := onlyItem(w, desk.Pending)
	_, shown := w.Call(harness.OwnerToken, http.MethodGet, "/api/approvals/"+item, "")
	approve(w, item)
	onlyItem(w, desk.Executed)
	if got := ledger.got(); len(got) != 1 || !strings.Contains(got[0], string(reason.SecretFound)) || strings.Contains(got[0]+shown+w.Log(), secret) {
		t.Errorf("got %q and %s", got, shown)
	}
}

func TestAFindingBeforeAMergeHoldsThePullRequestOnce(t *testing.T) {
	w, ledger := start(t, 0)
	odd := patch
	odd.Files = fixtures.Files{"scripts/setup.sh": "echo\n"}
	pr := w.Repo("acme/shop", fixtures.QuickPolicy+enqueueOn("scan_finding")+tellOfFindings).OpenBump(odd)
	pr.PassCI()
	approve(w, w.Asks(pr).ID)
	w.Waits(pr, "action_required", reason.HookHold)
	approve(w, onlyItem(w, desk.Pending))
	w.Merges(pr)
	onlyItem(w, desk.Executed)
	if got := ledger.got(); len(got) != 1 || !strings.Contains(got[0], string(reason.UnexpectedFile)) {
		t.Errorf("got %q", got)
	}
}
