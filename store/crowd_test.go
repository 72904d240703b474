package store

import (
	"testing"
	"time"
)

func TestOnlyACrowdOfCallersHoldsTasksBackAndOnlyForAMoment(t *testing.T) {
	var c crowd
	now := time.Now()
	for range crowdSize - 1 {
		c.join(now)
	}
	c.leave()
	c.join(now)
	if got := c.share(now); got.of(Normal) != maxPerInstallation || got.of(Urgent) <= maxPerInstallation {
		t.Errorf("without a crowd the share is %d", got)
	}
	c.join(now)
	if during, after := c.share(now), c.share(now.Add(crowdLingers)); during.of(Normal) != crowdedShare || during.of(Urgent) != crowdedShare+1 || after.of(Normal) != maxPerInstallation {
		t.Errorf("the share is %d in a crowd and %d after it", during, after)
	}
}
