package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
	"github.com/approvebot/approvebot/store"
)

// BenchmarkScale installs the App on repositories with ten open pull requests each, none of which can merge.
func BenchmarkScale(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint("repos=", count), func(b *testing.B) { scale(b, count) })
	}
}

func scale(b *testing.B, count int) {
	// The first pass has no limit, or it would take hours.
	s := newStage(b, fixtures.Limits{})
	repos := s.repos("acme", count)
	asking, red, running := s.open(repos, 3, major), s.open(repos, 1, patch), s.open(repos, 2, patch)
	for _, pr := range asking {
		pr.PassCI()
	}
	for _, pr := range red {
		pr.FailCI()
	}
	for i := range 4 * count {
		repos[i%count].OpenPR(fixtures.Pull{}).PassCI()
	}

	began := time.Now()
	s.start()
	b.ReportMetric(time.Since(began).Seconds(), "first-s")
	b.ReportMetric(s.cpu().Seconds(), "first-cpu-s")
	b.ReportMetric(float64(len(s.spent(repos[0]))), "first-requests")
	for code, prs := range map[reason.Code][]*fixtures.PR{reason.NoRule: asking, reason.CIFailed: red, reason.CIPending: running} {
		for _, pr := range prs {
			if summary := pr.Check().Summary; !strings.Contains(summary, "reason="+string(code)) {
				b.Fatalf("%s should wait with reason=%s, and shows: %s", pr.URL(), code, summary)
			}
		}
	}
	s.noneRefused()
	s.openInbox(len(asking))

	// This one takes note of whatever was too fresh to be sure of in the first pass.
	s.sweep(repos[0])
	for _, limit := range []int{12500, 5000} {
		s.github.SetLimits(fixtures.Limits{REST: limit, GraphQL: limit})
		cpu := s.cpu()
		requests, interval := s.sweep(repos[0])
		if total(requests, writeCost) > 0 {
			b.Fatal("an idle sweep wrote to GitHub")
		}
		dearest := float64(max(total(requests, restCost), total(requests, graphQLCost)))
		b.ReportMetric(100*dearest/interval.Hours()/float64(limit), fmt.Sprintf("sweeps-%%-of-%d", limit))
		b.ReportMetric(interval.Minutes(), fmt.Sprintf("interval-min-at-%d", limit))
		b.ReportMetric(float64(total(requests, restCost)), "sweep-rest")
		b.ReportMetric(float64(total(requests, graphQLCost)), "sweep-points")
		b.ReportMetric((s.cpu() - cpu).Seconds(), "sweep-cpu-s")
		s.noneRefused()
	}
	b.ReportMetric(s.peakMB(), "peak-MB")
}

// sweep starts one with an event about the installation, in place of waiting for
// it. It returns its requests, and how long the server then means to wait.
func (s *stage) sweep(repo *fixtures.Repo) ([]fixtures.Request, time.Duration) {
	s.Helper()
	id := repo.Installation().ID()
	s.github.ResetRequests()
	s.github.Send("installation_repositories", fmt.Appendf(nil, `{"action": "added", "installation": {"id": %d}}`, id))
	s.idle()
	next, err := store.FindTask(s.read(), state.SweepTask(id).Key)
	s.must(err)
	requests := s.spent(repo)
	if total(requests, graphQLCost) == 0 || next == nil || next.LastError != "" {
		s.Fatalf("the sweep did not run to its end: %d requests, and the task is %+v", len(requests), next)
	}
	return requests, time.Until(next.Due)
}

// openInbox signs in, which leads to the inbox, and checks how many it counts.
func (s *stage) openInbox(pending int) {
	s.Helper()
	jar, err := cookiejar.New(nil)
	s.must(err)
	response, err := (&http.Client{Jar: jar}).PostForm(s.bot.URL()+"/login", url.Values{"token": {process.OwnerToken}})
	s.must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.must(err)
	if !strings.Contains(strings.ReplaceAll(string(page), ",", ""), fmt.Sprintf(`id="pending">%d<`, pending)) {
		s.Fatalf("the inbox answered %s, and does not count %d", response.Status, pending)
	}
}
