package plans_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/inbox"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/requests/protocol"
)

// Each agent's token is its name.
var agents = fmt.Sprintf(`agents:
  - {name: builder, token_hash: %q, person: maintainer, mode: issues-and-prs, repositories: [acme/shop]}
  - {name: stranger, token_hash: %q, person: maintainer, mode: issues-and-prs, repositories: [acme/other]}
`, config.HashToken("builder"), config.HashToken("stranger"))

// send posts a plan for an issue below /api/requests, and checks the reason in the answer.
func (w *world) send(token, below string, number int, want reason.Code) {
	w.T.Helper()
	_, body := w.Call(token, http.MethodPost, protocol.Requests+below,
		fmt.Sprintf(`{"kind": "plan-approval", "repo": "acme/shop", "number": %d, "key": "plan-%[1]d", "arguments": {"steps": 2}}`, number))
	var answer protocol.Answer
	if w.Must(json.Unmarshal([]byte(body), &answer)); answer.Reason != want {
		w.T.Fatalf("want %s, got %s", want, body)
	}
}

func (w *world) claim(issue *fixtures.Issue, want reason.Code) {
	w.T.Helper()
	w.send("builder", "/"+w.record(issue.Number).ID+"/claim", issue.Number, want)
}

func (w *world) approvedIssue() *fixtures.Issue {
	w.T.Helper()
	issue := w.shop.OpenIssue("developer", "Move the queue", "In two steps.")
	w.send("builder", "", issue.Number, reason.NoRule)
	w.resolve(issue.Number, inbox.Approve)
	w.stands(issue, desk.Approved, approved)
	return issue
}

func TestAPlanThroughTheAPILabelsItsIssueUntilThatIsEdited(t *testing.T) {
	w := start(t, 3)
	w.Repo("acme/shop", strings.Replace(policy, "plans: {label: plan}\n", "", 1))
	issue := w.approvedIssue()
	issue.Label("maintainer", "hold")
	w.stands(issue, desk.Approved)
	w.claim(issue, reason.Held)
	issue.Unlabel("maintainer", "hold")
	w.stands(issue, desk.Approved, approved)

	issue.EditBody("developer", "In one step.")
	w.stands(issue, desk.Superseded)
	w.send("builder", "", issue.Number, reason.NoRule)
	_, err := w.Server.Inbox.Resolve(t.Context(), inbox.Actor{Login: "developer"}, inbox.Answer{ID: w.record(issue.Number).ID, Decision: inbox.Approve})
	if err == nil || !strings.HasSuffix(err.Error(), "reason=self_approval") {
		t.Errorf("the issue's author got %v", err)
	}
	w.resolve(issue.Number, inbox.Reject)
	w.stands(issue, desk.Rejected, rejected)
	w.send("builder", "", issue.Number, reason.Rejected)

	issue.EditBody("developer", "In three steps.")
	w.stands(issue, desk.Rejected)
	w.send("builder", "", issue.Number, reason.NoRule)
	w.resolve(issue.Number, inbox.Approve)
	w.claim(issue, reason.Approved)
	w.stands(issue, desk.Executing, approved)
	w.Call("builder", http.MethodPost, protocol.Requests+"/"+w.record(issue.Number).ID+"/report", `{"outcome": "done"}`)
	issue.Close("developer")
	w.stands(issue, desk.Executed, approved)
	issue.EditTitle("developer", "Drop the queue")
	w.stands(issue, desk.Executed)
	w.heard("YES NO YES")
}

func TestAnEditThatWasNeverHeardOfStillVoidsIt(t *testing.T) {
	w := start(t, 3)
	w.Repo("acme/shop", fixtures.ManualPolicy)
	claimed, swept, untouched := w.approvedIssue(), w.approvedIssue(), w.approvedIssue()
	w.GitHub.SetEvents("push")
	claimed.EditBody("developer", "Something else.")
	swept.EditBody("developer", "Something else.")
	w.claim(claimed, reason.Superseded)
	w.stands(claimed, desk.Superseded)
	w.Sweep()
	w.stands(swept, desk.Superseded)
	w.stands(untouched, desk.Approved, approved)
}

func TestOneKindOfPlanNeverServesTheOther(t *testing.T) {
	w := start(t, 3)
	issue := w.approvedIssue()
	first := w.record(issue.Number).ID
	issue.Label("developer", "plan")
	w.stands(issue, desk.Pending)
	w.send("builder", "", issue.Number, reason.IssueUnusable)
	issue.Unlabel("developer", "plan")
	w.stands(issue, desk.Superseded)
	w.send("builder", "/"+first+"/claim", issue.Number, reason.Superseded)
}

func TestAtLevelSixTheAPILabelsOnlyAWritersIssueForAPermittedAgent(t *testing.T) {
	w := start(t, 6)
	issue, outside := w.shop.OpenIssue("developer", "Move", "Steps."), w.shop.OpenIssue("visitor", "Move", "Steps.")
	w.send("stranger", "", issue.Number, reason.RepoNotAllowed)
	w.send("stranger", "", 99, reason.RepoNotAllowed)
	w.stands(issue, "")
	w.send("builder", "", 99, reason.IssueUnusable)
	w.send("builder", "", outside.Number, reason.UntrustedAuthor)
	w.send("builder", "", issue.Number, reason.LevelPermits)
	w.stands(issue, "", approved)
	issue.EditBody("developer", "Other steps.")
	w.stands(issue, "")

	w.send("builder", "", issue.Number, reason.LevelPermits)
	w.stands(issue, "", approved)
	w.Repo("acme/shop", "acmm_level: 0\n"+policy)
	w.Sweep()
	w.stands(issue, "")
}
