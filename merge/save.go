package merge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// saveInterim saves in the middle of a pass. The sweep will look at the pull request until a pass has ended.
func (p *pass) saveInterim(tx *store.Tx) error {
	interim := *p.pull
	interim.Managed, interim.Signature, interim.Watched = true, "", true
	return state.SavePull(tx, &interim)
}

// save records where a step leaves the pull request, and wakes whoever that concerns.
func (p *pass) save(ctx context.Context, s step, also func(*store.Tx) error) error {
	shown := p.pull.Report
	p.summarize(s)
	if s.conclusion != "" && !p.keepsQuiet(s) {
		p.pull.Report = new(report(&p.view, s, p.detailsURL()))
	}
	sameCheck := shown != nil && p.pull.Report != nil && shown.Conclusion == p.pull.Report.Conclusion
	err := p.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if also != nil {
			if err := also(tx); err != nil {
				return err
			}
		}
		if err := errors.Join(state.SavePull(tx, p.pull), p.deleteSignals(tx), p.keepCI(tx), p.wakeNextInLine(tx), p.wakeIfSwitched(tx), p.wakeOldCheck(tx), p.wakeOnNews(tx)); err != nil {
			return err
		}
		if sameCheck && p.pull.Open {
			return nil
		}
		return p.wakeSiblings(tx)
	})
	if err == nil {
		p.before.Line = p.pull.Line
	}
	return err
}

// keepsQuiet leaves an automatic merge's check as it is for a moment's wait, and when writes are what is short.
func (p *pass) keepsQuiet(s step) bool {
	if p.pull.Report == nil || p.pull.Report.Conclusion != s.conclusion || s.conclusion != checks.InProgress {
		return false
	}
	var wait *ratelimit.WaitError
	return s.passing && p.pull.Refusals <= len(quickRetries) || errors.As(s.limit, &wait) && wait.Budget != "content"
}

func (p *pass) detailsURL() string {
	record := p.current()
	if p.hold != nil && record == nil {
		record = p.hold
	}
	if record != nil {
		return p.Settings.Link("/approvals/" + record.ID)
	}
	return p.Settings.Link(pullPath(p.repo.Name, p.pull.Number))
}

func (p *pass) summarize(s step) {
	pull := p.pull
	pull.Status, pull.Permitted, pull.Line = s.Status, s.permitted, s.line
	if !pull.Open {
		return
	}
	if p.record != nil {
		pull.ApprovalID = p.record.ID
	}
	if pull.NoticeFor != p.occasion() {
		pull.Notice = ""
	}
	if !s.passing && s.action != mergeNow {
		pull.Refusals = 0
	}
	rules := p.rules()
	pull.Managed, pull.CI, pull.Labelling = p.kind != "", p.ci.State, p.labelling()
	if pull.BaseCommit = ""; p.verdict.Lane == desk.OperatorApprove || p.approved() {
		pull.BaseCommit = p.target().BaseCommit
	}
	pull.Protection, pull.Gated = p.live.Protection.Digest(), p.gated()
	pull.IgnoresChecks, pull.SettlesAt = len(rules.Merge.IgnoreChecks) > 0, p.settlesAt()
	// A check does not move the update time, and one that fails late must end a standing permission.
	pull.Watched = p.ci.State != "" && p.ci.State != checks.Green || s.permitted
	pull.UpdatedAt = certain(p.live.UpdatedAt, p.readAt)
}

// certain drops an update time so recent that a later change could carry the same second.
func certain(updatedAt, readAt time.Time) time.Time {
	if readAt.Sub(updatedAt) < clockSlack {
		return time.Time{}
	}
	return updatedAt
}

// keepCI tells intake which suites to wait for, and remembers failures.
func (p *pass) keepCI(tx *store.Tx) error {
	if !p.pull.Open || p.ci.State == "" {
		return nil
	}
	var running []string
	for _, result := range p.ci.Counted {
		if result.Outcome == checks.Running || result.SuiteRunning {
			running = append(running, state.Unit(result))
		}
		// A workflow that never started has no run that a re-run could hide.
		if result.Outcome == checks.Failed && (result.ID != 0 || result.Suite == 0) {
			if err := p.commit().RememberFailure(tx, result); err != nil {
				return err
			}
		}
	}
	for _, name := range p.ci.Unreported {
		running = append(running, state.NamedUnit(name))
	}
	slices.Sort(running)
	stale, err := p.commit().SyncUnits(tx, slices.Compact(running), p.readAt)
	if err != nil || !stale || p.ci.State == checks.Green {
		return err
	}
	task := state.Task(p.repo.PullTask(p.pull.Number), store.Normal)
	if p.pull.SettlesAt.After(time.Now()) {
		task.Due = p.pull.SettlesAt
	}
	return tx.Wake(task)
}

// wakeOldCheck has the success of an earlier head withdrawn, since a push could bring that head back.
func (p *pass) wakeOldCheck(tx *store.Tx) error {
	if p.passedHead == "" {
		return nil
	}
	task := state.Task(p.repo.Task(stored.TaskCheck, p.passedHead), store.Normal)
	task.Priority = store.Low
	return tx.Wake(task)
}

// wakeIfSwitched covers a pause or a resume that came during this pass, and so did not know to wake it.
func (p *pass) wakeIfSwitched(tx *store.Tx) error {
	shown := p.pull.Status.Reason == reason.Paused
	if !shown && !p.pull.Permitted {
		return nil
	}
	if pause, err := state.PauseOn(tx, p.target()); err != nil || shown == (pause != nil) {
		return err
	}
	return tx.Wake(state.Task(p.repo.PullTask(p.pull.Number), store.Urgent))
}

// wakeNextInLine passes a place in a base's line on, once this pull request has left it.
func (p *pass) wakeNextInLine(tx *store.Tx) error {
	left := p.before.Line
	if left == "" || left == p.pull.Line && p.before.Base == p.pull.Base || p.pull.Line == stored.HasTurn && left == stored.AwaitsTurn {
		return nil
	}
	if left == stored.HasTurn {
		left = stored.AwaitsTurn
	}
	next, err := state.FirstInLine(tx, p.repo.ID, p.before.Base, left)
	if err != nil || next == 0 {
		return err
	}
	return tx.Wake(state.Task(p.repo.PullTask(next), store.Normal))
}

// wakeSiblings tells other pull requests with this head, or with the one before, that their shared check has changed.
func (p *pass) wakeSiblings(tx *store.Tx) error {
	for _, head := range slices.Compact([]string{p.pull.Head, p.before.Head}) {
		siblings, err := state.OpenPullsAt(tx, p.repo.ID, head)
		if err != nil {
			return err
		}
		for _, sibling := range siblings {
			task := state.Task(p.repo.Task(stored.TaskCheck, head), store.Normal)
			if sibling.Status.Reason == reason.SharedCommit {
				task = state.Task(p.repo.PullTask(sibling.Number), store.Normal)
			} else if head == p.pull.Head {
				continue
			}
			if sibling.Number != p.pull.Number {
				if err := tx.Wake(task); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
