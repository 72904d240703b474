package store

import (
	"sync/atomic"
	"time"
)

const (
	// crowdSize is how many callers must wait for one commit to be a crowd, and crowdLingers how long that counts.
	crowdSize    = 12
	crowdLingers = 100 * time.Millisecond
	// crowdedShare takes the place of maxPerInstallation meanwhile. Urgent tasks have one place more.
	crowdedShare = 2
)

// crowd notices a flood of callers, such as webhooks, so that tasks leave them the processor.
// GitHub gives up on a delivery that waits, while a task that waits only gathers more wakes into one run.
type crowd struct{ until atomic.Int64 }

func (c *crowd) note(group []*write, now time.Time) {
	callers := 0
	for _, w := range group {
		if !w.byTask {
			callers++
		}
	}
	if callers >= crowdSize {
		c.until.Store(now.Add(crowdLingers).UnixMilli())
	}
}

// share bounds an installation's running tasks. Which bound applies depends on the one that wants to start.
type share struct{ urgent, other int }

func (c *crowd) share(now time.Time) share {
	if now.UnixMilli() < c.until.Load() {
		return share{urgent: crowdedShare + 1, other: crowdedShare}
	}
	return share{urgent: maxRunning, other: maxPerInstallation}
}

func (s share) of(priority Priority) int {
	if priority.urgent() {
		return s.urgent
	}
	return s.other
}
