package ratelimit

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A fleet runs jobs side by side against a GitHub that takes its time, inside testing/synctest.
type fleet struct {
	*Limiter
	t       *testing.T
	github  *github
	workers chan struct{}
	jobs    sync.WaitGroup
}

func newFleet(t *testing.T, config Config, queryTime, restTime time.Duration) *fleet {
	l := limits{12500, 12500, config.WritesPerMinute, config.ContentPerHour, 1}
	return &fleet{Limiter: New(config), t: t, workers: make(chan struct{}, 32), github: &github{limits: l, primary: map[string]*hourly{}, queryTime: queryTime, restTime: restTime}}
}

// do admits the calls together and makes them, waiting as it is told. It reports false for a courtesy that was dropped.
func (f *fleet) do(p Priority, w Waiter, calls ...call) bool {
	for {
		var wait *WaitError
		if calls, wait = f.try(WithWaiter(WithPriority(context.Background(), p), w), calls); wait == nil || p == Courtesy {
			return wait == nil
		}
		time.Sleep(time.Until(wait.Until))
	}
}

func (f *fleet) try(ctx context.Context, calls []call) (left []call, wait *WaitError) {
	if !priorityOf(ctx).urgent() {
		f.workers <- struct{}{}
		defer func() { <-f.workers }()
	}
	var need Need
	for _, c := range calls {
		switch c {
		case query:
			need.GraphQL++
		case mergeCall:
			need.Content++
			fallthrough
		case checkWrite:
			need.Writes++
			fallthrough
		default:
			need.REST++
		}
	}
	ctx, release, err := f.Admit(ctx, 1, need)
	defer release()
	for err == nil && len(calls) > 0 {
		if _, err = calls[0].send(ctx, f.Transport(1, f.github), "http://localhost"); err == nil {
			calls = calls[1:]
		}
	}
	if err != nil && !errors.As(err, &wait) {
		f.t.Error(err)
	}
	return calls, wait
}

func (f *fleet) finish() {
	if f.jobs.Wait(); f.github.refused > 0 {
		f.t.Errorf("GitHub refused %d of %d requests", f.github.refused, f.github.requests)
	}
}

func TestPeopleGoBeforeABacklogOf2000Bumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, Config{WritesPerMinute: 60, ContentPerHour: 500}, 300*time.Millisecond, 100*time.Millisecond)
		began := time.Now()
		var mu sync.Mutex
		slowest, courtesies := map[string]time.Duration{}, 0
		note := func(what string, since time.Time) {
			mu.Lock()
			defer mu.Unlock()
			slowest[what] = max(slowest[what], time.Since(since))
		}
		for i := range 2000 {
			f.jobs.Go(func() {
				w := Waiter{int64(i%300 + 1), i}
				if f.do(Button, w, query, get, get); i%10 < 3 {
					f.do(Button, w, checkWrite)
					note("button", began)
					return
				}
				f.do(Merge, w, query, checkWrite, mergeCall)
				if note("bump", began); f.do(Courtesy, w, checkWrite) {
					mu.Lock()
					defer mu.Unlock()
					courtesies++
				}
			})
		}
		random := rand.New(rand.NewPCG(1, 1))
		for i := range 3 * 45 {
			at := time.Duration(i/45)*time.Hour + time.Duration(random.Int64N(int64(time.Hour)))
			f.jobs.Go(func() {
				time.Sleep(at)
				if since, w := time.Now(), (Waiter{int64(i + 1), 2000 + i}); i%3 == 0 {
					f.do(Click, w, query, get, checkWrite, mergeCall)
					note("click", since)
				} else {
					f.do(Click, w, query, checkWrite)
					note("check", since)
				}
			})
		}
		f.finish()
		merges := 0
		for _, at := range f.github.created {
			if at.Sub(began) < 2*time.Hour {
				merges++
			}
		}
		t.Logf("slowest: %v; %d merges in two hours; %d courtesy updates", slowest, merges, courtesies)
		if max(slowest["click"], slowest["check"]) > time.Minute || slowest["button"] > 20*time.Minute || merges < 950 || courtesies > 20 {
			t.Error("want clicks and checks within a minute, buttons within 20, 950 merges, and next to no courtesy")
		}
	})
}

func TestPointsAndCPUTimeStayInsideTheMinutesLimits(t *testing.T) {
	for name, c := range map[string]struct {
		call call
		took time.Duration
		jobs int
		// within is the time in which the jobs use two thirds of the limit.
		within time.Duration
	}{
		"REST points":    {get, time.Millisecond, 1500, 150 * time.Second},
		"writes' points": {checkWrite, time.Millisecond, 400, 200 * time.Second},
		"GraphQL points": {query, time.Millisecond, 2300, 104 * time.Second},
		"CPU":            {get, 2 * time.Second, 200, 400 * time.Second},
		"GraphQL's CPU":  {query, time.Second, 300, 450 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, began := newFleet(t, Config{WritesPerMinute: 180}, c.took, c.took), time.Now()
				for i := range c.jobs {
					f.jobs.Go(func() { f.do(Merge, Waiter{1, i}, c.call) })
				}
				if f.finish(); time.Since(began) > c.within {
					t.Errorf("it took %v", time.Since(began))
				}
			})
		})
	}
}

func TestReplicasShareTheMinutesPoints(t *testing.T) {
	b := newBacklog(t, limits{writes: 60}, newLedger(), 3)
	for range 5 {
		b.add(200, job{priority: Merge, need: Need{REST: 1}, calls: []call{get}})
		b.run(12 * time.Second)
	}
	if n := b.finished[Merge]; n < 700 || n > 900 {
		t.Errorf("%d reads in a minute", n)
	}
}
