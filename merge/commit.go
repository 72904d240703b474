package merge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
	"github.com/approvebot/approvebot/store"
)

var errFactsChanged = errors.New("what is stored about the pull request keeps changing")

// commit stores a decision in one transaction, if the facts that it rests on still hold.
// That is what lets an acknowledged webhook, a pause or a revocation stop any later merge.
func (p *pass) commit(ctx context.Context, d decide.Decision) error {
	err := p.DB.Write(ctx, func(tx *store.Tx) error {
		decidedOn := p.Facts.Version
		if err := p.loadFacts(tx); err != nil {
			return err
		}
		if p.Facts.Version != decidedOn {
			return errFactsChanged
		}
		for _, change := range d.Changes {
			if err := p.apply(tx, d.Pull, change); err != nil {
				return err
			}
		}
		return errors.Join(state.SavePull(tx, d.Pull), fleet.Track(tx, d.Pull, d.Releases), p.wakeNextInLine(tx, d.Pull), p.wakeSharers(tx, d.Pull))
	})
	if err == nil {
		p.Pull, p.Recorded = *d.Pull, len(p.Outcomes)
		p.count(d.Changes)
	}
	return err
}

func (p *pass) apply(tx *store.Tx, pull *stored.Pull, change decide.Change) (err error) {
	switch c := change.(type) {
	case decide.Audit:
		return state.Audit(tx, stored.Entry(c))
	case decide.OpenRecord:
		if c.From != nil {
			_, err = approval.Inherit(tx, c.Draft, c.From, c.Why)
			return err
		}
		raised, err := approval.Open(tx, c.Draft)
		if err != nil {
			return err
		}
		return hooks.Raised(tx, p.Read.Policy.Effective, raised)
	case decide.ReopenHold:
		_, err = approval.Open(tx, c.Item)
		return err
	case decide.RewordRecord:
		return approval.Update(tx, &c.Record)
	case decide.MoveRecord:
		return approval.Advance(tx, c.ID, c.To, c.Why.Reason, c.Why.Text)
	case decide.SaveMerge:
		if c.Ask != nil {
			record, err := approval.OpenUncertain(tx, *c.Ask, c.Ask.Verdict.Rationale)
			if err != nil {
				return err
			}
			c.Merge.ApprovalID = record.ID
		}
		return state.SaveMerge(tx, &c.Merge)
	case decide.DropMerge:
		return state.DeleteMerge(tx, &c.Merge)
	case decide.DropSignal:
		return state.DeleteSignal(tx, pull.RepoID, pull.Number, c.ID)
	case decide.SaveReview:
		return state.SaveReview(tx, pull.RepoID, pull.Number, c.Review)
	case decide.WatchCI:
		return state.Commit{RepoID: pull.RepoID, SHA: pull.Head}.Watch(tx, c.Running, c.Over, c.Failed, p.Read.At)
	case decide.HaltBase:
		p.Base.Halted = c.Culprit
		return state.SaveCulprit(tx, pull.RepoID, pull.Base, c.Culprit)
	case decide.Fire:
		return hooks.Fire(tx, p.Read.Policy.Effective, p.event(pull, c))
	case decide.PostMerge:
		task := state.Task(p.Repo.Task(stored.TaskMerged, strconv.Itoa(pull.Number)), store.Background)
		payload, err := json.Marshal(c)
		task.Payload = string(payload)
		return errors.Join(err, tx.Wake(task))
	}
	return fmt.Errorf("no way to apply %T", change)
}

func (p *pass) event(pull *stored.Pull, f decide.Fire) hooks.Event {
	e := hooks.Event{
		On: f.On, Subject: stored.PullSubject(pull.RepoID, pull.Number), Occasion: f.Occasion, Target: f.Target, Title: pull.Title, URL: pull.URL,
		Reason: f.Status.Reason, Text: f.Status.Text, Approval: f.Approval, Involved: f.Involved, Author: pull.Author, Task: p.Repo.PullTask(pull.Number),
	}
	if pull.Change != nil {
		e.Bump = pull.Change.Bump
	}
	return e
}

// count logs what was audited, and adds it to the metrics.
func (p *pass) count(changes []decide.Change) {
	for _, change := range changes {
		switch c := change.(type) {
		case decide.Audit:
			p.log.Info(c.Action, "reason", c.Reason, "head", c.Target.Head, "base", c.Target.Base)
			if c.Action == stored.ActionVerdict {
				p.OnVerdict(c.Verdict.Lane)
			}
		case decide.SaveMerge:
			if c.Merge.State == stored.Landed {
				p.OnMerge(c.Merge.Lane)
			}
		}
	}
}

// wakeNextInLine passes a place in a base's line on, once this pull request has left it.
func (p *pass) wakeNextInLine(tx *store.Tx, now *stored.Pull) error {
	left := p.Pull.Line
	if left == "" || left == now.Line && p.Pull.Base == now.Base || now.Line == stored.HasTurn && left == stored.AwaitsTurn {
		return nil
	}
	if left == stored.HasTurn {
		left = stored.AwaitsTurn
	}
	next, err := state.FirstInLine(tx, p.Repo.ID, p.Pull.Base, left)
	if err != nil || next == 0 {
		return err
	}
	return tx.Wake(state.Task(p.Repo.PullTask(next), store.Normal))
}

// wakeSharers follows up on a check run that has changed. It belongs to a commit, which other pull requests may have too.
func (p *pass) wakeSharers(tx *store.Tx, now *stored.Pull) error {
	was := &p.Pull
	if was.Head == now.Head && was.Open == now.Open && was.Conclusion() == now.Conclusion() {
		return nil
	}
	var tasks []store.Task
	if was.Head != now.Head && was.Managed && was.Conclusion() == checks.Success {
		// A push could bring the old head back, so its success is withdrawn.
		tasks = append(tasks, state.Task(p.Repo.Task(stored.TaskCheck, was.Head), store.Normal))
	}
	for _, head := range slices.Compact([]string{now.Head, was.Head}) {
		sharers, err := state.OpenPullsAt(tx, p.Repo.ID, head)
		if err != nil {
			return err
		}
		for _, other := range sharers {
			switch {
			case other.Number == now.Number:
			case other.Status.Reason == reason.SharedCommit:
				tasks = append(tasks, state.Task(p.Repo.PullTask(other.Number), store.Normal))
			case head != now.Head:
				tasks = append(tasks, state.Task(p.Repo.Task(stored.TaskCheck, head), store.Normal))
			}
		}
	}
	for _, task := range tasks {
		if err := tx.Wake(task); err != nil {
			return err
		}
	}
	return nil
}
