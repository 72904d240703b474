package store

import (
	"sync/atomic"
	"time"
)

const (
	// crowdSize is how many callers must wait for one commit to be a crowd, and crowdLingers how long that counts.
	crowdSize    = 12
	crowdLingers = 100 * time.Millisecond
	// crowdedShare takes the place of maxPerInstallation meanwhile. Urgent tasks are exempt from both.
	crowdedShare = 3
)

// taskKey marks the context of a task.
type taskKey struct{}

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

// share is how many tasks one installation may run now.
func (c *crowd) share(now time.Time) int {
	if now.UnixMilli() < c.until.Load() {
		return crowdedShare
	}
	return maxPerInstallation
}
