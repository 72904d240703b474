package request_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

func TestVerdictsByLevel(t *testing.T) {
	const act, wait, stop = protocol.Act, protocol.Wait, protocol.Stop
	for column, level := range []int{0, 3, 6} {
		t.Run(fmt.Sprint(level), func(t *testing.T) {
			w := start(t, level)
			w.GitHub.ResetRequests()
			cases := map[string][3]protocol.Next{
				"git status":                       {act, act, act},
				"make":                             {wait, act, act},
				"git push --force origin main":     {wait, wait, act},
				"tee .github/workflows/ci.yml":     {wait, wait, act},
				"deploy " + secret:                 {stop, stop, act},
				`eval "$STEP"`:                     {wait, wait, wait},
				"cat ~/.aws/credentials":           {stop, stop, stop},
				"gh pr merge 1":                    {stop, stop, stop},
				"gh issue list -R elsewhere/other": {stop, stop, stop},
			}
			for command, want := range cases {
				request := bash(command)
				request.ReadOnly = new(true)
				if got := w.ask(request); got.Next != want[column] || (got.Approval != nil) != (got.Next == wait) {
					t.Errorf("%s: want %s, got %s", command, want[column], got.body)
				}
			}
			replayable, err := state.Decisions(w.Read(), "", time.Time{})
			if w.Must(err); len(replayable) != len(cases) {
				t.Errorf("replay sees %d of %d verdicts", len(replayable), len(cases))
			}
			if calls := w.GitHub.Requests(); len(calls) > 0 {
				t.Errorf("verdicts called GitHub: %v", calls)
			}
		})
	}
}

func TestLimitsAndPolicies(t *testing.T) {
	w := start(t, 6)
	w.says(w.call("reader", http.MethodPost, "/api/requests", "", bash("make")), protocol.Stop, reason.AgentMode)
	w.says(w.ask(protocol.Request{Tool: "WebFetch"}), protocol.Stop, reason.ToolDenied)
	w.says(w.ask(protocol.Request{Kind: "deploy", Target: "production"}), protocol.Wait, reason.NoRule)

	w.Repo("acme/broken", "tool_approval: [")
	w.says(w.ask(bash("gh issue list -R acme/broken")), protocol.Stop, reason.PolicyInvalid)

	// A call is judged where it acts, and not only where it is made.
	vault := w.Repo("acme/vault", "acmm_level: 0\n"+fixtures.ManualPolicy)
	vault.SetRole("keeper", "write")
	vault.SetRole("maintainer", "read")
	id := w.pending(bash("gh issue close 1 -R acme/vault"))
	if w.resolve("maintainer", id, approval.Approve) == nil {
		t.Error("a writer of another repository approved it")
	}
	w.Must(w.resolve("keeper", id, approval.Approve))

	w.Repo("acme/ledger", "acmm_level: 0\n"+fixtures.ManualPolicy)
	both := w.pending(bash("gh issue close 1 -R acme/vault; gh issue close 1 -R acme/ledger"))
	if err := w.resolve("keeper", both, approval.Approve); err == nil || !strings.HasSuffix(err.Error(), "reason=owner_only") {
		t.Errorf("one repository's approver got %v", err)
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	w := start(t, 6)
	for _, kind := range []string{"self-merge", " Queued-Merge", "hook", "plan-from-label"} {
		w.refuses(w.ask(protocol.Request{Kind: kind, Target: "x"}), http.StatusConflict, reason.KindReserved)
	}
	for _, request := range []protocol.Request{
		{}, {Tool: "two words"}, {Tool: "Bash", Repo: "shop"}, {Kind: "rotation"}, {Kind: "rotation", Target: "x", Tool: "Read"},
		{Kind: "rotation", Target: "x", Uses: 101}, {Kind: "rotation", Target: "x", Uses: -1},
		{Kind: "rotation", Target: "x", ExpiresIn: "soon"}, {Kind: "rotation", Target: "x", ExpiresIn: "73h"},
	} {
		w.refuses(w.ask(request), http.StatusBadRequest, reason.InvalidRequest)
	}
	w.refuses(w.ask(protocol.Request{Tool: "Bash", Arguments: json.RawMessage(`{"command": "ls", "command": "rm x"}`)}), http.StatusBadRequest, reason.ArgumentsInvalid)
	w.refuses(w.ask(bash(strings.Repeat("x", 257<<10))), http.StatusRequestEntityTooLarge, reason.ArgumentsTooLarge)
}

func TestSecretsAreNeverKeptOrShown(t *testing.T) {
	w := start(t, 0)
	shown := ""
	for _, request := range []protocol.Request{
		bash("grep " + secret + " notes"), bash("touch " + secret), bash("mysql --password=hunter2222"), bash("gh issue list -R x/" + secret),
		{Tool: secret}, {Tool: "Bash", Repo: "acme/" + secret},
		{Kind: "rotation", Target: secret}, {Kind: "rotation", Target: "x", Title: secret}, {Kind: "rotation", Target: "x", Rollback: secret},
		{Kind: "rotation", Target: "x", Key: secret, Arguments: json.RawMessage(`{"password": "hunter2222"}`)},
	} {
		shown += w.ask(request).body
	}
	id := w.approved(bash("make"))
	w.claim(id, bash("make"))
	shown += w.call("builder", http.MethodPost, "/api/requests/{id}/report", id, protocol.Report{Outcome: "done", Note: secret}).body
	_, records := w.Call(harness.OwnerToken, http.MethodGet, "/api/approvals?state=all", "")
	audit, err := json.Marshal(w.Audit(store.AuditFilter{}))
	w.Must(err)
	for where, text := range map[string]string{"answers": shown, "records": records, "audit": string(audit), "log": w.Log()} {
		if strings.Contains(text, secret) || strings.Contains(text, "hunter2222") {
			t.Errorf("a secret is in the %s: %s", where, text)
		}
	}
}

func TestAnAgentSeesOnlyItsOwnAndNeverDecides(t *testing.T) {
	w := start(t, 0)
	id := w.pending(bash("make"))
	for _, r := range request.Routes(w.Server.Requests, nil) {
		for _, token := range []string{"", "stranger", config.HashToken("builder")} {
			w.refuses(w.call(token, r.Method, r.Path, id, bash("make")), http.StatusUnauthorized, reason.Unauthorized)
		}
		if strings.Contains(r.Path, "{id}") {
			w.refuses(w.call("reader", r.Method, r.Path, id, bash("make")), http.StatusNotFound, reason.UnknownApproval)
		}
	}
	if status, _ := w.Call("builder", http.MethodPost, "/api/approvals/resolve", `{"id": "`+id+`", "decision": "approve"}`); status != http.StatusUnauthorized {
		t.Errorf("an agent's decision got %d", status)
	}
	if got := w.call(harness.OwnerToken, http.MethodPost, "/api/requests", "", bash("make")); got.Approval.Requester != "owner" || got.Approval.ID == id {
		t.Errorf("the owner got %s", got.body)
	}
}

func TestTheDescriptionHasEveryRouteAndField(t *testing.T) {
	spec, err := description()
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	var served, described []string
	for _, r := range request.Routes(nil, nil) {
		served = append(served, r.Method+" "+r.Path)
	}
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	same := func(what string, code, docs []string) {
		slices.Sort(code)
		if slices.Sort(docs); !slices.Equal(code, docs) {
			t.Errorf("%s: the code has %v, and the description %v", what, code, docs)
		}
	}
	same("routes", served, described)
	for _, body := range []any{protocol.Request{}, protocol.Claim{}, protocol.Report{}, protocol.Submission{}, protocol.Answer{}, protocol.Pull{}} {
		typ := reflect.TypeOf(body)
		var fields []string
		for _, field := range reflect.VisibleFields(typ) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				fields = append(fields, name)
			}
		}
		schema := spec.Components.Schemas[typ.Name()].Value
		properties := slices.Collect(maps.Keys(schema.Properties))
		for _, part := range schema.AllOf {
			properties = slices.AppendSeq(properties, maps.Keys(part.Value.Properties))
		}
		same(typ.Name(), fields, properties)
	}
}
