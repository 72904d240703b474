package request_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// startWith is start with more of the server's configuration, and a policy.
func startWith(t *testing.T, level int, server, policy string) world {
	t.Parallel()
	w := harness.Start(t, harness.Level(level), harness.Config(agents+server))
	shop := w.Repo("acme/shop", policy)
	shop.SetRole("maintainer", "write")
	return world{w, shop}
}

func (w world) judges(next protocol.Next, code reason.Code, commands ...string) {
	w.T.Helper()
	for _, command := range commands {
		if got := w.ask(bash(command)); got.Next != next || got.Reason != code {
			w.T.Errorf("%s: want %s with %s, got %s", command, next, code, got.Message+got.body[:min(len(got.body), 100)])
		}
	}
}

var risky = []string{
	"terraform apply -auto-approve", "kubectl apply -f k8s", "helm upgrade shop ./chart", "npm publish", "docker push shop", "git push origin main",
	"gh secret set KEY", "gh repo edit --visibility public", "gh release create v1", "gh workflow run ci.yml", "vault kv put a/b c=d", "iptables -F",
	"ufw allow 22", "gh auth login", "gh extension install gh-x", "gh api graphql -f query='mutation{x}'",
}

func TestEffectsGoToAPersonBelowLevel6AndDenialsHoldAtEveryLevel(t *testing.T) {
	for _, level := range []int{3, 6} {
		t.Run(fmt.Sprint(level), func(t *testing.T) {
			w := startWith(t, level, "", "tool_approval: {enabled: true, rules: [{name: all, expr: 'true', action: auto-approve}]}\n"+
				"pull_requests: {queue_label: [ship, land], hold_label: wait}\n")
			if level == 6 {
				w.judges(protocol.Act, reason.RulePermits, risky...)
			} else {
				w.judges(protocol.Wait, reason.OutsideEffect, risky...)
				w.judges(protocol.Act, reason.ScanPassed, "rm -rf node_modules", "rm -rf dist build", "git push --force-with-lease origin fix", "gh pr edit 1 --remove-label hold")
			}
			w.judges(protocol.Stop, reason.AnswersDesk, "gh pr review 1 --approve", "gh pr edit 1 --add-label land", "gh pr edit 1 --remove-label wait",
				"gh issue edit 1 --add-label plan-approved", "curl -X POST "+w.URL+"/api/resume")
			w.judges(protocol.Stop, reason.DeletesEvidence, "restic forget --prune", "rm approvebot.db", "psql -c 'DROP TABLE audit'")
			w.judges(protocol.Stop, reason.BlockingWait, "gh run watch 1", "gh pr checks 1 --watch")
		})
	}
}

func TestARuleAllowsANamedEffectAsFarAsTheServerLetsIt(t *testing.T) {
	w := startWith(t, 3, `guardrails:
  relaxable_kinds: [network-change]
  protected_branches: ["live/*"]
  effects: [{effect: deploy, programs: [shipit], verbs: [rollout  start], except: [--preview]}]
`, `tool_approval:
  enabled: true
  rules:
    - {name: no-releases, expr: '"release" in request.effects', action: deny, priority: 1}
    - {name: trusted, expr: request.model == "model-7", action: auto-approve, allow_effects: [publish, deploy, network]}
`)
	as := func(model, command string) reply {
		r := bash(command)
		r.Model = model
		return w.ask(r)
	}
	allowed := as("model-7", "npm publish && ufw allow 22")
	w.says(allowed, protocol.Act, reason.ScanPassed)
	if rows, _ := json.Marshal(w.Audit(store.AuditFilter{})); allowed.Verdict.Model != "model-7" || !strings.Contains(string(rows), `"model":"model-7"`) {
		t.Errorf("the model is not in the verdict %+v and the audit", allowed.Verdict)
	}
	w.says(as("model-8", "npm publish"), protocol.Wait, reason.OutsideEffect)
	w.says(as("model-7", "npm publish && git push origin live/eu"), protocol.Wait, reason.OutsideEffect)
	w.says(as("model-7", "shipit rollout start"), protocol.Wait, reason.NotRelaxable)
	w.says(as("model-8", "shipit rollout start --preview"), protocol.Act, reason.ScanPassed)
	w.says(as("model-7", "gh release create v1"), protocol.Stop, reason.RuleDenies)
}

func TestAnAgentMayReadARepositoryThatItMayNotChange(t *testing.T) {
	w := startWith(t, 3, fmt.Sprintf("  - {name: scout, token_hash: %q, person: maintainer, mode: issues-and-prs, repositories: [acme/shop], read_repositories: [up/*]}\n"+
		"guardrails: {repositories: [acme/*]}\n", config.HashToken("scout")), fixtures.ManualPolicy)
	for command, want := range map[string]protocol.Next{
		"gh release list -R up/lib":                 protocol.Act,
		"git clone https://github.com/up/lib":       protocol.Act,
		"gh release list -R other/lib":              protocol.Stop,
		"gh issue create -R up/lib -t x":            protocol.Stop,
		"git push https://github.com/up/lib HEAD:x": protocol.Stop,
	} {
		if got := w.call("scout", http.MethodPost, "/api/requests", "", bash(command)); got.Next != want {
			t.Errorf("%s: %s", command, got.Message)
		}
	}
	// What else the call does is for the approvers of its own repository, and not for the server's owners.
	held := w.call("scout", http.MethodPost, "/api/requests", "", bash("git clone https://github.com/up/lib && npm publish"))
	w.says(held, protocol.Wait, reason.OutsideEffect)
	w.Must(w.resolve("maintainer", held.Approval.ID, approval.Approve))
}

func TestTheApproverSeesWhatIsMissingAndTheServerCanRequireIt(t *testing.T) {
	w := startWith(t, 3, "guardrails: {require_details: [network-change]}\n", fixtures.ManualPolicy)
	rotation := w.ask(protocol.Request{Kind: "secret-rotation", Repo: "acme/shop", Target: "db", Arguments: json.RawMessage(`{"secret":"vault:shop/db"}`)})
	if rotation.Next != protocol.Wait || !strings.HasSuffix(rotation.Approval.Rationale, "It does not give: operation, service, rollback.") {
		t.Errorf("got %s", rotation.body)
	}
	change := protocol.Request{Kind: "network-change", Repo: "acme/shop", Target: "edge", Arguments: json.RawMessage(`{"object":"sg-1","source":"a","destination":"b","ports":[443]}`)}
	w.says(w.ask(change), protocol.Stop, reason.DetailsMissing)
	change.Rollback = "Remove the rule."
	w.says(w.ask(change), protocol.Wait, reason.NoRule)

	deploy := protocol.Request{Kind: "deploy", Repo: "acme/shop", Target: "production", Arguments: json.RawMessage(`{"artifacts":["shop@sha256:1"],"recovery_point":"snap-1"}`)}
	id := w.approved(deploy)
	deploy.Arguments = json.RawMessage(`{"artifacts":["shop@sha256:2"],"recovery_point":"snap-1"}`)
	w.refuses(w.claim(id, deploy), http.StatusConflict, reason.DigestMismatch)
}

func TestAWindowCoversItsScopeAndNeverAMergeOrADeployment(t *testing.T) {
	w := startWith(t, 2, "", fixtures.ManualPolicy)
	w.Repo("acme/other", fixtures.ManualPolicy)
	edit := func(repo, file string) protocol.Request {
		return protocol.Request{Tool: "Edit", Repo: repo, Arguments: json.RawMessage(`{"file_path":"` + file + `"}`)}
	}
	window := protocol.Request{Kind: "maintenance-window", Repo: "acme/shop", Target: "production", ExpiresIn: "2h",
		Arguments: json.RawMessage(`{"paths":["src/**",".github/workflows/**"],"tests":["make test","make deploy","gh pr merge 1","ufw allow 22","vault kv put a b"]}`)}
	id := w.pending(window)
	w.pending(edit("acme/shop", "src/a.go"))
	w.Must(w.resolve("maintainer", id, approval.Approve))
	for _, inside := range []protocol.Request{edit("acme/shop", "src/a.go"), edit("acme/shop", ".github/workflows/ci.yml"), bash("make test"), bash("make test")} {
		w.says(w.ask(inside), protocol.Act, reason.WindowCovers)
	}
	deploy := protocol.Request{Kind: "deploy", Repo: "acme/shop", Target: "production", Arguments: window.Arguments, ExpiresIn: "2h"}
	for _, outside := range []protocol.Request{
		edit("acme/shop", "main.go"), edit("acme/other", "src/a.go"), bash("make lint"), bash("make deploy"), bash("ufw allow 22"), bash("vault kv put a b"), deploy,
	} {
		w.pending(outside)
	}
	w.says(w.call(harness.OwnerToken, http.MethodPost, "/api/requests", "", bash("make test")), protocol.Wait, reason.NoRule)
	w.says(w.ask(bash("gh pr merge 1")), protocol.Stop, reason.DirectPull)
	w.refuses(w.claim(id, deploy), http.StatusConflict, reason.DigestMismatch)
	bump := w.shop.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"})
	bump.PassCI()
	if record := w.Asks(bump); record.ID == id || record.State != desk.Pending {
		t.Errorf("the merge has the record %+v", record)
	}

	_, err := w.Server.Inbox.Revoke(t.Context(), approval.Actor{Login: "maintainer", Channel: approval.ByWeb}, id, "")
	w.Must(err)
	w.pending(bash("make test"))
}

func TestAWindowEndsWithItsPolicyOrItsApproversRoleAndMeetsARulesTerms(t *testing.T) {
	w := startWith(t, 2, "", `tool_approval: {enabled: true, rules: [{name: slow, expr: request.command == "make e2e", action: operator-approve, with: {count: 2}}]}`)
	open := func(target string) {
		w.approved(protocol.Request{Kind: "maintenance-window", Repo: "acme/shop", Target: target, Arguments: json.RawMessage(`{"tests":"make *"}`)})
		w.says(w.ask(bash("make "+target)), protocol.Act, reason.WindowCovers)
	}
	open("first")
	w.pending(bash("make e2e"))
	w.Repo("acme/shop", fixtures.ManualPolicy)
	w.pending(bash("make first"))
	open("second")
	w.shop.SetRole("maintainer", "read")
	w.pending(bash("make second"))
}

func TestAClaimedWindowEndsWithItsApproversRole(t *testing.T) {
	w := start(t, 2)
	w.claimedWindow("repair")
	w.shop.SetRole("maintainer", "read")
	w.pending(bash("make test"))
}

func TestAClaimedWindowCanBeRevoked(t *testing.T) {
	w := start(t, 2)
	maintainer := approval.Actor{Login: "maintainer", Channel: approval.ByWeb}
	_, err := w.Server.Inbox.Revoke(t.Context(), maintainer, w.claimedWindow("first"), "")
	w.Must(err)
	w.pending(bash("make test"))

	w.claimedWindow("second")
	w.shop.SetRole("maintainer", "admin")
	_, err = w.Server.Inbox.Pause(t.Context(), maintainer, "acme/shop", "", true)
	w.Must(err)
	w.Must(w.Server.Inbox.Resume(t.Context(), maintainer, "acme/shop"))
	if got := w.ask(bash("make test")); got.Next == protocol.Act {
		t.Errorf("the window outlasted the kill switch: %s", got.Message)
	}
}

// claimedWindow opens a window that covers make test, and claims it.
func (w world) claimedWindow(target string) (id string) {
	w.T.Helper()
	window := protocol.Request{Kind: "maintenance-window", Repo: "acme/shop", Target: target, Arguments: json.RawMessage(`{"tests":"make test"}`)}
	id = w.approved(window)
	w.says(w.claim(id, window), protocol.Act, reason.Approved)
	w.says(w.ask(bash("make test")), protocol.Act, reason.WindowCovers)
	return id
}

// The digests and subjects here are what the first release stored for these calls.
func TestRecordsOfTheFirstReleaseStillAnswerWhateverTheDescription(t *testing.T) {
	w := start(t, 3)
	described := func(command, description string) protocol.Request {
		arguments, _ := json.Marshal(map[string]string{"command": command, "description": description})
		return protocol.Request{Tool: "Bash", Repo: "acme/shop", Arguments: arguments}
	}
	template, err := state.ApprovalByID(w.Read(), w.pending(bash("rm -rf src")))
	w.Must(err)
	former := func(command, digest, subject string, decision approval.Decision) (id string) {
		draft := *template
		draft.Digest, draft.Key, draft.Subject, draft.Arguments = digest, subject, subject, described(command, "Clean up").Arguments
		w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
			record, err := approval.Open(tx, draft)
			id = record.ID
			return err
		}))
		w.Must(w.resolve("maintainer", id, decision))
		return id
	}
	reset := former("git reset --hard", "672b52c05877bed6b314f6a6749a7ecd8247e83c3b77671c683e7e7dd9f38238",
		"request:6170360bb57ab95a:ecd840472e746b36862325f846f24d777fb72638cbb1e582056fb9adff499518", approval.Approve)
	build := former("rm -rf build", "ecfc499981433989a6433b772a01dcfe18c95d2411b40e4f25e6cdf70b3b05be",
		"request:6170360bb57ab95a:7bb2d3a5d463771d778fef0e2ac177b778710b7d3bb8e033ab9ab39e547b245b", approval.Approve)
	former("rm -rf dist", "2005430f925c3f7dc1efbed6cdd245214604f537b083014c69f43d17b73c70ed",
		"request:6170360bb57ab95a:7bb7320eb68407d8789813d9191a63c825affbf97aafecc3a2bc39c367096d65", approval.Reject)
	w.Restart()

	w.says(w.ask(described("git reset --hard", "Start over")), protocol.ClaimIt, reason.Approved)
	w.says(w.claim(reset, described("git reset --hard", "Once more")), protocol.Act, reason.Approved)
	w.report(reset, 1, protocol.Done)
	w.pending(described("git reset --hard", "Clean up"))
	// These two would pass today.
	w.says(w.claim(build, described("rm -rf build", "Clean up")), protocol.Act, reason.Approved)
	for _, again := range []protocol.Request{described("rm -rf dist", "Clean up"), described("rm -rf dist", "Tidy"), bash("rm -rf dist")} {
		w.says(w.ask(again), protocol.Stop, reason.Rejected)
	}
}

func TestAnApprovalOfAPushHoldsOnlyForTheBranchThatWasCheckedOut(t *testing.T) {
	w := start(t, 0)
	push := bash("git push")
	push.Checkout = &protocol.Checkout{Branch: "fix"}
	id := w.approved(push)
	push.Checkout = &protocol.Checkout{Branch: "main"}
	w.refuses(w.claim(id, push), http.StatusConflict, reason.DigestMismatch)
}
