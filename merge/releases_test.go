package merge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

const (
	judgeReleases = "releases: {min_age: 72h, advisories: true}\n"
	carefulPolicy = fixtures.QuickPolicy + judgeReleases
)

var (
	// clientBump names one release, and brings another along in its lock file.
	clientBump = fixtures.Bump{Name: "client", From: "1.14.0", To: "1.14.1", Public: true, Brings: []fixtures.Bump{{Name: "helper", To: "4.2.1", Public: true}}}
	oldClient  = upstream.NPM("client", "1.14.0")
	newClient  = upstream.NPM("client", "1.14.1")
	helper     = upstream.NPM("helper", "4.2.1")
	malware    = upstream.Advisory{ID: "MAL-1", Affects: helper}
	askOften   = harness.Env("ADVISORY_INTERVAL", "5s")
)

func publishedLongAgo(w *harness.World, releases ...upstream.Release) {
	for _, r := range releases {
		w.Upstream.Publish(r, time.Now().AddDate(0, -1, 0))
	}
}

func lookups(w *harness.World) int {
	return len(w.Upstream.OSV.Requests()) + len(w.Upstream.DepsDev.Requests())
}

func TestAYoungTransitiveReleaseWaitsUntilItIsOldEnough(t *testing.T) {
	w, repo := start(t, carefulPolicy)
	publishedLongAgo(w, newClient)
	ripe := time.Now().Add(3 * time.Second)
	w.Upstream.Publish(helper, ripe.Add(-72*time.Hour))
	pr := green(repo, clientBump)
	if w.Merges(pr); pr.History(fixtures.Landed)[0].Time.Before(ripe) {
		t.Error("it merged before helper was 72 hours old")
	}
}

func TestALabelCanSendAYoungBumpToAPersonWhoseApprovalWaivesItsAge(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+`    - {name: urgent, expr: '"urgent" in request.labels', action: operator-approve, priority: 10}
merge: {settle: 0s}
`+judgeReleases)
	pr := green(repo, clientBump)
	w.Waits(pr, "in_progress", reason.ReleaseYoung)
	pr.Label("maintainer", "urgent")
	if why := w.Asks(pr).Verdict.Rationale; !strings.Contains(why, "waives releases.min_age") || !strings.Contains(why, "npm:helper@4.2.1") {
		t.Error(why)
	}
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestAReleaseWithoutAKnownAgeCountsFromFirstSight(t *testing.T) {
	w, repo := start(t, carefulPolicy)
	w.Upstream.DepsDev.Break(upstream.Fault{Status: http.StatusTooManyRequests})
	backdated := clientBump
	backdated.Age = 100 * time.Hour
	if check := w.Waits(green(repo, backdated), "in_progress", reason.ReleaseYoung); !strings.Contains(check.Summary, "first seen") {
		t.Error(check.Summary)
	}
}

func TestThirtyRepositoriesCostTheLookupsOfOneAndNoFurtherReads(t *testing.T) {
	w, repo := start(t, carefulPolicy)
	publishedLongAgo(w, newClient, helper)
	repos := []*fixtures.Repo{repo}
	for i := range 29 {
		repos = append(repos, w.GitHub.Repo(fmt.Sprint("acme/service-", i)))
		repos[i+1].SetPolicy(carefulPolicy)
	}
	w.Idle()
	w.GitHub.ResetRequests()
	first := repo.OpenBump(clientBump)
	first.StartCI()
	w.Waits(first, "in_progress", reason.CIPending)
	ofOne := lookups(w)
	first.PassCI()
	// Six, and one for each version of its lock file.
	if w.Merges(first); len(w.GitHub.Requests()) > 6+2 {
		t.Errorf("a bump took %d requests to GitHub", len(w.GitHub.Requests()))
	}
	var prs []*fixtures.PR
	for _, repo := range repos[1:] {
		prs = append(prs, green(repo, clientBump))
	}
	if w.Merges(prs...); ofOne != 3 || lookups(w) != ofOne {
		t.Errorf("one took %d lookups, and thirty %d; want one batch and two ages", ofOne, lookups(w))
	}
}

func TestNothingIsLookedUpWithoutTheKeysOrForTrustedAndPrivatePackages(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.Merges(green(repo, clientBump), green(w.Repo("acme/own", fixtures.QuickPolicy+"releases: {min_age: 72h, advisories: true, trusted: [client, helper]}\n"), clientBump))
	w.Waits(green(w.Repo("acme/private", carefulPolicy), patchBump), "in_progress", reason.ReleaseYoung)
	if w.Restart(); lookups(w) > 0 {
		t.Errorf("%d lookups: %+v", lookups(w), w.Upstream.OSV.Requests())
	}
}

func TestMalwareIsDeniedAtLevelSixAndBlocksItselfEverywhere(t *testing.T) {
	const unattended = "tool_approval: {enabled: true}\nmerge: {settle: 0s}\n"
	w, repo := start(t, unattended+"releases: {advisories: true}\n", harness.Level(6))
	w.Upstream.Advise(malware)
	w.Upstream.OSV.Break(upstream.Fault{Lag: 300 * time.Millisecond})
	w.Waits(green(repo, clientBump), "failure", reason.Malware)
	w.Waits(green(w.Repo("acme/no-keys", unattended), clientBump), "failure", reason.Malware)
}

func TestMalwareBeatsAnApprovalAndAWithdrawalLiftsItsBlock(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+judgeReleases, askOften)
	pr := approved(w, repo, clientBump)
	w.Upstream.Advise(malware)
	w.Waits(pr, "failure", reason.Malware)
	pr.PassCI()
	w.Waits(pr, "failure", reason.Malware)
	w.Upstream.Advise(upstream.Advisory{ID: malware.ID, Affects: helper, Withdrawn: true})
	w.Asks(pr)
	if blocks, err := state.Blocks(w.Read()); err != nil || len(blocks) > 0 {
		t.Errorf("the blocks are %v, %v", blocks, err)
	}
}

func TestOnlyAVulnerabilityThatIsNewGoesToAPerson(t *testing.T) {
	w, repo := start(t, carefulPolicy, askOften)
	publishedLongAgo(w, newClient, helper)
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-old", Affects: oldClient, Also: []string{newClient.Version}})
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-new", Affects: helper})
	pr := approved(w, repo, clientBump)
	first := w.Record(pr)
	if why := first.Verdict.Rationale; !strings.Contains(why, "GHSA-new") || strings.Contains(why, "GHSA-old") {
		t.Error(why)
	}
	// The approver did not see this one.
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-newer", Affects: helper})
	if second := w.Asks(pr); second.ID == first.ID || !strings.Contains(second.Verdict.Rationale, "GHSA-newer") {
		t.Errorf("record %s says %q", second.ID, second.Verdict.Rationale)
	}
	pr.Click("maintainer", "Approve")
	pr.PassCI()
	w.Merges(pr)
}

func TestWithoutOSVAnAutomaticMergeWaitsAndAPersonIsTold(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"releases: {advisories: true}\n", askOften)
	w.Upstream.OSV.Break(upstream.Fault{Body: "<html>"})
	automatic, major := green(repo, clientBump), green(repo, fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0", Public: true})
	w.Waits(automatic, "in_progress", reason.AdvisoriesUnavailable)
	if why := w.Asks(major).Verdict.Rationale; !strings.Contains(why, "OSV has given no recent answer") {
		t.Error(why)
	}
	major.Click("maintainer", "Approve")
	w.Merges(major)
	w.Upstream.OSV.Recover()
	w.Merges(automatic)
}

func TestAServiceThatHangsHoldsUpNoOtherWork(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy+"releases: {min_age: 72h, advisories: true, trusted: [lodash]}\n")
	publishedLongAgo(w, newClient, helper)
	w.Upstream.OSV.Break(upstream.Fault{Hang: true})
	w.Upstream.DepsDev.Break(upstream.Fault{Hang: true})
	repo.Declare(clientBump, patchBump)
	waiting := green(repo, clientBump)
	w.Eventually("the lookups to start", func() bool { return lookups(w) == 3 })
	if w.Eventually("a trusted bump to merge", green(repo, patchBump).Merged); waiting.Merged() {
		t.Error("it merged without an answer")
	}
	w.Upstream.OSV.Recover()
	w.Upstream.DepsDev.Recover()
	w.Merges(waiting)
}

func TestASecurityFixSkipsAgeCooldownAndWaves(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+`    - {name: fixes, expr: request.security_fix, action: auto-approve}
merge: {settle: 0s, cooldown: 24h}
releases: {min_age: 72h, advisories: true, waves: [{repositories: [acme/canary], soak: 24h}]}
`)
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-1", Affects: oldClient, Fixed: "2.0.0"})
	w.Merges(green(repo, fixtures.Bump{Name: "client", From: "1.14.0", To: "2.0.0", Public: true}))
	later := fixtures.Bump{Name: "other", From: "1.0.0", To: "1.0.2", Public: true, Title: "[Security] Bump other from 1.0.0 to 1.0.2"}
	w.Upstream.Advise(upstream.Advisory{ID: "GHSA-2", Affects: upstream.NPM("other", "1.0.0"), Fixed: "1.0.1"})
	w.Waits(green(repo, later), "in_progress", reason.ReleaseYoung)
}

func TestACarriedApprovalDoesNotWaiveTheAgeOfAnAddedRelease(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+judgeReleases+"approvals: {carry_over: true}\n")
	repo.Declare(clientBump)
	alone := clientBump
	alone.Brings = nil
	pr := approved(w, repo, alone)
	pr.Rebump(clientBump).PassCI()
	w.Eventually("the wait for helper", func() bool { return pr.Merged() || strings.Contains(pr.Check().Summary, "reason=release_young") })
	if check := w.Waits(pr, "in_progress", reason.ReleaseYoung); w.Record(pr).State != desk.Approved || !strings.Contains(check.Summary, "helper") {
		t.Errorf("the record is %s, and the check says %s", w.Record(pr).State, check.Summary)
	}
	pr.Rebump(alone).PassCI()
	w.Merges(pr)
}

func TestARuleCanAskForALongerAge(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+"      with: {min_age: 60d}\nmerge: {settle: 0s}\n")
	publishedLongAgo(w, newClient, helper)
	if check := w.Waits(green(repo, clientBump), "in_progress", reason.ReleaseYoung); !strings.Contains(check.Summary, "was published") {
		t.Error(check.Summary)
	}
}

func TestALateAdvisoryTellsATargetOnceWhereTheReleaseLanded(t *testing.T) {
	told := make(chan []byte, 10)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		told <- body
	}))
	defer target.Close()
	const policy = fixtures.QuickPolicy + "releases: {advisories: true}\nhooks: [{name: alarm, on: release_blocked, action: notify, params: {target: security}}]\n"
	w, repo := start(t, policy, askOften, harness.Config(fmt.Sprintf("targets: [{name: security, type: webhook, url: %q, secret: shared}]", target.URL)))
	w.Merges(green(repo, clientBump), green(w.Repo("acme/web", policy), clientBump))
	w.Upstream.Advise(malware)
	w.Eventually("the notification", func() bool { return len(told) > 0 })
	w.Idle()
	var body struct{ Landed []string }
	sent := <-told
	if w.Must(json.Unmarshal(sent, &body)); len(told) > 0 || !slices.Equal(body.Landed, []string{"acme/shop#1", "acme/web#1"}) {
		t.Errorf("%s, and %d more", sent, len(told))
	}
}
