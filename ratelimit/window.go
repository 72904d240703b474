package ratelimit

import "time"

// A window is a secondary budget: a log of what was spent, so that the limit
// holds over any stretch of its length.
type window struct {
	// Spent holds pairs of a tick and a count, oldest first.
	Spent [][2]int64 `json:"spent,omitempty"`

	shape
}

type shape struct {
	limit, reserved int
	length          time.Duration
	// ticks bounds the log. Spending is dated to the end of its tick and
	// then one more, which leaves room for replicas' clocks to differ.
	ticks time.Duration
	// gap, if set, is the longest that a burst may leave urgent work without a further token.
	gap time.Duration
}

// contentShape keeps back all that a backlog can spare: what it has spent stays spent for an hour, and clicks must last that long.
func contentShape(limit int) shape {
	limit = max(limit, 0)
	return shape{limit: limit, reserved: min(limit*9/200, 50), length: time.Hour, ticks: 600}
}

// writesShape spreads a tenth of the limit over the minute, since one click can take more writes than the reserve holds.
func writesShape(limit int) shape {
	s := contentShape(limit)
	if s.length = time.Minute; s.reserved > 0 {
		s.gap = s.length / time.Duration(limit/10)
	}
	return s
}

func (w *window) size() int           { return w.limit }
func (w *window) reserve() int        { return w.reserved }
func (w *window) tick() time.Duration { return w.length / w.ticks }

func (w *window) expiry(entry [2]int64) instant {
	return instant(entry[0]+2)*w.tick() + w.length
}

func (w *window) advance(now instant, s shape) {
	w.shape = s
	w.forget(now)
}

func (w *window) forget(now instant) {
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

func (w *window) refillsSoon(now instant) bool {
	return len(w.Spent) > 0 && w.expiry(w.Spent[0]) <= now+w.gap
}

func (w *window) ready(now instant, need, keep, held int, urgent bool) instant {
	usable := w.limit
	if !urgent {
		usable -= w.reserved
	}
	// A token that is spent as soon as it is free comes back one length later.
	laps := (need + keep - 1) / usable
	later := time.Duration(laps) * (w.length + 2*w.tick())
	left, _ := w.left(now)
	short := need + keep - laps*usable + held + w.limit - usable - left
	ready := now
	for _, entry := range w.Spent {
		switch {
		case short > 0:
			ready = w.expiry(entry)
		case w.gap > 0 && !urgent:
			// What is spare until this entry expires must last that long.
			ready = max(ready, w.expiry(entry)-time.Duration(1-short)*w.gap)
		default:
			return ready + later
		}
		short -= int(entry[1])
	}
	if short > 0 {
		ready = now + w.length
	}
	return ready + later
}
