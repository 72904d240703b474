package store

import (
	"sync/atomic"
	"time"
)

const (
	// crowdSize is how many callers must wait for their commits at once to be a crowd, and crowdLingers how long that counts.
	crowdSize    = 12
	crowdLingers = 100 * time.Millisecond
	// crowdedShare takes the place of maxPerInstallation meanwhile. Urgent tasks have one place more.
	crowdedShare = 1
	// crowdedPause is the time between two looks at the queue meanwhile.
	crowdedPause = 50 * time.Millisecond
)

// crowd notices a flood of callers, such as webhooks, so that tasks leave them the processor.
// GitHub gives up on a delivery that waits, while a task that waits only gathers more wakes into one run.
type crowd struct{ callers, until atomic.Int64 }

// join counts a caller until it leaves.
func (c *crowd) join(now time.Time) {
	if c.callers.Add(1) >= crowdSize {
		c.until.Store(now.Add(crowdLingers).UnixMilli())
	}
}

func (c *crowd) leave() { c.callers.Add(-1) }

func (c *crowd) present(now time.Time) bool { return now.UnixMilli() < c.until.Load() }

// share bounds an installation's running tasks. Which bound applies depends on the one that wants to start.
type share struct{ urgent, other int }

func (c *crowd) share(now time.Time) share {
	if c.present(now) {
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
