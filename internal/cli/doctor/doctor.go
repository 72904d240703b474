// Package doctor examines a deployment, from its settings to each repository's
// policy, and gives a remedy for what it finds. Only its self-test changes anything.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
)

// Status is how a check came out.
type Status string

// A Problem stops the main job, or hides whether it works. A Warning may be intended.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
)

// Finding is one result of a check. Remedy is set unless the status is OK.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is all that was found.
type Report struct {
	Findings []Finding `json:"findings"`
	Problems int       `json:"problems"`
	Warnings int       `json:"warnings"`
}

// check adds the findings of one name to a report.
type check struct {
	report *Report
	name   string
}

func (c check) add(status Status, detail, remedy string) {
	c.report.Findings = append(c.report.Findings, Finding{c.name, status, text.Plain(detail), text.Plain(remedy)})
	switch status {
	case Problem:
		c.report.Problems++
	case Warning:
		c.report.Warnings++
	}
}

func (c check) ok(format string, args ...any) { c.add(OK, fmt.Sprintf(format, args...), "") }

func (c check) unreadable(what string, err error) {
	c.add(Problem, fmt.Sprintf("cannot read %s: %v", what, err), "Run doctor again; if this stays, see whether GitHub reports an incident.")
}

// addLine adds a message of the form "what is wrong; what to do".
func (c check) addLine(status Status, line, otherwise string) {
	detail, remedy, found := strings.Cut(line, "; ")
	if !found || remedy == "" {
		remedy = otherwise
	}
	c.add(status, detail, strings.ToUpper(remedy[:1])+strings.TrimSuffix(remedy[1:], ".")+".")
}

const correctIt = "correct the setting, as docs/setup.md describes"

// Run examines the deployment that this process's environment and folder describe.
// If repo names a repository, it tries the server's reads there, and leaves out the others.
func Run(ctx context.Context, repo string) (r Report) {
	c := check{&r, "settings"}
	getenv, err := config.Environment()
	if err != nil {
		c.addLine(Problem, err.Error(), correctIt)
		return r
	}
	for _, stray := range config.Strays() {
		c.addLine(Warning, stray, correctIt)
	}
	return r.examine(ctx, getenv, repo)
}

// Examine runs every check that the ones before it leave possible.
func Examine(ctx context.Context, getenv func(string) string, repo string) Report {
	return new(Report).examine(ctx, getenv, repo)
}

func (r *Report) examine(ctx context.Context, getenv func(string) string, repo string) Report {
	settings, err := config.Load(getenv)
	if c := (check{r, "settings"}); err != nil {
		c.addLine(Problem, err.Error(), correctIt)
	} else {
		c.ok("level %d, on %s", settings.Level, settings.GitHubURL)
		for _, warning := range settings.Warnings {
			c.addLine(Warning, warning, "set the variable, as docs/setup.md describes")
		}
		e := newExam(r, settings)
		e.only = repo
		e.signIn()
		e.app(ctx)
	}
	if location, err := config.Database(getenv); err == nil {
		database(ctx, check{r, "database"}, location)
	}
	return *r
}

// exam is the checks that ask GitHub.
type exam struct {
	report   *Report
	settings config.Settings
	github   *github.Client
	// only names the one repository to look at, if any.
	only string
	// usesAge and usesAdvisories say whether any policy has releases looked up.
	usesAge, usesAdvisories bool
}

func newExam(r *Report, settings config.Settings) *exam {
	return &exam{report: r, settings: settings, github: github.New(settings, ratelimit.New(ratelimit.Config{}))}
}

func (e *exam) check(name string) check { return check{e.report, name} }

// Print writes the report for a terminal.
func (r Report) Print(out io.Writer) {
	for _, f := range r.Findings {
		fmt.Fprintf(out, "%-8s %-14s %s\n", f.Status, f.Check, f.Detail)
		if f.Remedy != "" {
			fmt.Fprintf(out, "%23s %s\n", "->", f.Remedy)
		}
	}
	fmt.Fprintf(out, "\n%s, %s\n", count(r.Problems, "problem"), count(r.Warnings, "warning"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun = strings.Replace(noun+"s", "rys", "ries", 1)
	}
	return fmt.Sprintf("%d %s", n, noun)
}
