package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// outcomeDelay lets a merge whose answer was lost finish on GitHub's side.
const outcomeDelay = 4 * time.Second

// recoverMerge finds out what became of a merge that was sent or queued.
func (e *evaluation) recoverMerge() *Decision {
	m, live := e.Facts.Intent, e.live
	if live == nil {
		return nil
	}
	if queued := e.pull.Queued; m == nil && queued != nil && e.pull.Parked == nil && live.Merged && queued.Merge.Head == live.Head {
		m = &queued.Merge
	}
	switch {
	case m == nil || m.State == stored.Landed:
		return nil
	case live.Merged && live.Head == m.Head:
		return e.landed(*m, live.MergeCommit, true)
	case m.State == stored.Unknown && m.ApprovalID != "":
		return e.followPerson(*m)
	case e.Landing == nil:
		return e.ask(NeedLanding{})
	}
	// GitHub has been known to land the commit and leave the pull request open.
	since := e.Landing.Commits
	if i := slices.IndexFunc(since, func(c ghdata.Landed) bool { return slices.Contains(strings.Split(c.Message, "\n"), m.Trailer()) }); i >= 0 {
		return e.landed(*m, since[i].SHA, false)
	}
	// A rebase leaves no trailer, so any commit with one of its messages may be it.
	lookalike := m.Method == policy.MethodRebase && slices.ContainsFunc(since, func(c ghdata.Landed) bool {
		return live.Head != m.Head || live.MoreCommits || slices.ContainsFunc(live.Commits, func(own ghdata.Commit) bool {
			return strings.TrimSpace(own.Message) == strings.TrimSpace(c.Message)
		})
	})
	switch {
	case !e.Landing.Complete || lookalike:
		return e.askPerson(*m)
	case e.Read.At.Before(m.InFlightUntil):
		e.wakeBy(m.InFlightUntil)
		return e.rest()
	}
	e.slowDown()
	return e.notLanded(*m, "The commit is not on the base branch.")
}

// slowDown keeps a merge that fails on GitHub's side each time from using up the installation's budget.
func (e *evaluation) slowDown() {
	const promptRetries = 2
	if e.pull.Lost++; e.pull.Lost > promptRetries {
		e.pull.Parked = &stored.Parked{
			Status:  stored.Status{Reason: reason.Stalled, Text: "GitHub keeps failing on the merge without saying why. It is tried again at growing intervals; or merge it by hand."},
			RetryAt: e.Now.Add(min(5*time.Second<<min(e.pull.Lost-promptRetries, 10), slowRecheck)),
		}
	}
}

// askPerson puts an outcome that cannot be told in the inbox, also for a merge that needed no approval.
func (e *evaluation) askPerson(m stored.Merge) *Decision {
	why := stored.Status{Reason: reason.Uncertain, Text: fmt.Sprintf("It cannot be told whether commit %s landed on %s.", text.Short(m.Head), m.Base)}
	m.State = stored.Unknown
	save := SaveMerge{Merge: m}
	if e.moveRecord(m.ApprovalID, desk.Uncertain, why); m.ApprovalID == "" {
		if e.kind = desk.KindSelfMerge; e.pull.Request != nil {
			e.kind, e.request = e.pull.Request.Kind, *e.pull.Request
		}
		e.verdict = desk.Verdict{Lane: desk.OperatorApprove, Reason: why.Reason, Rationale: why.Text, Level: e.policy.Desk.Level, Revision: e.revision()}
		save.Ask = new(e.draft())
	}
	e.change(save, e.event(policy.OnMergeFailed, m.Head+string(why.Reason), why))
	return e.then(Reload{})
}

// followPerson applies what a person found.
func (e *evaluation) followPerson(m stored.Merge) *Decision {
	switch record := e.recordByID(m.ApprovalID); {
	case record == nil || record.State == desk.Uncertain:
		return nil
	case record.State == desk.Executed:
		return e.landed(m, "", false)
	default:
		return e.notLanded(m, record.Note.Text)
	}
}

// notLanded drops an intent that provably came to nothing, and gives the approval back.
func (e *evaluation) notLanded(m stored.Merge, why string) *Decision {
	e.moveRecord(m.ApprovalID, desk.Approved, stored.Status{Text: why})
	e.change(DropMerge{Merge: m})
	e.audit("merge_not_done", stored.Detail{Reason: reason.NotDone, Text: why})
	return e.then(Reload{})
}

// landed records a merge. closed is false when GitHub left the pull request open.
func (e *evaluation) landed(m stored.Merge, commit string, closed bool) *Decision {
	pull := &e.pull
	m.State, m.Commit, m.At, pull.Queued = stored.Landed, commit, e.Now, nil
	s := show(checks.Success, reason.Merged, "Merged", "approvebot merged commit %s into %s.", text.Short(m.Head), m.Base)
	if !closed {
		s = e.landedButOpen(m)
	} else if pull.Open, pull.Merged = false, true; pull.Status.Reason == reason.Merging && pull.Report != nil && pull.Report.Conclusion == checks.Success {
		// The check that let it merge is still true.
		s.conclusion = ""
	}
	e.change(SaveMerge{Merge: m})
	e.moveRecord(m.ApprovalID, desk.Executed, s.Status)
	detail := stored.Detail{Reason: reason.Merged, Text: s.Text, Commit: commit, Target: e.target(), Verdict: pull.Verdict}
	detail.Target.Head, detail.Target.Base = m.Head, m.Base
	e.change(Audit{Action: stored.ActionMerged, Actor: stored.Self, Subject: e.subject(), Approval: m.ApprovalID, Detail: detail})
	e.endRecords("The pull request was merged.", m.ApprovalID)
	left := PostMerge{Scan: m.Lane == desk.AutoApprove}
	if e.rules().Merge.DeleteBranch && !e.live.Fork && closed {
		left.Branch = e.live.Branch
	}
	if left != (PostMerge{}) {
		e.change(left)
	}
	e.change(e.event(policy.OnMerged, m.Head, s.Status))
	if !closed {
		return e.then(Reload{})
	}
	e.dropSignals(e.Facts.Signals)
	return e.finish(s)
}

// endIfClosed ends the records of a pull request that is no longer open, or out of reach.
func (e *evaluation) endIfClosed() *Decision {
	pull, live, intent := &e.pull, e.live, e.Facts.Intent
	s := show("", reason.Closed, "Closed", "The pull request was closed.")
	switch {
	case live == nil || live.Archived:
		s.Text, pull.Report = "The repository or the pull request is out of the App's reach.", nil
	case live.Open:
		return nil
	case live.Merged:
		s, pull.Merged = show("", reason.Merged, "Merged by someone else", "The pull request was merged, not by approvebot."), true
	default:
		// The review would count again if the pull request were reopened.
		if d := e.withdrawReview(s); d != nil {
			return d
		}
	}
	if pull.Report != nil && (pull.Report.Conclusion != checks.Success || !pull.Merged) {
		s.conclusion = checks.Cancelled
	}
	pull.Open, pull.Queued, pull.Group, pull.Verdict, pull.Notice = false, nil, "", nil, ""
	if intent != nil && intent.State == stored.Sending {
		// Nothing can be read any more, so a person must look.
		unknown := *intent
		unknown.State = stored.Unknown
		e.change(SaveMerge{Merge: unknown})
		e.moveRecord(intent.ApprovalID, desk.Uncertain, stored.Status{Reason: reason.Uncertain, Text: s.Text})
	}
	if intent == nil || intent.State != stored.Landed {
		if bump := pull.Change.BumpIdentity(); pull.Merged && bump != "" {
			// A bump that someone else merged can be reverted too.
			e.change(SaveMerge{Merge: stored.Merge{
				RepoID: e.Repo.ID, Number: pull.Number, Head: pull.Head, Base: pull.Base, State: stored.ByHand, At: e.Now, Commit: live.MergeCommit, Bump: bump,
			}})
		}
		e.endRecords(s.Text, "")
	}
	if e.Read == nil {
		e.dropSignals(e.Facts.Signals)
	} else {
		e.dropSignals(e.Read.Before.Signals)
	}
	return e.finish(s)
}

// endRecords takes what is still pending or approved out of the inbox, but for one record.
func (e *evaluation) endRecords(why, except string) {
	for _, record := range e.Facts.Records {
		if record.Live() && record.ID != except && (record.Subject == e.subject() || record.Kind == stored.KindHook) {
			e.moveRecord(record.ID, desk.Superseded, stored.Status{Reason: reason.Superseded, Text: why})
		}
	}
}

func (e *evaluation) dropSignals(signals []*stored.Signal) {
	for _, signal := range signals {
		e.change(DropSignal{ID: signal.ID})
	}
}
