package state_test

import (
	"errors"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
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
			return errors.Join(commit.RememberFailure(tx, listed), commit.HearFailure(tx, listed, 0), commit.HearFailure(tx, unlisted, 0))
		}); err != nil {
			t.Fatal(err)
		}
		facts, err := state.LoadFacts(db.Reader(t.Context()), stored.Repo{ID: 1}, 1, "a", time.Now())
		if found := facts.Failures; err != nil || len(found) != 2 || !found[0].Until.IsZero() || found[1].Until.IsZero() {
			t.Errorf("only the second should lapse: %v, %v", found, err)
		}
	})
}
