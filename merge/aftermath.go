package merge

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// aftermath is what is left to do after a merge, off its path.
type aftermath struct {
	// Scan is set for an auto-approval that no scan has seen, and Branch when it is to be deleted.
	Scan   bool   `json:"scan,omitempty"`
	Branch string `json:"branch,omitempty"`
}

func (p *pass) wakeAftermath(tx *store.Tx, m *stored.Merge) error {
	left := aftermath{Scan: m.Lane == desk.AutoApprove}
	if p.rules().Merge.DeleteBranch && !p.live.Fork && p.pull.Merged {
		left.Branch = p.live.Branch
	}
	if left == (aftermath{}) {
		return nil
	}
	payload, err := json.Marshal(left)
	if err != nil {
		return err
	}
	task := state.Task(p.repo.Task(stored.TaskMerged, strconv.Itoa(m.Number)), store.Normal)
	task.Payload, task.Priority = string(payload), store.Low
	return tx.Wake(task)
}

func (e *engine) runAftermath(ctx context.Context, task store.Task) (store.Again, error) {
	ctx = ratelimit.WithPriority(ctx, ratelimit.Status)
	var left aftermath
	p, err := e.load(ctx, task)
	if err = errors.Join(err, json.Unmarshal([]byte(task.Payload), &left)); err != nil || p == nil || p.intent == nil || !p.repo.Active {
		return store.Again{}, err
	}
	if left.Scan && (p.pull.Change == nil || p.pull.Change.Scan == nil) {
		if err := p.scanAfterwards(ctx); err != nil {
			return store.Again{}, err
		}
	}
	if left.Branch == "" {
		return store.Again{}, nil
	}
	err = p.deleteBranch(ctx, left.Branch)
	if paused := new(reason.Refusal); errors.As(err, &paused) {
		return approval.AfterPause(), nil
	}
	return store.Again{}, err
}

// scanAfterwards raises an alert on what a merge at level 6 let through.
func (p *pass) scanAfterwards(ctx context.Context) (err error) {
	if p.governing, err = p.Policies.Stored(p.DB.Reader(ctx), p.repo.Name, &p.repo); err != nil {
		return err
	}
	if p.pull.Change == nil {
		p.pull.Change = new(stored.Change)
	}
	change := p.pull.Change
	read, cached := p.diffs.take(change.Key)
	if !cached {
		if read, err = p.github.Compare(ctx, p.intent.BaseTip, p.intent.Head); github.Refused(err) != nil {
			read.Truncated = true
		} else if err != nil {
			return err
		}
	}
	change.Scan = new(scan.Pull(scan.Input{Diff: read, Bump: change.Bump, ProtectedPaths: p.rules().Scan.ProtectedPaths}))
	return p.DB.Write(ctx, func(tx *store.Tx) error {
		if err := state.SavePull(tx, p.pull); err != nil {
			return err
		}
		if len(change.Scan.Findings) == 0 {
			return p.audit(tx, "scan_passed", stored.Detail{})
		}
		for _, finding := range change.Scan.Findings {
			p.log.Error("the scan after a merge found something", "reason", finding.Code, "finding", finding.Message)
			if err := p.audit(tx, policy.OnScanFinding, stored.Detail{Reason: finding.Code, Text: finding.Message, Commit: p.intent.Commit}); err != nil {
				return err
			}
		}
		return hooks.Fire(tx, p.governing.Effective, p.findingEvent(change.Scan))
	})
}

// deleteBranch keeps a branch that has moved on, or that another pull request comes from or targets.
func (p *pass) deleteBranch(ctx context.Context, name string) error {
	if err := approval.NotPaused(p.DB.Reader(ctx), p.target()); err != nil {
		return err
	}
	branch, err := p.github.ReadBranch(ctx, name)
	if err != nil || branch.InUse || branch.Tip != p.intent.Head {
		return err
	}
	if err := p.github.DeleteBranch(ctx, name); github.Refused(err) != nil {
		p.log.Warn("GitHub keeps the branch", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	return p.DB.Write(ctx, func(tx *store.Tx) error { return p.audit(tx, "branch_deleted", stored.Detail{Text: scan.Redact(name)}) })
}
