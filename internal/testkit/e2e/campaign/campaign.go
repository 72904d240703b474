// Package campaign owns the seeded fault campaign: people and bots work on pull
// requests while GitHub, the network, the process and its database fail, and
// package judge then rules on what the simulator saw.
package campaign

import (
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

const (
	// A campaign of longFrom pull requests has time for faults that outlast the App's own timeout.
	longFrom = 500
	// straggling is when a pull request stops counting against the number in play.
	straggling = 80 * time.Second
	// patience is how long nothing may finish after the faults stop. It is over the App's longest backoff.
	patience = 90 * time.Second
)

// Config describes a campaign. The seed fixes what each pull request goes through, but not how the threads interleave.
type Config struct {
	Pulls int
	Seed  uint64
	// Replicas runs three processes on a PostgreSQL of their own, not one on SQLite.
	Replicas bool
	// Kind leaves out the quirks of GitHub, and its secondary limits.
	Kind bool
	// NoMount fills the disk with RLIMIT_FSIZE even where a tmpfs could be mounted.
	NoMount bool
	// Binary replaces the real one.
	Binary string
	// Keep is a folder for the processes' logs.
	Keep string
}

type campaign struct {
	Config
	t        *testing.T
	github   *fixtures.GitHub
	upstream *upstream.Upstream
	witness  *witness
	disk     *disk
	database *postgres
	bots     []*process.Process
	// inPlay pull requests are worked on at once, over a fifth as many repositories.
	inPlay int

	running sync.WaitGroup
	repos   map[int]repository
	players sync.Map // judge.Pull to *player
	// scripted counts pull requests that have been through their mishaps, and finished those that need nothing more.
	scripted, finished, edits atomic.Int64
	calm                      atomic.Bool
	faults                    []fault
	outages                   map[string]int
}

// Run runs a campaign, logs its figures, and returns the judge's verdict.
func Run(t *testing.T, config Config) judge.Verdict {
	c := &campaign{Config: config, t: t, inPlay: min(150, max(5, config.Pulls/2)), repos: map[int]repository{}, outages: map[string]int{}}
	c.setUp()
	ctx, cancel := context.WithCancel(t.Context())
	stop := func() { cancel(); c.running.Wait() }
	defer stop()
	started := time.Now()
	c.running.Go(func() { c.witness.follow(ctx) })
	c.startFaults()
	c.running.Go(func() { c.openPulls(ctx) })
	c.causeOutages()
	c.stopFaults()
	calmed := time.Now()
	c.await(&c.finished, c.Pulls)
	stop()
	evidence := c.witness.evidence()
	verdict := judge.Judge(evidence)
	c.report(evidence, verdict, calmed.Sub(started), time.Since(calmed))
	return verdict
}

func (c *campaign) long() bool { return c.Pulls >= longFrom }

func (c *campaign) setUp() {
	// Now, so that a long run does not fail at its end for want of the folder.
	if c.Keep != "" {
		if err := os.MkdirAll(c.Keep, 0o700); err != nil {
			c.t.Fatal(err)
		}
	}
	c.disk = newDisk(c.t, !c.NoMount)
	location, processes := c.disk.folder+"/approvebot.db", 1
	if c.Replicas {
		c.database = startPostgres(c.t, c.disk.folder)
		location, processes = c.database.url(), 3
	}
	c.github = fixtures.New(fixtures.Options{Seed: c.Seed, Limits: &fixtures.Limits{}, Fatalf: c.t.Fatalf})
	c.t.Cleanup(c.github.Close)
	c.upstream = upstream.New()
	c.t.Cleanup(c.upstream.Close)
	c.witness = newWitness(c.github, c.ambushRead)
	var hooks []string
	for range processes {
		env := process.Settings(c.t, c.github, location)
		maps.Copy(env, c.upstream.Env())
		if env["APPROVEBOT_SWEEP_INTERVAL"] = "1s"; c.long() {
			env["APPROVEBOT_SWEEP_INTERVAL"] = "5s"
		}
		bot := process.New(c.t, env)
		if c.Binary != "" {
			bot.Binary = c.Binary
		}
		bot.Start()
		c.bots, hooks = append(c.bots, bot), append(hooks, bot.HookURL())
	}
	c.github.SetWebhookURL(hooks...)
}

// random gives each use a stream of its own, so that timing does not change what it draws.
func (c *campaign) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(c.Seed, uint64(stream)))
}

func (c *campaign) openPulls(ctx context.Context) {
	places := make(chan struct{}, c.inPlay)
	for i := range c.Pulls {
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return
		}
		p := c.open(ctx, i)
		leave := sync.OnceFunc(func() { <-places })
		c.running.Go(func() {
			defer time.AfterFunc(straggling, leave).Stop()
			defer leave()
			p.play()
			// A short campaign has no time to wait for one pull request before opening the next.
			if c.scripted.Add(1); !c.long() {
				leave()
			}
			if p.tend() {
				c.finished.Add(1)
			}
		})
	}
}

// await waits for a counter to reach a goal, and gives up when it stands still.
func (c *campaign) await(counter *atomic.Int64, goal int) {
	last, moved := counter.Load(), time.Now()
	for last < int64(goal) && time.Since(moved) < patience {
		time.Sleep(20 * time.Millisecond)
		if now := counter.Load(); now != last {
			last, moved = now, time.Now()
		}
		for _, bot := range c.bots {
			if !bot.Running() {
				c.t.Fatalf("approvebot ended by itself, with status %d", bot.Wait())
			}
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}
