package merge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
)

// Reads show a green, permitted pull request, while a webhook has said more.
func TestAnAcknowledgedWebhookStandsAgainstAReadThatLags(t *testing.T) {
	t.Parallel()
	dryRun := strings.Replace(fixtures.QuickPolicy, "dry_run: false", "dry_run: true", 1)
	for name, c := range map[string]struct {
		happen func(*fixtures.Repo, *fixtures.PR)
		state  string
		code   reason.Code
	}{
		"a hold":          {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.Label("maintainer", "hold") }, "failure", reason.Held},
		"an objection":    {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.Review("maintainer", fixtures.ChangesRequested) }, "failure", reason.ChangesRequested},
		"a draft":         {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.SetDraft("maintainer", true) }, "in_progress", reason.Draft},
		"a close":         {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.Close("maintainer") }, "cancelled", reason.Closed},
		"a new head":      {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.Rebase() }, "in_progress", reason.NoCI},
		"a policy":        {func(repo *fixtures.Repo, _ *fixtures.PR) { repo.SetPolicy(dryRun) }, "success", reason.DryRun},
		"a failed status": {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.SetStatus("ci", "failure") }, "in_progress", reason.CIFailed},
		"a failed run":    {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.FailCI("late") }, "in_progress", reason.CIFailed},
		"a new base":      {func(_ *fixtures.Repo, pr *fixtures.PR) { pr.Retarget("maintainer", "release") }, "in_progress", reason.CIPending},
	} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			repo.Branch("release")
			repo.Protect("release", fixtures.Protection{Checks: []string{"never-runs"}})
			pr := repo.OpenBump(patchBump)
			pr.SetStatus("ci", "pending")
			w.Waits(pr, "in_progress", reason.CIPending)
			w.GitHub.SetWebhooks(fixtures.Webhooks{Hold: true})
			pr.SetStatus("ci", "success")
			w.GitHub.HoldReads()
			c.happen(repo, pr)
			// The read that green CI causes is answered only once every webhook is acknowledged.
			w.GitHub.Before(fixtures.Match{Body: "query PullRequest"}, w.GitHub.WaitForWebhooks)
			w.GitHub.SetWebhooks(fixtures.Webhooks{})
			w.Idle()
			w.Sweep()
			if mergeCalls(t, pr, 0); t.Failed() {
				return
			}
			w.GitHub.ReleaseReads()
			w.Waits(pr, c.state, c.code)
		})
	}
}

func TestAWebhookThatComesLateHoldsNothing(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	pr.StartCI()
	w.Idle()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Drop: 1})
	pr.Label("maintainer", "hold")
	w.GitHub.WaitForWebhooks()
	deliveries := w.GitHub.Deliveries()
	time.Sleep(1100 * time.Millisecond)
	pr.Unlabel("maintainer", "hold")
	w.GitHub.WaitForWebhooks()
	w.GitHub.SetWebhooks(fixtures.Webhooks{})
	w.GitHub.Redeliver(deliveries[len(deliveries)-1])
	pr.PassCI()
	w.Merges(pr)
}

func TestALaggingTimelineDoesNotLendAReaderTheLabelOfAWriter(t *testing.T) {
	w, repo := start(t, "tool_approval: {enabled: true, rules: [{name: all, expr: 'true', action: auto-approve}]}\nmerge: {settle: 0s}\n")
	repo.SetRole("triager", "triage")
	pr := repo.OpenPR(fixtures.Pull{})
	pr.StartCI()
	pr.Label("maintainer", "automerge")
	w.Waits(pr, "in_progress", reason.CIPending)
	release := w.GitHub.HoldMatchingReads(fixtures.Match{Body: "query Labeler"})
	defer release()
	pr.Unlabel("maintainer", "automerge")
	w.Idle()
	pr.Label("triager", "automerge")
	w.Idle()
	pr.PassCI()
	w.Idle()
	mergeCalls(t, pr, 0)
}
