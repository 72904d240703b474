package webhook

import (
	"testing"

	"github.com/approvebot/approvebot/store"
)

func TestABumpThatSoundsSmallIsReadAfterTheOthers(t *testing.T) {
	for title, want := range map[string]store.Priority{
		"Bump lodash from 4.17.20 to 4.17.21":   store.Low,
		"Update dependency lodash to v4.17.21":  store.Low,
		"Bump react from 18.3.1 to 19.0.0":      store.Normal,
		"Update dependency react to v19":        store.Normal,
		"Bump esbuild from 0.20.0 to 0.21.0":    store.Normal,
		"Bump the tooling group with 3 updates": store.Normal,
	} {
		var d delivery
		d.PullRequest.Title, d.PullRequest.User.Type = title, "Bot"
		if got := d.priority(); got != want {
			t.Errorf("%s: priority %d, want %d", title, got, want)
		}
	}
}
