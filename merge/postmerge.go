package merge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// runPostMerge is the task that does what is left after a merge, off its path.
func (e *engine) runPostMerge(ctx context.Context, task store.Task) (store.Again, error) {
	ctx = ratelimit.WithPriority(ctx, ratelimit.Status)
	var left decide.PostMerge
	p, err := e.load(ctx, task)
	if err = errors.Join(err, json.Unmarshal([]byte(task.Payload), &left)); err != nil || p == nil || p.Facts.Intent == nil || !p.Repo.Active {
		return store.Again{}, err
	}
	target := p.Repo.Target()
	target.Number, target.Head, target.Base = p.Pull.Number, p.Facts.Intent.Head, p.Facts.Intent.Base
	// What was known of the change is dropped when the base changes, which can happen while the merge is on its way.
	if p.Pull.Change = cmp.Or(p.Pull.Change, new(stored.Change)); left.Scan && p.Pull.Change.Scan == nil {
		err = p.scanAfterwards(ctx, target)
	}
	if err == nil && left.Branch != "" {
		err = p.deleteBranch(ctx, target, left.Branch)
	}
	if _, paused := errors.AsType[*reason.Refusal](err); paused {
		return approval.AfterPause(), nil
	}
	return store.Again{}, err
}

// scanAfterwards raises an alert on what a merge at level 6 let through.
func (p *pass) scanAfterwards(ctx context.Context, target stored.Target) error {
	under, err := p.Policies.Stored(p.DB.Reader(ctx), p.Repo.Name, &p.Repo)
	if err != nil {
		return err
	}
	change, merged := p.Pull.Change, p.Facts.Intent
	if change.Scan, err = p.scanMerged(ctx, under.Policy.Scan); err != nil {
		return err
	}
	about := p.event(&p.Pull, decide.Fire{Occasion: merged.Head, Target: target, Involved: []string{p.Pull.Author}})
	return p.DB.Write(ctx, func(tx *store.Tx) error {
		if len(change.Scan.Findings) == 0 {
			err = p.audit(tx, "scan_passed", stored.Detail{Target: target})
		}
		return errors.Join(err, state.SavePull(tx, &p.Pull), hooks.Alert(tx, p.log, under.Effective, about, stored.Detail{Commit: merged.Commit}, change.Scan.Findings))
	})
}

// deleteBranch keeps a branch that has moved on, or that another pull request comes from or targets.
func (p *pass) deleteBranch(ctx context.Context, target stored.Target, name string) error {
	if err := approval.NotPaused(p.DB.Reader(ctx), target); err != nil {
		return err
	}
	branch, err := p.github.ReadBranch(ctx, name)
	if err != nil || branch.InUse || branch.Tip != target.Head {
		return err
	}
	if err := p.github.DeleteBranch(ctx, name); github.Refused(err) != nil {
		p.log.Warn("GitHub keeps the branch", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	return p.DB.Write(ctx, func(tx *store.Tx) error {
		return p.audit(tx, "branch_deleted", stored.Detail{Text: scan.Redact(name), Target: target})
	})
}

func (p *pass) audit(tx *store.Tx, action string, detail stored.Detail) error {
	return state.Audit(tx, stored.Entry{Action: action, Actor: stored.Self, Subject: stored.PullSubject(p.Repo.ID, p.Pull.Number), Detail: detail})
}
