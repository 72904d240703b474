package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// outcomeDelay lets a merge whose answer was lost finish on GitHub's side.
const outcomeDelay = 4 * time.Second

func (v *view) outcomeKnownAt() time.Time {
	if v.intent == nil || v.intent.State != stored.Sending {
		return time.Time{}
	}
	return v.intent.At.Add(outcomeDelay)
}

// settle finds out what became of a merge that was sent or queued, before anything else is decided.
func (p *pass) settle(ctx context.Context) error {
	m, live := p.intent, p.live
	if queued := p.pull.Queued; m == nil && queued != nil && p.pull.Parked == nil && live.Merged && queued.Merge.Head == live.Head {
		m = &queued.Merge
	}
	switch {
	case m == nil || m.State == stored.Landed:
		return nil
	case live.Merged && live.Head == m.Head:
		return p.landed(ctx, m, live.MergeCommit, true)
	case m.State == stored.Unknown && m.ApprovalID != "":
		return p.followPerson(ctx, m)
	}
	// GitHub has been known to land the commit and leave the pull request open.
	since, complete, err := p.github.Since(ctx, m.Base, m.BaseTip)
	if err != nil {
		return err
	}
	if live.Base != m.Base {
		// Nothing pins the base, so after a retarget it may have landed on the new one.
		recent, _, err := p.github.Since(ctx, live.Base, m.BaseTip)
		if err != nil {
			return err
		}
		since = append(since, recent...)
	}
	if i := slices.IndexFunc(since, func(c github.Landed) bool { return slices.Contains(strings.Split(c.Message, "\n"), trailer(m)) }); i >= 0 {
		return p.landed(ctx, m, since[i].SHA, false)
	}
	// A rebase leaves no trailer, so any commit with one of its messages may be it.
	lookalike := m.Method == policy.MethodRebase && slices.ContainsFunc(since, func(c github.Landed) bool {
		return live.Head != m.Head || live.MoreCommits || slices.ContainsFunc(live.Commits, func(own github.Commit) bool {
			return strings.TrimSpace(own.Message) == strings.TrimSpace(c.Message)
		})
	})
	if complete && !lookalike {
		if p.readAt.Before(m.InFlightUntil) {
			return nil
		}
		p.slowDown()
		return p.DB.Write(ctx, func(tx *store.Tx) error {
			return errors.Join(p.notLanded(tx, "The commit is not on the base branch."), p.saveInterim(tx))
		})
	}
	return p.DB.Write(ctx, func(tx *store.Tx) error { return p.askPerson(tx, m) })
}

// slowDown keeps a merge that fails on GitHub's side each time from using up the installation's budget.
func (p *pass) slowDown() {
	const promptRetries = 2
	if p.pull.Lost++; p.pull.Lost > promptRetries {
		p.pull.Parked = &stored.Parked{
			Status:  stored.Status{Reason: reason.Stalled, Text: "GitHub keeps failing on the merge without saying why. It is tried again at growing intervals; or merge it by hand."},
			RetryAt: p.now.Add(min(5*time.Second<<min(p.pull.Lost-promptRetries, 10), slowRecheck)),
		}
	}
}

// askPerson puts an outcome that cannot be told in the inbox, also for a merge that needed no approval.
func (p *pass) askPerson(tx *store.Tx, m *stored.Merge) error {
	status := stored.Status{Reason: reason.Uncertain, Text: fmt.Sprintf("It cannot be told whether commit %s landed on %s.", text.Short(m.Head), m.Base)}
	if m.ApprovalID != "" {
		if err := onRecord(tx, m.ApprovalID, func(tx *store.Tx, record *stored.Approval) error {
			return approval.Move(tx, record, desk.Uncertain, status.Reason, status.Text)
		}); err != nil {
			return err
		}
	} else {
		judged := p.view
		if judged.kind = desk.KindSelfMerge; p.pull.Request != nil {
			judged.kind, judged.request = p.pull.Request.Kind, *p.pull.Request
		}
		judged.verdict = desk.Verdict{Lane: desk.OperatorApprove, Reason: status.Reason, Rationale: status.Text, Level: p.governing.Desk.Level, Revision: p.governing.Revision()}
		record, err := approval.OpenUncertain(tx, judged.draft(), status.Text)
		if err != nil {
			return err
		}
		m.ApprovalID = record.ID
	}
	m.State = stored.Unknown
	return errors.Join(state.SaveMerge(tx, m), hooks.Fire(tx, p.governing.Effective, p.event(policy.OnMergeFailed, m.Head+string(status.Reason), status)))
}

// followPerson applies what a person found.
func (p *pass) followPerson(ctx context.Context, m *stored.Merge) error {
	record, err := state.ApprovalByID(p.DB.Reader(ctx), m.ApprovalID)
	switch {
	case err != nil || record == nil || record.State == desk.Uncertain:
		return err
	case record.State == desk.Executed:
		return p.landed(ctx, m, "", false)
	}
	return p.DB.Write(ctx, func(tx *store.Tx) error { return p.notLanded(tx, record.Note.Text) })
}

// end closes the books on a pull request that is no longer open, or out of reach.
func (p *pass) end(ctx context.Context) (step, error) {
	s := show("", reason.Closed, "Closed", "The pull request was closed.")
	switch {
	case p.live == nil || p.live.Archived:
		s.Text = "The repository or the pull request is out of the App's reach."
		p.pull.Report = nil
	case p.live.Merged:
		s = show("", reason.Merged, "Merged by someone else", "The pull request was merged, not by approvebot.")
		p.pull.Merged = true
	}
	if report := p.pull.Report; report != nil && (report.Conclusion != checks.Success || !p.pull.Merged) {
		s.conclusion = checks.Cancelled
	}
	p.pull.Open, p.pull.Queued, p.pull.Group, p.pull.Verdict, p.pull.Notice = false, nil, "", nil, ""
	if p.live != nil && !p.live.Merged && !p.live.Archived {
		// The review would count again if the pull request were reopened.
		if err := p.withdrawReview(ctx, s); err != nil {
			return s, err
		}
	}
	return s, p.save(ctx, s, func(tx *store.Tx) error {
		if p.intent != nil && p.intent.State == stored.Sending {
			// Nothing can be read any more, so a person must look.
			p.intent.State = stored.Unknown
			if err := errors.Join(state.SaveMerge(tx, p.intent), onRecord(tx, p.intent.ApprovalID, func(tx *store.Tx, record *stored.Approval) error {
				return approval.Move(tx, record, desk.Uncertain, reason.Uncertain, s.Text)
			})); err != nil {
				return err
			}
		}
		if p.intent != nil && p.intent.State == stored.Landed {
			return nil
		}
		return errors.Join(p.rememberBump(tx), p.endRecords(tx, s.Text))
	})
}

// rememberBump notes a bump that someone else merged, since that can be reverted too.
func (p *pass) rememberBump(tx *store.Tx) error {
	if !p.pull.Merged || p.pull.Change == nil || bumpIdentity(p.pull.Change) == "" {
		return nil
	}
	return state.SaveMerge(tx, &stored.Merge{
		RepoID: p.repo.ID, Number: p.pull.Number, Head: p.pull.Head, Base: p.pull.Base,
		State: stored.ByHand, At: p.now, Commit: p.live.MergeCommit, Bump: bumpIdentity(p.pull.Change),
	})
}

// endRecords takes what is still pending or approved out of the inbox.
func (p *pass) endRecords(tx *store.Tx, why string) error {
	records, err := state.ApprovalsOf(tx, p.repo.ID, p.pull.Number)
	for _, record := range records {
		if err == nil && record.Live() && (record.Subject == p.subject() || record.Kind == approval.KindHook) {
			err = approval.Move(tx, record, desk.Superseded, reason.Superseded, why)
		}
	}
	return err
}
