package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Track stores a pull request's releases and where it stands, in the transaction that saves it, and starts the lookups.
// judged is the case as it was just judged. Without one, the releases stay as they were.
//
// It changes no row of another repository's pull requests, so that repositories can write side by side.
func Track(tx *store.Tx, pull *stored.Pull, judged *release.Case) error {
	before, err := state.FindTrackedPull(tx, pull.RepoID, pull.Number)
	if err != nil || before == nil && (judged == nil || isEmpty(judged.Incoming) && judged.Facts.Recall == nil) {
		return err
	}
	if before == nil {
		before = new(stored.TrackedPull)
	}
	now := clock.Now().UTC()
	t := standing(*before, pull, now)
	if judged != nil {
		if err := noteCase(&t, *judged, now); err != nil {
			return err
		}
	}
	rewrite := judged != nil && t.Case != before.Case
	if t.State != release.Open || !pull.Managed {
		t.Case, t.Outcome, t.Waves = "", "", ""
	}
	if t == *before {
		return nil
	}
	if err := state.SaveTrackedPull(tx, &t); err != nil {
		return err
	}
	if rewrite {
		if err := saveReleases(tx, pull, *judged, now); err != nil {
			return err
		}
	}
	return follow(tx, pull, *before, t, judged)
}

func standing(t stored.TrackedPull, pull *stored.Pull, now time.Time) stored.TrackedPull {
	was := t.State
	switch {
	case pull.Merged:
		t.State = release.Merged
	case pull.Open:
		t.State, t.EndedAt, t.Rejected = release.Open, time.Time{}, pull.Status.Reason == reason.Rejected
	default:
		t.State = release.Closed
	}
	if t.State != was && t.State != release.Open {
		t.EndedAt = now
	}
	t.RepoID, t.Number, t.Title, t.URL, t.Base = pull.RepoID, pull.Number, pull.Title, pull.URL, pull.Base
	t.Status, t.CI, t.ApprovalID = pull.Status, pull.CI, pull.ApprovalID
	t.Permitted, t.Granted, t.Queued = pull.Permitted, pull.Granted, pull.Queued != nil
	return t
}

func noteCase(t *stored.TrackedPull, c release.Case, now time.Time) error {
	var named []string
	for _, in := range c.Incoming.Releases {
		if in.Named {
			named = append(named, release.FactsKey(in))
		}
	}
	if digest := stored.Key(named...); digest != t.Named {
		t.Named, t.Since = digest, now
	}
	encoded, err := json.Marshal(c)
	t.Case, t.Outcome, t.Waves = stored.Key(string(encoded)), outcome(release.Judge(c), *t), ""
	if err == nil && len(named) > 0 && c.Policy.WaveOf(c.Repo) > 0 {
		encoded, err = json.Marshal(c.Policy.Waves)
		t.Waves = string(encoded)
	}
	return err
}

// outcome covers as much of a judgement as the pull request's verdict and check rest on. A hold
// that CI or anything else still hides is left out, so that its end costs no request to GitHub.
func outcome(j release.Judgement, t stored.TrackedPull) string {
	parts := []string{fmt.Sprint(j.SecurityFix)}
	for _, objection := range j.Objections {
		parts = append(parts, objection.Message)
	}
	for _, hold := range j.Holds {
		if hold.Code == t.Status.Reason || hold.Stops {
			parts = append(parts, hold.Text)
		}
	}
	if !t.Permitted {
		parts = append(parts, j.Note, fmt.Sprint(j.Looking))
	}
	return stored.Key(parts...)
}

func saveReleases(tx *store.Tx, pull *stored.Pull, c release.Case, now time.Time) error {
	var rows, replaced []stored.PullRelease
	for _, in := range c.Incoming.Releases {
		row := stored.PullRelease{
			ID: in.Release, Key: release.FactsKey(in), Role: stored.RoleAlong,
			WantsAge: release.LooksUpAge(c.Policy, in), WantsAdvisories: release.LooksUpAdvisories(c.Policy, in),
		}
		if in.Named {
			row.Role = stored.RoleNamed
		}
		if id, found := release.Replaced(in); found && row.WantsAdvisories {
			replaced = append(replaced, stored.PullRelease{ID: id, Key: release.Key(id), Role: stored.RoleReplaced, WantsAdvisories: true})
		}
		rows = append(rows, row)
	}
	for _, file := range c.Incoming.Unread {
		rows = append(rows, stored.PullRelease{ID: release.ID{Ecosystem: file.Ecosystem}, Key: "unread " + file.Ecosystem, Role: stored.RoleUnread})
	}
	errs := []error{state.SavePullReleases(tx, pull.RepoID, pull.Number, append(rows, replaced...), now)}
	if slices.ContainsFunc(rows, func(r stored.PullRelease) bool { return r.WantsAge }) {
		errs = append(errs, tx.Wake(store.Task{Key: stored.TaskAges}))
	}
	if slices.ContainsFunc(rows, func(r stored.PullRelease) bool { return r.WantsAdvisories }) {
		errs = append(errs, tx.Wake(store.Task{Key: stored.TaskAdvisories}))
	}
	return errors.Join(errs...)
}

// follow does what a change to a tracked pull request calls for.
func follow(tx *store.Tx, pull *stored.Pull, before, t stored.TrackedPull, judged *release.Case) error {
	var errs []error
	switch {
	case t.Case == before.Case:
	case t.Case != "":
		errs = append(errs, state.SaveCase(tx, t.RepoID, t.Number, judged))
	case t.State == release.Open:
		errs = append(errs, state.SaveCase(tx, t.RepoID, t.Number, nil), state.StopLookups(tx, t.RepoID, t.Number))
	default:
		errs = append(errs, state.SaveCase(tx, t.RepoID, t.Number, nil))
	}
	if t.Case != "" && judged != nil && release.Judges(judged.Policy) {
		// An answer may have come since the facts were loaded, when nothing could yet wake the pull request.
		errs = append(errs, state.MarkStale(tx, t.RepoID, t.Number))
	}
	if t.State != before.State || t.Named != before.Named {
		errs = append(errs, state.MarkMoved(tx, t.RepoID, t.Number))
	}
	if pull.Change != nil && pull.Change.Returned != 0 {
		errs = append(errs, state.MarkReverted(tx, t.RepoID, pull.Change.Returned))
	}
	if t.State == release.Merged {
		recall, err := state.RecallBy(tx, t.RepoID, t.Number)
		if errs = append(errs, err); recall != nil {
			errs = append(errs, state.MarkReverted(tx, t.RepoID, recall.Number))
		}
	}
	return errors.Join(errs...)
}
