package fleet

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/sources"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

const day = 24 * time.Hour

var (
	shop    = stored.Repo{ID: 1, Installation: 1, Name: "acme/shop", Active: true}
	careful = policy.Releases{MinAge: policy.Duration(3 * day), Advisories: true}
)

// world is a fleet whose tasks the test runs by hand, so that it can cover weeks.
type world struct {
	*testing.T
	*Fleet
	upstream *upstream.Upstream
}

func onEachDatabase(t *testing.T, test func(world)) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db, err := store.Open(t.Context(), location)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		u := upstream.New()
		defer u.Close()
		w := world{t, &Fleet{DB: db, Inbox: new(approval.Inbox), Sources: sources.New(u.OSV.URL, u.DepsDev.URL), Interval: time.Hour, Log: slog.New(slog.DiscardHandler)}, u}
		w.write(func(tx *store.Tx) error { return state.SaveRepo(tx, shop) })
		test(w)
	})
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) write(change func(*store.Tx) error) {
	w.Helper()
	w.must(w.DB.Write(w.Context(), change))
}

func (w world) read() store.Querier { return w.DB.Reader(w.Context()) }

func (w world) run(kinds ...string) {
	w.Helper()
	for _, kind := range kinds {
		_, err := w.Handlers()[kind](w.Context(), store.Task{Key: kind})
		w.must(err)
	}
}

func named(name string) release.ID { return deps.New("npm", name, "1.0.0") }

// open tracks a permitted pull request that brings in one release.
func (w world) open(number int, id release.ID) *stored.Pull {
	w.Helper()
	pull := &stored.Pull{PullSummary: stored.PullSummary{RepoID: shop.ID, Number: number, Open: true, Managed: true, Permitted: true}}
	c := release.Case{Now: time.Now(), Opened: time.Now(), Repo: shop.Name, Policy: careful, Interval: w.Interval}
	c.Incoming.Releases = []deps.Arrival{{Release: id, Named: true}}
	w.write(func(tx *store.Tx) error { return Track(tx, pull, &c) })
	return pull
}

func (w world) end(pull *stored.Pull, merged bool, ago time.Duration) {
	w.Helper()
	pull.Open, pull.Merged = false, merged
	w.write(func(tx *store.Tx) error { return Track(tx, pull, nil) })
	tracked, err := state.FindTrackedPull(w.read(), shop.ID, pull.Number)
	w.must(err)
	tracked.EndedAt = time.Now().Add(-ago)
	w.write(func(tx *store.Tx) error { return state.SaveTrackedPull(tx, tracked) })
}

func (w world) blocked() (names []string) {
	w.Helper()
	blocks, err := state.Blocks(w.read())
	w.must(err)
	for _, block := range blocks {
		names = append(names, block.Name)
	}
	return names
}

func (w world) malware(names ...string) {
	for _, name := range names {
		w.upstream.Advise(upstream.Advisory{ID: "MAL-" + name, Affects: upstream.NPM(name, "1.0.0")})
	}
}

func TestOnlyOpenPullRequestsAndTwoWeeksOfMergesAreCheckedAgain(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, named("open"))
		w.end(w.open(2, named("recent")), true, 13*day)
		w.end(w.open(3, named("old")), true, 15*day)
		w.end(w.open(4, named("closed")), false, 0)
		unmanaged := w.open(5, named("unmanaged"))
		unmanaged.Managed = false
		w.write(func(tx *store.Tx) error { return Track(tx, unmanaged, nil) })
		w.malware("open", "recent", "old", "closed", "unmanaged")
		if w.run(stored.TaskAdvisories, stored.TaskRecheck, stored.TaskAges); !slices.Equal(w.blocked(), []string{"open", "recent"}) {
			w.Errorf("blocked: %s", w.blocked())
		}
		if asked := w.upstream.DepsDev.Requests(); len(asked) != 1 {
			w.Errorf("deps.dev was asked %+v", asked)
		}
	})
}

func TestAnOwnersUnblockOfMalwareStands(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, named("bad"))
		w.malware("bad")
		w.run(stored.TaskAdvisories)
		w.must(w.Unblock(w.Context(), approval.OwnerToken(approval.ByAPI), named("bad")))
		w.Interval = 0
		if w.run(stored.TaskAdvisories); len(w.blocked()) > 0 || len(w.upstream.OSV.Requests()) != 3 {
			w.Errorf("blocked: %s, after %d requests", w.blocked(), len(w.upstream.OSV.Requests()))
		}
	})
}

func TestABlockGoesFirstToAPullRequestThatCouldLandWithoutApprovebot(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, named("bad"))
		passing := w.open(2, named("bad"))
		passing.Granted = true
		w.write(func(tx *store.Tx) error { return Track(tx, passing, nil) })
		_, err := w.Block(w.Context(), approval.OwnerToken(approval.ByAPI), named("bad"), "")
		w.must(err)
		for number, want := range map[int]store.Priority{1: store.Normal, 2: store.Stop} {
			if task, err := store.FindTask(w.read(), shop.PullTask(number).Key); err != nil || task == nil || task.Priority != want {
				w.Errorf("#%d: %+v, %v", number, task, err)
			}
		}
	})
}

func TestAnAnswerWakesOnlyThePullRequestsThatItChanges(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, named("clean"))
		w.open(2, named("flawed"))
		w.upstream.Advise(upstream.Advisory{ID: "GHSA-1", Affects: upstream.NPM("flawed", "1.0.0")})
		w.run(stored.TaskAdvisories, stored.TaskAges, stored.TaskRejudge)
		for number, want := range map[int]bool{1: false, 2: true} {
			if task, err := store.FindTask(w.read(), shop.PullTask(number).Key); err != nil || task != nil != want {
				w.Errorf("#%d: %+v, %v", number, task, err)
			}
		}
	})
}

func TestAfterAFailureOSVIsAskedAgainWithinHalfAMinuteAndNotAtOnce(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, named("any"))
		w.upstream.OSV.Break(upstream.Fault{Status: 429})
		w.run(stored.TaskAdvisories)
		again, err := w.lookUpAdvisories(w.Context(), store.Task{})
		if w.must(err); len(w.upstream.OSV.Requests()) != 1 || again.At.IsZero() || time.Until(again.At) > 30*time.Second-sources.Timeout {
			w.Errorf("%d requests, and again at %s", len(w.upstream.OSV.Requests()), again.At)
		}
	})
}

func TestPruningKeepsOpenPullRequestsRecentMergesAndBlocks(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, named("lib"))
		w.end(w.open(2, named("lib")), true, 13*day)
		w.end(w.open(3, named("lib")), true, 15*day)
		_, err := w.Block(w.Context(), approval.OwnerToken(approval.ByAPI), named("lib"), "")
		w.must(err)
		w.write(func(tx *store.Tx) error { return state.Prune(tx, time.Now()) })
		found, err := Find(w.read(), "LIB", nil)
		if w.must(err); len(found) != 1 || len(found[0].Pulls) != 2 || found[0].Block == nil || found[0].FirstSeen.IsZero() {
			w.Errorf("%+v", found)
		}
	})
}

func TestAReleaseIsFoundUnderEverySpelling(t *testing.T) {
	onEachDatabase(t, func(w world) {
		w.open(1, deps.New("uv", "zope.interface", "6.0"))
		found, err := Find(w.read(), "Zope_Interface", nil)
		w.must(err)
		pulls, err := Pulls(w.read(), deps.New("pip", "Zope.Interface", "6.0.0"))
		if w.must(err); len(found) != 1 || found[0].Ecosystem != "uv" || len(pulls) != 1 {
			w.Errorf("%+v and %+v", found, pulls)
		}
	})
}
