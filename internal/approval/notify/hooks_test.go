package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

const holdAll = `tool_approval:
  enabled: true
  rules: [{name: hold-all, expr: "true", action: operator-approve}]
merge: {settle: 0s}
`

var major = fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"}

// receiver is the webhook target "ledger". It checks each signature, and refuses its first calls.
type receiver struct {
	mu     sync.Mutex
	bodies []string
}

func start(t *testing.T, refusals int, options ...harness.Option) (*harness.World, *receiver) {
	return startWith(t, refusals, "", options...)
}

// startWith gives the target further keys.
func startWith(t *testing.T, refusals int, keys string, options ...harness.Option) (*harness.World, *receiver) {
	t.Parallel()
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		mac := hmac.New(sha256.New, []byte("shared"))
		mac.Write(body)
		if header := request.Header; header.Get("X-Approvebot-Signature-256") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) ||
			!strings.Contains(string(body), fmt.Sprintf(`"id":%q,"event":%q`, header.Get("X-Approvebot-Delivery"), header.Get("X-Approvebot-Event"))) {
			t.Errorf("headers %v do not fit %s", header, body)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.bodies = append(r.bodies, string(body)); len(r.bodies) <= refusals {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	targets := fmt.Sprintf(`targets: [{name: ledger, type: webhook, url: %q, secret: shared, %s}]`, server.URL, keys)
	return harness.Start(t, append(options, harness.Config(targets))...), r
}

func (r *receiver) got() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

func TestEachEventNotifiesOnce(t *testing.T) {
	w, ledger := start(t, 0, harness.Level(6))
	policy := holdAll + "hooks:\n"
	for _, on := range []string{"approval_pending", "policy_bug", "review_rejected", "merged", "merge_failed"} {
		policy += fmt.Sprintf("  - {name: %s, on: %[1]s, action: notify, params: {target: ledger}}\n", on)
	}
	repo := w.Repo("acme/shop", policy)
	var prs []*fixtures.PR
	for _, name := range []string{"merged", "rejected", "refused"} {
		pr := repo.OpenBump(fixtures.Bump{Name: name, From: "1.0.0", To: "2.0.0"})
		pr.PassCI()
		w.Asks(pr)
		prs = append(prs, pr)
	}
	prs[0].Click("maintainer", "Approve")
	w.Merges(prs[0])
	prs[1].Click("maintainer", "Reject")
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteMerge}, Status: http.StatusForbidden, Message: "Resource not accessible by integration"})
	prs[2].Click("maintainer", "Approve")
	w.Idle()
	for _, delivery := range w.GitHub.Deliveries() {
		w.GitHub.Redeliver(delivery)
	}
	w.Sweep()

	var got []string
	for _, body := range ledger.got() {
		var event struct{ Event, Target string }
		w.Must(json.Unmarshal([]byte(body), &event))
		got = append(got, strings.TrimPrefix(event.Target, "acme/shop")+" "+event.Event)
	}
	slices.Sort(got)
	want := []string{
		"#1 approval_pending", "#1 merged", "#1 policy_bug", "#2 approval_pending", "#2 policy_bug", "#2 review_rejected",
		"#3 approval_pending", "#3 merge_failed", "#3 policy_bug",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestARefusedNotificationComesAgainAfterARestart(t *testing.T) {
	w, ledger := start(t, 1)
	pr := w.Repo("acme/shop", fixtures.ManualPolicy+"hooks: [{name: tell, on: approval_pending, action: notify, params: {target: ledger, message: Look.}}]\n").OpenBump(major)
	id := w.Asks(pr).ID
	w.Restart()
	w.Eventually("the delivery", func() bool { return len(w.Audit(store.AuditFilter{Action: "notified", Approval: id})) == 1 })
	if got := ledger.got(); len(got) != 2 || got[0] != got[1] || !strings.Contains(got[0], `"message":"Look."`) || !strings.Contains(got[0], w.URL+"/approvals/"+id) {
		t.Errorf("got %q", got)
	}
}

func TestAnEnqueuedApprovalHoldsItsPullRequestOnce(t *testing.T) {
	w, _ := start(t, 0)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy+"hooks: [{name: second-look, on: review_rejected, action: enqueue-approval}]\n")
	pr := repo.OpenBump(patch)
	flap := func() {
		review := pr.Review("reviewer", fixtures.ChangesRequested)
		w.Idle()
		pr.Dismiss("maintainer", review)
		w.Idle()
	}
	flap()
	flap()
	pr.PassCI()
	w.Waits(pr, "action_required", reason.HookHold)
	id := onlyItem(w, desk.Pending)
	if _, answer := w.Call(harness.OwnerToken, http.MethodGet, "/api/explain/acme/shop/1", ""); !strings.Contains(answer, `"holds":[{"id":"`+id) {
		t.Errorf("explain: %s", answer)
	}

	pr.StartCI()
	approve(w, id)
	flap()
	pr.PassCI()
	w.Merges(pr)
	onlyItem(w, desk.Executed)
}
