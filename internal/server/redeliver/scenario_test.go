package redeliver_test

import (
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

func waitingBump(t *testing.T) (*harness.World, *fixtures.PR) {
	w := harness.Start(t)
	repo := w.Repo("acme/shop", fixtures.StarterPolicy+"\nmerge: {settle: 0s}\n")
	repo.SetRole("maintainer", "write")
	pr := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "5.0.0"})
	pr.PassCI("test")
	w.Asks(pr)
	return w, pr
}

func TestAnApprovalDuringDowntimeIsNotLost(t *testing.T) {
	for name, approve := range map[string]func(*fixtures.PR){
		"click":  func(pr *fixtures.PR) { pr.Click("maintainer", "Approve") },
		"review": func(pr *fixtures.PR) { pr.Review("maintainer", "APPROVED") },
	} {
		t.Run(name, func(t *testing.T) {
			w, pr := waitingBump(t)
			w.Stop()
			approve(pr)
			w.GitHub.WaitForWebhooks()
			w.Start()
			w.Merges(pr)
			_, page := w.Call("", "GET", "/metrics", "")
			if !strings.Contains(page, `approvebot_merges_total{lane="operator-approve"} 1`) {
				t.Errorf("the merge was not counted:\n%s", page)
			}
		})
	}
}

func TestAClickRefusedInABotchedRotationCountsOnceTheSecretIsRight(t *testing.T) {
	w, pr := waitingBump(t)
	secret := w.GitHub.RotateWebhookSecret()
	pr.Click("maintainer", "Approve")
	if w.Idle(); pr.Merged() {
		t.Fatal("a click with an unknown signature counted")
	}
	w.Env["APPROVEBOT_WEBHOOK_SECRET"], w.Env["APPROVEBOT_PRIVATE_KEY"] = secret, w.GitHub.RotateKey()
	w.GitHub.DeleteOldKeys()
	w.Restart()
	w.Merges(pr)
}
