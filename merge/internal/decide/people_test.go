package decide

import (
	"testing"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// GitHub names nobody for some pushes, which the simulator never does.
func TestAPushByNobodyKnownIsNotTheTrustedAccounts(t *testing.T) {
	for pusher, foreign := range map[string]bool{bot: false, "": true} {
		w := mergeable()
		w.under(`pull_requests: {trusted: [{login: "dependabot[bot]", paths: ["**"]}]}`)
		w.live.Commits = []ghdata.Commit{{SHA: "under", Author: bot}, {SHA: "a", Author: bot}}
		w.People = &stored.People{Pushers: map[string]string{"under": pusher, "a": bot}}
		if verdict := w.decide(t).Pull.Verdict; (verdict.Reason == reason.ForeignCommit) != foreign {
			t.Errorf("pushed by %q: got %+v", pusher, verdict)
		}
	}
}
