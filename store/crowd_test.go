package store

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyACrowdOfCallersHoldsTasksBackAndOnlyForAMoment(t *testing.T) {
	var c crowd
	now := time.Now()
	c.note(slices.Repeat([]*write{{byTask: true}}, maxGroup), now)
	c.note(slices.Repeat([]*write{{}}, crowdSize-1), now)
	if got := c.share(now); got.of(Normal) != maxPerInstallation || got.of(Urgent) <= maxPerInstallation {
		t.Errorf("without a crowd the share is %d", got)
	}
	c.note(slices.Repeat([]*write{{}}, crowdSize), now)
	if during, after := c.share(now), c.share(now.Add(crowdLingers)); during.of(Normal) != crowdedShare || during.of(Urgent) != crowdedShare+1 || after.of(Normal) != maxPerInstallation {
		t.Errorf("the share is %d in a crowd and %d after it", during, after)
	}
}
