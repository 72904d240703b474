package store_test

import (
	"testing"

	"github.com/approvebot/approvebot/internal/dbtest"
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
