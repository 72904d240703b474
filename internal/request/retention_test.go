package request_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

func TestARefusedRequestOutlastsRetentionUntilItIsReopened(t *testing.T) {
	w := start(t, 3)
	prune := func() {
		w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error { return state.Prune(tx, time.Now().Add(time.Hour)) }))
	}
	decide := func(route, body string) {
		if status, answer := w.Call(harness.OwnerToken, http.MethodPost, "/api/approvals/"+route, body); status != http.StatusOK {
			t.Fatalf("%s answered %d: %s", route, status, answer)
		}
	}
	for route, decision := range map[string]string{"resolve": `, "decision": "reject"`, "revoke": ""} {
		request := bash("rm -rf /srv/" + route)
		id := w.pending(request)
		decide(route, `{"id": "`+id+`"`+decision+`}`)

		prune()
		if got := w.ask(request); got.Next != protocol.Stop || got.Approval.ID != id {
			t.Fatalf("after %s and pruning, the agent is told: %s", route, got.body)
		}

		decide("ask-again", `{"id": "`+id+`"}`)
		prune()
		if old, err := state.ApprovalByID(w.Read(), id); err != nil || old != nil {
			t.Errorf("the record that was reopened is still there: %v", err)
		}
		w.pending(request)
	}
}
