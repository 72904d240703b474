package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	replayDays   = 30
	shownChanges = 20
)

// checkProposedPolicy validates, tests and replays the head's policy. That policy governs nothing until it is merged.
func (p *pass) checkProposedPolicy(ctx context.Context) (*stored.PolicyCheck, error) {
	for _, path := range policy.Paths {
		source, err := p.github.File(ctx, path, p.Read.Pull.Head, policy.MaxSize)
		switch {
		case github.NotFound(err):
			continue
		case errors.Is(err, github.ErrTooLarge):
			return brokenProposal(path, policy.Errors{{Line: 1, Column: 1, Message: "the file is over 256 KB"}}), nil
		case err != nil:
			return nil, err
		}
		proposed, warnings, err := p.Policies.Proposed(p.DB.Reader(ctx), p.Repo.Name, source)
		if faults := (policy.Errors{}); errors.As(err, &faults) {
			return brokenProposal(path, faults), nil
		} else if err != nil {
			return nil, err
		}
		// The decisions of other repositories are not for this one's readers.
		recorded, err := state.Decisions(p.DB.Reader(ctx), p.Repo.Name, p.Now.Add(-replayDays*24*time.Hour))
		if err != nil {
			return nil, err
		}
		deskFor := func(repo string) desk.Desk { return p.Settings.Effective(repo, proposed).Desk }
		// The newest go first, in case there is no time for all.
		slices.SortStableFunc(recorded, func(a, b policy.Recorded) int { return b.At.Compare(a.At) })
		trial := trial{warnings: warnings, tests: proposed.RunTests(deskFor(p.Repo.Name)), recorded: len(recorded)}
		trial.changes, trial.replayed = policy.ReplayBounded(recorded, deskFor)
		return soundProposal(path, trial), nil
	}
	return &stored.PolicyCheck{Passed: true, Report: "**Policy**\n\nThis removes the repository's policy. The owner's or the server's then applies, if there is one."}, nil
}

func brokenProposal(path string, faults policy.Errors) *stored.PolicyCheck {
	check := new(stored.PolicyCheck)
	var lines []string
	for _, fault := range faults {
		message := scan.Redact(fault.Message)
		lines = append(lines, fmt.Sprintf("Line %d, column %d: %s", fault.Line, fault.Column, text.Markdown(message)))
		check.Annotations = append(check.Annotations, checks.Annotation{Path: path, Line: fault.Line, Message: message, Failure: true})
	}
	var body text.Paragraphs
	body.List("The proposed policy is not valid", lines)
	check.Report = body.String()
	return check
}

// trial is what came of trying a valid policy.
type trial struct {
	warnings           []*policy.Error
	tests              []policy.TestResult
	changes            []policy.Change
	recorded, replayed int
}

func soundProposal(path string, t trial) *stored.PolicyCheck {
	check, tests, changes := new(stored.PolicyCheck), t.tests, t.changes
	var warnings, failures, changed []string
	for _, warning := range t.warnings {
		message := scan.Redact(warning.Message)
		warnings = append(warnings, fmt.Sprintf("Line %d: %s", warning.Line, text.Markdown(message)))
		check.Annotations = append(check.Annotations, checks.Annotation{Path: path, Line: warning.Line, Message: message})
	}
	for _, test := range tests {
		if !test.Passed {
			message := scan.Redact(test.Name + ": " + test.Detail)
			failures = append(failures, text.Markdown(message))
			check.Annotations = append(check.Annotations, checks.Annotation{Path: path, Line: test.Line, Message: message, Failure: true})
		}
	}
	for _, change := range changes[:min(len(changes), shownChanges)] {
		line := fmt.Sprintf("%s: %s becomes %s", text.Code(change.Subject), change.Verdict.Lane, change.Now.Lane)
		if change.Now.Rule != "" {
			line += ", by rule " + text.Code(change.Now.Rule)
		}
		changed = append(changed, line)
	}
	if hidden := len(changes) - len(changed); hidden > 0 {
		changed = append(changed, fmt.Sprintf("and %d more, which `approvebot policy replay` lists", hidden))
	}
	var body text.Paragraphs
	body.Add("**The proposed policy is valid.** %d of its %d tests pass.", len(tests)-len(failures), len(tests))
	body.List("Warnings", warnings)
	body.List("Failing tests", failures)
	body.Add("**Replay:** it would change %d of the %d decisions in this repository in the last %d days.", len(changes), t.recorded, replayDays)
	if t.replayed < t.recorded {
		body.Add("Its rules are costly, so only the newest %d were replayed. `approvebot policy replay` does them all.", t.replayed)
	}
	body.List("Decisions that change", changed)
	check.Passed, check.Report = len(failures) == 0, body.String()
	return check
}
