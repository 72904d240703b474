package bench

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/fixtures"
)

// BenchmarkStalledSenders has 500 senders without the secret each stop a byte
// short of 1 MiB, and then sends real deliveries of 2 MB, every other one in chunks.
func BenchmarkStalledSenders(b *testing.B) {
	s := newStage(b, fixtures.Limits{})
	repo := s.repos("acme", 1)[0]
	s.start()
	const declared = 1 << 20
	stalled := fmt.Appendf(nil, "POST /api/github/hook HTTP/1.1\r\nHost: bot\r\nX-GitHub-Event: push\r\nX-Hub-Signature-256: sha256=%064d\r\nContent-Length: %d\r\n\r\n%s",
		0, declared, strings.Repeat(" ", declared-1))
	var senders errgroup.Group
	for range 500 {
		senders.Go(func() error {
			conn, err := net.Dial("tcp", s.bot.Env["APPROVEBOT_LISTEN"])
			if err == nil {
				b.Cleanup(func() { _ = conn.Close() })
				_, _ = conn.Write(stalled) // The server may hang up on it.
			}
			return err
		})
	}
	s.must(senders.Wait())

	body := grow(fmt.Appendf(nil, `{"ref":"refs/heads/topic","installation":{"id":%d},"repository":{"id":%d,"full_name":%q}}`, repo.Installation().ID(), repo.ID, repo.FullName()), 2_000_000)
	took := make([]time.Duration, 20)
	for i := range took {
		request, err := http.NewRequest(http.MethodPost, s.bot.HookURL(), bytes.NewReader(body))
		s.must(err)
		request.Header.Set("X-GitHub-Event", "push")
		request.Header.Set("X-GitHub-Delivery", fmt.Sprint("real-", i))
		request.Header.Set("X-Hub-Signature-256", fixtures.Sign(s.github.App().WebhookSecret, body))
		if i%2 == 1 {
			request.ContentLength = -1
		}
		began := time.Now()
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		if took[i] = time.Since(began); response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			b.Fatalf("delivery %d got %s", i, response.Status)
		}
	}
	b.ReportMetric(percentile(took, 50), "median-ms")
	b.ReportMetric(milliseconds(slices.Max(took)), "slowest-ms")
	b.ReportMetric(s.peakMB(), "peak-MB")
}
