package campaign

import (
	"math/rand/v2"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

const pullsPerOutage = 400

// causeOutages spreads outages evenly over the pull requests, and returns when all have been through their scripts.
func (c *campaign) causeOutages() {
	kinds := []func(*rand.Rand){c.fillDisk, c.killInMerge, c.kill}
	if c.Replicas {
		kinds = append(kinds, c.restartDatabase)
	}
	dice, count := c.random(0), max(len(kinds), c.Pulls/pullsPerOutage)
	for i := range count {
		c.await(&c.scripted, (i+1)*c.Pulls/(count+1))
		kinds[i%len(kinds)](dice)
		if c.long() {
			c.t.Logf("%s: %d through their scripts, %d finished", time.Now().Format(time.TimeOnly), c.scripted.Load(), c.finished.Load())
		}
	}
	c.await(&c.scripted, c.Pulls)
	// On a slow machine the scripts end long before the merges, which must meet faults too.
	c.await(&c.finished, c.Pulls/2)
}

func (c *campaign) kill(dice *rand.Rand) {
	bot := pick(dice, c.bots...)
	bot.Kill()
	c.outages["kill -9 of one process"]++
	time.Sleep(upTo(dice, 500*time.Millisecond))
	bot.Start()
}

// killInMerge kills every process, since any of them may be the caller, just before or after GitHub acts on a merge.
func (c *campaign) killInMerge(dice *rand.Rand) {
	called, killed := make(chan struct{}), make(chan struct{})
	rule := c.github.Fail(fixtures.Fault{
		Match: fixtures.Match{Route: fixtures.RouteMerge}, Times: 1, After: dice.IntN(2) == 0,
		Do: func(fixtures.Request) { close(called); <-killed },
	})
	name := "kill -9 of all, during a merge call"
	select {
	case <-called:
	case <-time.After(c.outageLimit()):
		name = "kill -9 of all"
	}
	for _, bot := range c.bots {
		bot.Kill()
	}
	rule.Clear()
	close(killed)
	c.outages[name]++
	for _, bot := range c.bots {
		bot.Start()
	}
}

// outageLimit is how long an outage waits for the moment that it is after.
func (c *campaign) outageLimit() time.Duration {
	if c.long() || c.Replicas {
		return 20 * time.Second
	}
	return 2 * time.Second
}

func (c *campaign) restartDatabase(dice *rand.Rand) {
	mode := pick(dice, "fast", "immediate")
	c.database.stop(mode)
	c.outages["PostgreSQL restart, "+mode]++
	time.Sleep(upTo(dice, time.Second))
	c.database.start()
}

// fillDisk lasts until the App has had to refuse a webhook, since a database can go on for a while in space that it has.
func (c *campaign) fillDisk(dice *rand.Rand) {
	if c.Replicas && !c.disk.mounted {
		c.outages["full disk left out: no tmpfs for PostgreSQL"]++
		return
	}
	refused := c.witness.refusals()
	name, free := c.disk.fill(c.bots[0].PID())
	for deadline := time.Now().Add(c.outageLimit()); c.witness.refusals() == refused; time.Sleep(glance) {
		if time.Now().After(deadline) {
			name += ", not felt"
			break
		}
	}
	time.Sleep(upTo(dice, 500*time.Millisecond))
	free()
	c.outages[name]++
	if c.Replicas {
		// PostgreSQL gives up when it cannot write its log.
		c.database.revive()
	}
}
