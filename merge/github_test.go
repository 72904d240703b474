package merge_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

var onMerge = fixtures.Match{Route: fixtures.RouteMerge}

func greens(repo *fixtures.Repo, count int) (prs []*fixtures.PR) {
	for i := range count {
		prs = append(prs, green(repo, bump(i)))
	}
	return prs
}

func TestSiblingsMergeOneAtATime(t *testing.T) {
	t.Parallel()
	for name, moods := range map[string]fixtures.Settings{
		"base modified": {BaseModified: 100 * time.Millisecond}, "mergeable unknown": {Unknown: 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			repo.Configure(moods)
			inFlight := make(chan struct{}, 1)
			w.GitHub.Fail(fixtures.Fault{Match: onMerge, Do: func(fixtures.Request) {
				select {
				case inFlight <- struct{}{}:
					time.Sleep(20 * time.Millisecond)
					<-inFlight
				default:
					t.Error("two merges into one base were in flight")
				}
			}})
			w.Merges(greens(repo, 10)...)
		})
	}
}

func TestAMergeThatLandedIsNotSentAgain(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, LeaveOpen: true, Times: 1})
	pr := green(repo, patchBump)
	w.Idle()
	w.Restart()
	w.Eventually("the check to tell", func() bool { return pr.Check().State() == "success" })
	contains(t, pr.Check().Summary, "reason=merged_but_open")
	pr.Label("maintainer", "anything")
	w.Sweep()
	mergeCalls(t, pr, 1)
}

func TestALostAnswerIsSettledEitherWay(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fixtures.Fault{
		"502 before": {Status: 502}, "502 after": {Status: 502, After: true}, "cut after": {Drop: true, After: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			pr := approved(w, repo, majorBump)
			fault.Match, fault.Times = onMerge, 1
			w.GitHub.Fail(fault)
			pr.PassCI()
			w.Merges(pr)
			w.Eventually("the record to be executed", func() bool { return w.Record(pr).State == desk.Executed })
		})
	}
}

func TestAnOutcomeThatCannotBeToldWaitsForAPerson(t *testing.T) {
	w, repo := start(t, fixtures.StarterPolicy+"merge: {settle: 0s, method: rebase}\n")
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, LeaveOpen: true, Times: 1})
	pr := green(repo, patchBump)
	w.Eventually("a person to be asked", func() bool { return pr.Check().State() == "action_required" })
	record := w.Record(pr)
	contains(t, pr.Check().Summary, "reason=outcome_uncertain", record.ID)
	_, err := w.Server.Inbox.Settle(t.Context(), owner, record.ID, true, "")
	w.Must(err)
	w.Idle()
	contains(t, pr.Check().Summary, "reason=merged_but_open")
	mergeCalls(t, pr, 1)
}

func TestARefusedPullRequestIsParked(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	refusal := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteMerge, Path: "/pulls/1/"}, Status: 405, Message: "Repository rule violations found"})
	prs := greens(repo, 5)
	w.Merges(prs[1:]...)
	contains(t, w.Waits(prs[0], "failure", reason.MergeRefused).Summary, "Repository rule violations found", "merge it by hand")
	if w.Sweep(); refusal.Hits() != 1 {
		t.Errorf("it was tried %d times", refusal.Hits())
	}
	refusal.Clear()
	prs[0].Click("reader", "Try again")
	w.Waits(prs[0], "failure", reason.RoleTooLow)
	prs[0].Click("maintainer", "Try again")
	w.Merges(prs[0])
}

func TestASweepMakesUpForAnOutage(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Env("SWEEP_INTERVAL", "1s"))
	w.GitHub.SetLimits(fixtures.Limits{})
	known, held := repo.OpenBump(patchBump), repo.OpenBump(bump(9))
	held.Label("maintainer", "hold")
	held.PassCI()
	known.StartCI()
	w.Waits(held, "failure", reason.Held)
	w.GitHub.SetWebhooks(fixtures.Webhooks{Off: true})
	outage := w.GitHub.Fail(fixtures.Fault{Status: http.StatusServiceUnavailable})
	known.PassCI()
	held.Unlabel("maintainer", "hold")
	unknown := greens(repo, 3)
	unknown = append(unknown, green(w.Repo("other/new", fixtures.QuickPolicy), patchBump))
	w.Eventually("sweeps to fail", func() bool { return outage.Hits() >= 4 })
	outage.Clear()
	w.Merges(append(unknown, known, held)...)
}

var actionsBump = fixtures.Bump{Name: "actions/checkout", From: "4.1.0", To: "4.1.1", Ecosystem: "github-actions"}

func TestAMissingPermissionIsNamedAndNotRetried(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.SetPermission("workflows", "")
	pr := green(repo, actionsBump)
	contains(t, w.Waits(pr, "failure", reason.MissingAccess).Summary, "workflows: write")
	pr.Label("maintainer", "anything")
	w.Merges(green(repo, patchBump))
	w.Sweep()
	mergeCalls(t, pr, 1)
	w.GitHub.SetPermission("workflows", "write")
	w.GitHub.Send("installation", fmt.Appendf(nil, `{"action":"new_permissions_accepted","installation":{"id":%d,"account":{"login":"acme"}}}`, repo.Installation().ID()))
	w.Merges(pr)
}

func TestAFinalRefusalFailsAnApproval(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Protect("main", fixtures.Protection{Restricted: true})
	pr := approved(w, repo, majorBump)
	pr.PassCI()
	if w.Waits(pr, "failure", reason.MissingAccess); w.Record(pr).State != desk.Failed {
		t.Fatalf("the record is %s", w.Record(pr).State)
	}
	repo.Protect("main")
	pr.Click("maintainer", "Ask again")
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestIrrelevantEventsCauseNoWrite(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := green(repo, majorBump)
	w.Asks(pr)
	w.GitHub.ResetRequests()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Senders: 8})
	for i := range 250 {
		pr.Label("maintainer", "noise")
		pr.Unlabel("maintainer", "noise")
		pr.Review("reviewer", fixtures.Commented)
		repo.Tip("main").SetStatus(fmt.Sprint("deploy-", i%5), "success")
	}
	if w.Sweep(); writes(w) != 0 {
		t.Errorf("there were %d writes", writes(w))
	}
}

func TestEventsCoalesce(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+"pull_requests: {manage: all}\n")
	bystander := repo.OpenPR(fixtures.Pull{})
	var stack []*fixtures.PR
	for base := "main"; len(stack) < 25; base = stack[len(stack)-1].Branch() {
		stack = append(stack, repo.OpenPR(fixtures.Pull{Base: base}))
	}
	w.Asks(stack[24])
	w.GitHub.ResetRequests()
	w.GitHub.SetWebhooks(fixtures.Webhooks{Senders: 1})
	touched := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: fmt.Sprintf(`"number":%d}`, bystander.Number)}})
	before := len(w.GitHub.Deliveries())
	var jobs []string
	for i := range 16 {
		jobs = append(jobs, fmt.Sprint("job-", i))
	}
	for _, pr := range stack {
		pr.PassCI(jobs...)
	}
	w.Idle()
	events, requests := len(w.GitHub.Deliveries())-before, len(w.GitHub.Requests())
	if events < 800 || requests > 2*len(stack) || touched.Hits() > 0 {
		t.Errorf("%d events caused %d requests, %d of them for another head", events, requests, touched.Hits())
	}
}

func TestASecondaryLimitPausesAndLosesNothing(t *testing.T) {
	t.Parallel()
	retryAfter := http.Header{"Retry-After": {"1"}}
	const secondary = "You have exceeded a secondary rate limit."
	for name, c := range map[string]struct {
		bumps int
		fault fixtures.Fault
	}{
		"403":     {100, fixtures.Fault{Match: onMerge, Status: 403, Message: secondary, Header: retryAfter}},
		"429":     {5, fixtures.Fault{Match: onMerge, Status: 429, Message: secondary, Header: retryAfter}},
		"GraphQL": {5, fixtures.Fault{Match: fixtures.Match{Body: "query PullRequest"}, GraphQLError: "RATE_LIMITED", Message: "API rate limit exceeded", Header: retryAfter}},
	} {
		t.Run(name, func(t *testing.T) {
			w, repo := start(t, fixtures.QuickPolicy)
			c.fault.Times = 1
			w.GitHub.Fail(c.fault)
			w.Merges(greens(repo, c.bumps)...)
			requests := w.GitHub.Requests()
			limited := slices.IndexFunc(requests, func(r fixtures.Request) bool { return r.Faulted })
			if pause := requests[limited+1].Time.Sub(requests[limited].Time); pause < time.Second {
				t.Errorf("the next request came %s after Retry-After: 1", pause)
			}
		})
	}
}

func TestThePrimaryLimitIsNeverHit(t *testing.T) {
	w, repo := startOn(t, fixtures.Options{Limits: &fixtures.Limits{REST: 30, GraphQL: 30, Window: 2 * time.Second}}, fixtures.QuickPolicy)
	w.Merges(greens(repo, 20)...)
	if slices.ContainsFunc(w.GitHub.Requests(), func(r fixtures.Request) bool { return r.Limited }) {
		t.Error("a request was refused")
	}
}

func TestTheContentBudgetHoldsOverARestartAndSaysSo(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy, harness.Env("CONTENT_PER_HOUR", "2"))
	w.Merges(greens(repo, 2)...)
	w.Restart()
	pr := green(repo, patchBump)
	w.Idle()
	_, explained := w.Call(harness.OwnerToken, http.MethodGet, fmt.Sprintf("/api/explain/acme/shop/%d", pr.Number), "")
	if contains(t, explained, string(reason.RateLimited)); pr.Merged() || len(pr.Head().Checks()) > 0 {
		t.Errorf("merged is %t, after %d check runs", pr.Merged(), len(pr.Head().Checks()))
	}
}

func TestARefusedTokenIsReplaced(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.Before(fixtures.Match{Route: fixtures.RouteCompare}, w.GitHub.RevokeTokens)
	w.Merges(green(repo, patchBump))
}

func TestInstallationsAndRepositoriesComeAndGo(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	renamed := approved(w, repo, majorBump)
	repo.Rename("acme/store")
	renamed.PassCI()
	w.Merges(renamed)

	moved := repo.OpenBump(patchBump)
	w.Idle()
	repo.Rename("other/store")
	moved.PassCI()
	w.Merges(moved)

	repo.Installation().Suspend()
	w.Idle()
	w.GitHub.ResetRequests()
	suspended := green(repo, bump(1))
	if w.Sweep(); w.GitHub.Count(fixtures.Match{Installation: repo.Installation().ID()}) != 0 {
		t.Error("a suspended installation was called")
	}
	repo.Installation().Unsuspend()
	w.Merges(suspended)

	for name, leave := range map[string]func(*fixtures.Repo){
		"archived": func(r *fixtures.Repo) { r.SetArchived(true) },
		"removed":  func(r *fixtures.Repo) { r.Installation().Remove(r) },
		"deleted":  func(r *fixtures.Repo) { r.Installation().Delete() },
	} {
		gone := w.Repo(name+"/shop", fixtures.QuickPolicy)
		pr := green(gone, majorBump)
		w.Asks(pr)
		leave(gone)
		if w.Idle(); w.Record(pr).State != desk.Superseded {
			t.Errorf("%s: the record is still %s", name, w.Record(pr).State)
		}
	}
}

func TestAnIdleSweepReadsNoPullRequest(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	waiting, running, human := green(repo, majorBump), repo.OpenBump(patchBump), repo.OpenPR(fixtures.Pull{})
	w.Asks(waiting)
	running.StartCI()
	human.EditBody("developer", "More words.")
	human.Label("developer", "docs")
	human.Review("reviewer", fixtures.Approved)
	human.PassCI()
	w.Idle()
	reads := w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Body: "query PullRequest"}})
	w.Sweep()
	if w.Sweep(); reads.Hits() != 0 {
		t.Errorf("%d pull requests were read", reads.Hits())
	}
}

func TestAMergeThatLandedOnANewBaseIsNotSentAgain(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Branch("dev")
	pr := repo.OpenBump(patchBump)
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, LeaveOpen: true, Times: 1, Do: func(fixtures.Request) { pr.Retarget("developer", "dev") }})
	pr.PassCI()
	w.Eventually("the check to tell", func() bool { return strings.Contains(pr.Check().Summary, "reason=merged_but_open") })
	mergeCalls(t, pr, 1)
}

func TestAnUnansweredMergeIsGivenGitHubsFullTime(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	w.GitHub.Fail(fixtures.Fault{Match: onMerge, Drop: true, Times: 1})
	w.Merges(green(repo, patchBump))
	calls := slices.DeleteFunc(w.GitHub.Requests(), func(r fixtures.Request) bool { return r.Route != fixtures.RouteMerge })
	if gap := calls[1].Time.Sub(calls[0].Time); gap < 10*time.Second {
		t.Errorf("the second call came after %s, while the first could still land", gap)
	}
}
