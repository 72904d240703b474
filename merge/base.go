package merge

import (
	"context"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// baseHealth is what the base branch has to say about the next merge.
type baseHealth struct {
	// culprit is the merge that turned it red, while it still is.
	culprit string
	// unverified counts merges newer than the last commit whose CI has finished.
	unverified int
	// updating is the pull request whose turn it is to be up to date.
	updating int
}

// readBase reads the base's history only when its tip or a webhook gives cause.
func (p *pass) readBase(ctx context.Context) (err error) {
	q, base, merge := p.DB.Reader(ctx), p.pull.Base, p.rules().Merge
	health := new(baseHealth)
	if health.updating, err = state.FirstInLine(q, p.repo.ID, base, stored.HasTurn); err != nil {
		return err
	}
	halted, err := state.Culprit(q, p.repo.ID, base)
	if err != nil {
		return err
	}
	tip := checks.OutcomeOf(p.live.BaseCI)
	suspect := merge.HaltOnRed && (halted != "" || tip == checks.Failed)
	if merge.HaltOnRed && tip == checks.Running && !suspect {
		if suspect, err = state.MergeFailedCI(q, p.repo.ID, base, p.now.Add(-24*time.Hour)); err != nil {
			return err
		}
	}
	if p.base = health; !suspect && merge.MaxUnverified == 0 {
		return nil
	}
	ours, err := state.RecentMerges(q, p.repo.ID, base, github.BaseWindow)
	if err != nil || len(ours) == 0 && halted == "" {
		return err
	}
	history, err := p.github.BaseCI(ctx, base)
	if err != nil {
		return err
	}
	health.culprit, health.unverified = judgeBase(history, ours, halted, checks.Rules{OwnApp: p.appID, Ignore: merge.IgnoreChecks})
	if health.culprit == halted || !merge.HaltOnRed {
		return nil
	}
	return p.DB.Write(ctx, func(tx *store.Tx) error {
		action, detail := "base_halted", stored.Detail{Reason: reason.BaseRed, Commit: health.culprit}
		if health.culprit == "" {
			action, detail = "base_recovered", stored.Detail{}
		}
		if err := p.audit(tx, action, detail); err != nil {
			return err
		}
		return state.SaveCulprit(tx, p.repo.ID, base, health.culprit)
	})
}

// judgeBase walks a base's history from its tip. A halt lasts until the newest finished commit is green.
func judgeBase(history []github.Landed, ours []*stored.Merge, halted string, rules checks.Rules) (culprit string, unverified int) {
	isOurs := func(sha string) bool {
		return slices.ContainsFunc(ours, func(m *stored.Merge) bool { return m.Commit == sha })
	}
	red := false
	for _, commit := range history {
		switch checks.Judge(commit.Results, nil, rules).State {
		case checks.Green:
			if red && halted != "" {
				return halted, unverified
			}
			return culprit, unverified
		case checks.Red:
			// Only the oldest red commit, and the unjudged ones before it, can have turned it.
			red, culprit = true, ""
		default:
			if !red && isOurs(commit.SHA) {
				unverified++
			}
		}
		if red && isOurs(commit.SHA) {
			culprit = commit.SHA
		}
	}
	if halted == "" && len(history) == github.BaseWindow {
		// The last green commit is out of sight behind a run of merges.
		return culprit, unverified
	}
	return halted, unverified
}
