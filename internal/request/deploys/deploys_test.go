package deploys_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

var (
	owner      = approval.OwnerToken(approval.ByAPI)
	answerCall = fixtures.Match{Path: "deployment_protection_rule"}
)

type world struct {
	*harness.World
	shop *fixtures.Repo
}

func start(t *testing.T, options ...harness.Option) world {
	t.Parallel()
	w := harness.Start(t, append(options, harness.Level(6))...)
	shop := w.Repo("acme/shop", fixtures.ManualPolicy)
	shop.SetRole("maintainer", "write")
	shop.SetRole("developer", "write")
	return world{w, shop}
}

// record is the deployment's newest, once the server is idle.
func (w world) record(d *fixtures.Deployment) (newest *stored.Approval) {
	w.Idle()
	all, err := state.ApprovalsOf(w.Read(), w.shop.ID, 0)
	w.Must(err)
	for _, a := range all {
		if a.Target.RunID == d.RunID {
			newest = a
		}
	}
	return newest
}

func (w world) resolve(login string, d *fixtures.Deployment, decision approval.Decision) error {
	_, err := w.Server.Inbox.Resolve(w.T.Context(), approval.Actor{Login: login, Channel: approval.ByWeb}, approval.Answer{ID: w.record(d).ID, Decision: decision})
	return err
}

// answered checks that GitHub was told exactly once.
func (w world) answered(d *fixtures.Deployment, outcome string, code reason.Code) {
	w.T.Helper()
	w.Eventually("an answer", func() bool { return len(d.Answers()) > 0 })
	w.Idle()
	if got := d.Answers(); len(got) != 1 || got[0].State != outcome || !strings.HasSuffix(got[0].Comment, "reason="+string(code)) {
		w.T.Fatalf("want one answer, %s with %s; got %+v", outcome, code, got)
	}
}

func (w world) waits(d *fixtures.Deployment, want desk.State) {
	w.T.Helper()
	if a := w.record(d); a == nil || a.State != want || len(d.Answers()) > 0 {
		w.T.Fatalf("it should wait as %s; the record is %+v, and the answers %+v", want, a, d.Answers())
	}
}

func (w world) redeliver() {
	for _, delivery := range w.GitHub.Deliveries() {
		if delivery.Event == "deployment_protection_rule" {
			w.GitHub.Send(delivery.Event, delivery.Body())
		}
	}
	w.Idle()
}

func TestEachDeploymentGetsItsOwnAnswerOnce(t *testing.T) {
	w := start(t)
	yes, no, revoked, late := w.shop.Deploy(fixtures.Deploy{}), w.shop.Deploy(fixtures.Deploy{}), w.shop.Deploy(fixtures.Deploy{}), w.shop.Deploy(fixtures.Deploy{})
	if target := w.record(yes).Target; target.Head != yes.SHA || target.Environment != "production" {
		t.Errorf("it is bound to %+v", target)
	}
	if _, page := w.Call("", "GET", "/metrics", ""); !strings.Contains(page, `approvebot_verdicts_total{lane="operator-approve"} 4`) {
		t.Error("the metrics do not count the verdicts")
	}
	w.Restart()
	if err := w.resolve("developer", yes, approval.Approve); err == nil {
		t.Error("whoever started it approved it")
	}
	w.Must(w.resolve("maintainer", yes, approval.Approve))
	w.answered(yes, "approved", reason.Approved)
	w.waits(no, desk.Pending)
	w.Must(w.resolve("maintainer", no, approval.Reject))
	_, err := w.Server.Inbox.Revoke(t.Context(), owner, w.record(revoked).ID, "")
	w.Must(err)
	overdue := w.record(late)
	overdue.ExpiresAt = time.Now()
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		w.Must(approval.Update(tx, overdue))
		return tx.Wake(store.Task{Key: stored.TaskExpire})
	}))
	w.answered(late, "rejected", reason.Expired)

	if _, err = w.Server.Inbox.AskAgain(t.Context(), owner, w.record(no).ID); err == nil {
		t.Error("a deployment that has had its answer was reopened")
	}
	w.redeliver()
	w.answered(yes, "approved", reason.Approved)
	w.answered(no, "rejected", reason.Rejected)
	w.answered(revoked, "rejected", reason.Revoked)
	if done, refused := w.record(yes).State, w.record(no).State; done != desk.Executed || refused != desk.Rejected {
		t.Errorf("the records are %s and %s", done, refused)
	}
}

func TestNoOtherApprovalServesADeployment(t *testing.T) {
	w := start(t)
	pr := w.shop.OpenPR(fixtures.Pull{Author: "developer"})
	pr.Label("maintainer", "automerge")
	pr.PassCI("test")
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
	w.Call(harness.OwnerToken, http.MethodPost, "/api/requests", `{"kind": "deploy", "repo": "acme/shop", "target": "production"}`)
	w.Must(w.resolve("maintainer", &fixtures.Deployment{}, approval.Approve))
	w.waits(w.shop.Deploy(fixtures.Deploy{}), desk.Pending)
}

func TestAPauseHoldsItAndWhatChangedMeanwhileCounts(t *testing.T) {
	w := start(t)
	other := w.Repo("acme/other", fixtures.ManualPolicy)
	d, demoted := w.shop.Deploy(fixtures.Deploy{}), w.shop.Deploy(fixtures.Deploy{})
	w.shop.SetRole("leaver", "write")
	w.Idle()
	_, err := w.Server.Inbox.Pause(t.Context(), owner, "*", "", false)
	w.Must(err)
	w.Must(w.resolve("maintainer", d, approval.Approve))
	w.Must(w.resolve("leaver", demoted, approval.Approve))
	w.shop.SetRole("leaver", "read")
	other.SetPolicy("tool_approval: [")
	broken := other.Deploy(fixtures.Deploy{})
	w.waits(d, desk.Approved)
	w.Must(w.Server.Inbox.Resume(t.Context(), owner, "*"))
	w.answered(d, "approved", reason.Approved)
	w.answered(demoted, "rejected", reason.ApproverLostRole)
	w.answered(broken, "rejected", reason.PolicyInvalid)
}

func TestPolicyDecides(t *testing.T) {
	w := start(t, harness.Config("guardrails: {relaxable_kinds: [deploy]}"))
	d := w.shop.Deploy(fixtures.Deploy{})
	w.Idle()
	w.Repo("acme/shop", `tool_approval: {enabled: true, rules: [{name: staging, expr: 'request.environment == "staging"', action: auto-approve}]}`)
	w.Must(w.resolve("maintainer", d, approval.Approve))
	w.waits(d, desk.Pending)

	staging := w.shop.Deploy(fixtures.Deploy{Environment: "staging"})
	w.Idle()
	w.redeliver()
	w.answered(staging, "approved", reason.RulePermits)
	if a := w.record(staging); a != nil {
		t.Errorf("an auto-approval has the record %+v", a)
	}
	w.answered(w.Repo("acme/off", "dry_run: false\n").Deploy(fixtures.Deploy{}), "rejected", reason.NotEnabled)
}

func TestALostAnswerIsSentAgainOnlyIfItDidNotArrive(t *testing.T) {
	for name, fault := range map[string]fixtures.Fault{
		"502 before": {Status: 502}, "502 after": {Status: 502, After: true}, "cut after": {Drop: true, After: true}, "401": {Status: 401},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			d := w.shop.Deploy(fixtures.Deploy{})
			fault.Match, fault.Times = answerCall, 1
			hit := w.GitHub.Fail(fault)
			w.Must(w.resolve("maintainer", d, approval.Approve))
			w.Eventually("the fault", func() bool { return hit.Hits() > 0 })
			w.Restart()
			w.Eventually("the outcome", func() bool { return w.record(d).State == desk.Executed })
			w.answered(d, "approved", reason.Approved)
		})
	}
}

func TestARefusalAfterALostAnswerLeavesTheOutcomeOpen(t *testing.T) {
	w := start(t)
	d := w.shop.Deploy(fixtures.Deploy{})
	// To the App this looks like a first answer that arrived, at a run that still waits for another rule.
	w.GitHub.Fail(fixtures.Fault{Match: answerCall, Status: 502, Times: 1})
	w.GitHub.Fail(fixtures.Fault{Match: answerCall, Status: 422})
	w.Must(w.resolve("maintainer", d, approval.Approve))
	w.Eventually("the outcome", func() bool { a := w.record(d); return !a.Live() && a.State != desk.Executing })
	if a := w.record(d); a.State != desk.Uncertain || len(w.Audit(store.AuditFilter{Action: "deployment_unconfirmed"})) != 1 {
		t.Errorf("the record is %s: %+v", a.State, a.Note)
	}
}

func TestTheAuditNamesTheFirstOfTwoLostAnswers(t *testing.T) {
	w := start(t)
	d := w.shop.Deploy(fixtures.Deploy{})
	// The approver loses the role after the first answer, so the second is a rejection.
	w.GitHub.Before(answerCall, func() { w.shop.SetRole("maintainer", "read") })
	w.GitHub.Fail(fixtures.Fault{Match: answerCall, Status: 502, Times: 2})
	w.GitHub.Fail(fixtures.Fault{Match: answerCall, Status: 422})
	w.Must(w.resolve("maintainer", d, approval.Approve))
	open := store.AuditFilter{Action: "deployment_unconfirmed"}
	w.Eventually("the outcome", func() bool { return len(w.Audit(open)) > 0 })
	if said := string(w.Audit(open)[0].Data); !strings.Contains(said, `take the answer \"rejected\"`) || !strings.Contains(said, `earlier answer, \"approved\"`) {
		t.Errorf("the audit says %s", said)
	}
}

func TestACancelledRunFailsItsRecord(t *testing.T) {
	w := start(t)
	d := w.shop.Deploy(fixtures.Deploy{})
	d.Cancel()
	w.Must(w.resolve("maintainer", d, approval.Approve))
	if a := w.record(d); a.State != desk.Failed || a.Note.Reason != reason.DeploymentRefused {
		t.Errorf("the record is %s: %+v", a.State, a.Note)
	}
}

func TestTheCallbackGivesOnlyTheRunsNumber(t *testing.T) {
	w := start(t)
	w.GitHub.SetWebhookURL(w.URL + "/nowhere")
	d := w.shop.Deploy(fixtures.Deploy{})
	w.Idle()
	w.GitHub.SetWebhookURL(w.URL + "/api/github/hook")
	deliveries := w.GitHub.Deliveries()
	event := deliveries[len(deliveries)-1]
	w.GitHub.Send(event.Event, []byte(strings.Replace(string(event.Body()), "/repos/acme/shop/actions/runs/", "/repos/acme/other/actions/runs/", 1)))
	w.Must(w.resolve("maintainer", d, approval.Approve))
	w.answered(d, "approved", reason.Approved)
}

func TestARerunTakesThePlaceOfTheAttemptBefore(t *testing.T) {
	w := start(t)
	d := w.shop.Deploy(fixtures.Deploy{})
	first := w.record(d)
	deliveries := w.GitHub.Deliveries()
	event := deliveries[len(deliveries)-1]
	w.GitHub.Send(event.Event, []byte(strings.Replace(string(event.Body()), fmt.Sprintf(`"id":%d,`, d.ID), fmt.Sprintf(`"id":%d,`, d.ID+1000), 1)))
	second := w.record(d)
	w.GitHub.Send(event.Event, event.Body())
	before, err := state.ApprovalByID(w.Read(), first.ID)
	if w.Must(err); before.State != desk.Superseded || w.record(d).ID != second.ID {
		t.Errorf("the first record is %s, and a late delivery left %+v", before.State, w.record(d))
	}
	w.waits(d, desk.Pending)
}

func TestTheAlertOfLevelSixIsRecordedWithTheVerdict(t *testing.T) {
	w := start(t, harness.Config("guardrails: {relaxable_kinds: [deploy]}"))
	w.Repo("acme/shop", `tool_approval: {enabled: true, rules: [{name: all, expr: 'true', action: auto-approve}]}`)
	// GitHub takes the answer, and the App never hears that it did.
	w.GitHub.Fail(fixtures.Fault{Match: answerCall, After: true, Status: 502, Times: 1})
	// The simulator's events hold no text to find a secret in, so the finding is stored during a pause.
	_, err := w.Server.Inbox.Pause(t.Context(), owner, "*", "", false)
	w.Must(err)
	d := w.shop.Deploy(fixtures.Deploy{})
	w.Idle()
	subject := w.Audit(store.AuditFilter{Action: stored.ActionVerdict})[0].Subject
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		saved, err := state.FindDeployment(tx, subject)
		if err != nil {
			return err
		}
		saved.Findings = []desk.Finding{{Code: reason.SecretFound, Deny: true}}
		return state.SaveDeployment(tx, saved)
	}))
	w.Must(w.Server.Inbox.Resume(t.Context(), owner, "*"))
	w.answered(d, "approved", reason.RulePermits)
	if alerts := w.Audit(store.AuditFilter{Action: "scan_finding"}); len(alerts) != 1 {
		t.Errorf("the alerts are %v", alerts)
	}
}
