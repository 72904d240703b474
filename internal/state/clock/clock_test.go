package clock

import (
	"testing"
	"time"
)

func TestALeadMovesOnlyAsFarAsAReadingProvesItWrong(t *testing.T) {
	const ms = time.Millisecond
	asked := time.Unix(1_000_000, 0)
	for name, c := range map[string]struct{ was, readingAfter, took, want time.Duration }{
		"the clocks agree":        {0, 2 * ms, 4 * ms, 0},
		"a slow answer":           {0, 9 * time.Second, 10 * time.Second, 0},
		"the database is ahead":   {0, time.Hour + 2*ms, 4 * ms, time.Hour - 3*ms},
		"the database is behind":  {0, -time.Hour + 2*ms, 4 * ms, -time.Hour + 3*ms},
		"a slow answer, ahead":    {time.Hour, time.Hour + 9*time.Second, 10 * time.Second, time.Hour},
		"this machine is now set": {time.Hour, 2 * ms, 4 * ms, 3 * ms},
	} {
		if got := corrected(c.was, asked.Add(c.readingAfter), asked, asked.Add(c.took)); got != c.want {
			t.Errorf("%s: the lead is %v, want %v", name, got, c.want)
		}
	}
}
