// Package clock tells the database's time. Replicas compare the times that
// they store, so all of them go by one clock, whatever their machines say.
package clock

import (
	"sync/atomic"
	"time"
)

// lead is how far the database's clock is ahead of this machine's, in nanoseconds.
var lead atomic.Int64

// Now is the database's time. It does not suit a socket's or a context's deadline.
func Now() time.Time {
	if d := time.Duration(lead.Load()); d != 0 {
		// Without its monotonic reading, so that times stay comparable when this machine's clock is set.
		return time.Now().Round(0).Add(d)
	}
	return time.Now()
}

// Since is time.Since by this clock.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until by this clock.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }

// Follow sets the clock by a call that asks the database for its time in Unix milliseconds.
func Follow(ask func() (millis int64, err error)) error {
	asked := time.Now()
	millis, err := ask()
	if err == nil {
		lead.Store(int64(corrected(time.Duration(lead.Load()), time.UnixMilli(millis), asked, time.Now())))
	}
	return err
}

// corrected moves a lead only as far as a reading proves it wrong, so that a slow answer does no harm.
func corrected(lead time.Duration, reading, asked, answered time.Time) time.Duration {
	const rounding = time.Millisecond
	return min(max(lead, reading.Sub(answered)-rounding), reading.Sub(asked)+rounding)
}
