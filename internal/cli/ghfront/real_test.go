package ghfront

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

var lodash = fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"}

func direct(t testing.TB, line string) outcome {
	var stdout, stderr bytes.Buffer
	gh := exec.Command(needGH(t), strings.Fields(line)...)
	gh.Stdout, gh.Stderr = &stdout, &stderr
	if err := gh.Run(); gh.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), gh.ProcessState.ExitCode()}
}

func TestAPullRequestIsFlattened(t *testing.T) {
	repo := shop(t)
	pr := repo.OpenBump(lodash)
	pr.Label("maintainer", "on hold")
	pr.FailCI("test")
	pr.StartCI("lint")
	pr.SetStatus("deploy", "pending")
	pr.SetStatus("licence", "error")
	t.Setenv("GH_FORCE_TTY", "80")
	t.Setenv("CLICOLOR_FORCE", "1")

	got := typed("pr view 1")
	got.has(t, 0, `"author":"dependabot[bot]"`, `"on hold"]`, `"headRefOid":"`+pr.Head().SHA, `"statusCheckRollup":[`+
		`{"name":"test","status":"COMPLETED","conclusion":"FAILURE"},{"name":"lint","status":"IN_PROGRESS","conclusion":""},`+
		`{"name":"deploy","status":"PENDING","conclusion":""},{"name":"licence","status":"COMPLETED","conclusion":"ERROR"}]`)
	if body := decode[map[string]any](t, got)["body"]; body != pr.Body() {
		t.Errorf("body = %q", body)
	}
}

func TestEmptyGateFieldsStay(t *testing.T) {
	pr := shop(t).OpenPR(fixtures.Pull{Body: "Why"})
	fields := `"state":"OPEN","isDraft":false,"author":"developer","labels":[],"baseRefName":"main","headRefOid":"` + pr.Head().SHA +
		`","mergeable":"MERGEABLE","mergeStateStatus":"CLEAN","reviewDecision":"","statusCheckRollup":[]`
	typed("-R acme/shop pr view "+pr.Branch()).has(t, 0, fields, `"body":"Why"`)
	typed("pr checks 1").has(t, 1, fields, "no checks reported")
	list := typed("pr ls")
	if list.has(t, 0, fields); strings.Contains(list.stdout, "body") {
		t.Errorf("a list has a body: %s", list.stdout)
	}
}

func TestListsKeepEveryRowThatTheFiltersMatch(t *testing.T) {
	repo := shop(t)
	repo.OpenBump(lodash)
	repo.OpenPR(fixtures.Pull{Title: "Faster checkout", Labels: []string{"--json"}, Draft: true})
	repo.OpenPR(fixtures.Pull{}).Merge("maintainer")
	repo.OpenIssue("reader", "Crash", "Steps").Assign("developer")
	repo.OpenIssue(fixtures.Renovate, "Dashboard", "Updates").Label("maintainer", "bug")
	repo.OpenIssue("reader", "Old", "").Close("maintainer")
	for line, want := range map[string][]int{
		"pr list": {2, 1}, "pr list -sall -L2": {3, 2}, "pr list --state=merged": {3}, "pr list -B release": {},
		"pr list -dl --json": {2}, "pr list --app dependabot": {1}, "pr list -S checkout": {2},
		"issue ls": {5, 4}, "issue list -s closed": {6}, "issue list -l bug": {5}, "issue list -a developer": {4}, "issue list -A reader -s all": {6, 4},
	} {
		got := []int{}
		for _, row := range decode[[]struct{ Number int }](t, typed(line)) {
			got = append(got, row.Number)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
	typed("issue list").has(t, 0, `"author":"renovate[bot]","labels":["bug"],"assignees":[],"updatedAt"`)
	typed("issue view 4").has(t, 0, `"state":"OPEN","author":"reader","labels":[],"assignees":["developer"]`, `"body":"Steps"`)
}

func TestNoCheckOrJobIsLostPastGitHubsPage(t *testing.T) {
	pr := shop(t).OpenPR(fixtures.Pull{})
	for i := range 120 {
		pr.PassCI(fmt.Sprint("shard ", i))
	}
	pr.Report(fixtures.Job{Name: "last", Conclusion: "failure", Steps: steps("failure")})
	for line, status := range map[string]int{"pr view 1": 0, "pr list": 0, "pr checks 1": 1} {
		got := typed(line)
		if got.has(t, status, `{"name":"last","status":"COMPLETED","conclusion":"FAILURE"`); strings.Count(got.stdout, `"name"`) != 121 {
			t.Errorf("%s has %d checks", line, strings.Count(got.stdout, `"name"`))
		}
	}
	got := typed(fmt.Sprint("run view ", pr.Head().RunID("CI")))
	if jobs := decode[runView](t, got).Jobs; len(jobs) != 121 || jobs[120].ID == 0 || !slices.Equal(jobs[120].FailedSteps, []string{"Step 1"}) {
		t.Errorf("run view has %d jobs: %+v", len(jobs), got)
	}
}

func TestChecksExitAsGhDoes(t *testing.T) {
	repo := shop(t)
	repo.Protect("main", fixtures.Protection{Checks: []string{"test"}})
	pr := repo.OpenPR(fixtures.Pull{})
	pr.StartCI("test")
	pending := direct(t, "pr checks 1").status // 8 in a new gh, 1 in an old one
	if pending == 0 {
		t.Fatal("gh passed a pending check")
	}
	typed("pr checks 1").has(t, pending, `"IN_PROGRESS"`, `"bucket":"pending"`)
	pr.PassCI("test")
	typed("pr checks 1").has(t, 0, `"SUCCESS"`)
	pr.FailCI("test docs")
	typed("pr checks 1").has(t, 1, `"FAILURE"`, `"bucket":"fail"`)
	typed("pr checks --required 1").has(t, 0, `"statusCheckRollup":[{"name":"test","status":"COMPLETED","conclusion":"SUCCESS","bucket":"pass","workflow":"CI","link":"http`)
	if got := typed("pr checks --required 1"); strings.Contains(got.stdout, "test docs") {
		t.Errorf("a check that is not required is listed: %s", got.stdout)
	}
}

func TestARunShowsItsFailedSteps(t *testing.T) {
	pr := shop(t).OpenPR(fixtures.Pull{})
	pr.Report(fixtures.Job{Name: "lint", Conclusion: "success", Steps: steps("success")},
		fixtures.Job{Name: "test", Conclusion: "failure", Steps: steps("success", "failure", "skipped")})
	view := fmt.Sprint("run view ", pr.Head().RunID("CI"))
	got := typed(view)
	got.has(t, 0, `"workflowName":"CI"`, `"conclusion":"success","failedSteps":[]}`, `"conclusion":"failure","failedSteps":["Step 2"]}`)
	typed(view+" -v --exit-status").has(t, 1, `{"name":"Step 3","status":"completed","conclusion":"skipped"}`)

	lint := decode[runView](t, got).Jobs[0].ID
	one := typed(fmt.Sprint("run view --exit-status -j", lint))
	if one.has(t, 0, `"lint"`); len(decode[runView](t, one).Jobs) != 1 {
		t.Errorf("--job gave %s", one.stdout)
	}
}

func TestAJobThatWasRunAgainKeepsItsOwnOutcome(t *testing.T) {
	pr := shop(t).OpenPR(fixtures.Pull{})
	pr.Report(fixtures.Job{Name: "test", Conclusion: "failure", Steps: steps("failure")})
	first := decode[runView](t, typed(fmt.Sprint("run view ", pr.Head().RunID("CI")))).Jobs[0].ID
	pr.Head().Rerun(fixtures.Job{Name: "test"})
	pr.Report(fixtures.Job{Name: "test", Conclusion: "success", Steps: steps("success")})
	typed(fmt.Sprint("run view --exit-status -j", first)).has(t, 1, fmt.Sprintf(`"jobs":[{"databaseId":%d,`, first), `"failedSteps":["Step 1"]}]`)
}

func steps(conclusions ...string) (all []fixtures.Step) {
	for i, conclusion := range conclusions {
		all = append(all, fixtures.Step{Name: fmt.Sprint("Step ", i+1), Conclusion: conclusion})
	}
	return all
}

func TestErrorsAndOwnFormatsAreGhsOwn(t *testing.T) {
	shop(t).OpenBump(lodash).FailCI()
	for line, status := range map[string]int{
		"pr view 1 --json author,labels": 0, "pr list --json=number -q.[].number": 0, "pr checks 1 --full": 1,
		"pr checks 9": 1, "run view 9": 1, "pr list -q .": 1,
	} {
		got, want := typed(line), direct(t, strings.TrimSuffix(line, " --full"))
		if got != want || got.status != status {
			t.Errorf("%s:\ngot  %+v\nwant %+v", line, got, want)
		}
	}
}

func TestAWriteGoesThroughTheGate(t *testing.T) {
	gh := needGH(t)
	w := harness.Start(t, harness.Config(fmt.Sprintf(`agents:
  - {name: triager, token_hash: %q, person: maintainer, mode: issues, repositories: [acme/shop]}
  - {name: reader, token_hash: %q, person: maintainer, repositories: [acme/shop]}
`, config.HashToken("triager"), config.HashToken("reader"))))
	issue := w.Repo("acme/shop", fixtures.ManualPolicy).OpenIssue("reader", "Crash", "")
	other := w.Repo("acme/vault", fixtures.ManualPolicy).OpenIssue("reader", "Crash", "")
	pointGH(t, w.GitHub)
	t.Setenv("APPROVEBOT_URL", w.URL)
	t.Setenv("PATH", strings.Join([]string{filepath.Dir(script(t, "gh", `exit 99 # approvebot`)), filepath.Dir(gh), os.Getenv("PATH")}, ":"))

	t.Setenv("APPROVEBOT_AGENT_TOKEN", "reader")
	typed("issue close 1").has(t, 77, "reason=")
	typed("issue close --help").has(t, 0, "--comment")
	t.Setenv("APPROVEBOT_AGENT_TOKEN", "triager")
	typed("--full pr merge 1").has(t, 77, "reason=")
	t.Setenv("GH_REPO", "acme/vault")
	typed("issue close 1").has(t, 77, "acme/vault")
	// In the checkout of a fork, gh acts on upstream.
	t.Setenv("GH_REPO", "")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Chdir(t.TempDir())
	w.Must(exec.Command("sh", "-c", "git init -q && git remote add origin http://github.localhost/acme/shop && git remote add upstream http://github.localhost/acme/vault").Run())
	typed("issue view 1").has(t, 0, "acme/vault/issues/1")
	typed("issue close 1").has(t, 77, "acme/vault")
	if !issue.IsOpen() || !other.IsOpen() {
		t.Fatal("a denied command ran")
	}
	w.Must(exec.Command("git", "config", "remote.origin.gh-resolved", "base").Run())
	typed("issue close 1").has(t, 0, "Closed issue")
	if issue.IsOpen() {
		t.Error("the issue is still open")
	}
	if rows := fmt.Sprint(w.Audit(store.AuditFilter{})); !strings.Contains(rows, "triager") {
		t.Errorf("the audit lacks the agent: %s", rows)
	}

	w.Stop()
	typed("issue reopen 1").has(t, 69, "reason=unavailable")
	typed("issue view 1").has(t, 0, `"state":"CLOSED"`)
}

// BenchmarkBytes gives the table in docs/gh.md.
func BenchmarkBytes(b *testing.B) {
	repo := shop(b)
	var pr *fixtures.PR
	for range 10 {
		pr = repo.OpenPR(fixtures.Pull{Body: strings.Repeat("What changed, and why. ", 87), Labels: strings.Fields("api backend bug needs-review security size/L")})
		for i := range 40 {
			job := fixtures.Job{Name: fmt.Sprintf("test (shard %d)", i+1), Conclusion: "success", Steps: steps(slices.Repeat([]string{"success"}, 12)...)}
			if i < 2 {
				job.Conclusion, job.Steps[11].Conclusion = "failure", "failure"
			}
			pr.Report(job)
		}
		for i := range 5 {
			pr.SetStatus(fmt.Sprint("external/check-", i+1), "success")
		}
	}
	runID := fmt.Sprint(pr.Head().RunID("CI"))
	for _, c := range [][3]string{{"pr view", "pr view", "10"}, {"pr checks", "pr view", "10"}, {"pr list", "pr list", ""}, {"run view", "run view", runID}} {
		b.Run(c[0], func(b *testing.B) {
			fields := slices.DeleteFunc(slices.Clone(reads[c[0]].fields), func(field string) bool { return slices.Contains(newerFields, field) })
			raw := direct(b, c[1]+" "+c[2]+" --json "+strings.Join(fields, ","))
			var got outcome
			for b.Loop() {
				got = typed(c[0] + " " + c[2])
			}
			decode[any](b, raw)
			decode[any](b, got)
			b.ReportMetric(float64(len(raw.stdout)), "gh-bytes")
			b.ReportMetric(float64(len(got.stdout)), "compact-bytes")
			if c[0] == "pr checks" || c[0] == "pr list" {
				b.ReportMetric(float64(len(direct(b, c[0]+" "+c[2]).stdout)), "text-bytes")
			}
		})
	}
}
