package ratelimit

import "time"

// ticksPerWindow bounds a window's state. Spending is dated to the end of its
// tick and then one more, which leaves room for replicas' clocks to differ.
const ticksPerWindow = 600

// A window is a secondary budget: a log of what was spent, so that the limit
// holds over any stretch of its length.
type window struct {
	// Spent holds pairs of a tick and a count, oldest first.
	Spent [][2]int64 `json:"spent,omitempty"`

	limit  int
	length time.Duration
}

func (w *window) size() int               { return w.limit }
func (w *window) period() time.Duration   { return w.length }
func (w *window) interval() time.Duration { return w.length / time.Duration(w.limit) }
func (w *window) tick() time.Duration     { return w.length / ticksPerWindow }

func (w *window) expiry(entry [2]int64) instant {
	return instant(entry[0]+2)*w.tick() + w.length
}

func (w *window) advance(now instant) {
	for len(w.Spent) > 0 && w.expiry(w.Spent[0]) <= now {
		w.Spent = w.Spent[1:]
	}
}

func (w *window) spend(at instant, n int) {
	if n == 0 || w.limit == 0 {
		return
	}
	tick := int64(at / w.tick())
	if last := len(w.Spent) - 1; last >= 0 && w.Spent[last][0] >= tick {
		w.Spent[last][1] += int64(n)
		return
	}
	w.Spent = append(w.Spent, [2]int64{tick, int64(n)})
}

func (w *window) left(now instant) (int, instant) {
	left, reset := w.limit, now
	for _, entry := range w.Spent {
		left, reset = left-int(entry[1]), w.expiry(entry)
	}
	return left, reset
}

func (w *window) ready(now instant, need, keep, held int, click bool) instant {
	if !click {
		keep += reserve(w.limit)
	}
	left, _ := w.left(now)
	short := min(need+keep, w.limit) + held - left
	if short <= 0 {
		return now
	}
	for _, entry := range w.Spent {
		if short -= int(entry[1]); short <= 0 {
			return w.expiry(entry)
		}
	}
	return now + w.length
}
