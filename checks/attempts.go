package checks

import (
	"slices"
	"strings"
)

// newestAttempts leaves out each run that a later one stands in for.
func newestAttempts(results []Result) (newest []Result) {
	type identity struct {
		app, suite     int64
		workflow, name string
	}
	identify := func(r Result) identity {
		if r.Workflow == "" {
			return identity{app: r.App, suite: r.Suite, name: r.Name}
		}
		return identity{app: r.App, workflow: r.Workflow, name: r.Name}
	}
	attempts := map[identity][]Result{}
	for _, r := range results {
		attempts[identify(r)] = append(attempts[identify(r)], r)
	}
	for _, r := range results {
		if !slices.ContainsFunc(attempts[identify(r)], r.repeatedBy) && !r.expandedIn(results) {
			newest = append(newest, r)
		}
	}
	return newest
}

// repeatedBy takes a run of the same check.
func (r Result) repeatedBy(later Result) bool {
	if later.ID <= r.ID {
		return false
	}
	if later.Suite != r.Suite {
		// A workflow that also runs for a label or an edit often skips its jobs then, which tests nothing.
		return later.Outcome != Skipped
	}
	// The jobs of a matrix can share a name. They run side by side, where attempts follow each other.
	sideBySide := !later.StartedAt.IsZero() && later.StartedAt.Before(r.EndedAt)
	return r.Outcome != Failed || !r.SuiteFailed || !sideBySide
}

// expandedIn recognises a matrix or a called workflow that was cancelled before its jobs had their names.
// A run that skips it lists it unexpanded, so that run's other jobs are not its own, however they are named.
func (r Result) expandedIn(results []Result) bool {
	return r.Cancelled && slices.ContainsFunc(results, func(later Result) bool {
		return r.expandedBy(later) && !slices.ContainsFunc(results, func(beside Result) bool {
			return beside.Suite == later.Suite && beside.Name == r.Name
		})
	})
}

func (r Result) expandedBy(later Result) bool {
	if r.Workflow == "" || later.Workflow != r.Workflow || later.Suite <= r.Suite || later.Outcome == Skipped {
		return false
	}
	if stem, _, unexpanded := strings.Cut(r.Name, "${{"); unexpanded {
		return strings.HasPrefix(later.Name, stem)
	}
	return strings.HasPrefix(later.Name, r.Name+" (") || strings.HasPrefix(later.Name, r.Name+" / ")
}

// answeredBy reports whether r is a remembered failure itself, or a later attempt of it.
// The app is compared across suites only, since a webhook names a private app and a read does not.
func (failure Result) answeredBy(r Result) bool {
	inLaterSuite := failure.Workflow != "" && r.Workflow == failure.Workflow && r.App == failure.App && r.Outcome != Skipped
	return r.ID >= failure.ID && r.Name == failure.Name && (r.Suite == failure.Suite || inLaterSuite)
}
