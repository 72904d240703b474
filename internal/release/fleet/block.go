package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const (
	maxWhy = 1000
	// pollEvery paces the waits for what other tasks, perhaps on other replicas, are finishing.
	pollEvery = 25 * time.Millisecond
)

// Block keeps a release, or without a version a whole package, from merging anywhere.
// It holds once it is stored. The call then waits, for some seconds at most, until
// merges that were already on their way have ended, so that none lands after it returns.
func (f *Fleet) Block(ctx context.Context, actor approval.Actor, id release.ID, why string) (block release.Block, err error) {
	if err := f.mustBeOwner(actor, "block"); err != nil {
		return block, err
	}
	if id, err = release.Checked(id); err != nil {
		return block, err
	}
	block = release.Block{ID: id, By: actor.Login, Why: text.Clip(text.Plain(scan.Redact(strings.TrimSpace(why))), maxWhy), At: clock.Now().UTC()}
	queued := false
	err = f.DB.Write(ctx, func(tx *store.Tx) error {
		known, err := state.FindBlock(tx, release.Loosely(id))
		if err != nil {
			return err
		}
		if known != nil {
			// Blocking twice tells nobody twice, and loses no reason.
			if block.At = known.At; block.Why == "" {
				block.Why = known.Why
			}
		}
		woken, err := putBlock(tx, block, actor.Channel)
		queued = anyQueued(woken)
		return err
	})
	if err == nil {
		poll(ctx, ghdata.LongestCall, func() bool { return f.callsEnded(ctx, id) && (!queued || f.leftQueues(ctx, id)) })
	}
	return block, err
}

// poll waits until done, or gives up.
func poll(ctx context.Context, patience time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := pollEvery; !done(); pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// callsEnded reports whether no merge call for a release is on its way.
func (f *Fleet) callsEnded(ctx context.Context, id release.ID) bool {
	calls, err := state.MergesUnderWay(f.DB.Reader(ctx), release.Loosely(id))
	return err == nil && !slices.ContainsFunc(calls, func(m *stored.Merge) bool { return clock.Now().Before(m.InFlightUntil) })
}

// leftQueues reports whether no pull request that could bring a release in is in a merge queue.
func (f *Fleet) leftQueues(ctx context.Context, id release.ID) bool {
	open, err := state.OpenSightings(f.DB.Reader(ctx), release.Loosely(id))
	return err == nil && !anyQueued(open)
}

func anyQueued(open []state.Sighting) bool {
	return slices.ContainsFunc(open, func(s state.Sighting) bool { return s.Pull.Queued })
}

// Unblock lifts the block on exactly this release or package.
func (f *Fleet) Unblock(ctx context.Context, actor approval.Actor, id release.ID) (err error) {
	if err := f.mustBeOwner(actor, "unblock"); err != nil {
		return err
	}
	blocks, err := state.Blocks(f.DB.Reader(ctx))
	if err != nil {
		return err
	}
	// Malware can block itself under a name that no person could have typed.
	if !slices.ContainsFunc(blocks, func(b release.Block) bool { return b.ID == id }) {
		if id, err = release.Checked(id); err != nil {
			return err
		}
	}
	return f.DB.Write(ctx, func(tx *store.Tx) error {
		block, err := state.FindBlock(tx, release.Loosely(id))
		switch wider := release.BlockOn(blocks, id); {
		case err != nil:
			return err
		case block != nil:
			return liftBlock(tx, block.ID, actor, actor.Login+" unblocked "+block.String()+".")
		case wider != nil && wider.Version == "":
			return reason.NotBlocked.Refuse("Nothing was unblocked: the block is on every version. Unblock %s to lift it.", wider)
		}
		return reason.NotBlocked.Refuse("Nothing was unblocked: there is no block on exactly %s. List the blocks, and name one.", id)
	})
}

// followMalware blocks a release when it turns out to be malware, and lifts that block if the advisory is withdrawn.
// It acts on the change alone, so that an owner's unblock stands.
func followMalware(tx *store.Tx, id release.ID, before, after release.Known) error {
	malware := after.Malware()
	if (malware == nil) == (before.Malware() == nil) {
		return nil
	}
	block, err := state.FindBlock(tx, release.Loosely(id))
	switch {
	case err != nil:
	case malware != nil && block == nil:
		_, err = putBlock(tx, release.Block{ID: id, By: stored.Self, Why: "OSV lists it as malware, in " + malware.ID + ".", At: clock.Now().UTC(), Advisory: malware.ID}, "")
	case malware == nil && block != nil && block.Advisory != "":
		err = liftBlock(tx, id, approval.Actor{Login: stored.Self}, fmt.Sprintf("OSV no longer lists %s as malware.", id))
	}
	return err
}

func putBlock(tx *store.Tx, block release.Block, channel string) (woken []state.Sighting, err error) {
	detail := stored.Detail{Reason: blockReason(block), Text: strings.TrimSpace(fmt.Sprintf("%s blocked %s. %s", block.By, block, block.Why)), Channel: channel}
	if err := errors.Join(state.SaveBlock(tx, block), audit(tx, "release_blocked", block.By, block.ID, detail), wakeAnnouncement(tx, block)); err != nil {
		return nil, err
	}
	return wakeAffected(tx, block.ID)
}

func blockReason(block release.Block) reason.Code {
	if block.Advisory != "" {
		return reason.Malware
	}
	return reason.ReleaseBlocked
}

func liftBlock(tx *store.Tx, id release.ID, actor approval.Actor, what string) error {
	if err := errors.Join(state.DeleteBlock(tx, release.Loosely(id)), audit(tx, "release_unblocked", actor.Login, id, stored.Detail{Text: what, Channel: actor.Channel})); err != nil {
		return err
	}
	_, err := wakeAffected(tx, id)
	return err
}

func subject(id release.ID) string { return "release:" + release.Loosely(id).String() }

func audit(tx *store.Tx, action, actor string, id release.ID, detail stored.Detail) error {
	detail.Target.Name = id.String()
	return state.Audit(tx, stored.Entry{Action: action, Actor: actor, Subject: subject(id), Detail: detail})
}

// wake goes before all else where a queue entry, a review or a passing check could let the pull request land without approvebot.
func wake(tx *store.Tx, repo stored.Repo, pull stored.TrackedPull) error {
	priority := store.Normal
	if pull.Granted {
		priority = store.Stop
	}
	return tx.Wake(state.Task(repo.PullTask(pull.Number), priority))
}

func wakeAffected(tx *store.Tx, id release.ID) ([]state.Sighting, error) {
	open, err := state.OpenSightings(tx, release.Loosely(id))
	if err != nil {
		return nil, err
	}
	for _, s := range open {
		if err := wake(tx, s.Repo, s.Pull); err != nil {
			return nil, err
		}
	}
	return open, nil
}
