package ratelimit

import (
	"slices"
	"testing"
	"time"
)

// line adds one job for each of n pull requests of a repository, and notes the order in which they finish.
func (b *backlog) line(repo int64, n int, j job, order *[]Waiter) {
	for number := range n {
		j := j
		j.waiter = Waiter{repo, number + 1}
		j.done = func() { *order = append(*order, j.waiter) }
		b.add(1, j)
	}
}

func TestWaitersAreServedByRankWhateverTheirArrival(t *testing.T) {
	b := newBacklog(t, limits{writes: 1}, newLedger(), 2)
	must(t, b.try(statusJob(Merge), 1, b.github))
	var order []Waiter
	for repo, p := range slices.Backward(byUrgency[:Courtesy.rank()]) {
		b.line(int64(repo+1), 1, statusJob(p), &order)
		b.run(time.Second)
	}
	b.run(time.Hour)
	if want := []Waiter{{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}}; !slices.Equal(order, want) {
		t.Errorf("the order is %v", order)
	}
}

func TestRepositoriesTakeTurns(t *testing.T) {
	b := newBacklog(t, limits{content: 3}, newLedger(), 2)
	var order []Waiter
	b.line(1, 40, mergeJob(Merge), &order)
	b.run(time.Minute)
	order = nil
	b.line(2, 3, mergeJob(Merge), &order)
	b.line(3, 3, mergeJob(Merge), &order)
	b.run(4*time.Hour + 10*time.Minute)
	served := map[int64]int{}
	for _, w := range order {
		served[w.Repo]++
	}
	if served[1] != 6 || served[2] != 3 || served[3] != 3 {
		t.Errorf("behind one repository's 37 waiters, the next twelve were %v", order)
	}
}

func TestAskingEarlyNeitherLosesAPlaceNorLengthensTheLine(t *testing.T) {
	b := newBacklog(t, limits{content: 1}, nil, 1)
	ask := func(number int) time.Time {
		j := mergeJob(Merge)
		j.waiter = Waiter{1, number}
		return waitOf(t, b.try(j, 1, b.github)).Estimate
	}
	must(t, b.try(mergeJob(Merge), 1, b.github))
	first, second := ask(1), ask(2)
	for range 5 {
		if again := ask(1); !again.Equal(first) {
			t.Fatalf("the first waiter went from %v to %v", first, again)
		}
	}
	if third := ask(3); third.Sub(second) != second.Sub(first) || second.Sub(first).Round(time.Minute) != time.Hour {
		t.Errorf("the estimates are %v, %v and %v", first, second, third)
	}
}

func TestAnEstimateIsCloseToTheTimeOfService(t *testing.T) {
	for name, l := range map[string]limits{"writes": {writes: 60}, "content": {writes: 60, content: 100}} {
		b := newBacklog(t, l, nil, 1)
		estimates, worst := map[Waiter]time.Time{}, time.Duration(0)
		for number := range 350 {
			j := mergeJob(Merge)
			j.waiter = Waiter{int64(number%7 + 1), number}
			j.done = func() {
				if estimate, waited := estimates[j.waiter]; waited {
					worst = max(worst, b.clock.Now().Sub(estimate).Abs())
				}
			}
			b.add(1, j)
		}
		b.run(5 * time.Minute)
		for _, j := range b.waiting {
			wait, err := b.replicas[0].Expected(t.Context(), 1, j.waiter)
			if must(t, err); wait == nil || wait.Estimate.Before(wait.Until) || wait.Budget != name {
				t.Fatalf("%s: %v is expected at %+v", name, j.waiter, wait)
			}
			estimates[j.waiter] = wait.Estimate
		}
		if b.run(5 * time.Hour); len(estimates) < 200 || len(b.waiting) > 0 || worst > 90*time.Second {
			t.Errorf("%s: of %d estimates, one was %v off; %d jobs are left", name, len(estimates), worst, len(b.waiting))
		}
		if wait, _ := b.replicas[0].Expected(t.Context(), 1, Waiter{7, 349}); wait != nil {
			t.Errorf("%s: a job that is done is expected at %+v", name, wait)
		}
	}
}

func TestCourtesyIsRefusedWhileAMergeWaitsAndTakesNoPlace(t *testing.T) {
	b := newBacklog(t, limits{writes: 60, content: 1}, nil, 1)
	courtesy := statusJob(Courtesy)
	courtesy.waiter = Waiter{1, 1}
	must(t, b.try(courtesy, 1, b.github))
	b.add(2, mergeJob(Merge))
	b.run(10 * time.Minute)
	_ = waitOf(t, b.try(courtesy, 1, b.github))
	if wait, _ := b.replicas[0].Expected(t.Context(), 1, courtesy.waiter); wait != nil {
		t.Errorf("it waits: %v", wait)
	}
	must(t, b.try(statusJob(Button), 1, b.github))
	b.run(time.Hour)
	must(t, b.try(courtesy, 1, b.github))
}

func TestAFloodOfClicksStarvesNoMergeAndLeavesAWriteToStopOne(t *testing.T) {
	b := newBacklog(t, limits{writes: 60}, nil, 1)
	b.add(700, statusJob(Click))
	b.run(30 * time.Second)
	must(t, b.try(statusJob(Stop), 1, b.github))
	b.add(200, statusJob(Merge))
	b.run(9 * time.Minute)
	if clicks, merges := b.finished[Click], b.finished[Merge]; clicks < 480 || merges < 30 {
		t.Errorf("%d clicks and %d merges", clicks, merges)
	}
}

func TestJobsThatSpendLessThanTheyAskForStillUseMostOfTheLimit(t *testing.T) {
	b := newBacklog(t, limits{writes: 60}, nil, 1)
	modest := statusJob(Merge)
	modest.need.Writes = 2
	b.add(1300, modest)
	if b.run(20 * time.Minute); b.finished[Merge] < 20*55 {
		t.Errorf("%d writes in 20 minutes", b.finished[Merge])
	}
}

func TestADamagedLinePausesItsInstallation(t *testing.T) {
	for _, places := range []string{"!", "AA", "AAAAfgAAAAAA"} {
		r := newRig(t, Config{})
		must(t, r.Restore(map[int64][]byte{1: []byte(`{"v":1,"lines":[{"places":"` + places + `"}]}`)}))
		r.clock.reach(waitOf(t, r.do(WithPriority(t.Context(), Stop), get)).Until)
		must(t, r.do(t.Context(), get))
	}
}
