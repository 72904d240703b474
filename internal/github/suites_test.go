package github_test

import (
	"fmt"
	"testing"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/github"
)

// The simulator neither times a suite out nor opens a second one for a workflow's trigger.
func TestWhichSuitesWithoutRunsCountAsUnstarted(t *testing.T) {
	sim := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	defer sim.Close()
	const (
		workflow = `"app": {"slug": "github-actions"}, "workflowRun": {"event": "pull_request", "workflow": {"databaseId": 7, "name": "E2E"}}`
		otherApp = `"app": {"slug": "jenkins"}`
	)
	laterRun := func(outcome checks.Outcome) []checks.Result {
		return []checks.Result{{ID: 1, Suite: 2, Name: "browser", Workflow: "7:E2E:pull_request", Outcome: outcome}}
	}
	for name, c := range map[string]struct {
		source, conclusion string
		runs               []checks.Result
		want               checks.Outcome
	}{
		"a cancelled workflow":         {source: workflow, conclusion: "CANCELLED", want: checks.Failed},
		"one that timed out":           {source: workflow, conclusion: "TIMED_OUT", want: checks.Failed},
		"one that ran since":           {source: workflow, conclusion: "CANCELLED", runs: laterRun(checks.OutcomeOf("SUCCESS"))},
		"one that was skipped since":   {source: workflow, conclusion: "CANCELLED", runs: laterRun(checks.Skipped), want: checks.Failed},
		"an app that never reported":   {source: otherApp, conclusion: "CANCELLED"},
		"an app that reported failure": {source: otherApp, conclusion: "FAILURE", want: checks.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			repo := answering(t, sim, fmt.Sprintf(`{"data": {"repository": {"pullRequest": {"commits": {"nodes": [{"commit": {"oid": "head",
				"checkSuites": {"nodes": [{"databaseId": 1, "conclusion": %q, "checkRuns": {"totalCount": 0}, %s}]}}}]}}}}}`, c.conclusion, c.source))
			var pull github.Pull
			pull.Number, pull.Head, pull.Results = 1, "head", c.runs
			results, err := repo.Unstarted(t.Context(), &pull)
			if err != nil {
				t.Fatal(err)
			}
			var got checks.Outcome
			if len(results) > 0 {
				got = results[0].Outcome
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheSuitesOfAnotherHeadAreRefused(t *testing.T) {
	sim := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	defer sim.Close()
	repo := answering(t, sim, `{"data": {"repository": {"pullRequest": {"commits": {"nodes": [{"commit": {"oid": "newer"}}]}}}}}`)
	for head, refused := range map[string]bool{"newer": false, "older": true} {
		var pull github.Pull
		pull.Number, pull.Head = 1, head
		if _, err := repo.Unstarted(t.Context(), &pull); (err != nil) != refused {
			t.Errorf("for the %s head, got %v", head, err)
		}
	}
}
