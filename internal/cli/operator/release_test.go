package operator

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

var poisoned = fixtures.Bump{Name: "client", From: "1.14.0", To: "1.14.1", Public: true, Brings: []fixtures.Bump{{Name: "@acme/helper", To: "4.2.1", Public: true}}}

// spread has the bump merged in acme/shop, and red in acme/web.
func spread(t *testing.T) (w *harness.World, merged, red *fixtures.PR) {
	w = start(t)
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-1", Affects: upstream.NPM("client", "1.14.0"), Also: []string{"1.14.1"}, Severity: "LOW", Summary: "It\x1b[2J leaks"})
	const policy = fixtures.QuickPolicy + "releases: {advisories: true}\n"
	merged, red = w.Repo("acme/shop", policy).OpenBump(poisoned), w.Repo("acme/web", policy).OpenBump(poisoned)
	merged.PassCI()
	red.FailCI()
	w.Merges(merged)
	w.Waits(red, "in_progress", reason.CIFailed)
	return w, merged, red
}

func TestAnOwnerFindsBlocksAndRecallsARelease(t *testing.T) {
	w, _, red := spread(t)
	says(t, "release npm:client@1.14.1", "Red in 1, merged in 1.", "Advisory GHSA-1 low It\ufffd[2J leaks", "Brings npm:@acme/helper@4.2.1", "acme/web#1 red", fleet.Limit)
	says(t, "release @acme/helper", "npm:@acme/helper@4.2.1", "acme/shop#1 merged")
	says(t, "pulls --stuck", "acme/web#1 ci_failed (stuck)", "1 pull request, 1 stuck.")
	says(t, "report", "Merged 1, 1 of them without a person")

	says(t, "block npm:@acme/helper --why steals", "Blocked every version of npm:@acme/helper.", "It stops 1 open pull request, and has landed in 1.", "acme/shop#1 merged")
	w.Waits(red, "failure", reason.ReleaseBlocked)
	says(t, "block bun:@acme/helper")
	says(t, "blocks", "owner", "steals")
	fails(t, "recall npm:@acme/helper", "a recall takes one version")
	says(t, "recall npm:@acme/helper@4.2.1", "acme/shop#1 revert: ", "/acme/shop/pull/2")
	fails(t, "unblock npm:@acme/helper@4.2.1", "the block is on every version")
	says(t, "unblock npm:@acme/helper", "Lifted the block")
	says(t, "blocks", "Nothing is blocked.")

	// Once the revert has been read, it brings the older version in.
	w.Idle()
	var list api.Releases
	if err := json.Unmarshal([]byte(says(t, "release client --json")), &list); err != nil || len(list.Releases) != 2 {
		t.Fatalf("%+v, %v", list, err)
	}
	for _, r := range list.Releases {
		if want := map[string][2]int{"1.14.0": {1, 2}, "1.14.1": {2, 1}}[r.Version]; len(r.Pulls) != want[0] || r.Pulls[0].Number != want[1] {
			t.Errorf("%s is in %+v", r.Version, r.Pulls)
		}
	}
	for _, line := range []string{"block lodash@4.17.21", "unblock npm:lodash@^4", "release lodash@4.17.21", "recall pypi:ctx@0.2"} {
		fails(t, line, "like npm:lodash@4.17.21")
	}
	if status, answer := w.Call(harness.OwnerToken, http.MethodPost, "/api/blocks", `{"ecosystem": "npm", "name": "lodash@4.17.21"}`); status != http.StatusBadRequest {
		t.Errorf("a block that would match nothing: %d %s", status, answer)
	}
}

func TestSomeoneWhoIsNoOwnerGivesNoOrdersAndSeesOnlyTheirRepositories(t *testing.T) {
	w, merged, red := spread(t)
	id, f, admin := release.ID{Ecosystem: "npm", Name: "client", Version: "1.14.1"}, w.Server.Fleet, approval.Actor{Login: "admin", Channel: approval.ByWeb}
	says(t, "block npm:client@1.14.1 --why private")
	_, blockErr := f.Block(t.Context(), admin, id, "")
	_, recallErr := f.Recall(t.Context(), admin, id)
	for _, err := range []error{blockErr, recallErr, f.Unblock(t.Context(), admin, id)} {
		if refusal, is := err.(*reason.Refusal); !is || refusal.Code != reason.OwnerOnly { //nolint:errorlint // It is not wrapped.
			t.Errorf("a repository's admin got %v", err)
		}
	}
	only := func(repoID int64) fleet.Visible {
		return func([]int64) func(int64) bool { return func(id int64) bool { return id == repoID } }
	}
	evidence, err := fleet.Evidence(w.Read(), red.Repo().ID, red.Number, only(merged.Repo().ID))
	if w.Must(err); len(evidence) != 1 || len(evidence[0].Pulls) != 1 || evidence[0].Pulls[0].Repo != "acme/shop" || evidence[0].Block.By+evidence[0].Block.Why != "" {
		t.Errorf("%+v", evidence)
	}
	if r, err := fleet.Describe(w.Read(), id, only(0)); r != nil || err != nil {
		t.Errorf("a stranger sees %+v, %v", r, err)
	}
}
