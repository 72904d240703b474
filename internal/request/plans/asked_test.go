package plans_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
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
	w.resolve(issue.Number, approval.Approve)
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
	_, err := w.Server.Inbox.Resolve(t.Context(), approval.Actor{Login: "developer"}, approval.Answer{ID: w.record(issue.Number).ID, Decision: approval.Approve})
	if err == nil || !strings.HasSuffix(err.Error(), "reason=self_approval") {
		t.Errorf("the issue's author got %v", err)
	}
	w.resolve(issue.Number, approval.Reject)
	w.stands(issue, desk.Rejected, rejected)
	w.send("builder", "", issue.Number, reason.Rejected)

	issue.EditBody("developer", "In three steps.")
	w.stands(issue, desk.Rejected)
	w.send("builder", "", issue.Number, reason.NoRule)
	w.resolve(issue.Number, approval.Approve)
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

// pruned prunes what ended before a time, and checks which issues still have their plan.
func (w *world) pruned(before time.Time, kept map[*fixtures.Issue]bool) {
	w.T.Helper()
	w.Idle()
	w.Must(w.Server.DB.Write(w.T.Context(), func(tx *store.Tx) error { return state.Prune(tx, before) }))
	for issue, want := range kept {
		plan, err := state.FindAskedPlan(w.Read(), w.shop.ID, issue.Number)
		if w.Must(err); (plan != nil) != want {
			w.T.Errorf("%s: the plan is %+v", issue.Title(), plan)
		}
	}
}

func TestAPlanIsPrunedOnlyWhenNothingRestsOnIt(t *testing.T) {
	w := start(t, 6)
	w.Repo("acme/shop", strings.Replace(policy, "plans: {label: plan}\n", "", 1))
	asked := func(title, author string, want reason.Code) *fixtures.Issue {
		issue := w.shop.OpenIssue(author, title, "Steps.")
		w.send("builder", "", issue.Number, want)
		w.Idle()
		return issue
	}
	auto := func(title string) *fixtures.Issue { return asked(title, "developer", reason.LevelPermits) }
	finished, edited, restored, held := auto("finished"), auto("edited"), auto("restored"), auto("held")
	waiting, dropped := asked("waiting", "visitor", reason.UntrustedAuthor), asked("dropped", "visitor", reason.UntrustedAuthor)
	finished.Close("developer")
	dropped.Close("developer")
	held.Label("maintainer", "hold")
	edited.EditBody("developer", "Other steps.")
	restored.EditBody("developer", "Other steps.")
	w.stands(restored, "")
	restored.EditBody("developer", "Steps.")

	w.pruned(time.Now().Add(-time.Hour), map[*fixtures.Issue]bool{edited: true, dropped: true})
	w.pruned(time.Now().Add(time.Hour), map[*fixtures.Issue]bool{edited: false, dropped: false, finished: true, restored: true, held: true, waiting: true})

	dropped.Reopen("developer")
	finished.EditBody("developer", "Other steps.")
	w.Sweep()
	w.stands(dropped, "")
	w.stands(edited, "")
	w.stands(finished, "")
	w.heard("YES YES YES YES")
}
