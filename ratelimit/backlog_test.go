package ratelimit

import (
	"context"
	"slices"
	"sort"
	"testing"
	"time"
)

type job struct {
	priority Priority
	need     Need
	calls    []call
	waiter   Waiter
	wake     time.Time
	// told is called with each wait, and done when the job has run.
	told func(*WaitError)
	done func()
}

func mergeJob(p Priority) job {
	return job{priority: p, need: Need{REST: 2, GraphQL: 1, Writes: 2, Content: 1}, calls: []call{query, mergeCall, checkWrite}}
}

func statusJob(p Priority) job {
	return job{priority: p, need: Need{REST: 1, GraphQL: 1, Writes: 1}, calls: []call{query, checkWrite}}
}

// A backlog runs jobs on a simulated clock, each waking when it was told to.
type backlog struct {
	t        *testing.T
	clock    *fakeClock
	github   *github
	replicas []*Limiter
	waiting  []*job // latest first
	wakeUps  int
	finished [priorities]int
}

func newBacklog(t *testing.T, l limits, shared Ledger, replicas int) *backlog {
	b := &backlog{t: t, clock: &fakeClock{}}
	b.github = &github{limits: l, clock: b.clock, primary: map[string]*hourly{}}
	for range replicas {
		b.replicas = append(b.replicas, New(Config{WritesPerMinute: l.writes, ContentPerHour: l.content, Ledger: shared, now: b.clock.Now}))
	}
	t.Cleanup(func() {
		if b.github.refused > 0 {
			t.Errorf("GitHub refused %d requests", b.github.refused)
		}
	})
	return b
}

func (b *backlog) add(n int, j job) {
	for range n {
		b.schedule(j, b.clock.Now())
	}
}

func (b *backlog) schedule(j job, at time.Time) {
	j.wake = at
	i := sort.Search(len(b.waiting), func(i int) bool { return b.waiting[i].wake.Before(at) })
	b.waiting = slices.Insert(b.waiting, i, &j)
}

func (b *backlog) try(j job, installation int64, g *github) error {
	l := b.replicas[b.wakeUps%len(b.replicas)]
	ctx, release, err := l.Admit(WithWaiter(WithPriority(context.Background(), j.priority), j.waiter), installation, j.need)
	defer release()
	if err != nil {
		return err
	}
	for _, c := range j.calls {
		if _, err := c.send(ctx, l.Transport(installation, g), "http://localhost"); err != nil {
			if j.priority.urgent() {
				return err // it is admitted with what there is
			}
			b.t.Fatalf("an admitted job was stopped halfway: %v", err)
		}
	}
	return nil
}

// run works until the backlog is empty or the time is up.
func (b *backlog) run(d time.Duration) {
	end := b.clock.Now().Add(d)
	for len(b.waiting) > 0 {
		j := b.waiting[len(b.waiting)-1]
		if j.wake.After(end) {
			b.clock.reach(end)
			return
		}
		b.waiting = b.waiting[:len(b.waiting)-1]
		b.clock.reach(j.wake)
		b.wakeUps++
		if err := b.try(*j, 1, b.github); err != nil {
			wait := waitOf(b.t, err)
			if j.told != nil {
				j.told(wait)
			}
			if j.priority != Courtesy {
				// A job queue is never quite on time.
				b.schedule(*j, wait.Until.Add(time.Duration(b.wakeUps%50)*time.Millisecond))
			}
		} else if b.finished[j.priority]++; j.done != nil {
			j.done()
		}
	}
}

func TestBacklogDrainsAtTheTightestLimit(t *testing.T) {
	for _, c := range []struct {
		name   string
		limits limits
		job    func(Priority) job
		period time.Duration
		// allowed is how many jobs the limit lets through in a period.
		allowed, periods int
	}{
		{"writes", limits{5000, 5000, 60, 0, 1}, mergeJob, time.Minute, 30, 20},
		{"single writes", limits{5000, 5000, 60, 500, 1}, statusJob, time.Minute, 60, 12},
		{"five writes", limits{5000, 5000, 5, 500, 1}, statusJob, time.Minute, 5, 40},
		{"content", limits{5000, 5000, 60, 500, 1}, mergeJob, time.Hour, 500, 3},
		{"rest", limits{400, 5000, 60, 500, 1}, mergeJob, time.Hour, 200, 3},
		{"graphql", limits{5000, 200, 60, 500, 1}, mergeJob, time.Hour, 200, 3},
		{"dear queries", limits{5000, 5000, 60, 500, 40}, mergeJob, time.Hour, 125, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBacklog(t, c.limits, nil, 1)
			jobs := c.allowed * (c.periods + 1)
			b.add(jobs, c.job(Merge))
			b.run(c.period * time.Duration(c.periods))
			share := float64(b.finished[Merge]) / float64(c.allowed*c.periods)
			b.run(2 * c.period)
			each := float64(b.wakeUps) / float64(jobs)
			t.Logf("%.1f%% of the limit, %.1f wake-ups a job", 100*share, each)
			if share < 0.95 || len(b.waiting) > 0 || each > 15 {
				t.Errorf("want 95%%, at most 15 wake-ups and no job left; %d are left", len(b.waiting))
			}
		})
	}
}

func TestALongerLineCostsEachJobFewMoreWakeUps(t *testing.T) {
	for _, jobs := range []int{200, 2000} {
		b := newBacklog(t, limits{writes: 60}, nil, 1)
		b.add(jobs, mergeJob(Merge))
		b.run(24 * time.Hour)
		if b.finished[Merge] != jobs || b.wakeUps > 12*jobs {
			t.Errorf("%d of %d jobs finished in %d wake-ups", b.finished[Merge], jobs, b.wakeUps)
		}
		t.Logf("%d jobs: %d wake-ups, %v", jobs, b.wakeUps, b.clock.Now().Sub(start))
	}
}

func TestClickAndOtherInstallationPassABacklog(t *testing.T) {
	for _, l := range []limits{{5000, 5000, 60, 0, 1}, {5000, 5000, 60, 100, 1}, {300, 5000, 60, 500, 1}, {5000, 150, 60, 500, 1}, {5000, 5000, 60, 500, 20}} {
		b := newBacklog(t, l, nil, 1)
		other := &github{limits: l, clock: b.clock, primary: map[string]*hourly{}}
		b.add(2500, mergeJob(Merge))
		for _, after := range []time.Duration{10 * time.Second, 20 * time.Minute, 39 * time.Minute, 5 * time.Minute} {
			b.run(after)
			must(t, b.try(mergeJob(Click), 1, b.github))
			must(t, b.try(mergeJob(Sweep), 2, other))
		}
	}
}

func TestPrioritiesGoInOrderAndNoneStarves(t *testing.T) {
	for _, perMinute := range []int{5, 60} {
		b := newBacklog(t, limits{writes: perMinute}, nil, 1)
		for _, p := range []Priority{Sweep, Status, Merge} {
			b.add(perMinute*30, statusJob(p))
			b.run(10 * time.Second)
		}
		for _, first := range []Priority{Merge, Status} {
			b.finished = [priorities]int{}
			b.run(20 * time.Minute)
			total := b.finished[Merge] + b.finished[Status] + b.finished[Sweep]
			t.Logf("%d a minute: %v", perMinute, b.finished)
			if b.finished[first]*100 < total*70 || min(b.finished[Status], b.finished[Sweep])*100 < total*4 || total < perMinute*17 {
				t.Errorf("priority %d should have had most, and the others some", first)
			}
			b.waiting = slices.DeleteFunc(b.waiting, func(j *job) bool { return j.priority == first })
		}
	}
}

func TestWaitingClickGetsTheNextTokenOfASmallLimit(t *testing.T) {
	b := newBacklog(t, limits{writes: 5}, nil, 1)
	b.add(100, statusJob(Merge))
	b.run(30 * time.Second)
	until := waitOf(t, b.try(statusJob(Click), 1, b.github)).Until
	if until.After(start.Add(61 * time.Second)) {
		t.Fatalf("the click waits until %v", until)
	}
	b.run(until.Sub(b.clock.Now()) + 1500*time.Millisecond)
	must(t, b.try(statusJob(Click), 1, b.github))
}

func TestVanishedWaitersHoldNobodyUp(t *testing.T) {
	b := newBacklog(t, limits{writes: 60}, nil, 1)
	b.add(3000, mergeJob(Merge))
	b.run(10 * time.Second)
	b.waiting = nil
	b.clock.add(70 * time.Second)
	b.add(35, mergeJob(Sweep))
	b.run(70 * time.Second)
	b.add(35, mergeJob(Merge))
	b.run(70 * time.Second)
	if len(b.waiting) > 0 {
		t.Errorf("%d jobs wait behind others that are gone", len(b.waiting))
	}
}

func TestReplicasShareOneBudget(t *testing.T) {
	shared := newLedger()
	b := newBacklog(t, limits{5000, 5000, 60, 500, 1}, shared, 3)
	b.add(200, mergeJob(Merge))
	b.run(5 * time.Minute)
	if n := b.finished[Merge]; n < 143 || n > 150 || shared.largest > 4096 {
		t.Errorf("%d merges in five minutes, with up to %d bytes of state", n, shared.largest)
	}
}
