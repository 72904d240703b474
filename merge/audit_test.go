package merge_test

import (
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/store"
)

func TestAVerdictWhoseAuditFailedIsAuditedByTheNextPass(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := approved(w, repo, majorBump)
	rename := func(from, to string) {
		w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec("ALTER TABLE " + from + " RENAME TO " + to) }))
	}
	before := len(w.Audit(store.AuditFilter{Action: "verdict"}))
	rename("audit", "audit_away")
	pr.Label("maintainer", "hold")
	w.Eventually("a pass to fail", func() bool {
		return strings.Contains(w.Log(), "level\":\"ERROR") || strings.Contains(w.Log(), "level\":\"WARN")
	})
	rename("audit_away", "audit")
	w.Waits(pr, "failure", reason.Held)
	if after := len(w.Audit(store.AuditFilter{Action: "verdict"})); after != before+1 {
		t.Errorf("the hold added %d verdicts to the audit, want 1", after-before)
	}
}
