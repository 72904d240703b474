package webhook

import (
	"errors"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// listedCommits is the fewest commits at which some hosts cut a push's list.
const listedCommits = 20

func push(d *delivery) error {
	branch, isBranch := strings.CutPrefix(d.Ref, "refs/heads/")
	if !isBranch {
		return nil
	}
	if (branch == d.Repository.DefaultBranch || d.Repository.DefaultBranch == "") && mayChangePolicy(d) {
		if err := errors.Join(notePolicyPush(d, branch), wakePolicy(d)); err != nil {
			return err
		}
	}
	messages := make([]string, len(d.Commits))
	for i, commit := range d.Commits {
		messages[i] = commit.Message
	}
	if err := state.NoteReverts(d.tx, d.repo, branch, messages); err != nil {
		return err
	}
	pulls, err := state.OpenPullsInto(d.tx, d.repo.ID, branch)
	for _, pull := range pulls {
		if err == nil && pull.BaseCommit != "" {
			err = d.interrupt(pull)
		}
	}
	return err
}

func mayChangePolicy(d *delivery) bool {
	for _, commit := range d.Commits {
		for _, path := range slices.Concat(commit.Added, commit.Modified, commit.Removed) {
			if slices.Contains(policy.Paths, path) {
				return true
			}
		}
	}
	// A person can also move a branch in ways that list no commit.
	return d.Forced || len(d.Commits) >= listedCommits || len(d.Commits) == 0 && !d.Sender.isBot()
}

func wakePolicy(d *delivery) error {
	task := state.Task(d.repo.Task(stored.TaskPolicy, ""), store.Normal)
	task.Delivery = d.id
	return d.tx.Wake(task)
}

// notePolicyPush keeps the push until a read is at least as new. It stands in for those that it follows or rewrites.
func notePolicyPush(d *delivery, branch string) error {
	return state.ChangePolicyPushes(d.tx, d.repo.Name, func(pushes []stored.PolicyPush) []stored.PolicyPush {
		pushes = slices.DeleteFunc(pushes, func(earlier stored.PolicyPush) bool { return d.Forced || earlier.After == d.Before })
		return append(pushes, stored.PolicyPush{Branch: branch, Before: d.Before, After: d.After, HeardAt: clock.Now()})
	})
}
