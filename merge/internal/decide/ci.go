package decide

import (
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// judgeCI judges the head by its results, and by what webhooks know and those do not show.
func (e *evaluation) judgeCI() {
	results := slices.Clone(e.live.Results)
	if e.Unstarted != nil {
		results = append(results, *e.Unstarted...)
	}
	var hidden []checks.Result
	for _, failure := range e.Facts.Failures {
		if failure.ID != stored.NoRun && (failure.Until.IsZero() || failure.Until.After(e.Now)) {
			hidden = append(hidden, failure.Result)
			e.wakeBy(failure.Until)
			e.overrule(results, failure)
		}
	}
	for _, unit := range e.Facts.Units {
		if unit.Running && e.mayLag(unit.At) && !slices.ContainsFunc(results, unit.Has) {
			results = append(results, checks.Result{Name: unit.Title(), Outcome: checks.Running})
			e.running = append(e.running, unit.Name)
			e.wakeBy(unit.At.Add(stored.TieLimit))
		}
	}
	e.ci = checks.Judge(results, hidden, e.ciRules())
	e.findRunning(results)
}

// overrule lets a failure that has just come in stand against an older result of the same check.
func (e *evaluation) overrule(results []checks.Result, failure *stored.Failure) {
	if !e.mayLag(failure.HeardAt) {
		return
	}
	i := slices.IndexFunc(results, func(r checks.Result) bool { return r.ID == failure.ID && r.Name == failure.Name })
	if i >= 0 && (results[i].Outcome == checks.Failed || results[i].EndedAt.After(failure.EndedAt)) {
		return
	}
	if e.lookAgain(failure.HeardAt); i >= 0 {
		results[i].Outcome = checks.Failed
	}
}

// findRunning lists what the next read should wait for. If webhooks say that all of it has finished, the read lags.
func (e *evaluation) findRunning(results []checks.Result) {
	for _, result := range e.ci.Counted {
		if (result.Outcome == checks.Running || result.SuiteRunning) && slices.Contains(e.live.Results, result) || result.Suite != 0 && result.Outcome == checks.Running {
			e.running = append(e.running, stored.UnitOf(result))
		}
	}
	for _, name := range e.ci.Unreported {
		e.running = append(e.running, stored.NamedUnit(name))
	}
	var unseen *stored.Unit
	for _, unit := range e.Facts.Units {
		if unit.Running || !e.mayLag(unit.At) {
			continue
		}
		if slices.Contains(e.running, unit.Name) || unit.IsResult() && !slices.ContainsFunc(results, unit.Has) {
			unseen = &unit
		}
		e.running = slices.DeleteFunc(e.running, func(name string) bool { return name == unit.Name })
	}
	if unseen != nil && len(e.running) == 0 && (e.ci.State == checks.Pending || e.ci.State == checks.Absent) {
		if e.settlesAt().After(e.Now) {
			e.wakeBy(e.settlesAt())
		} else {
			e.lookAgain(unseen.At)
		}
	}
}

func (e *evaluation) watchCI() {
	watch := WatchCI{Running: slices.Compact(slices.Sorted(slices.Values(e.running)))}
	for _, result := range e.ci.Counted {
		// A workflow that never started has no run that a re-run could hide.
		if result.Outcome == checks.Failed && slices.Contains(e.live.Results, result) {
			watch.Failed = append(watch.Failed, result)
		}
	}
	for _, unit := range e.Facts.Units {
		if unit.Running && unit.At.Before(e.Read.At) && !slices.Contains(e.running, unit.Name) {
			watch.Over = append(watch.Over, unit.Name)
		}
	}
	e.change(watch)
}

func (e *evaluation) ciRules() checks.Rules {
	merge := e.rules().Merge
	required := e.live.Protection.Checks()
	for _, name := range merge.RequiredChecks {
		required = append(required, checks.Requirement{Name: name})
	}
	return checks.Rules{OwnApp: e.Server.AppID, Required: required, Scanners: e.rules().Scan.Checks, Ignore: merge.IgnoreChecks, AllowNone: merge.AllowNoChecks}
}
