package decide

import (
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
)

func TestOnlyRefusalsCountTowardsParking(t *testing.T) {
	// In a busy repository GitHub starts computing again with every merge of a sibling.
	for _, computing := range []bool{false, true} {
		w := mergeable()
		w.live.Computing = computing
		for d := w.decide(t); d.Effect == nil; d = w.decide(t) {
			w.Pull = *d.Pull
		}
		refusals := 0
		for ; w.Pull.Parked == nil && refusals < 50; refusals++ {
			w.refused(`Required status check "test" is expected.`)
			w.Pull = *w.decide(t).Pull
		}
		if refusals != 8 || w.Pull.Parked.Status.Reason != reason.MergeRefused {
			t.Errorf("computing is %t: after %d refusals it is parked as %+v", computing, refusals, w.Pull.Parked)
		}
	}
}
