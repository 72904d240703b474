package ratelimit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type fakeClock struct{ elapsed atomic.Int64 }

var start = time.Date(2026, 3, 2, 9, 0, 0, 370e6, time.UTC)

func (c *fakeClock) Now() time.Time      { return start.Add(time.Duration(c.elapsed.Load())) }
func (c *fakeClock) add(d time.Duration) { c.elapsed.Add(int64(d)) }
func (c *fakeClock) reach(t time.Time)   { c.add(max(t.Sub(c.Now()), 0)) }

type limits struct{ rest, graphql, writes, content, queryCost int }

type hourly struct {
	used  int
	reset time.Time
}

// github enforces one installation's limits, and shares no code with the limiter.
type github struct {
	limits
	clock             *fakeClock
	primary           map[string]*hourly
	written, created  []time.Time
	requests, refused int
	// A request takes queryTime or restTime, on a clock that testing/synctest runs. Without them it moves clock by 20 ms.
	queryTime, restTime time.Duration
	mu                  sync.Mutex
	lastMinute          []served
}

type served struct {
	at      time.Time
	graphql bool
	points  int
	cpu     time.Duration
}

// withinTheMinute applies github.com's limits on points and CPU time.
func (g *github) withinTheMinute(request served) bool {
	for len(g.lastMinute) > 0 && request.at.Sub(g.lastMinute[0].at) > time.Minute {
		g.lastMinute = g.lastMinute[1:]
	}
	g.lastMinute = append(g.lastMinute, request)
	var points int
	var cpu, queries time.Duration
	for _, s := range g.lastMinute {
		if cpu += s.cpu; s.graphql {
			queries += s.cpu
		}
		if s.graphql == request.graphql && s.points == request.points { // the endpoints that write are others than those that read
			points += s.points
		}
	}
	return cpu <= 90*time.Second && queries <= time.Minute && (points <= 900 || request.graphql && points <= 2000)
}

func (g *github) RoundTrip(r *http.Request) (*http.Response, error) {
	if g.queryTime > 0 {
		return g.slowly(r), nil
	}
	g.requests++
	// The network's delay varies, on the way in as on the way out.
	delay := time.Duration(g.requests*7%20) * time.Millisecond
	g.clock.add(delay)
	w := httptest.NewRecorder()
	g.serve(w, r, g.clock.Now(), 20*time.Millisecond)
	g.clock.add(20*time.Millisecond - delay)
	return w.Result(), nil
}

// slowly takes from half to one and a half times the usual time.
func (g *github) slowly(r *http.Request) *http.Response {
	took, w := g.restTime, httptest.NewRecorder()
	if r.URL.Path == "/graphql" {
		took = g.queryTime
	}
	g.mu.Lock()
	g.requests++
	took = took * time.Duration(50+g.requests*37%101) / 100
	g.serve(w, r, time.Now(), took)
	g.mu.Unlock()
	time.Sleep(took)
	return w.Result()
}

func (g *github) serve(w http.ResponseWriter, r *http.Request, now time.Time, took time.Duration) {
	resource, limit, cost := "core", g.rest, 1
	if r.URL.Path == "/graphql" {
		resource, limit, cost = "graphql", g.graphql, max(g.queryCost, 1)
	}
	allowed := true
	if limit > 0 {
		h := g.primary[resource]
		if h == nil || !now.Before(h.reset) {
			h = &hourly{reset: now.Add(time.Hour)}
			g.primary[resource] = h
		}
		if allowed = h.used+cost <= limit; allowed {
			h.used += cost
		}
		setQuota(w.Header(), limit, limit-h.used, h.reset)
		w.Header().Set("X-RateLimit-Resource", resource)
	}
	fits := func(log *[]time.Time, limit int, length time.Duration) bool {
		*log = append(*log, now)
		return limit == 0 || len(*log) <= limit || now.Sub((*log)[len(*log)-1-limit]) > length
	}
	request := served{now, resource == "graphql", 1, took}
	if resource == "core" && r.Method != http.MethodGet {
		request.points = 5
		allowed = fits(&g.written, g.writes, time.Minute) && allowed
	}
	if strings.HasSuffix(r.URL.Path, "/merge") {
		allowed = fits(&g.created, g.content, time.Hour) && allowed
	}
	if !allowed || g.writes > 0 && !g.withinTheMinute(request) {
		g.refused++
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func setQuota(h http.Header, limit, remaining int, reset time.Time) {
	h.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(remaining))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
}

type call struct{ method, path, body string }

var (
	query      = call{"POST", "/graphql", `{"query":"{viewer{login}}"}`}
	mutation   = call{"POST", "/graphql", `{"query":"mutation{a:addComment(input:{}){clientMutationId}}"}`}
	get        = call{"GET", "/repos/o/r", ""}
	mergeCall  = call{"PUT", "/repos/o/r/pulls/1/merge", "{}"}
	checkWrite = call{"PATCH", "/repos/o/r/check-runs/1", "{}"}
)

// send makes the call and returns the response's body.
func (c call) send(ctx context.Context, rt http.RoundTripper, base string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, c.method, base+c.path, strings.NewReader(c.body))
	if err != nil {
		return "", err
	}
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func waitOf(t *testing.T, err error) *WaitError {
	t.Helper()
	var wait *WaitError
	if !errors.As(err, &wait) {
		t.Fatalf("got %v, want a WaitError", err)
	}
	return wait
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ledger runs each change twice, as a database that retries a transaction does.
type ledger struct {
	mu      sync.Mutex
	states  map[int64][]byte
	largest int
	down    atomic.Bool
}

func newLedger() *ledger { return &ledger{states: map[int64][]byte{}} }

func (l *ledger) Update(_ context.Context, id int64, change func([]byte) ([]byte, error)) error {
	if l.down.Load() {
		return errors.New("connection refused")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = change(l.states[id])
	next, err := change(l.states[id])
	if err == nil {
		l.states[id], l.largest = next, max(l.largest, len(next))
	}
	return err
}
