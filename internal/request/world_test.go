package request_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// Each agent's token is its name.
var agents = fmt.Sprintf(`agents:
  - {name: builder, token_hash: %q, person: maintainer, mode: issues-and-prs, repositories: ["acme/*"], denied_tools: [WebFetch]}
  - {name: reader, token_hash: %q, person: maintainer, repositories: [acme/shop]}
`, config.HashToken("builder"), config.HashToken("reader"))

var secret = "ghp_" + "k3Jx9QmZ7vLp2RtY8wNc4HbF6sDg1AeU5oXi"

var description = sync.OnceValues(func() (*openapi3.T, error) {
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed = true
	return loader.LoadFromFile("../../docs/openapi-agents.yaml")
})

type world struct {
	*harness.World
	shop *fixtures.Repo
}

func start(t *testing.T, level int) world {
	t.Parallel()
	w := harness.Start(t, harness.Level(level), harness.Config(agents))
	shop := w.Repo("acme/shop", fixtures.ManualPolicy)
	shop.SetRole("maintainer", "write")
	return world{w, shop}
}

type reply struct {
	protocol.Answer
	status int
	body   string
}

// call also holds every answer against the OpenAPI description.
func (w world) call(token, method, route, id string, body any) reply {
	w.T.Helper()
	encoded, err := json.Marshal(body)
	w.Must(err)
	var r reply
	r.status, r.body = w.Call(token, method, strings.Replace(route, "{id}", id, 1), string(encoded))
	spec, err := description()
	w.Must(err)
	path, _, _ := strings.Cut(route, "?")
	described := spec.Paths.Value(path).GetOperation(method).Responses.Status(r.status)
	if described == nil {
		w.T.Fatalf("%s answered %d, which is not described: %s", route, r.status, r.body)
		return r
	}
	var value any
	w.Must(json.Unmarshal([]byte(r.body), &value))
	w.Must(described.Value.Content.Get("application/json").Schema.Value.VisitJSON(value))
	w.Must(json.Unmarshal([]byte(r.body), &r.Answer))
	return r
}

func bash(command string) protocol.Request {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return protocol.Request{Tool: "Bash", Repo: "acme/shop", Arguments: arguments}
}

func (w world) ask(r protocol.Request) reply {
	w.T.Helper()
	return w.call("builder", http.MethodPost, "/api/requests", "", r)
}

func (w world) watch(id, wait string) reply {
	w.T.Helper()
	return w.call("builder", http.MethodGet, "/api/requests/{id}?wait="+wait, id, nil)
}

func (w world) claim(id string, r protocol.Request) reply {
	w.T.Helper()
	return w.call("builder", http.MethodPost, "/api/requests/{id}/claim", id, r)
}

func (w world) report(id string, use int, outcome string) reply {
	w.T.Helper()
	return w.call("builder", http.MethodPost, "/api/requests/{id}/report", id, protocol.Report{Use: use, Outcome: outcome})
}

func (w world) resolve(login, id string, decision approval.Decision) error {
	_, err := w.Server.Inbox.Resolve(w.T.Context(), approval.Actor{Login: login, Channel: approval.ByWeb}, approval.Answer{ID: id, Decision: decision})
	return err
}

func (w world) pending(r protocol.Request) string {
	w.T.Helper()
	got := w.ask(r)
	if got.Next != protocol.Wait {
		w.T.Fatalf("it should wait: %s", got.body)
	}
	return got.Approval.ID
}

// approved asks, and has the agent's own person approve.
func (w world) approved(r protocol.Request) string {
	w.T.Helper()
	id := w.pending(r)
	w.Must(w.resolve("maintainer", id, approval.Approve))
	return id
}

func (w world) says(got reply, next protocol.Next, code reason.Code) {
	w.T.Helper()
	if got.status != http.StatusOK || got.Next != next || got.Reason != code {
		w.T.Fatalf("want %s with %s, got %d %s", next, code, got.status, got.body)
	}
}

func (w world) refuses(got reply, status int, code reason.Code) {
	w.T.Helper()
	if got.status != status || got.Reason != code {
		w.T.Fatalf("want %d with %s, got %d %s", status, code, got.status, got.body)
	}
}

func (w world) becomes(id string, want desk.State) {
	w.T.Helper()
	w.Eventually("the record to be "+string(want), func() bool {
		a, err := state.ApprovalByID(w.Read(), id)
		return err == nil && a.State == want
	})
}
