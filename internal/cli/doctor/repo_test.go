package doctor_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/cli/doctor"
)

func withAPull(t *testing.T) *patient {
	p := healthy(t)
	p.only = "acme/shop"
	p.repo.OpenPR(fixtures.Pull{}).PassCI()
	return p
}

// addErrors puts errors beside the data of each answer that holds a text.
func (p *patient) addErrors(holds, errors string) {
	p.alter(func(r *http.Response) {
		body, _ := io.ReadAll(r.Body)
		answer := string(body)
		if strings.Contains(answer, holds) {
			var listed bool
			if _, _, listed = strings.Cut(answer, `"errors":[`); listed {
				answer = strings.Replace(answer, `"errors":[`, `"errors":[`+errors+`,`, 1)
			} else {
				answer = `{"errors":[` + errors + `],` + answer[1:]
			}
		}
		r.Body = io.NopCloser(strings.NewReader(answer))
		r.Header.Del("Content-Length")
	})
}

func TestAHealthyRepositoryPassesEveryReadAndIsNotWrittenTo(t *testing.T) {
	p := withAPull(t)
	p.gh.Repo("acme/broken").SetPolicy("dryrun: true\n")
	p.gh.Repo("other/site")
	report, printed := p.examine()
	if report.Problems > 0 || report.Warnings > 1 || !strings.Contains(printed, "#1 as the server reads it") || !strings.Contains(printed, "enabled in 1 of 1 ") {
		t.Errorf("got:\n%s", printed)
	}
	for _, request := range p.gh.Requests() {
		if request.Write && request.Route != fixtures.RouteToken {
			t.Errorf("wrote %s", request.Path)
		}
	}
}

func TestEachFieldThatFailsIsNamedOnce(t *testing.T) {
	p := withAPull(t)
	p.repo.OpenPR(fixtures.Pull{})
	p.addErrors("mergeStateStatus", `
		{"type":"FORBIDDEN","message":"Not for you","path":["repository","pullRequest","baseRef","refUpdateRule"]},
		{"message":"Field 'isMergeQueueEnabled' doesn't exist on type 'PullRequest'"},
		{"type":"INTERNAL","message":"Oops","path":["repository","pullRequest","commits","nodes",0,"commit","signature"]},
		{"type":"INTERNAL","message":"Oops","path":["repository","pullRequest","commits","nodes",1,"commit","signature"]}`)
	report, printed := p.examine()
	for _, field := range []string{"baseRef.refUpdateRule fails: FORBIDDEN Not for you", "'isMergeQueueEnabled'", "commits.nodes.commit.signature"} {
		if strings.Count(printed, field) != 1 || report.Problems != 3 {
			t.Errorf("want three problems, and %s once:\n%s", field, printed)
		}
	}
}

func TestWhatKeepsARepositoryFromBeingReadIsNamed(t *testing.T) {
	for _, c := range []struct {
		status      doctor.Status
		check, text string
		fault       func(*patient)
	}{
		{doctor.Problem, "repository", "acme/nothing does not exist", func(p *patient) { p.only = "acme/nothing" }},
		{doctor.Problem, "repository", "archived", func(p *patient) { p.repo.SetArchived(true) }},
		{doctor.OK, "repository", "acme/shop", func(p *patient) { p.only = "ACME/Shop" }},
		{doctor.Warning, "read", "has no pull request", func(p *patient) { p.only = p.gh.Repo("acme/new").FullName() }},
		{doctor.Warning, "read", "workflowRun", func(p *patient) { p.gh.SetPermission("actions", "") }},
		{doctor.Problem, "read", "502", func(p *patient) {
			p.gh.Fail(fixtures.Fault{Match: fixtures.Match{Body: "mergeStateStatus"}, Status: 502})
		}},
		{doctor.Problem, "read", "protected.refUpdateRule fails", func(p *patient) {
			p.addErrors(`"protected"`, `{"type":"FORBIDDEN","message":"No","path":["r0","protected","refUpdateRule"]}`)
		}},
		{doctor.Problem, "read", "the diff of #1", func(p *patient) {
			p.gh.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteCompare}, Status: 500})
		}},
	} {
		t.Run(c.text, func(t *testing.T) {
			p := withAPull(t)
			c.fault(p)
			p.expect(c.status, c.check, c.text)
		})
	}
}

func TestReleaseServicesAreAskedOnlyWhenAPolicyUsesThem(t *testing.T) {
	p, services := healthy(t), upstream.New()
	defer services.Close()
	for name, value := range services.Env() {
		p.env[name] = value
	}
	if _, printed := p.examine(); len(services.OSV.Requests())+len(services.DepsDev.Requests()) > 0 {
		t.Fatalf("a service was asked:\n%s", printed)
	}
	p.repo.SetPolicy("tool_approval: {enabled: true}\nreleases: {advisories: true}\n")
	if p.expect(doctor.OK, "OSV", "answers"); len(services.DepsDev.Requests()) > 0 {
		t.Error("deps.dev was asked without min_age")
	}
	services.OSV.Break(upstream.Fault{Status: 503})
	p.expect(doctor.Problem, "OSV", "503")

	p.repo.SetPolicy("tool_approval: {enabled: true}\nreleases: {min_age: 1h}\n")
	p.expect(doctor.Warning, "deps.dev", "does not know")
	services.Publish(upstream.NPM("lodash", "4.17.21"), time.Now())
	p.expect(doctor.OK, "deps.dev", "answers")
	services.DepsDev.Break(upstream.Fault{Status: 503})
	p.expect(doctor.Warning, "deps.dev", "503")
}
