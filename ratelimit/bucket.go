package ratelimit

import (
	"math"
	"time"
)

// resetMargin allows for a reset given in whole seconds, by another clock.
const resetMargin = time.Second

// A bucket is a primary budget. GitHub's count is the hard limit; within it,
// half of what remains may go at once and the rest is spread up to the reset.
type bucket struct {
	Limit     int     `json:"limit"`
	Remaining int     `json:"remaining"`
	Reset     instant `json:"reset"`
	// Window is the reset as GitHub gave it, which tells one window's responses from another's.
	Window instant `json:"window"`
	// Assumed is set from a reset by the clock until a response confirms it.
	Assumed bool `json:"assumed,omitempty"`
	// Fell is when the count last fell or was set.
	Fell instant `json:"fell,omitempty"`
	// Period is how long the window had to go when it was first seen.
	Period time.Duration `json:"period"`
	// Tokens is what pacing allowed at the instant At. It goes negative after a dear request.
	Tokens float64 `json:"tokens"`
	At     instant `json:"at"`
	// Surcharge is how much more than one point a request has cost in this window.
	Surcharge int `json:"surcharge,omitempty"`
	// MeanCost is a moving average of the points that a request costs.
	MeanCost float64 `json:"mean,omitempty"`
}

func (b *bucket) size() int                   { return b.Limit }
func (b *bucket) reserve() int                { return min(b.Limit/30, 50) }
func (b *bucket) left(instant) (int, instant) { return b.Remaining, b.Reset }

func (b *bucket) usable() float64 { return float64(max(b.Remaining-b.reserve(), 0)) }

// burst is half of what remains, but lets the last few tokens go together.
func (b *bucket) burst() float64 { return max(b.usable()/2, min(b.usable(), 8)) }

func (b *bucket) open(now instant, remaining int, reset instant) {
	b.Remaining, b.Reset, b.Surcharge = remaining, reset, 0
	b.Tokens, b.At, b.Fell = b.burst(), now, now
}

func (b *bucket) advance(now instant) {
	switch {
	case b.Limit == 0:
	case now >= b.Reset+resetMargin:
		b.open(now, b.Limit, now+b.Period)
		b.Assumed = true
	case now > b.At && b.At < b.Reset:
		b.Tokens = min(b.Tokens+b.usable()*float64(now-b.At)/float64(b.Reset-b.At), b.burst())
		b.At = now
	}
}

func (b *bucket) ready(now instant, need, keep, held int, urgent bool) instant {
	want := need + held
	if !urgent {
		keep = int(math.Round(float64(keep) * max(b.MeanCost, 1)))
		want += need * b.Surcharge
	}
	want += keep
	// Those who come first may fill whole windows after this one.
	next := b.Reset + resetMargin + time.Duration(max(keep-b.Remaining, 0)/b.Limit)*b.Period
	// Just after the reset nothing is kept back: what was left is safe in either
	// window, and the response to it tells which one has begun.
	if urgent || now >= b.Reset {
		if want <= b.Remaining {
			return now
		}
		return next
	}
	if float64(want) > b.usable() {
		if want <= b.Remaining {
			return b.Reset
		}
		return next
	}
	// One token admits a need of any size; the debt delays whoever comes next.
	short := float64(1+keep+held) - b.Tokens
	if short <= 0 {
		return now
	}
	return min(now+time.Duration(short/b.usable()*float64(b.Reset-now))+time.Millisecond, b.Reset)
}

// couldOverrun reports whether n requests would take the reserve if each cost as much as the dearest.
func (b *bucket) couldOverrun(n int) bool {
	return b.Surcharge > 0 && float64(n*(1+b.Surcharge)) > b.usable()
}

// observe corrects the bucket by a response and returns how far the count fell.
// Of responses that overlap, the lowest count is the newest whatever order they
// come in, and a 304 is free without being a special case.
func (b *bucket) observe(now instant, o outcome) (fell int) {
	q := o.quota
	switch {
	case q.limit == 0 && o.succeeded && b.Assumed && !o.otherQuota:
		*b = bucket{} // the limit has been switched off
	case q.limit == 0 && !o.succeeded && b.Limit > 0:
		b.lower(now, b.Remaining-1) // GitHub may have counted it
	case q.limit == 0:
	case b.Limit == 0 || q.window > b.Window || q.reset > now && (b.Assumed || q.window < b.Window):
		reset := min(q.reset, now+time.Hour)
		b.Limit, b.Window, b.Assumed = q.limit, q.window, false
		b.Period = max(reset-now, time.Second)
		b.open(now, q.remaining, reset)
	case q.window != b.Window || b.Assumed: // from a window that is over
	case q.limit != b.Limit:
		// A change of the limit is not spending, which pacing would have to make up for.
		b.Limit = q.limit
		b.open(now, q.remaining, b.Reset)
	case q.remaining > b.Remaining && o.sent > b.Fell+resetMargin:
		// It overlaps nothing that lowered the count, so the count was wrong: GitHub did not charge for an outage.
		b.Tokens += float64(q.remaining - b.Remaining)
		b.Remaining = q.remaining
		b.Tokens = min(b.Tokens, b.burst())
	default:
		return b.lower(now, q.remaining)
	}
	return 0
}

func (b *bucket) lower(now instant, remaining int) (fell int) {
	fell = max(b.Remaining-max(remaining, 0), 0)
	if fell > 0 {
		b.Remaining, b.Fell = b.Remaining-fell, now
	}
	// The debt is bounded, or one large correction would stop all work until the reset.
	b.Tokens = max(min(b.Tokens-float64(fell), b.burst()), -b.usable()/20)
	return fell
}

// learnCost keeps dear queries from running through the reserve. The fall is
// shared among the requests in flight, since any of them may have caused it.
func (b *bucket) learnCost(fell, flying int) {
	b.Surcharge = min(max(b.Surcharge, (fell-1)/max(flying, 1)), b.Limit/50)
	b.MeanCost += (float64(min(fell, 1+b.Limit/50)) - b.MeanCost) / 16
}
