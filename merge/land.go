package merge

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// merge takes a permitted, green pull request the rest of the way.
func (p *pass) merge(ctx context.Context, s step) (step, error) {
	// The merge that follows a click is paced like any other.
	ctx = ratelimit.WithPriority(ctx, ratelimit.Merge)
	if !p.admitted {
		reserved, release, err := p.Limiter.Admit(ctx, p.repo.Installation, ratelimit.Need{REST: 1, Writes: 1, Content: 1})
		if err != nil {
			return s, err
		}
		defer release()
		ctx = reserved
	}
	if err := p.checkApprovers(ctx); err != nil {
		return s, err
	}
	if p.needsReview() && !p.reviewed() && !p.bySelf() {
		err := p.review(ctx)
		if refusal := github.Refused(err); refusal != nil {
			p.pull.Review = nil
			return p.refused(ctx, "take the App's review", refusal)
		}
		if err != nil {
			return s, err
		}
	}
	if p.gated() {
		if p.live.HasQueue {
			// The same words as once it is queued, which saves a write.
			s = p.inQueue()
		}
		if err := p.save(ctx, s, p.mayAct); err != nil {
			return s, err
		}
		shown, err := p.publish(ctx, p.github, p.pull.Head)
		if err != nil {
			return s, err
		}
		if shown != checks.Success {
			return p.pass(reason.SharedCommit, "Waiting for another pull request",
				"%s requires this check, which cannot pass while another open pull request with commit %s is not permitted. Decide or close that one.",
				p.pull.Base, text.Short(p.pull.Head)).until(p.now.Add(slowRecheck)), nil
		}
	}
	if p.live.HasQueue {
		return p.enqueue(ctx)
	}
	return p.send(ctx)
}

// checkApprovers revokes an approval whose giver has lost the right to give it.
func (p *pass) checkApprovers(ctx context.Context) error {
	if !p.approved() {
		return p.confirmLabeler(ctx)
	}
	err := p.Inbox.StillAuthorized(ctx, p.record)
	refusal := refusalIn(err)
	if refusal == nil {
		return err
	}
	if err := p.changeRecord(ctx, p.record.ID, func(tx *store.Tx, record *stored.Approval) error {
		if !record.Live() {
			return nil
		}
		return approval.Move(tx, record, desk.Revoked, reason.ApproverLostRole, "An approver no longer has the right to approve. "+refusal.Text)
	}); err != nil {
		return err
	}
	return refusal
}

func (p *pass) changeRecord(ctx context.Context, id string, change func(*store.Tx, *stored.Approval) error) error {
	return p.DB.Write(ctx, func(tx *store.Tx) error { return onRecord(tx, id, change) })
}

// onRecord does nothing for a merge that had no record.
func onRecord(tx *store.Tx, id string, change func(*store.Tx, *stored.Approval) error) error {
	if id == "" {
		return nil
	}
	record, err := approval.Current(tx, id)
	if err != nil {
		return err
	}
	return change(tx, record)
}

func (v *view) newIntent() *stored.Merge {
	m := &stored.Merge{
		RepoID: v.repo.ID, Number: v.pull.Number, Head: v.pull.Head, Base: v.pull.Base, State: stored.Sending, At: time.Now(),
		Method: v.method(), BaseTip: v.live.BaseTip, Lane: v.lane(), Rule: v.verdict.Rule, Bump: bumpIdentity(v.pull.Change),
	}
	if v.approved() {
		m.ApprovalID, m.Approvers = v.record.ID, v.record.Approvers()
	}
	return m
}

// send records the intent, merges, and records the outcome.
func (p *pass) send(ctx context.Context) (step, error) {
	intent := p.newIntent()
	err := p.DB.Write(ctx, func(tx *store.Tx) error {
		if err := p.mayAct(tx); err != nil {
			return err
		}
		intent.InFlightUntil = time.Now().Add(github.LongestCall)
		if err := onRecord(tx, intent.ApprovalID, func(tx *store.Tx, record *stored.Approval) error { return approval.Begin(tx, record, time.Time{}) }); err != nil {
			return err
		}
		return errors.Join(state.SaveMerge(tx, intent), p.audit(tx, "merge_started", stored.Detail{Text: p.authority()}), p.saveInterim(tx))
	})
	if err != nil {
		return step{}, err
	}
	p.intent = intent
	// A process that was paused since must not send it after another replica has given it up.
	call, cancel := context.WithDeadline(ctx, intent.InFlightUntil)
	commit, err := p.github.Merge(call, intent.Number, p.mergeCall(intent))
	cancel()
	// Whatever happened must be written down, even during a shutdown.
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		return step{}, p.landed(ctx, intent, commit, true)
	}
	if !github.NotDone(err) {
		p.log.Warn("the outcome of a merge is unknown", "head", intent.Head, "error", err)
		// The call may have left late, and GitHub's own time limit starts only then.
		intent.At, intent.InFlightUntil = time.Now(), time.Now().Add(github.LongestCall)
		if github.Answered(err) {
			intent.InFlightUntil = time.Time{}
		}
		s := p.wait(reason.Merging, "Merging", "GitHub gave no clear answer to the merge of commit %s. approvebot is finding out whether it landed.", text.Short(intent.Head))
		if s.buttons = nil; p.pull.Report != nil {
			// The answer is seconds away, which is not worth a write.
			s.conclusion = ""
		}
		return s.until(p.outcomeKnownAt()), p.DB.Write(ctx, func(tx *store.Tx) error { return state.SaveMerge(tx, intent) })
	}
	if refusal := github.Refused(err); refusal != nil {
		return p.refused(ctx, "merge", refusal)
	}
	if undoErr := p.DB.Write(ctx, func(tx *store.Tx) error { return p.notLanded(tx, "The merge was not sent, or not accepted.") }); undoErr != nil {
		return step{}, undoErr
	}
	return step{}, err
}

// notLanded drops an intent that provably came to nothing, and gives the approval back.
func (p *pass) notLanded(tx *store.Tx, why string) error {
	intent := p.intent
	if intent == nil {
		return nil
	}
	p.intent = nil
	if err := onRecord(tx, intent.ApprovalID, func(tx *store.Tx, record *stored.Approval) error {
		if record.State != desk.Executing {
			return nil
		}
		return approval.Undo(tx, record, why)
	}); err != nil {
		return err
	}
	return errors.Join(state.DeleteMerge(tx, intent), p.audit(tx, "merge_not_done", stored.Detail{Reason: reason.NotDone, Text: why}))
}

// landed records a merge. closed is false when GitHub left the pull request open.
func (p *pass) landed(ctx context.Context, m *stored.Merge, commit string, closed bool) error {
	m.State, m.Commit, m.At = stored.Landed, commit, time.Now()
	p.intent, p.pull.Queued = m, nil
	s := show(checks.Success, reason.Merged, "Merged", "approvebot merged commit %s into %s.", text.Short(m.Head), m.Base)
	if !closed {
		s = p.landedButOpen()
	} else if p.pull.Open, p.pull.Merged = false, true; p.pull.Report != nil && p.pull.Status.Reason == reason.Merging && p.pull.Report.Conclusion == checks.Success {
		// The check has said its last word already.
		s.conclusion = ""
	}
	err := p.save(ctx, s, func(tx *store.Tx) error {
		if err := errors.Join(state.SaveMerge(tx, m), onRecord(tx, m.ApprovalID, func(tx *store.Tx, record *stored.Approval) error { return executed(tx, record, s.Text) })); err != nil {
			return err
		}
		detail := stored.Detail{Reason: reason.Merged, Text: s.Text, Commit: commit, Target: p.target(), Verdict: p.pull.Verdict}
		detail.Target.Head, detail.Target.Base = m.Head, m.Base
		if err := state.Audit(tx, stored.Entry{Action: "merged", Actor: stored.Self, Subject: p.subject(), Approval: m.ApprovalID, Detail: detail}); err != nil {
			return err
		}
		if err := errors.Join(p.endRecords(tx, "The pull request was merged."), p.wakeAftermath(tx, m)); err != nil {
			return err
		}
		return hooks.Fire(tx, p.governing.Effective, p.event(policy.OnMerged, m.Head, s.Status))
	})
	if err == nil {
		p.OnMerge(m.Lane)
		p.log.Info("merged", "head", m.Head, "base", m.Base, "commit", commit, "lane", m.Lane)
	}
	return err
}

// executed also serves the merge queue, where a record stays approved, and so revocable, until the commit lands.
func executed(tx *store.Tx, record *stored.Approval, what string) error {
	if record.State == desk.Approved {
		record.Used++
		if err := approval.Move(tx, record, desk.Executing, reason.Merging, what); err != nil {
			return err
		}
	}
	if !record.State.CanBecome(desk.Executed) {
		return nil
	}
	return approval.Finish(tx, record, what)
}

// authority says who or what allowed the merge.
func (v *view) authority() string {
	if v.approved() {
		return "Approved by " + strings.Join(v.record.Approvers(), ", ") + "."
	}
	return v.verdict.Rationale
}

// trailer is how the commit is recognised on the base after an answer was lost.
func trailer(m *stored.Merge) string {
	return fmt.Sprintf("Approvebot-Merge: #%d %s", m.Number, m.Head)
}

var ownTrailers = regexp.MustCompile(`(?im)^[ \t]*approvebot-[a-z-]+:.*$`)

func (v *view) mergeCall(m *stored.Merge) github.MergeCall {
	call := github.MergeCall{SHA: m.Head, Method: m.Method}
	if m.Method == policy.MethodRebase {
		return call
	}
	fields := policy.CommitFields{
		Title: v.pull.Title, Body: scan.Redact(v.live.Body), Author: v.pull.Author, Head: m.Head, Base: m.Base,
		Rule: m.Rule, Approvers: strings.Join(m.Approvers, ", "), Number: m.Number,
	}
	trailers := []string{trailer(m)}
	for _, approver := range m.Approvers {
		trailers = append(trailers, "Approvebot-Approved-By: "+approver)
	}
	if m.Rule != "" {
		trailers = append(trailers, "Approvebot-Rule: "+text.Plain(m.Rule))
	}
	// A description must not be able to speak in approvebot's name.
	body := ownTrailers.ReplaceAllString(v.rules().Merge.CommitBody.Render(fields), "")
	call.Title = text.Plain(v.rules().Merge.CommitTitle.Render(fields))
	call.Message = strings.TrimSpace(strings.TrimSpace(body) + "\n\n" + strings.Join(trailers, "\n"))
	return call
}
