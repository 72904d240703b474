package fleet

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

const mergesEach = 100

// bump is a repository's nth. Every repository has the same ones, and each brings two releases along.
func bump(n int) deps.Incoming {
	version := fmt.Sprintf("1.%d.0", n)
	return deps.Incoming{Releases: []deps.Arrival{
		{Release: deps.New("npm", fmt.Sprint("library-", n%20), version), Replaces: "1.0.0", Named: true},
		{Release: deps.New("npm", fmt.Sprint("helper-", n%50), version)},
		{Release: deps.New("npm", "common", version)},
	}}
}

// fill gives each repository its merged pull requests, and one that is open.
func fill(b *testing.B, db *store.DB, repos int) {
	for id := range int64(repos) {
		repo := stored.Repo{ID: id + 1, Installation: 1, Name: fmt.Sprint("acme/service-", id), Active: true}
		err := db.Write(b.Context(), func(tx *store.Tx) error {
			err := state.SaveRepo(tx, repo)
			for n := 1; n <= mergesEach+1 && err == nil; n++ {
				pull := &stored.Pull{Title: "Bump a library", URL: fmt.Sprintf("https://github.com/%s/pull/%d", repo.Name, n)}
				pull.PullSummary = stored.PullSummary{RepoID: repo.ID, Number: n, Base: "main", Managed: true, Open: n > mergesEach, Merged: n <= mergesEach}
				err = Track(tx, pull, &release.Case{Repo: repo.Name, Policy: policy.Releases{Advisories: true}, Incoming: bump(min(n, mergesEach))})
				if err == nil && pull.Merged {
					err = state.SaveMerge(tx, &stored.Merge{RepoID: repo.ID, Number: n, Base: "main", State: stored.Landed, At: time.Now()})
				}
			}
			return err
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkFleet has 1,000 repositories with 100 merges each, or as many repositories as APPROVEBOT_TEST_REPOS says.
// The release that is blocked has merged in every one, and is open in every one.
func BenchmarkFleet(b *testing.B) {
	repos, _ := strconv.Atoi(cmp.Or(os.Getenv("APPROVEBOT_TEST_REPOS"), "1000"))
	db, err := store.Open(b.Context(), dbtest.Location(b))
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	fill(b, db, repos)
	f, q, poisoned := &Fleet{DB: db, Inbox: &approval.Inbox{}}, db.Reader(b.Context()), bump(mergesEach)
	id := poisoned.Releases[2].Release
	b.Run("block", func(b *testing.B) {
		for b.Loop() {
			if _, err := f.Block(b.Context(), approval.OwnerToken(approval.ByAPI), id, ""); err != nil {
				b.Fatal(err)
			}
			facts, err := Load(q, 1, mergesEach+1, release.Case{Incoming: poisoned})
			if err != nil || release.BlockOn(facts.Blocks, id) == nil {
				b.Fatal("it is not blocked", err)
			}
		}
	})
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			r, err := Describe(q, id, nil)
			if err != nil || len(slices.DeleteFunc(r.Pulls, func(p Pull) bool { return p.State != release.Merged })) != repos {
				b.Fatal("not every merge is listed", err)
			}
		}
	})
	b.Run("due", func(b *testing.B) {
		schedule := state.AdvisorySchedule{Of: release.Open}
		for b.Loop() {
			if due, err := schedule.Due(q, time.Now(), 1000); err != nil || len(due) != 4 {
				b.Fatal("not every release is due", err)
			}
		}
	})
}
