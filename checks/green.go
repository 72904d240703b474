// Package checks owns two things: whether a commit's CI is green, and what
// the App's own check run shows. Both are pure.
package checks

import (
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/text/names"
)

// Name is the name of the App's own check run.
const Name = "approvebot"

// Outcome is how one check stands.
type Outcome string

// The outcomes. Skipped covers GitHub's neutral too: no failure, but no evidence either.
const (
	Passed  Outcome = "passed"
	Skipped Outcome = "skipped"
	Running Outcome = "running"
	Failed  Outcome = "failed"
)

// OutcomeOf reads a check run's conclusion or a commit status's state, in either API's spelling.
// A word it does not know is a failure.
func OutcomeOf(word string) Outcome {
	switch strings.ToLower(word) {
	case "success":
		return Passed
	case "neutral", "skipped":
		return Skipped
	case "", "pending", "expected":
		return Running
	}
	return Failed
}

// Result is one attempt of a check run, or a commit status, which has no ID.
type Result struct {
	ID int64 `json:"id,omitempty"`
	// App is 0 for a private app, which GitHub does not name to others.
	App   int64 `json:"app,omitempty"`
	Suite int64 `json:"suite,omitempty"`
	// Workflow is empty when unknown. Attempts are then matched within their suite only.
	Workflow     string  `json:"workflow,omitempty"`
	Name         string  `json:"name"`
	Outcome      Outcome `json:"outcome"`
	SuiteRunning bool    `json:"suite_running,omitempty"`
	Required     bool    `json:"required,omitempty"`
	// These tell a further attempt from another job. Cancelled is one way to have failed.
	Cancelled   bool      `json:"-"`
	SuiteFailed bool      `json:"-"`
	StartedAt   time.Time `json:"-"`
	EndedAt     time.Time `json:"-"`
}

// IsCI is false for the App's own check, and for Renovate's statuses about itself, which can block and never pass a commit.
func (r Result) IsCI(ownApp int64) bool {
	if r.ID == 0 {
		return !strings.HasPrefix(r.Name, "renovate/")
	}
	return r.App != ownApp && (r.App != 0 || r.Name != Name)
}

// Requirement is a check that must report. App is 0 when any app may report it.
type Requirement struct {
	Name string
	App  int64
}

// Rules says what counts.
type Rules struct {
	OwnApp int64
	// Required checks must report and must not fail.
	Required []Requirement
	// Scanners must succeed: being skipped is not enough.
	Scanners []string
	// Ignore holds names or globs. It never hides a required check or a scanner.
	Ignore    []string
	AllowNone bool
}

// State is the judgement on a whole commit.
type State string

// The states. Absent means that nothing runs and nothing has succeeded.
const (
	Green   State = "green"
	Pending State = "pending"
	Absent  State = "absent"
	Red     State = "red"
)

// Judgement is a state and the checks that cause it.
type Judgement struct {
	State State
	Names []string
	// Unreported are the required checks among Names that have not started.
	Unreported []string
	// Counted holds the newest attempt of each check that counts.
	Counted []Result
}

// Judge decides whether a commit is green, from every page of its results.
// failures are runs seen failing earlier: GitHub hides one for a moment when it is run again.
func Judge(results, failures []Result, rules Rules) Judgement {
	counted := newestAttempts(slices.DeleteFunc(slices.Clone(results), rules.ignores))
	var failed, awaited []string
	succeeded := false
	for _, r := range counted {
		switch {
		case r.Outcome == Failed, r.Outcome == Skipped && slices.Contains(rules.Scanners, r.Name):
			failed = append(failed, r.Name)
		case r.Outcome == Running:
			awaited = append(awaited, r.Name)
		case r.Outcome == Passed && r.IsCI(rules.OwnApp):
			succeeded = true
		}
	}
	if len(awaited) == 0 {
		awaited = unfinishedSuites(results, rules)
	}
	for _, failure := range failures {
		if !rules.ignores(failure) && !slices.ContainsFunc(results, failure.answeredBy) {
			awaited = append(awaited, failure.Name)
		}
	}
	j := Judgement{State: Green, Unreported: rules.unreported(results), Counted: counted}
	awaited = append(awaited, j.Unreported...)
	switch {
	case len(failed) > 0:
		j.State, j.Names = Red, distinct(failed)
	case len(awaited) > 0:
		j.State, j.Names = Pending, distinct(awaited)
	case !succeeded && !rules.AllowNone:
		j.State = Absent
	}
	return j
}

func (rules Rules) ignores(r Result) bool {
	if r.ID != 0 && !r.IsCI(rules.OwnApp) {
		return true
	}
	required := r.Required || slices.Contains(rules.Scanners, r.Name) ||
		slices.ContainsFunc(rules.Required, func(need Requirement) bool { return need.Name == r.Name })
	return !required && (names.Contains(rules.Ignore, r.Name) || names.MatchAny(rules.Ignore, r.Name))
}

// unfinishedSuites finds suites whose visible runs are done while later jobs have yet to start.
func unfinishedSuites(results []Result, rules Rules) (awaited []string) {
	explained := map[int64]bool{}
	for _, r := range results {
		if r.Outcome == Running && rules.ignores(r) {
			explained[r.Suite] = true
		}
	}
	for _, r := range results {
		if r.SuiteRunning && !rules.ignores(r) && !explained[r.Suite] {
			awaited = append(awaited, "the jobs after "+r.Name)
			explained[r.Suite] = true
		}
	}
	return awaited
}

func (rules Rules) unreported(results []Result) (awaited []string) {
	needs := slices.Clone(rules.Required)
	for _, name := range rules.Scanners {
		needs = append(needs, Requirement{Name: name})
	}
	for _, need := range needs {
		reported := slices.ContainsFunc(results, func(r Result) bool {
			byApp := need.App == 0 || r.ID == 0 || r.App == need.App || r.App == 0 && r.Required
			return r.Name == need.Name && byApp && !rules.ignores(r)
		})
		if !reported && need.Name != Name {
			awaited = append(awaited, need.Name)
		}
	}
	return awaited
}

func distinct(all []string) []string {
	slices.Sort(all)
	return slices.Compact(all)
}
