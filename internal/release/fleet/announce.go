package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// wakeAnnouncement leaves the hooks to a task, so that a block does not wait for a thousand policies to be read.
func wakeAnnouncement(tx *store.Tx, block release.Block) error {
	payload, err := json.Marshal(block)
	if err != nil {
		return err
	}
	return tx.Wake(store.Task{Key: stored.TaskBlocked + ":" + release.Loosely(block.ID).String(), Payload: string(payload)})
}

// announceBlock fires release_blocked under the policy of each repository that has the release open or merged.
// An owner's hooks hear of that owner's repositories alone.
func (f *Fleet) announceBlock(ctx context.Context, task store.Task) (again store.Again, err error) {
	var block release.Block
	if err := json.Unmarshal([]byte(task.Payload), &block); err != nil {
		return again, err
	}
	// A merge that is on its way belongs in the list.
	if !f.callsEnded(ctx, block.ID) {
		return store.Again{At: clock.Now().Add(time.Second)}, nil
	}
	q := f.DB.Reader(ctx)
	seen, err := state.Sightings(q, release.Loosely(block.ID))
	if err != nil {
		return again, err
	}
	seen = slices.DeleteFunc(seen, func(s state.Sighting) bool { return s.Pull.State == release.Closed })
	landed := map[string][]string{}
	for _, s := range seen {
		if s.Pull.State == release.Merged {
			landed[s.Repo.Owner()] = append(landed[s.Repo.Owner()], fmt.Sprintf("%s#%d", s.Repo.Name, s.Pull.Number))
		}
	}
	for _, s := range slices.CompactFunc(seen, func(a, b state.Sighting) bool { return a.Repo.ID == b.Repo.ID }) {
		if err := f.announceIn(ctx, s.Repo.ID, block, slices.Compact(landed[s.Repo.Owner()])); err != nil {
			return again, err
		}
	}
	return again, nil
}

func (f *Fleet) announceIn(ctx context.Context, repoID int64, block release.Block, landed []string) error {
	q := f.DB.Reader(ctx)
	repo, err := state.RepoByID(q, repoID)
	if err != nil {
		return err
	}
	under, err := f.Policies.Stored(q, repo.Name, repo)
	if err != nil || !slices.ContainsFunc(under.Policy.Hooks, func(h policy.Hook) bool { return h.On == policy.OnReleaseBlocked }) {
		return err
	}
	where := "approvebot saw no merge of it."
	if len(landed) > 0 {
		where = fmt.Sprintf("It landed in %s. approvebot recall opens the reverts.", text.List(landed))
	}
	event := hooks.Event{
		On: policy.OnReleaseBlocked, Subject: subject(block.ID), Occasion: repo.Owner() + " " + block.At.Format(time.RFC3339Nano),
		Target: repo.Target(), Title: block.String() + " is blocked", Reason: blockReason(block),
		Text: strings.TrimSpace(block.Why + " " + where), Landed: landed,
	}
	event.Target.Name = block.String()
	return f.DB.Write(ctx, func(tx *store.Tx) error { return hooks.Fire(tx, under.Effective, event) })
}
