package store

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	noon  = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	calm  = share{urgent: maxRunning, other: maxPerInstallation}
	alone = share{urgent: 1, other: 1}
)

func waitingFor(lane string, priority Priority, age time.Duration) line {
	return line{lane: lane, installation: 1, priority: priority, oldest: noon.Add(-age)}
}

// served lets one task start at a time, from lines that never run dry.
func served(starts int, waiting ...line) (lanes []string) {
	t := turns{served: map[string]time.Time{}}
	for i := range starts {
		lanes = append(lanes, t.pick(waiting, map[string]int64{}, maxRunning, alone, noon.Add(time.Duration(i)*time.Millisecond))[0].lane)
	}
	return lanes
}

func TestRepositoriesOfOnePriorityTakeTurns(t *testing.T) {
	got := served(6, waitingFor("new", Low, 0), waitingFor("backlog", Low, 30*time.Second), waitingFor("other", Low, time.Second))
	if turns := slices.Sorted(slices.Values(got)); got[0] != "backlog" || !slices.Equal(turns, []string{"backlog", "backlog", "new", "new", "other", "other"}) {
		t.Errorf("the turns went to %q", got)
	}
}

func TestALowerPriorityGetsAShareOnceItIsOverdueButNeverDelaysAStop(t *testing.T) {
	for _, c := range []struct {
		rival Priority
		age   time.Duration
		want  int
	}{{Urgent, time.Second, 0}, {Urgent, time.Hour, 2}, {Stop, time.Hour, 0}} {
		got := served(2*overdueShare, waitingFor("sweep", Background, c.age), waitingFor("rival", c.rival, 0))
		if sweeps := len(slices.DeleteFunc(got, func(lane string) bool { return lane != "sweep" })); sweeps != c.want {
			t.Errorf("beside priority %d, a task that had waited %s started %d times", c.rival, c.age, sweeps)
		}
	}
}

func TestABacklogLeavesWorkersForClicks(t *testing.T) {
	var backlog []line
	for i := range 2 * maxRunning {
		backlog = append(backlog, line{lane: fmt.Sprint(i), installation: int64(i % 4), priority: Normal, oldest: noon})
	}
	turns, busy := turns{served: map[string]time.Time{}}, map[string]int64{}
	for _, l := range turns.pick(backlog, busy, maxRunning, calm, noon) {
		busy[l.lane] = l.installation
	}
	click := waitingFor("click", Urgent, 0)
	if got := turns.pick(append(backlog, click), busy, maxRunning-len(busy), calm, noon); len(busy) != maxRunning-urgentReserve || !slices.Equal(got, []line{click}) {
		t.Errorf("%d ran, and then %v started", len(busy), got)
	}
}
