package doctor_test

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/cli/doctor"
	"github.com/approvebot/approvebot/internal/config"
)

const createRef = "POST /repos/{owner}/{repo}/git/refs"

// selfTest also checks what must hold however it goes: the default branch is as it was, and nothing stays open or behind.
func (p *patient) selfTest(ctx context.Context, patience time.Duration) (doctor.Report, string) {
	p.Helper()
	settings, err := config.Load(func(name string) string { return p.env[name] })
	if err != nil {
		p.Fatal(err)
	}
	var branches []string
	before := p.repo.Tip("main").SHA
	p.gh.Observe(func(e fixtures.Exchange) {
		if e.Route == createRef {
			branches = append(branches, regexp.MustCompile(doctor.BranchPrefix+`[\w-]+`).FindString(string(e.Body)))
		}
	})
	report := doctor.SelfTest(ctx, settings, "acme/shop", "v1", patience)
	var printed strings.Builder
	report.Print(&printed)
	if p.repo.Tip("main").SHA != before {
		p.Error("the default branch moved")
	}
	for _, branch := range branches {
		if p.repo.HasBranch(branch) != strings.Contains(printed.String(), "cannot delete the branch "+branch) {
			p.Errorf("the report is wrong about %s:\n%s", branch, &printed)
		}
	}
	return report, printed.String()
}

func TestTheSelfTestPassesOnAHealthyGitHubTwiceInARow(t *testing.T) {
	for name, change := range map[string]func(*patient){
		"as it comes": func(*patient) {},
		"lagging": func(p *patient) {
			p.gh.SetReadLag(50 * time.Millisecond)
			p.gh.SetQuirks(fixtures.Quirks{Mergeability: 150 * time.Millisecond})
		},
		"that only rebases": func(p *patient) { p.repo.Configure(fixtures.Settings{Methods: []string{"rebase"}}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := healthy(t)
			time.Sleep(50 * time.Millisecond) // so that lagging reads show the repository
			change(p)
			for number := 1; number <= 2; number++ {
				report, printed := p.selfTest(t.Context(), time.Minute)
				var ran []string
				for _, f := range report.Findings {
					ran = append(ran, f.Check)
				}
				want := []string{"settings", "repository", "pull request", "check run", "stale merge", "pinned merge", "webhook", "clean-up"}
				if pr := p.repo.PR(number); report.Problems+report.Warnings > 0 || !slices.Equal(ran, want) || !pr.Merged() || !strings.HasPrefix(pr.Base(), doctor.BranchPrefix) {
					t.Fatalf("got:\n%s", printed)
				}
			}
		})
	}
}

func TestTheSelfTestNamesWhatFailsAndStillCleansUp(t *testing.T) {
	fail := func(route string, fault fixtures.Fault) func(*patient) {
		return func(p *patient) { fault.Route = route; p.gh.Fail(fault) }
	}
	for want, fault := range map[string]func(*patient){
		"problem  pull request   cannot create the branch":                 func(p *patient) { p.gh.SetPermission("contents", "read") },
		"problem  pull request   cannot create the branch approvebot-self": fail(createRef, fixtures.Fault{After: true, Status: 502}),
		"problem  pull request   cannot open":                              func(p *patient) { p.gh.SetPermission("pull_requests", "read") },
		"problem  check run      cannot create":                            func(p *patient) { p.gh.SetPermission("checks", "read") },
		"problem  stale merge    a merge with a stale SHA should":          fail(fixtures.RouteMerge, fixtures.Fault{Status: 500}),
		"problem  stale merge    GitHub merged although": func(p *patient) {
			p.alter(func(r *http.Response) {
				if r.StatusCode == http.StatusConflict {
					r.StatusCode, r.Body = http.StatusOK, io.NopCloser(strings.NewReader(`{"merged": true}`))
					r.Header.Del("Content-Length")
				}
			})
		},
		"someone else has changed": func(p *patient) {
			p.gh.Before(fixtures.Match{Route: fixtures.RouteCreateCheck}, func() { p.repo.PR(1).Retarget("maintainer", "main") })
		},
		"webhook secret":                            func(p *patient) { p.answer.Store(401) },
		"has logged no delivery":                    func(p *patient) { p.gh.SetEvents("push") },
		"warning  webhook        the App sends no":  func(p *patient) { p.gh.SetWebhookURL() },
		"problem  clean-up       cannot delete the": fail("DELETE /repos/{owner}/{repo}/git/refs/{ref}", fixtures.Fault{Status: 422}),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := healthy(t)
			fault(p)
			if _, printed := p.selfTest(t.Context(), time.Second); !strings.Contains(printed, want) {
				t.Errorf("got:\n%s", printed)
			}
		})
	}
}

func TestAnInterruptedSelfTestCleansUp(t *testing.T) {
	p := healthy(t)
	ctx, interrupt := context.WithCancel(t.Context())
	p.gh.Before(fixtures.Match{Route: fixtures.RouteCreateCheck}, interrupt)
	if report, printed := p.selfTest(ctx, time.Minute); report.Problems != 1 || !strings.Contains(printed, "interrupted") || !strings.Contains(printed, "are deleted") {
		t.Errorf("got:\n%s", printed)
	}
}

func TestTheSelfTestsReportHoldsNoSecretThatAnErrorQuotes(t *testing.T) {
	p := healthy(t)
	secrets := []string{p.env["APPROVEBOT_WEBHOOK_SECRET"], p.env["APPROVEBOT_OWNER_TOKEN"], "ghs_" + strings.Repeat("a1B2", 9)}
	p.gh.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteCreateCheck}, Status: 400, Message: strings.Join(secrets, " and ")})
	_, printed := p.selfTest(t.Context(), time.Minute)
	if strings.Count(printed, "[redacted]") != len(secrets) || strings.Contains(printed, p.env["APPROVEBOT_PUBLIC_URL"]) {
		t.Errorf("got:\n%s", printed)
	}
}
