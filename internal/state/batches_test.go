package state

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

// filled opens a database, and adds a number of rows.
func filled(t *testing.T, location string, rows int, add func(tx *store.Tx, i int) error) *store.DB {
	db, err := store.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	err = db.Write(t.Context(), func(tx *store.Tx) (err error) {
		for i := range rows {
			err = errors.Join(err, add(tx, i))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func TestPruningDeletesABatchAndAsksForAnotherRun(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := filled(t, location, pruneBatch+5, func(tx *store.Tx, i int) error {
			return tx.Exec(`INSERT INTO deliveries (id, received_at) VALUES ($1, 0)`, fmt.Sprint(i))
		})
		for _, want := range []int{5, 0} {
			err := db.Write(t.Context(), func(tx *store.Tx) error { return errors.Join(tx.Exec(`DELETE FROM tasks`), Prune(tx, time.Now())) })
			left, _ := first(column[int](db.Reader(t.Context()), `SELECT count(*) FROM deliveries`))
			again, _ := store.FindTask(db.Reader(t.Context()), stored.TaskPrune)
			if err != nil || left != want || (again != nil) != (want > 0) {
				t.Errorf("%d rows are left, want %d; the next run is %v: %v", left, want, again, err)
			}
		}
	})
}

func TestDecisionsComeInPagesAndTheLastOnAHeadStandsForAll(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		const pulls = decisionPage/2 + 10
		db := filled(t, location, 2*pulls, func(tx *store.Tx, i int) error {
			return Audit(tx, stored.Entry{Action: stored.ActionVerdict, Subject: stored.PullSubject(1, i%pulls), Detail: stored.Detail{
				Target: stored.Target{Repo: "acme/shop", Head: "head"}, Request: new(desk.Request), Verdict: &desk.Verdict{Level: i / pulls},
			}})
		})
		for repo, want := range map[string]int{"": pulls, "acme/shop": pulls, "acme/billing": 0} {
			got := 0
			err := EachDecisionPage(db.Reader(t.Context()), repo, time.Now().Add(-time.Hour), func(page []policy.Recorded) {
				for _, decision := range page {
					if got++; decision.Verdict.Level != 1 {
						t.Fatal("an earlier verdict was visited")
					}
				}
			})
			if err != nil || got != want {
				t.Errorf("%q has %d decisions, want %d: %v", repo, got, want, err)
			}
		}
	})
}
