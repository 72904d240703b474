package merge_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

var (
	patchBump = fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"}
	majorBump = fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"}
)

// start runs a server beside other tests, with one repository under a policy.
func start(t *testing.T, policy string, options ...harness.Option) (*harness.World, *fixtures.Repo) {
	t.Helper()
	return startOn(t, fixtures.Options{}, policy, options...)
}

func startOn(t *testing.T, github fixtures.Options, policy string, options ...harness.Option) (*harness.World, *fixtures.Repo) {
	t.Helper()
	t.Parallel()
	w := harness.New(t, github, options...)
	w.Start()
	return w, w.Repo("acme/shop", policy)
}

// TestMain lets the scenarios overlap, since they mostly wait for timers.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// bump is a patch bump that conflicts with no other.
func bump(i int) fixtures.Bump {
	return fixtures.Bump{Name: fmt.Sprint("package-", i), From: "1.0.0", To: "1.0.1"}
}

func green(repo *fixtures.Repo, b fixtures.Bump) *fixtures.PR {
	pr := repo.OpenBump(b)
	pr.PassCI()
	return pr
}

// approved opens a pull request whose CI still runs, and has it approved by button.
func approved(w *harness.World, repo *fixtures.Repo, b fixtures.Bump) *fixtures.PR {
	w.T.Helper()
	pr := repo.OpenBump(b)
	pr.StartCI()
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Waits(pr, "success", reason.CIPending)
	return pr
}

func mergeCalls(t *testing.T, pr *fixtures.PR, want int) {
	t.Helper()
	if calls := pr.History(fixtures.MergeCalled); len(calls) != want {
		t.Errorf("#%d got %d merge calls, want %d", pr.Number, len(calls), want)
	}
}

func writes(w *harness.World) (count int) {
	for _, request := range w.GitHub.Requests() {
		if request.Write && request.Route != fixtures.RouteToken {
			count++
		}
	}
	return count
}

func TestAGreenPatchBumpIsSquashedWithItsSHA(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	pr.StartCI()
	w.Waits(pr, "in_progress", reason.CIPending)
	pr.PassCI()
	w.Merges(pr)
	call := pr.History(fixtures.MergeCalled)[0]
	if call.SHA != pr.Head().SHA || call.Name != "squash" {
		t.Errorf("the merge call carried %q and method %q", call.SHA, call.Name)
	}
	if message := pr.MergeCommit().Message; !strings.Contains(message, "Approvebot-Rule: small-bumps") {
		t.Errorf("the commit does not name the rule:\n%s", message)
	}
	if w.Record(pr) != nil || pr.Check().State() != "success" {
		t.Errorf("an auto-approval left record %v and check %s", w.Record(pr), pr.Check().State())
	}
}

func TestAMajorBumpWaitsForAClickThatSurvivesARestart(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(majorBump)
	pr.StartCI()
	w.Asks(pr)
	for _, want := range []string{pr.Head().SHA, "small-bumps", "write role", "reason=no_rule"} {
		if summary := pr.Check().Summary; !strings.Contains(summary, want) {
			t.Errorf("the summary lacks %q:\n%s", want, summary)
		}
	}
	pr.Click("maintainer", "Approve")
	w.Waits(pr, "success", reason.CIPending)
	w.Restart()
	pr.PassCI()
	w.Merges(pr)
}

func TestABumpCostsSixRequestsWhateverItsCI(t *testing.T) {
	t.Parallel()
	type shape struct {
		jobs, workflows int
		protection      fixtures.Protection
		policy          string
		want            int
	}
	for name, s := range map[string]shape{
		"ten jobs":             {10, 1, fixtures.Protection{}, fixtures.QuickPolicy, 6},
		"fifty jobs":           {50, 1, fixtures.Protection{}, fixtures.QuickPolicy, 6},
		"ten workflows":        {10, 10, fixtures.Protection{}, fixtures.QuickPolicy, 6},
		"settling":             {10, 1, fixtures.Protection{}, fixtures.StarterPolicy + "merge: {settle: 2s}\n", 6},
		"the check is a gate":  {10, 1, fixtures.Protection{Checks: []string{"approvebot", "job-0"}}, fixtures.StarterPolicy, 6},
		"a review is required": {10, 1, fixtures.Protection{Reviews: 1}, fixtures.QuickPolicy, 7},
	} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, s.policy)
			repo.Protect("main", s.protection)
			w.GitHub.ResetRequests()
			// Dependabot's labels come while the first pass runs, and after it.
			labelled := make(chan *fixtures.PR, 1)
			w.GitHub.Before(fixtures.Match{Route: fixtures.RouteCompare}, func() { (<-labelled).Label(fixtures.Dependabot, "early"); w.GitHub.WaitForWebhooks() })
			pr := repo.OpenBump(patchBump)
			labelled <- pr
			w.Idle()
			pr.Label(fixtures.Dependabot, "late")
			jobs := make([]fixtures.Job, s.jobs)
			for i := range jobs {
				jobs[i] = fixtures.Job{Name: fmt.Sprint("job-", i), Workflow: fmt.Sprint("CI ", i%s.workflows)}
			}
			pr.Report(jobs...)
			for _, job := range jobs {
				w.Idle()
				job.Conclusion = "success"
				pr.Report(job)
			}
			w.Merges(pr)
			// One more reads the lock file, which was not seen before.
			if requests := w.GitHub.Requests(); len(requests) > s.want+1 {
				for _, request := range requests {
					t.Log(request.Route)
				}
				t.Errorf("it took %d requests, want at most %d", len(requests), s.want+1)
			}
		})
	}
}
