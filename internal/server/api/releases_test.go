package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

func TestTheRoutesForReleasesAnswerAsDescribed(t *testing.T) {
	t.Parallel()
	w := harness.Start(t)
	c := caller{t, w.URL, harness.OwnerToken}
	const policy = fixtures.QuickPolicy + "releases: {min_age: 1h, advisories: true, trusted: [helper], waves: [{repositories: [acme/canary], soak: 24h}]}\n"
	bump := fixtures.Bump{Name: "client", From: "1.0.0", To: "1.0.1", Public: true, Brings: []fixtures.Bump{{Name: "helper", To: "2.0.0", Public: true}}}
	w.Upstream.Publish(upstream.NPM("client", "1.0.1"), time.Now().AddDate(0, -1, 0))
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-1", Affects: upstream.NPM("client", "1.0.0"), Also: []string{"1.0.1"}, Fixed: "2.0.0", Aliases: []string{"CVE-1"}, Severity: "LOW", Summary: "A flaw"})
	canary, later := w.Repo("acme/canary", policy).OpenBump(bump), w.Repo("acme/shop", policy).OpenBump(bump)
	canary.PassCI()
	later.PassCI()
	w.Merges(canary)
	w.Waits(later, "in_progress", reason.WaveWait)

	const client = `{"ecosystem": "npm", "name": "client", "version": "1.0.1", "why": "bad"}`
	if blocked := post[api.Blocked](c, "/api/blocks", client, http.StatusOK); blocked.Why != "bad" || len(blocked.Pulls) != 2 {
		t.Errorf("the block is %+v", blocked)
	}
	if recalled := post[api.Recalled](c, "/api/recall", client, http.StatusOK); len(recalled.Results) != 1 || recalled.Results[0].Recall.Revert != 2 {
		t.Errorf("the recall gives %+v", recalled)
	}
	list := get[api.Releases](c, "/api/releases?name=client&version=1.0.1").Releases
	if len(list) != 1 || list[0].Block == nil || len(list[0].Advisories) != 1 || len(list[0].Brings) != 1 || len(list[0].Waves) != 2 || list[0].Waves[0].Merged != 1 {
		t.Errorf("the releases are %+v", list)
	}
	if unseen := get[api.Releases](c, "/api/releases?name=unseen"); len(unseen.Releases) > 0 || len(get[api.Blocks](c, "/api/blocks").Blocks) != 1 {
		t.Errorf("%+v, or not one block", unseen)
	}
	if left := post[api.Blocks](c, "/api/unblock", client, http.StatusOK); len(left.Blocks) > 0 {
		t.Errorf("%+v is left", left)
	}
	if again := post[httpjson.Problem](c, "/api/unblock", client, http.StatusConflict); again.Reason != reason.NotBlocked {
		t.Errorf("a second unblock gives %+v", again)
	}
}
