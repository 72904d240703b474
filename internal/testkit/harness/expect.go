package harness

import (
	"context"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// patience bounds every wait. It is generous because it only matters when a test fails.
const patience = 4 * time.Minute

// Eventually waits for something to become true.
func (w *World) Eventually(what string, happened func() bool) {
	w.T.Helper()
	if !waitFor(happened) {
		w.T.Fatalf("gave up waiting for %s", what)
	}
}

func waitFor(happened func() bool) bool {
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Read reads the server's database.
func (w *World) Read() store.Querier { return w.Server.DB.Reader(context.Background()) }

// Idle waits until every webhook is delivered and no task is due or running. Tasks that sleep do not count.
func (w *World) Idle() {
	w.T.Helper()
	calm := 0
	w.Eventually("the server to be idle", func() bool {
		w.GitHub.WaitForWebhooks()
		backlog, err := store.ReadBacklog(w.Read())
		// Twice in a row, since the last task may have caused a webhook.
		if calm++; err != nil || backlog.Due+backlog.Running > 0 {
			calm = 0
		}
		return calm == 2
	})
}

// Sweep has the server sweep every installation now, and waits until it is idle.
func (w *World) Sweep() {
	w.T.Helper()
	w.Must(w.Server.DB.Write(context.Background(), func(tx *store.Tx) error {
		return tx.Wake(store.Task{Key: stored.TaskInstallations, Payload: "start"})
	}))
	w.Idle()
}

// Merges waits until each pull request is merged, and checks that it landed once.
func (w *World) Merges(prs ...*fixtures.PR) {
	w.T.Helper()
	for _, pr := range prs {
		if !waitFor(pr.Merged) {
			w.T.Fatalf("#%d did not merge; its check is %s: %s", pr.Number, pr.Check().State(), pr.Check().Summary)
		}
	}
	w.Idle()
	for _, pr := range prs {
		if landed := len(pr.History(fixtures.Landed)); landed != 1 {
			w.T.Fatalf("#%d landed %d times", pr.Number, landed)
		}
	}
}

// Waits checks that a pull request has not landed once the server is idle, and that its check has a state and reason.
func (w *World) Waits(pr *fixtures.PR, checkState string, code reason.Code) fixtures.CheckRun {
	w.T.Helper()
	w.Idle()
	shows := func() bool {
		check := pr.Check()
		return pr.Merged() || check.State() == checkState && strings.Contains(check.Summary, "reason="+string(code))
	}
	if !waitFor(shows) || len(pr.History(fixtures.Landed)) > 0 {
		w.T.Fatalf("#%d should wait as %s with reason=%s; merged is %t, and its check is %s: %s",
			pr.Number, checkState, code, pr.Merged(), pr.Check().State(), pr.Check().Summary)
	}
	w.Idle()
	return pr.Check()
}

// Asks waits until a pull request's check offers Approve, and returns its record.
func (w *World) Asks(pr *fixtures.PR) *stored.Approval {
	w.T.Helper()
	w.Idle()
	if !waitFor(func() bool { return pr.Merged() || pr.Check().Offers("Approve") }) || pr.Merged() {
		w.T.Fatalf("#%d should ask for approval; merged is %t, and its check is %s: %s", pr.Number, pr.Merged(), pr.Check().State(), pr.Check().Summary)
	}
	w.Idle()
	return w.Record(pr)
}

// Record returns a pull request's newest record for its merge, or nil.
func (w *World) Record(pr *fixtures.PR) *stored.Approval {
	w.T.Helper()
	record, err := state.LatestApproval(w.Read(), stored.PullSubject(pr.Repo().ID, pr.Number))
	w.Must(err)
	return record
}

// Audit lists the audit's rows that match.
func (w *World) Audit(filter store.AuditFilter) (rows []store.AuditRow) {
	w.T.Helper()
	w.Must(store.EachAudit(w.Read(), filter, func(row store.AuditRow) error { rows = append(rows, row); return nil }))
	return rows
}
