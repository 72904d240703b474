package store_test

import (
	"context"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func TestAReplicaThatFreezesInACommitDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	location := dbtest.Postgres(t)
	frozen, healthy := open(t, location), open(t, location)
	holding, thaw, lost := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		lost <- frozen.Write(t.Context(), func(*store.Tx) error { close(holding); <-thaw; return nil })
	}()
	<-holding
	err := healthy.Write(t.Context(), func(*store.Tx) error { return nil })
	close(thaw)
	if frozenErr := <-lost; err != nil || frozenErr == nil {
		t.Errorf("the healthy replica got %v, and the frozen one %v", err, frozenErr)
	}
}

func TestATaskThatLostItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	db := open(t, dbtest.Postgres(t))
	outcomes := make(chan error, 2)
	work(t, db, func(ctx context.Context, _ store.Task) (store.Again, error) {
		for _, statement := range []string{`UPDATE tasks SET lease_token = 'of another replica'`, `INSERT INTO settings VALUES ('stale', '')`} {
			outcomes <- db.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return tx.Exec(statement) })
		}
		return store.Again{}, nil
	})
	wake(t, db, store.Task{Key: "job:1"})
	must(t, <-outcomes)
	if err, written := <-outcomes, column(t, db.Reader(t.Context()), `SELECT name FROM settings`); err == nil || len(written) > 0 {
		t.Errorf("got %v, and the rows %q", err, written)
	}
}
