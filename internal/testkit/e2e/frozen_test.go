//go:build unix

package e2e

import (
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

func TestAThawedProcessChangesNothingOnReplicas(t *testing.T) {
	onlyIfSlow(t)
	github, location := simulator(t), dbtest.Postgres(t)
	// It starts alone, so the merge that is under way is certainly its own.
	frozen := serve(t, github, location)
	prs, release := midway(t, github)
	other := serve(t, github, location)

	thaw := frozen.Freeze()
	release()
	expectMergedOnce(t, prs...)
	thaw()
	// A process finishes the work in hand before it exits.
	frozen.Terminate()
	other.Terminate()

	expectMergedOnce(t, prs...)
	expectRecordedOnce(t, location, len(prs))
}
