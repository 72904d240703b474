package webhook

import (
	"errors"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// checkedCommit is the commit that an event of CI is about, and empty for any other event.
// Such an event reads nothing that one about another commit writes, so the two need not wait for each other.
func (d *delivery) checkedCommit(event string) string {
	switch event {
	case "check_run":
		return d.CheckRun.HeadSHA
	case "check_suite":
		return d.CheckSuite.HeadSHA
	case "status":
		return d.SHA
	}
	return ""
}

func checkRun(d *delivery) error {
	run := d.CheckRun
	if run.App.ID == d.appID {
		return ownCheck(d, run.HeadSHA)
	}
	commit := state.Commit{RepoID: d.repo.ID, SHA: run.HeadSHA}
	result := checks.Result{ID: run.ID, App: run.App.ID, Suite: run.CheckSuite.ID, Name: run.Name, Outcome: checks.OutcomeOf(run.Conclusion), EndedAt: run.CompletedAt}
	if run.Status != "completed" && run.Conclusion == "" {
		return commit.MarkRunStarted(d.tx, result)
	}
	err := commit.MarkUnit(d.tx, stored.RunUnit(result), false)
	if err != nil {
		return err
	}
	if suite := run.CheckSuite.Status; suite == "completed" || suite == "" {
		err = commit.MarkUnit(d.tx, stored.UnitOf(result), false)
	} else {
		err = commit.MarkUnitIfNew(d.tx, stored.UnitOf(result))
	}
	if err != nil {
		return err
	}
	return reported(d, commit, result)
}

func checkSuite(d *delivery) error {
	suite := d.CheckSuite
	if suite.App.ID == d.appID {
		return ownCheck(d, suite.HeadSHA)
	}
	if d.Action != "completed" {
		return nil
	}
	commit := state.Commit{RepoID: d.repo.ID, SHA: suite.HeadSHA}
	if err := commit.MarkSuiteFinished(d.tx, suite.ID); err != nil {
		return err
	}
	failed := checks.OutcomeOf(suite.Conclusion) == checks.Failed
	if failed && (suite.Conclusion == "startup_failure" || suite.Runs != nil && *suite.Runs == 0) {
		if err := commit.RememberEmptyFailure(d.tx); err != nil {
			return err
		}
	}
	return wakeAfterCI(d, commit, failed)
}

func status(d *delivery) error {
	commit := state.Commit{RepoID: d.repo.ID, SHA: d.SHA}
	result := checks.Result{Name: d.Context, Outcome: checks.OutcomeOf(d.State)}
	running := result.Outcome == checks.Running
	if result.Outcome != checks.Failed {
		if err := commit.ForgetFailedStatus(d.tx, result.Name, d.ID); err != nil {
			return err
		}
	}
	if err := commit.MarkUnit(d.tx, stored.UnitOf(result), running); err != nil || running {
		return err
	}
	return reported(d, commit, result)
}

func reported(d *delivery, commit state.Commit, result checks.Result) error {
	failed := result.Outcome == checks.Failed
	if failed {
		if err := commit.HearFailure(d.tx, result, d.ID); err != nil {
			return err
		}
	}
	if err := commit.MarkUnit(d.tx, stored.NamedUnit(result.Name), false); err != nil {
		return err
	}
	return wakeAfterCI(d, commit, failed)
}

// wakeAfterCI wakes the pull requests at a commit once its CI has finished or first fails.
// It goes by the SHA, since a fork's events name no pull request.
func wakeAfterCI(d *delivery, commit state.Commit, failed bool) error {
	running, pulls, err := commit.Progress(d.tx)
	if err != nil {
		return err
	}
	if len(pulls) == 0 && !running {
		return errors.Join(wakeBehindBase(d), state.WakeSoak(d.tx, d.repo))
	}
	for _, pull := range pulls {
		switch {
		case !pull.Managed:
		case failed && pull.CI != checks.Red:
			err = d.interrupt(pull)
		case !running || pull.IgnoresChecks:
			err = d.wake(pull.Number, state.Priority(pull.Rank), laterOf(pull.SettlesAt, clock.Now()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func laterOf(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// wakeBehindBase handles a commit that is no pull request's head, and so may be a base's.
func wakeBehindBase(d *delivery) error {
	numbers, err := state.FirstsInLine(d.tx, d.repo.ID, stored.AwaitsBase)
	for _, number := range numbers {
		if err == nil {
			err = d.wake(number, store.Normal, time.Time{})
		}
	}
	return err
}

// ownCheck takes what a person did on the App's check. The echoes of its own writes are dropped.
func ownCheck(d *delivery, head string) error {
	signal := stored.Signal{Head: head, Retry: d.Action == "rerequested"}
	if d.Action == "requested_action" {
		button, ok := checks.ParseButton(d.RequestedAction.Identifier)
		if !ok {
			return nil
		}
		signal.Button = &button
		number, err := clickedPull(d, button)
		if err != nil {
			return err
		}
		if number > 0 {
			return d.signal(number, store.Urgent, signal)
		}
	} else if !signal.Retry {
		return nil
	}
	pulls, err := state.OpenPullsAt(d.tx, d.repo.ID, head)
	for _, pull := range pulls {
		if err == nil {
			err = d.signal(pull.Number, store.Urgent, signal)
		}
	}
	return err
}

// clickedPull is 0 when the button names no record of this repository.
func clickedPull(d *delivery, button checks.Button) (int, error) {
	if button.Verb == checks.TryAgain {
		number, _ := strconv.ParseInt(button.On, 10, 32)
		return int(number), nil
	}
	record, err := state.ApprovalByID(d.tx, button.On)
	if err != nil || record == nil || record.Target.RepoID != d.repo.ID {
		return 0, err
	}
	return record.Target.Number, nil
}
