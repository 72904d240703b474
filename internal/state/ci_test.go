package state_test

import (
	"errors"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func TestAFailureThatNoReadListedStopsCounting(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db, err := store.Open(t.Context(), location)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		commit, listed, unlisted := state.Commit{RepoID: 1, SHA: "a"}, checks.Result{ID: 1, Name: "test"}, checks.Result{ID: 2, Name: "manual"}
		if err := db.Write(t.Context(), func(tx *store.Tx) error {
			return errors.Join(commit.RememberFailure(tx, listed, true), commit.RememberFailure(tx, listed, false), commit.RememberFailure(tx, unlisted, false))
		}); err != nil {
			t.Fatal(err)
		}
		now, lapses, err := commit.Failures(db.Reader(t.Context()), time.Now())
		if err != nil || len(now) != 2 || lapses.IsZero() {
			t.Fatalf("now: %v until %s, %v", now, lapses, err)
		}
		if later, _, err := commit.Failures(db.Reader(t.Context()), lapses); err != nil || len(later) != 1 || later[0] != listed {
			t.Errorf("later: %v, %v", later, err)
		}
	})
}
