package request_test

import (
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/store"
)

func TestARestartedServerReportsAScanThatIsOwed(t *testing.T) {
	w := start(t, 6)
	w.Must(w.Server.DB.Write(t.Context(), new(ruling.Case).OweScan))
	w.Restart()
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE tasks SET due_at = 0 WHERE key LIKE 'lost-scan:%'`)
	}))
	w.Eventually("the alert", func() bool {
		alerts := w.Audit(store.AuditFilter{Action: "scan_finding"})
		return len(alerts) == 1 && strings.Contains(string(alerts[0].Data), "scan_lost")
	})
}
