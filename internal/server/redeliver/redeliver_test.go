package redeliver

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

var (
	listing = fixtures.Match{Route: "GET /app/hook/deliveries"}
	asking  = fixtures.Match{Route: "POST /app/hook/deliveries/{delivery_id}/attempts"}
)

// rig is the handler with a receiver that records nothing in the database, as for an ignored event.
type rig struct {
	*testing.T
	gh     *fixtures.GitHub
	config *Config
	handle store.Handler
	log    bytes.Buffer

	mu sync.Mutex
	// answer is the receiver's status. Zero cuts the connection.
	answer  int
	arrived []string
}

func newRig(t *testing.T, location string, writesPerMinute int) *rig {
	r := &rig{T: t}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.answer == 0 {
			panic(http.ErrAbortHandler)
		}
		if w.WriteHeader(r.answer); r.answer == http.StatusOK {
			r.arrived = append(r.arrived, string(body))
		}
	}))
	t.Cleanup(receiver.Close)
	r.gh = fixtures.New(fixtures.Options{WebhookURL: receiver.URL, Fatalf: t.Fatalf})
	t.Cleanup(r.gh.Close)
	db, err := store.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	settings := config.Settings{RESTURL: r.gh.URL + "/api/v3/", AppID: r.gh.App().ID, PrivateKey: []byte(r.gh.App().PrivateKey)}
	// With no interval, every run lists, and asks for all that is owed.
	r.config = &Config{DB: db, GitHub: github.New(settings, ratelimit.New(ratelimit.Config{WritesPerMinute: writesPerMinute})), Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	r.handle = Handler(r.config)
	return r
}

func (r *rig) answers(status int) {
	r.gh.WaitForWebhooks()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer, r.arrived = status, nil
}

func (r *rig) send(status int, event string, bodies ...string) fixtures.Delivery {
	r.answers(status)
	for _, body := range bodies {
		r.gh.Send(event, []byte(body))
	}
	r.gh.WaitForWebhooks()
	all := r.gh.Deliveries()
	return all[len(all)-1]
}

func (r *rig) run() store.Again {
	r.Helper()
	again, err := r.handle(r.Context(), store.Task{})
	if err != nil || again.At.IsZero() {
		r.Fatalf("again %+v, %v", again, err)
	}
	r.gh.WaitForWebhooks()
	return again
}

func (r *rig) expect(want ...string) {
	r.Helper()
	r.gh.WaitForWebhooks()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.arrived, want) {
		r.Errorf("arrived %q, want %q", r.arrived, want)
	}
}

func TestWhatIsMissingIsAskedForOnceAndReviewsFirst(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		r := newRig(t, location, 0)
		r.send(200, "push", "arrived")
		r.send(500, "push", "oldest")
		r.send(0, "status", "no answer")
		repeated, recorded := r.send(500, "push", "repeated by hand"), r.send(504, "push", "recorded, but answered late")
		r.send(401, "pull_request_review", "review")
		r.send(200, "push", slices.Repeat([]string{"a page and more"}, 100+10)...)
		r.gh.Redeliver(repeated)
		if err := r.config.DB.Write(t.Context(), func(tx *store.Tx) error { return state.RecordDelivery(tx, recorded.GUID) }); err != nil {
			t.Fatal(err)
		}
		r.answers(200)
		r.run()
		r.handle = Handler(r.config)
		r.run()
		r.expect("review", "oldest", "no answer")
	})
}

func TestAskingIsBounded(t *testing.T) {
	r := newRig(t, dbtest.Location(t), 0)
	r.send(500, "push", "hint")
	r.send(500, "pull_request_review", "review")
	for range 2 * urgentAttempts {
		r.run()
	}
	if asked := r.gh.Count(asking); asked != urgentAttempts+otherAttempts {
		t.Errorf("asked %d times", asked)
	}
	if wait := time.Until(nextAttempt(state.Missed{Urgent: true, Asked: 3}, time.Minute)).Round(time.Minute); wait != 9*time.Minute {
		t.Errorf("the third wait is %v", wait)
	}
}

func TestAskingStopsAtTheWriteBudgetWithoutListingAgain(t *testing.T) {
	const budget = 5
	r := newRig(t, dbtest.Location(t), budget)
	r.config.Interval = time.Minute
	r.send(500, "push", slices.Repeat([]string{"hint"}, 4*budget)...)
	for range 3 {
		_, err := r.handle(t.Context(), store.Task{})
		if _, limited := github.WaitUntil(err); !limited {
			t.Fatalf("got %v", err)
		}
	}
	if asked, listed := r.gh.Count(asking), r.gh.Count(listing); asked == 0 || asked > budget || listed != 1 {
		t.Errorf("asked %d times and listed %d times", asked, listed)
	}
}

func TestOneBadDeliveryDoesNotHoldUpTheRest(t *testing.T) {
	r := newRig(t, dbtest.Location(t), 0)
	r.config.Interval = time.Minute
	for _, status := range []int{422, 500} {
		bad := r.send(500, "push", "bad")
		r.gh.Fail(fixtures.Fault{Match: fixtures.Match{Path: fmt.Sprint(bad.ID)}, Status: status})
	}
	r.send(500, "push", "good")
	r.answers(200)
	if _, err := r.handle(t.Context(), store.Task{}); err == nil {
		t.Error("the 500 went unreported")
	}
	r.run()
	r.expect("good")
}

func TestALongLogIsReadInStepsThatSurviveARestart(t *testing.T) {
	r := newRig(t, dbtest.Location(t), 0)
	r.send(500, "push", "oldest")
	r.send(200, "push", slices.Repeat([]string{"fine"}, pagesPerRun*100)...)
	r.answers(200)
	r.run()
	r.expect()
	r.handle = Handler(r.config)
	r.run()
	r.expect("oldest")
	if listed := r.gh.Count(listing); listed != pagesPerRun+1 {
		t.Errorf("listed %d pages", listed)
	}
}

func TestAGitHubWithoutTheLogIsMentionedOnce(t *testing.T) {
	r := newRig(t, dbtest.Location(t), 0)
	r.gh.Fail(fixtures.Fault{Match: listing, Status: http.StatusNotFound})
	r.run()
	if again := r.run(); time.Until(again.At) < withoutLog/2 || strings.Count(r.log.String(), "\n") != 1 || !strings.Contains(r.log.String(), "INFO") {
		t.Errorf("again %+v, and the log: %s", again, &r.log)
	}
}

func TestHowFarAPassGoesBack(t *testing.T) {
	now := time.Now()
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	fresh, dueForDeep := progress{Mark: ago(time.Minute), DeepMark: ago(5 * time.Minute)}, progress{Mark: ago(time.Minute), DeepMark: ago(20 * time.Minute)}
	for name, c := range map[string]struct {
		from     progress
		lastAge  time.Duration
		goesOn   bool
		deepened bool
	}{
		"the first, within three days": {progress{}, window - time.Hour, true, false},
		"the first, past them":         {progress{}, window + time.Hour, false, true},
		"within the overlap":           {fresh, 90 * time.Second, true, false},
		"past the overlap":             {fresh, 3 * time.Minute, false, false},
		"looking for late ones":        {dueForDeep, 30 * time.Minute, true, false},
		"past the late ones":           {dueForDeep, 40 * time.Minute, false, true},
	} {
		var page []github.Delivery
		for _, age := range []time.Duration{0, 2 * window, c.lastAge} {
			page = append(page, github.Delivery{DeliveredAt: ago(age)})
		}
		got := c.from.advance(page, "next", ago(window))
		if (got.Cursor != "") != c.goesOn || got.Mark.Equal(now) == c.goesOn || got.DeepMark.Equal(now) != c.deepened {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAWrongSecretIsLoggedWhileItLasts(t *testing.T) {
	for want, last := range map[int]int{1: http.StatusUnauthorized, 0: http.StatusOK} {
		r := newRig(t, t.TempDir()+"/a.db", 0)
		r.send(http.StatusUnauthorized, "push", "one", "two")
		r.send(last, "push", "three")
		r.run()
		if got := strings.Count(r.log.String(), "APPROVEBOT_WEBHOOK_SECRET"); got != want {
			t.Errorf("after a %d it logged: %s", last, &r.log)
		}
	}
}

func TestWebhooksCountAsOffOnlyWhileThatIsCertain(t *testing.T) {
	r := newRig(t, dbtest.Location(t), 0)
	expect := func(when string, want bool) {
		t.Helper()
		_, _ = r.handle(t.Context(), store.Task{})
		if off, err := state.WebhooksOff(r.config.DB.Reader(t.Context()), time.Now()); off != want || err != nil {
			t.Errorf("%s: off is %t, %v", when, off, err)
		}
	}
	expect("with an address", false)
	r.gh.SetWebhookURL()
	expect("without one", true)
	for _, status := range []int{http.StatusNotFound, http.StatusBadGateway} {
		rule := r.gh.Fail(fixtures.Fault{Status: status})
		expect(fmt.Sprint("when every path answers ", status), false)
		rule.Clear()
	}
	expect("once GitHub answers again", true)
	if err := r.config.DB.Write(t.Context(), func(tx *store.Tx) error { return state.RecordDelivery(tx, "one") }); err != nil {
		t.Fatal(err)
	}
	expect("after a delivery", false)
}
