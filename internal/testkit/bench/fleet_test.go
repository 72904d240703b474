package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
	"github.com/approvebot/approvebot/store"
)

var fleetSize = flag.Int("fleet", 5000, "how many repositories BenchmarkPostgresFleet's larger run has")

// BenchmarkPostgresFleet installs the App on repositories with twenty open pull requests each, none of which can
// merge, and on a tenth as many. The full size takes about half an hour, and the simulator several gigabytes.
func BenchmarkPostgresFleet(b *testing.B) {
	for _, count := range []int{*fleetSize / 10, *fleetSize} {
		b.Run(fmt.Sprint("repos=", count), func(b *testing.B) { fleet(b, count) })
	}
}

func fleet(b *testing.B, count int) {
	// The first pass has no limit, or it would take days.
	s := newStage(b, fixtures.Limits{})
	proxy := s.onPostgres()
	proxy.SetDelay(time.Millisecond)
	repos := s.repos("acme", count)
	asking, red := s.open(repos, 6, major), s.open(repos, 2, patch)
	bumps := len(asking) + len(red) + len(s.open(repos, 4, patch))
	for _, pr := range asking {
		pr.PassCI()
	}
	for _, pr := range red {
		pr.FailCI()
	}
	for i := range 8 * count {
		repos[i%count].OpenPR(fixtures.Pull{}).PassCI()
	}
	pulls := float64(20 * count)

	s.bot.Start()
	s.github.SetWebhookURL(s.bot.HookURL())
	// This outlasts the stage's patience.
	for s.bot.Running() {
		backlog, err := store.ReadBacklog(s.read())
		if s.must(err); backlog.Due+backlog.Running == 0 {
			break
		}
		s.github.ResetRequests()
		time.Sleep(time.Second)
	}
	s.idle()
	b.ReportMetric(milliseconds(s.cpu())/pulls, "first-cpu-ms/pull")
	b.ReportMetric(float64(proxy.RoundTrips())/pulls, "first-round-trips/pull")
	b.ReportMetric(s.peakMB(), "first-peak-MB")

	s.openInbox(len(asking))
	jar, err := cookiejar.New(nil)
	s.must(err)
	owner := &http.Client{Jar: jar}
	s.timed(owner, http.MethodPost, "/login", url.Values{"token": {process.OwnerToken}}.Encode())
	for name, path := range map[string]string{"inbox": "/", "pulls": "/pulls", "activity": "/activity", "api": "/api/approvals", "metrics": "/metrics"} {
		var took []time.Duration
		before := proxy.RoundTrips()
		for range 5 {
			elapsed, _ := s.timed(owner, http.MethodGet, path, "")
			took = append(took, elapsed)
		}
		b.ReportMetric(percentile(took, 50), name+"-ms")
		b.ReportMetric(float64(proxy.RoundTrips()-before)/float64(len(took)), name+"-round-trips")
	}

	trial, err := json.Marshal(map[string]string{"policy": fixtures.QuickPolicy})
	s.must(err)
	elapsed, answer := s.timed(owner, http.MethodPost, "/api/policy/replay", string(trial))
	var replayed struct{ Decisions int }
	if s.must(json.Unmarshal(answer, &replayed)); replayed.Decisions < len(asking) || replayed.Decisions > bumps {
		b.Fatalf("%d decisions were replayed, of %d bumps", replayed.Decisions, bumps)
	}
	b.ReportMetric(elapsed.Seconds(), "replay-s")
	b.ReportMetric(s.peakMB(), "peak-MB")
}

// timed calls the API with the owner's token, or a page with the client's session.
func (s *stage) timed(client *http.Client, method, path, body string) (time.Duration, []byte) {
	s.Helper()
	request, err := http.NewRequest(method, s.bot.URL()+path, strings.NewReader(body))
	s.must(err)
	if strings.HasPrefix(path, "/api/") {
		request.Header.Set("Authorization", "Bearer "+process.OwnerToken)
	} else {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	began := time.Now()
	response, err := client.Do(request)
	s.must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if s.must(err); response.StatusCode != http.StatusOK || response.Request.URL.Path == "/login" {
		s.Fatalf("%s answered %s at %s", path, response.Status, response.Request.URL.Path)
	}
	return time.Since(began), answer
}
