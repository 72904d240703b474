package plans_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/plans"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

const (
	approved, rejected = "plan-approved", "plan-rejected"

	policy = fixtures.ManualPolicy + `plans: {label: plan}
hooks:
  - {name: good, on: plan_approved, action: notify, params: {target: chat, message: HEARD-YES}}
  - {name: bad, on: plan_rejected, action: notify, params: {target: chat, message: HEARD-NO}}
`
)

type world struct {
	*harness.World
	shop *fixtures.Repo
	mu   sync.Mutex
	chat string
}

func start(t *testing.T, level int) *world {
	t.Parallel()
	w := new(world)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notification struct{ Message string }
		_ = json.NewDecoder(r.Body).Decode(&notification)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.chat += strings.TrimPrefix(notification.Message, "HEARD-") + " "
	}))
	t.Cleanup(chat.Close)
	w.World = harness.Start(t, harness.Level(level), harness.Config("targets: [{name: chat, type: webhook, secret: for-tests, url: '"+chat.URL+"'}]\n"+agents))
	w.shop = w.Repo("acme/shop", policy)
	w.shop.SetRole("maintainer", "write")
	w.shop.SetRole("developer", "write")
	return w
}

func (w *world) heard(want string) {
	w.T.Helper()
	w.Idle()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.TrimSpace(w.chat); got != want {
		w.T.Errorf("the hooks said %q, want %q", got, want)
	}
}

func (w *world) plan(author, body string) *fixtures.Issue {
	issue := w.shop.OpenIssue(author, "Move the queue", body)
	issue.Label(author, "plan")
	return issue
}

func (w *world) record(number int) *stored.Approval {
	w.Idle()
	all, err := state.ApprovalsOf(w.Read(), w.shop.ID, number)
	if w.Must(err); len(all) == 0 {
		return new(stored.Approval)
	}
	return all[len(all)-1]
}

func (w *world) resolve(number int, decision approval.Decision) {
	w.T.Helper()
	_, err := w.Server.Inbox.Resolve(w.T.Context(), approval.Actor{Login: "maintainer", Channel: approval.ByWeb}, approval.Answer{ID: w.record(number).ID, Decision: decision})
	w.Must(err)
	w.Idle()
}

func (w *world) stands(issue *fixtures.Issue, record desk.State, result ...string) {
	w.T.Helper()
	got := w.record(issue.Number).State
	shown := slices.DeleteFunc(issue.Labels(), func(label string) bool { return label != approved && label != rejected })
	if got != record || !slices.Equal(shown, result) {
		w.T.Fatalf("want %q with %v, got %q with %v", record, result, got, shown)
	}
}

func TestAnEditVoidsTheApproval(t *testing.T) {
	w := start(t, 3)
	issue := w.plan("developer", "In two steps.")
	issue.Label("developer", approved)
	w.stands(issue, desk.Pending)
	w.resolve(issue.Number, approval.Approve)
	issue.Label("developer", "database")
	w.stands(issue, desk.Approved, approved)

	issue.EditBody("developer", "In one step.")
	w.stands(issue, desk.Pending)
	w.resolve(issue.Number, approval.Reject)
	issue.Unlabel("developer", "plan")
	w.Idle()
	issue.Label("developer", "plan")
	w.stands(issue, desk.Rejected, rejected)

	issue.EditBody("developer", "In two steps.")
	w.stands(issue, desk.Pending)
	w.resolve(issue.Number, approval.Approve)
	issue.Close("developer")
	w.stands(issue, desk.Superseded, approved)
	issue.EditTitle("developer", "Drop the queue")
	w.stands(issue, desk.Superseded)
	w.heard("YES NO YES")
}

func TestHoldPauseAndRevocationTakeTheLabelOff(t *testing.T) {
	w := start(t, 3)
	issue := w.plan("developer", "Steps.")
	w.resolve(issue.Number, approval.Approve)
	issue.Label("maintainer", "hold")
	w.stands(issue, desk.Approved)
	issue.Unlabel("maintainer", "hold")
	w.stands(issue, desk.Approved, approved)

	other := w.plan("developer", "Other steps.")
	w.Idle()
	owner := approval.OwnerToken(approval.ByAPI)
	_, err := w.Server.Inbox.Pause(t.Context(), owner, "*", "", false)
	w.Must(err)
	w.resolve(other.Number, approval.Approve)
	w.stands(other, desk.Approved)
	_, err = w.Server.Inbox.Revoke(t.Context(), owner, w.record(issue.Number).ID, "")
	w.Must(err)
	w.stands(issue, desk.Revoked)
	w.Must(w.Server.Inbox.Resume(t.Context(), owner, "*"))
	w.Sweep()
	w.stands(other, desk.Approved, approved)
}

func TestLevelSixApprovesOnlyAWritersPlan(t *testing.T) {
	w := start(t, 6)
	w.stands(w.plan("developer", "Steps."), "", approved)
	outside := w.plan("visitor", "Steps.")
	if w.stands(outside, desk.Pending); w.record(outside.Number).Verdict.Reason != reason.UntrustedAuthor {
		t.Error("the reason does not name the author")
	}
	w.stands(w.plan("visitor", "Use ghp_"+"k3Jx9QmZ7vLp2RtY8wNc4HbF6sDg1AeU5oXi"), "", rejected)
	w.Call(harness.OwnerToken, http.MethodPost, "/api/requests", `{"kind": "plan-approval", "repo": "acme/shop", "arguments": {"steps": 2}}`)
	w.heard("YES NO YES")
}

func TestAPlanThroughTheAPIFiresTheHooks(t *testing.T) {
	w := start(t, 3)
	for _, decision := range []approval.Decision{approval.Reject, approval.Approve} {
		w.Call(harness.OwnerToken, http.MethodPost, "/api/requests", `{"kind": "plan-approval", "repo": "acme/shop", "title": "`+string(decision)+`"}`)
		w.resolve(0, decision)
	}
	w.heard("NO YES")
}

func TestTheSweepMakesUpForMissedWebhooks(t *testing.T) {
	w := start(t, 3)
	edited, withdrawn, untouched := w.plan("developer", "A."), w.plan("developer", "B."), w.plan("developer", "C.")
	w.resolve(edited.Number, approval.Approve)
	w.resolve(untouched.Number, approval.Approve)
	w.GitHub.SetEvents("push")
	edited.EditBody("developer", "Not A.")
	withdrawn.Unlabel("developer", "plan")
	missed := w.plan("developer", "D.")
	w.Sweep()
	w.stands(edited, desk.Pending)
	w.stands(withdrawn, desk.Superseded)
	w.stands(untouched, desk.Approved, approved)
	w.stands(missed, desk.Pending)

	repo, err := state.RepoByID(w.Read(), w.shop.ID)
	w.Must(err)
	w.GitHub.ResetRequests()
	w.Must(plans.Sweep(t.Context(), w.Server.Requests, *repo))
	if w.Idle(); len(w.GitHub.Requests()) != 1 {
		t.Errorf("a quiet sweep made these calls: %v", w.GitHub.Requests())
	}
}

func TestIssuesCostNothingWherePlansAreOff(t *testing.T) {
	w := start(t, 6)
	w.Repo("acme/shop", fixtures.ManualPolicy)
	repo, err := state.RepoByID(w.Read(), w.shop.ID)
	w.Must(err)
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		if err := plans.Record(tx, *repo, []byte(`{"action": "labeled", "issue": {"number": 1, "labels": [{"name": "plan"}]}}`)); err != nil {
			return err
		}
		task, err := store.FindTask(tx, repo.Task(stored.TaskPlan, "1").Key)
		if task != nil {
			t.Error("a task was woken")
		}
		return err
	}))
}

func TestAPlanApprovedAtLevelSixIsScannedAfterwards(t *testing.T) {
	w := start(t, 6)
	w.stands(w.plan("developer", "Use ghp_"+"k3Jx9QmZ7vLp2RtY8wNc4HbF6sDg1AeU5oXi"), "", approved)
	if alerts := w.Audit(store.AuditFilter{Action: "scan_finding"}); len(alerts) != 1 || !strings.Contains(string(alerts[0].Data), "secret_found") {
		t.Errorf("the alerts are %v", alerts)
	}
}
