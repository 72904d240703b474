package store

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// maxRunning is for one replica, and urgentReserve is the part of it that only urgent tasks may take.
	maxRunning    = 96
	urgentReserve = 8
	// maxPerInstallation counts across replicas. It keeps one installation from
	// taking every worker, and stays under GitHub's 100 concurrent requests.
	maxPerInstallation = 32
	// One start in overdueShare goes to the task that has waited longest, whatever
	// its priority, once that is more than overdueAfter. So nothing starves.
	overdueShare = 8
	overdueAfter = time.Minute
)

// line is the due tasks that one lane has at one priority.
type line struct {
	lane         string
	installation int64
	priority     Priority
	// oldest is when the first of them became due.
	oldest time.Time
}

// turns decides which lines start a task next. It touches no database.
type turns struct {
	// served is when each lane last started a task here.
	served map[string]time.Time
	starts int
}

// pick chooses by priority, and within one the lane that has gone longest without a turn.
// busy holds the installation of each lane that runs on any replica, and free counts this replica's idle workers.
func (t *turns) pick(waiting []line, busy map[string]int64, free int, share share, now time.Time) (picked []line) {
	busy, running := maps.Clone(busy), map[int64]int{}
	for _, installation := range busy {
		running[installation]++
	}
	blocked := func(l line) bool {
		_, laneBusy := busy[l.lane]
		left := free - len(picked)
		return laneBusy || running[l.installation] >= share.of(l.priority) || left <= 0 || !l.priority.urgent() && left <= urgentReserve
	}
	type candidate struct {
		*line
		since int64
	}
	// A fleet has thousands of lines, so each is looked up once.
	open := make([]candidate, 0, len(waiting))
	for i, l := range waiting {
		if !blocked(l) {
			open = append(open, candidate{&waiting[i], t.since(l).UnixNano()})
		}
	}
	slices.SortFunc(open, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.since, b.since))
	})
	for len(open) > 0 {
		next := *open[0].line
		if blocked(next) {
			open = open[1:]
			continue
		}
		if t.starts++; t.starts%overdueShare == 0 && next.priority != Stop {
			for _, c := range open {
				if c.oldest.Before(next.oldest) && now.Sub(c.oldest) > overdueAfter && !blocked(*c.line) {
					next = *c.line
				}
			}
		}
		picked = append(picked, next)
		busy[next.lane], t.served[next.lane] = next.installation, now
		running[next.installation]++
	}
	return picked
}

// since is when a line began to wait for this turn.
func (t *turns) since(l line) time.Time {
	if served := t.served[l.lane]; served.After(l.oldest) {
		return served
	}
	return l.oldest
}

// forget drops the lanes that have nothing due.
func (t *turns) forget(waiting []line) {
	kept := map[string]time.Time{}
	for _, l := range waiting {
		if served, known := t.served[l.lane]; known {
			kept[l.lane] = served
		}
	}
	t.served = kept
}
