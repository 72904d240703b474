package ratelimit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A rig is a limiter in front of a real server whose answer the test sets.
type rig struct {
	*Limiter
	clock   *fakeClock
	server  *httptest.Server
	handler atomic.Value
	hits    atomic.Int64
}

func newRig(t *testing.T, config Config) *rig {
	r := &rig{clock: &fakeClock{}}
	config.now = r.clock.Now
	r.Limiter = New(config)
	r.answer(200, "{}")
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.hits.Add(1)
		w.Header().Set("Date", r.clock.Now().Format(http.TimeFormat))
		r.handler.Load().(func(http.ResponseWriter, *http.Request))(w, req)
	}))
	t.Cleanup(r.server.Close)
	return r
}

func (r *rig) answer(status int, body string, headers ...string) {
	r.handler.Store(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func quotaHeaders(remaining int, reset time.Duration) []string {
	return []string{"X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", fmt.Sprint(remaining), "X-RateLimit-Reset", fmt.Sprint(start.Add(reset).Unix())}
}

func (r *rig) do(ctx context.Context, c call) error {
	_, err := c.send(ctx, r.Transport(1, nil), r.server.URL)
	return err
}

func (r *rig) expect(t *testing.T, want string) {
	t.Helper()
	budgets, err := r.Budgets(t.Context(), 1)
	must(t, err)
	var got []string
	for _, b := range budgets {
		got = append(got, fmt.Sprintf("%s %d/%d", b.Name, b.Remaining, b.Limit))
	}
	if strings.Join(got, ", ") != want {
		t.Fatalf("budgets are %q, want %q", got, want)
	}
}

func TestCosts(t *testing.T) {
	read, write, creation := tokens{rest: 1}, tokens{rest: 1, writes: 1}, tokens{rest: 1, writes: 1, content: 1}
	for c, want := range map[call]tokens{
		get: read, checkWrite: write, mergeCall: creation,
		{"GET", "/repos/o/graphql", ""}:                     read,
		{"GET", "/repos/o/r/pulls/1/merge", ""}:             read,
		{"DELETE", "/repos/o/r/git/refs/heads/graphql", ""}: write,
		{"POST", "/api/v3/repos/o/r/pulls", ""}:             creation,
		{"POST", "/repos/o/r/pulls/1/reviews", ""}:          creation,
		{"POST", "/repos/o/r/issues/1/comments", ""}:        creation,
		{"POST", "/repos/o/r/issues/1/labels", ""}:          write,
		{"POST", "/app/installations/1/access_tokens", ""}:  {},
		query:    {graphql: 1},
		mutation: {graphql: 1, writes: 1, content: 1},
		{"POST", "/api/graphql", `{"query":"{a(b:\"mutation\")}"}`}:          {graphql: 1},
		{"POST", "/graphql", `{"query":"# c\nmutation M{updateRef{id}}"}`}:   {graphql: 1, writes: 1},
		{"POST", "/graphql", `{"query":"mutation{enqueuePullRequest{id}}"}`}: {graphql: 1, writes: 1, content: 1},
	} {
		req, got, err := classify(httptest.NewRequest(c.method, c.path, strings.NewReader(c.body)), 1)
		must(t, err)
		if body, _ := io.ReadAll(req.Body); got != want || string(body) != c.body {
			t.Errorf("%v costs %v and sends %q, want %v", c, got, body, want)
		}
	}
}

func TestARefusedRequestIsNotRepeatedBeforeItsTime(t *testing.T) {
	const secondary = `{"message":"You have exceeded a secondary rate limit."}`
	for _, c := range []struct {
		name    string
		call    call
		status  int
		body    string
		headers []string
		budget  string
		wait    time.Duration
	}{
		{"retry-after", mergeCall, 403, "{}", []string{"Retry-After", "7"}, "secondary", 7 * time.Second},
		{"retry-after date", get, 429, "", []string{"Retry-After", start.Add(31 * time.Second).Format(http.TimeFormat)}, "secondary", 30 * time.Second},
		{"bare 429", get, 429, "", nil, "secondary", time.Minute},
		{"message", mergeCall, 403, secondary, quotaHeaders(4000, time.Hour), "secondary", time.Minute},
		{"exhausted", get, 403, "{}", quotaHeaders(0, 10*time.Minute), "rest", 10 * time.Minute},
		{"reset in the past", get, 403, "{}", quotaHeaders(0, -time.Minute), "secondary", time.Minute},
		{"RATE_LIMITED", query, 200, `{"errors":[{"type":"RATE_LIMITED"}]}`, quotaHeaders(0, 5*time.Minute), "graphql", 5 * time.Minute},
		{"RATE_LIMIT", mutation, 200, `{"data":{"a":null},"errors":[{"type":"RATE_LIMIT"}]}`, nil, "secondary", time.Minute},
		{"secondary in a 200", query, 200, `{"errors":[` + secondary + `]}`, nil, "secondary", time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, Config{})
			r.answer(c.status, c.body, c.headers...)
			first := waitOf(t, r.do(t.Context(), c.call))
			if d := first.Until.Sub(start) - c.wait; first.Budget != c.budget || d < 0 || d > time.Second {
				t.Fatalf("got %+v", first)
			}
			r.answer(200, "{}")
			second := waitOf(t, r.do(t.Context(), c.call))
			click := waitOf(t, r.do(WithPriority(t.Context(), Click), c.call))
			if r.hits.Load() != 1 || !second.Until.After(first.Until) || click.Until.After(first.Until) {
				t.Fatalf("then %+v, and for a click %+v", second, click)
			}
			_, err := get.send(t.Context(), r.Transport(2, nil), r.server.URL)
			must(t, err)
			r.clock.reach(first.Until)
			must(t, r.do(t.Context(), c.call))
		})
	}
}

func TestARefusalInOneBudgetLeavesUrgentWorkTheOthers(t *testing.T) {
	dequeue := call{"POST", "/graphql", `{"query":"mutation{dequeuePullRequest(input:{}){clientMutationId}}"}`}
	dismissal := call{"PUT", "/repos/o/r/pulls/1/reviews/1/dismissals", "{}"}
	for name, c := range map[string]struct {
		refused      call
		headers      []string
		open, closed []call
		// others says whether work that is not urgent goes on in the open budgets too.
		others bool
	}{
		"content":           {mergeCall, nil, []call{dequeue, dismissal, checkWrite, query, get}, []call{mergeCall}, false},
		"a REST write":      {checkWrite, nil, []call{dequeue, query, get}, []call{dismissal, mergeCall}, false},
		"a query":           {query, nil, []call{dismissal, mergeCall}, []call{query, dequeue}, false},
		"REST exhausted":    {get, quotaHeaders(0, time.Hour), []call{dequeue, query}, []call{get, dismissal}, true},
		"GraphQL exhausted": {mutation, quotaHeaders(0, time.Hour), []call{dismissal, mergeCall}, []call{query}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{WritesPerMinute: 60, ContentPerHour: 500, Ledger: newLedger()})
			r.answer(429, "", c.headers...)
			_ = waitOf(t, r.do(t.Context(), c.refused))
			r.answer(200, "{}")
			for _, p := range []Priority{Stop, Click, Merge} {
				for _, open := range c.open {
					if err := r.do(WithPriority(t.Context(), p), open); (err == nil) != (p.urgent() || c.others) {
						t.Errorf("%s at priority %d: %v", open.path, p, err)
					}
				}
				for _, closed := range c.closed {
					_ = waitOf(t, r.do(WithPriority(t.Context(), p), closed))
				}
			}
		})
	}
}

func TestTheStateOfTheFirstReleaseStillCounts(t *testing.T) {
	r, now := newRig(t, Config{WritesPerMinute: 5, ContentPerHour: 10}), instantOf(start)
	must(t, r.Restore(map[int64][]byte{1: fmt.Appendf(nil,
		`{"v":1,"writes":{"spent":[[%d,2]]},"content":{"spent":[[%d,7]]},"pause":{"until":%d,"budget":"secondary"},"queues":[[{"slot":1,"last":2}]]}`,
		now/(100*time.Millisecond), now/(6*time.Second), now+time.Minute)}))
	r.expect(t, "writes 3/5, content 3/10")
	if wait := waitOf(t, r.do(t.Context(), get)); !wait.Until.Equal(start.Add(time.Minute)) {
		t.Errorf("got %+v", wait)
	}
}

func TestOtherAnswersPassThrough(t *testing.T) {
	for _, c := range []struct {
		call   call
		status int
		body   string
	}{
		{mergeCall, 403, `{"message":"Resource not accessible by integration"}`},
		{get, 403, strings.Repeat("x", 3*maxPeek)},
		{get, 502, "secondary rate limit"},
		{query, 200, `{"data":{"title":"secondary rate limit","errors":"RATE_LIMITED"}}`},
		{query, 200, `{"errors":[{"type":"NOT_FOUND","message":"No label 'secondary rate limit'"}]}`},
		{mutation, 200, `{"data":{"a":{"id":1},"b":null},"errors":[{"type":"RATE_LIMITED"}]}`},
	} {
		r := newRig(t, Config{})
		r.answer(c.status, c.body)
		if body, err := c.call.send(t.Context(), r.Transport(1, nil), r.server.URL); err != nil || body != c.body {
			t.Errorf("%.60s came back as %.60s, %v", c.body, body, err)
		}
	}
}

func TestPauseGrowsUntilAWritePasses(t *testing.T) {
	r := newRig(t, Config{})
	for _, minutes := range []int{1, 2, 4, 8, 16, 16, 0, 1} {
		r.answer(200, "{}")
		must(t, r.do(t.Context(), get))
		if minutes == 0 {
			must(t, r.do(t.Context(), mergeCall))
			continue
		}
		r.answer(429, "")
		until := waitOf(t, r.do(t.Context(), mergeCall)).Until
		if got := until.Sub(r.clock.Now()); int(got.Minutes()) != minutes {
			t.Fatalf("paused for %v, want %d minutes", got, minutes)
		}
		r.clock.reach(until)
	}
}

func TestResponsesCorrectTheBucket(t *testing.T) {
	r := newRig(t, Config{})
	for _, step := range []struct {
		after   time.Duration
		status  int
		headers []string
		want    string
	}{
		{0, 200, nil, ""},
		{0, 200, quotaHeaders(4000, time.Hour), "rest 4000/5000"},
		{0, 304, quotaHeaders(4000, time.Hour), "rest 4000/5000"},
		{0, 200, quotaHeaders(3990, time.Hour), "rest 3990/5000"},
		{0, 200, quotaHeaders(3995, time.Hour), "rest 3990/5000"}, // overtaken
		{0, 200, append(quotaHeaders(1, time.Hour), "X-RateLimit-Resource", "search"), "rest 3990/5000"},
		{0, 502, nil, "rest 3989/5000"},
		{61 * time.Minute, 200, quotaHeaders(3, time.Hour), "rest 5000/5000"}, // from the window before
		{0, 200, quotaHeaders(4999, 2*time.Hour), "rest 4999/5000"},
		{time.Hour, 200, nil, ""},
	} {
		r.clock.add(step.after)
		r.answer(step.status, "", step.headers...)
		must(t, r.do(t.Context(), get))
		r.expect(t, step.want)
	}
}

func TestHalfOfWhatRemainsGoesAtOnce(t *testing.T) {
	b := newBacklog(t, limits{rest: 1000}, nil, 1)
	b.add(1000, job{priority: Merge, need: Need{REST: 1}, calls: []call{get}})
	b.run(15 * time.Second)
	if n := b.finished[Merge]; n < 475 || n > 500 {
		t.Errorf("%d of 1000 requests went at once", n)
	}
}

func TestAdmissionIsDrawnOnAndRefunded(t *testing.T) {
	r := newRig(t, Config{WritesPerMinute: 5, ContentPerHour: 10})
	ctx, release, err := r.Admit(t.Context(), 1, Need{Writes: 99, Content: 2})
	must(t, err)
	r.expect(t, "writes 0/5, content 8/10")
	if wait := waitOf(t, r.do(t.Context(), checkWrite)); wait.Until.Sub(start) > time.Second || wait.Budget != "writes" {
		t.Errorf("tokens that are only set aside gave %+v", wait)
	}
	must(t, r.do(ctx, mergeCall))
	release()
	release()
	r.expect(t, "writes 4/5, content 9/10")
	must(t, r.do(ctx, mergeCall))
	r.expect(t, "writes 3/5, content 8/10")
}

// stall makes the server hold every request until the returned function is called.
func (r *rig) stall(t *testing.T, n int, c call) (resume func()) {
	gate, arrived := make(chan struct{}), make(chan struct{}, n)
	r.handler.Store(func(http.ResponseWriter, *http.Request) { arrived <- struct{}{}; <-gate })
	var group sync.WaitGroup
	for range n {
		group.Go(func() {
			if err := r.do(t.Context(), c); err != nil {
				t.Error(err)
				arrived <- struct{}{}
			}
		})
	}
	for range n {
		<-arrived
	}
	r.answer(200, "{}")
	return func() { close(gate); group.Wait() }
}

func TestConcurrencyIsCapped(t *testing.T) {
	r := newRig(t, Config{})
	resume := r.stall(t, maxInFlight-urgentInFlight, get)
	defer resume()
	if wait := waitOf(t, r.do(t.Context(), get)); wait.Budget != "concurrency" {
		t.Errorf("got %+v", wait)
	}
	must(t, r.do(WithPriority(t.Context(), Click), get))
}

func TestLeasesOfASilentReplicaHeal(t *testing.T) {
	r := newRig(t, Config{WritesPerMinute: 5, Ledger: newLedger()})
	_, _, err := r.Admit(t.Context(), 1, Need{Writes: 3})
	must(t, err)
	defer r.stall(t, 2, checkWrite)()
	r.expect(t, "writes 0/5")
	r.clock.add(leaseLife)
	r.expect(t, "writes 3/5") // those in flight may have been counted
	r.clock.add(61 * time.Second)
	r.expect(t, "writes 5/5")
}

func TestLedgerFaults(t *testing.T) {
	shared := newLedger()
	r := newRig(t, Config{Ledger: shared})
	r.handler.Store(func(http.ResponseWriter, *http.Request) { shared.down.Store(true) })
	must(t, r.do(t.Context(), mergeCall)) // GitHub acted, so the caller must hear of it
	if err := r.do(t.Context(), mergeCall); err == nil || r.hits.Load() != 1 {
		t.Fatalf("with the ledger down: %v after %d requests", err, r.hits.Load())
	}
	shared.down.Store(false)
	r.answer(200, "{}")

	shared.states[1] = []byte(`{"v":2,"rest":[]}`)
	if err := r.do(t.Context(), get); !errors.Is(err, errNewerState) {
		t.Fatalf("with a newer state: %v", err)
	}
	shared.states[1] = []byte("damaged")
	r.clock.reach(waitOf(t, r.do(t.Context(), get)).Until)
	must(t, r.do(t.Context(), get))
}

func TestWindowsOutlastARestart(t *testing.T) {
	config := Config{WritesPerMinute: 5, ContentPerHour: 2}
	before, after := newRig(t, config), newRig(t, config)
	must(t, before.do(t.Context(), mergeCall))
	defer before.stall(t, 1, mergeCall)()
	must(t, after.Restore(before.Snapshot()))
	after.expect(t, "writes 3/5, content 0/2")
	if wait := waitOf(t, after.do(t.Context(), mergeCall)); wait.Budget != "content" || wait.Until.Before(start.Add(time.Hour)) {
		t.Errorf("got %+v", wait)
	}
}

func BenchmarkAdmit(b *testing.B) {
	l := New(Config{WritesPerMinute: 60, ContentPerHour: 500})
	for b.Loop() {
		_, release, err := l.Admit(b.Context(), 1, Need{2, 1, 2, 1})
		if err != nil {
			b.Fatal(err)
		}
		release()
	}
}
