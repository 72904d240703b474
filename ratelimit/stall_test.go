package ratelimit

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func limitHeaders(limit, remaining int, reset time.Duration) []string {
	return append(quotaHeaders(remaining, reset), "X-RateLimit-Limit", fmt.Sprint(limit))
}

// hear makes a request that GitHub answers with these headers.
func (r *rig) hear(t *testing.T, c call, headers ...string) {
	t.Helper()
	r.answer(200, "{}", headers...)
	must(t, r.do(WithPriority(t.Context(), Click), c))
}

func TestAChangedLimitIsTakenAsGiven(t *testing.T) {
	for name, c := range map[string]struct {
		limit, remaining int
		reset            time.Duration
	}{
		"lowered":                      {2000, 999, time.Hour},
		"lowered below what was spent": {100, 99, time.Hour},
		"lowered in a shorter window":  {100, 99, time.Minute},
		"raised":                       {12500, 11499, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{})
			r.hear(t, get, quotaHeaders(4000, time.Hour)...)
			r.hear(t, get, limitHeaders(c.limit, c.remaining, c.reset)...)
			r.expect(t, fmt.Sprintf("rest %d/%d", c.remaining, c.limit))
			must(t, r.do(t.Context(), get))
		})
	}
}

func TestSlotsFollowAShorterWindow(t *testing.T) {
	r := newRig(t, Config{})
	r.hear(t, get, quotaHeaders(4000, time.Hour)...)
	r.hear(t, get, limitHeaders(20, 0, 5*time.Second)...)
	for range 20 {
		if until := waitOf(t, r.do(t.Context(), get)).Until; until.After(start.Add(11 * time.Second)) {
			t.Fatalf("a window of five seconds gave a wait of %v", until.Sub(start))
		}
	}
}

func TestWaitersForAResetThatIsOffHoldNobodyUp(t *testing.T) {
	r := newRig(t, Config{})
	r.hear(t, get, quotaHeaders(10, time.Hour)...)
	_ = waitOf(t, r.do(t.Context(), get))
	r.hear(t, get, limitHeaders(12500, 7509, time.Hour)...)
	must(t, r.do(WithPriority(t.Context(), Status), get))
}

func TestAFarOffResetIsCorrected(t *testing.T) {
	r := newRig(t, Config{})
	r.hear(t, get, quotaHeaders(60, 1000*time.Hour)...)
	r.hear(t, get, quotaHeaders(4000, time.Hour)...)
	r.expect(t, "rest 4000/5000")
}

func TestAnOutageCostsNoBudgetOnceGitHubAnswers(t *testing.T) {
	r := newRig(t, Config{})
	r.hear(t, get, limitHeaders(100, 100, time.Hour)...)
	r.answer(503, "")
	var err error
	for err == nil {
		err = r.do(t.Context(), get)
	}
	r.clock.reach(waitOf(t, err).Until)
	r.hear(t, get, limitHeaders(100, 99, time.Hour)...)
	r.expect(t, "rest 99/100")
	for range 40 {
		must(t, r.do(t.Context(), get))
	}
}

func TestResetIsReadByGitHubsClock(t *testing.T) {
	for _, ahead := range []time.Duration{-25 * time.Second, 0, 80 * time.Second} {
		for _, status := range []int{200, 403} {
			r := newRig(t, Config{})
			r.answer(status, "{}", append(quotaHeaders(0, ahead+10*time.Second), "Date", start.Add(ahead).Format(http.TimeFormat))...)
			_ = r.do(t.Context(), get)
			if wait := waitOf(t, r.do(t.Context(), get)).Until.Sub(start); wait < 10*time.Second || wait > 12*time.Second {
				t.Errorf("with GitHub's clock %v ahead, a %d ten seconds before the reset gave a wait of %v", ahead, status, wait)
			}
		}
	}
}

// afterADearQuery has 1,900 points left, and has just seen one request cost 100.
func afterADearQuery(t *testing.T) *rig {
	r := newRig(t, Config{})
	r.hear(t, query, quotaHeaders(2000, time.Hour)...)
	r.hear(t, query, quotaHeaders(1900, time.Hour)...)
	return r
}

func TestQueriesInFlightCauseNoWaitForTheReset(t *testing.T) {
	r := afterADearQuery(t)
	defer r.stall(t, 18, query)()
	if wait := waitOf(t, r.do(t.Context(), query)).Until.Sub(start); wait > time.Second {
		t.Errorf("it waits %v for answers that are moments away", wait)
	}
}

func TestADearSweepThatWaitsDoesNotStopMerges(t *testing.T) {
	r := afterADearQuery(t)
	_, _, err := r.Admit(WithPriority(t.Context(), Sweep), 1, Need{GraphQL: 20})
	_ = waitOf(t, err)
	for range 20*yieldRatio + 1 {
		must(t, r.do(t.Context(), query))
	}
}
