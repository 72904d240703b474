package ratelimit

import "time"

// Waiters stand in a line for each budget, and in these two.
const (
	pauseLine = budgetCount + iota
	// busyLine waits for a place in flight, or for tokens that may yet be given back.
	busyLine
	lineCount
)

const (
	// overbooking is how much faster slots come than tokens. Some waiters never
	// return and many spend less than they ask for, so exact slots would leave
	// tokens idle. It costs this many wake-ups for each job, however many wait.
	overbooking = 3
	// quickStep spaces the slots of lines that have no rate of their own.
	quickStep = 20 * time.Millisecond
	// horizon is the furthest that a slot lies past the refill. Beyond it, slots start over.
	horizon = time.Hour
	// lateness is how long the last waiter's place is kept after its slot.
	lateness = 2 * time.Second
	// patience is how long a queue may be silent before its waiters are taken to be gone.
	patience = 10 * time.Second
	// yieldRatio is how many tokens go to higher priorities for each of a waiting lower one.
	yieldRatio = 9
)

// A queue sums up the waiters of one priority in one line. They have no
// identity, so its size does not grow with their number.
type queue struct {
	// Slot is the slot handed out most recently, and Last the furthest.
	Slot instant `json:"slot,omitempty"`
	Last instant `json:"last,omitempty"`
	// Due is when a waiter should have been heard from.
	Due instant `json:"due,omitempty"`
	// Need is what the latest waiter asked for.
	Need int `json:"need,omitempty"`
	// Passed counts the tokens that went to higher priorities since this one's last turn.
	Passed int `json:"passed,omitempty"`
}

func (q *queue) waiting() bool { return q.Last != 0 }
func (q *queue) owed() bool    { return q.waiting() && q.Passed >= yieldRatio*q.Need }

func (s *state) forgetIdleQueues() {
	for line := range s.Queues {
		for p := range s.Queues[line] {
			if q := &s.Queues[line][p]; q.waiting() && s.now > min(q.Last+lateness, q.Due+patience) {
				*q = queue{}
			}
		}
	}
}

// step is the distance between slots. In a small budget they stay close, since
// there the wait for the next waiter would be a large part of the period.
func (s *state) step(line, need int) time.Duration {
	if line >= budgetCount || s.meter(line).size() == 0 {
		return quickStep
	}
	m := s.meter(line)
	return max(min(m.interval()*time.Duration(need)/overbooking, m.period()/60), time.Millisecond)
}

// enqueue hands out the next slot. A click's is always the first.
func (s *state) enqueue(p Priority, b block) *WaitError {
	q := &s.Queues[b.line][p]
	step := s.step(b.line, b.need)
	slot := b.ready
	if b.line == pauseLine {
		slot += time.Duration(p) * quickStep
	}
	if next := q.Slot + step; p != Click && next <= b.ready+horizon {
		slot = max(slot, next)
	}
	q.Slot, q.Last, q.Need = slot, max(q.Last, slot), b.need
	q.Due = max(q.Due, b.ready+step)
	return &WaitError{Until: timeOf(slot), Budget: b.budget}
}

// precedence says how many tokens of a budget p must leave for waiters of other
// priorities, and whether it must stand back altogether.
func (s *state) precedence(b int, p Priority) (keep int, outranked bool) {
	queues := &s.Queues[b]
	if p == Click {
		return 0, false
	}
	keep = max(queues[Click].Need-reserve(s.meter(b).size()), 0)
	if queues[p].owed() {
		return keep, false
	}
	for other := Merge; other <= Sweep; other++ {
		switch q := &queues[other]; {
		case other < p && q.waiting():
			outranked = true
		case other > p && q.owed():
			keep += q.Need
		}
	}
	return keep, outranked
}

// served notes that p got n tokens of a budget.
func (s *state) served(b int, p Priority, n int) {
	if n == 0 {
		return
	}
	queues := &s.Queues[b]
	if q := &queues[p]; s.now >= q.Last {
		*q = queue{}
	} else {
		q.Passed, q.Due = 0, max(q.Due, s.now+s.step(b, q.Need))
	}
	for lower := p + 1; lower <= Sweep; lower++ {
		if queues[lower].waiting() {
			queues[lower].Passed += n
		}
	}
}
