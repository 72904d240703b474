package fleet

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/sources"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// Each of these tasks serves all repositories and replicas, so a release is asked about
// once, and a slow service holds up nothing else.

// maxAgesDue bounds how many releases one failed round gives up on.
const maxAgesDue = 5000

// retryAfter, with the time that a request may take, stays under half a minute.
func (f *Fleet) retryAfter() time.Duration { return min(10*time.Second, f.Interval/2) }

// lookUpAges asks deps.dev about a few releases at a time, since it has no batches.
func (f *Fleet) lookUpAges(ctx context.Context, _ store.Task) (again store.Again, err error) {
	q := f.DB.Reader(ctx)
	due, err := state.AgesDue(q, clock.Now(), maxAgesDue)
	if err != nil {
		return again, err
	}
	for round := range slices.Chunk(due, sources.AtOnce) {
		published, errs := make([]time.Time, len(round)), make([]error, len(round))
		var asking sync.WaitGroup
		for i, r := range round {
			asking.Go(func() { published[i], errs[i] = f.Sources.Published(ctx, r.ID) })
		}
		asking.Wait()
		failure := errors.Join(errs...)
		if !slices.Contains(errs, nil) {
			// The service is down or asks for a rest. The others need not each wait to learn that.
			round = due
		}
		if err := f.DB.Write(ctx, func(tx *store.Tx) error { return f.saveAges(tx, round, published, errs) }); err != nil {
			return again, err
		}
		if due = due[len(round):]; failure != nil {
			f.Log.Warn("deps.dev gave no answer, so ages count from first sight", "error", failure)
			break
		}
	}
	again.At, err = state.NextAgeDue(q)
	return again, err
}

// saveAges takes a release beyond the answers for one that got none.
func (f *Fleet) saveAges(tx *store.Tx, asked []state.ReleaseFacts, published []time.Time, errs []error) error {
	var changed []string
	for i, r := range asked {
		at, wait := time.Time{}, f.retryAfter()
		if i < len(errs) && errs[i] == nil {
			at, wait = published[i], f.Interval
		}
		if err := state.SaveAge(tx, r.Key, at, clock.Now().Add(wait)); err != nil {
			return err
		}
		if !r.AgeAsked || !at.IsZero() {
			changed = append(changed, r.Key)
		}
	}
	return state.MarkStaleFor(tx, changed)
}

// lookUpAdvisories serves the open pull requests. It renews an answer before it runs out, so that no merge waits for that.
func (f *Fleet) lookUpAdvisories(ctx context.Context, _ store.Task) (store.Again, error) {
	return f.renew(ctx, release.Open, f.Interval/2, f.Interval*3/4)
}

// recheckMerges finds the advisories that come after a merge. It leaves alone what lookUpAdvisories keeps renewing.
func (f *Fleet) recheckMerges(ctx context.Context, _ store.Task) (store.Again, error) {
	again, err := f.renew(ctx, release.Merged, f.Interval*4/5, f.Interval)
	// Nothing wakes it for a new merge.
	if soon := clock.Now().Add(f.Interval / 4); again.At.IsZero() || again.At.After(soon) {
		again.At = soon
	}
	return again, err
}

// renew asks OSV about one batch. An answer is due at the age latest, and is taken along from earliest on, which makes for few batches.
func (f *Fleet) renew(ctx context.Context, of release.State, earliest, latest time.Duration) (again store.Again, err error) {
	q, schedule := f.DB.Reader(ctx), state.AdvisorySchedule{Of: of, AfterAnswer: earliest, AfterFailure: f.retryAfter()}
	due, err := schedule.Due(q, clock.Now(), sources.MaxBatch)
	if err == nil && len(due) > 0 {
		err = f.askOSV(ctx, due)
	}
	if err != nil {
		return again, err
	}
	schedule.AfterAnswer = latest
	again.At, err = schedule.Next(q)
	return again, err
}

func (f *Fleet) askOSV(ctx context.Context, due []state.ReleaseFacts) error {
	questions := make([]sources.Question, len(due))
	for i, r := range due {
		questions[i] = sources.Question{ID: r.ID, Known: r.Advisories}
	}
	answers := f.Sources.Advisories(ctx, questions)
	if i := slices.IndexFunc(answers, func(a sources.Answer) bool { return a.Err != nil }); i >= 0 {
		f.Log.Warn("OSV gave no answer, so automatic merges wait", "error", answers[i].Err)
	}
	return f.DB.Write(ctx, func(tx *store.Tx) error {
		var changed []string
		for i, r := range due {
			known, now := r.Known, clock.Now()
			if known.Advisories = answers[i].Advisories; answers[i].Err == nil {
				known.Checked, known.Failed = now, time.Time{}
			} else {
				known.Failed = now
			}
			if err := errors.Join(state.SaveAdvisories(tx, r.Key, known), followMalware(tx, r.ID, r.Known, known)); err != nil {
				return err
			}
			if f.isNews(r.Known, known, now) {
				changed = append(changed, r.Key)
			}
		}
		return state.MarkStaleFor(tx, changed)
	})
}

// isNews is false for an answer that was renewed in time, and for an outage that is known already.
func (f *Fleet) isNews(before, after release.Known, now time.Time) bool {
	lapses := before.Checked.Add(f.Interval)
	knownOutage := before.Failed.After(lapses) && !after.Failed.IsZero()
	return len(before.Advisories)+len(after.Advisories) > 0 && !reflect.DeepEqual(before.Advisories, after.Advisories) || now.After(lapses) && !knownOutage
}
