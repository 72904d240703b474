package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/state"
)

const (
	connections               = 32
	leastPayload, mostPayload = 10_000, 30_000
)

// delivery is a whole HTTP request, made beforehand so that sending takes little from the server.
type delivery struct {
	id      string
	request []byte
}

// BenchmarkIntake sends a round of work on 1,000 known pull requests as fast as
// the server takes it, while its workers act on what they are told.
func BenchmarkIntake(b *testing.B) {
	s := newStage(b, fixtures.Limits{REST: 12500, GraphQL: 12500})
	repos := s.repos("acme", 100)
	prs := s.open(repos, 5, major)
	for i := range len(prs) {
		prs = append(prs, repos[i%len(repos)].OpenPR(fixtures.Pull{}))
	}
	s.start()
	deliveries, size := s.capture(prs)

	took := make([]time.Duration, len(deliveries))
	var next atomic.Int64
	var senders errgroup.Group
	began, cpu := time.Now(), s.cpu()
	for range connections {
		senders.Go(func() error { return send(s.bot.Env["APPROVEBOT_LISTEN"], deliveries, took, &next) })
	}
	s.must(senders.Wait())
	elapsed, count := time.Since(began), float64(len(deliveries))
	b.ReportMetric(float64((s.cpu()-cpu).Microseconds())/count, "cpu-µs/delivery")
	b.ReportMetric(s.peakMB(), "peak-MB")

	s.bot.Kill()
	for _, d := range deliveries {
		if kept, err := state.Delivered(s.read(), d.id); err != nil || !kept {
			b.Fatalf("delivery %s was acknowledged and is not in the database: %v", d.id, err)
		}
	}
	// The workers yield to a flood, so the rate alone would hide their part.
	began = time.Now()
	s.start()
	b.ReportMetric(time.Since(began).Seconds(), "work-left-s")
	b.ReportMetric(count, "deliveries")
	b.ReportMetric(count/elapsed.Seconds(), "deliveries/s")
	b.ReportMetric(float64(size)/count/1000, "mean-KB")
	b.ReportMetric(percentile(took, 50), "median-ms")
	b.ReportMetric(percentile(took, 99), "p99-ms")
}

// send takes the next delivery that no other connection has, until none is left.
func send(address string, deliveries []delivery, took []time.Duration, next *atomic.Int64) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	answers := bufio.NewReader(conn)
	for i := next.Add(1) - 1; i < int64(len(deliveries)); i = next.Add(1) - 1 {
		began := time.Now()
		if _, err := conn.Write(deliveries[i].request); err != nil {
			return err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if took[i] = time.Since(began); err != nil || string(answer) != "recorded\n" {
			return fmt.Errorf("delivery %s got %s %q: %w", deliveries[i].id, response.Status, answer, err)
		}
	}
	return nil
}

// capture has each pull request pushed to, labelled, tested by ten jobs and a status, and
// reviewed, fifty at a time. It returns the webhooks of that, which the server has not seen.
func (s *stage) capture(prs []*fixtures.PR) (deliveries []delivery, size int) {
	random, secret := rand.New(rand.NewPCG(1, 1)), s.github.App().WebhookSecret
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			s.Error(err)
			return
		}
		body = grow(body, leastPayload+random.IntN(mostPayload-leastPayload))
		r.Header.Set("X-Hub-Signature-256", fixtures.Sign(secret, body))
		r.URL.Path, r.Body, r.ContentLength = "/api/github/hook", io.NopCloser(bytes.NewReader(body)), int64(len(body))
		var request bytes.Buffer
		if err := r.Write(&request); err != nil {
			s.Error(err)
		}
		deliveries, size = append(deliveries, delivery{r.Header.Get("X-GitHub-Delivery"), bytes.Clone(request.Bytes())}), size+len(body)
	}))
	defer sink.Close()
	s.github.SetWebhooks(fixtures.Webhooks{Senders: 1})
	s.github.SetWebhookURL(sink.URL)
	defer s.github.SetWebhookURL()

	steps := []func(*fixtures.PR){
		func(pr *fixtures.PR) {
			if pr.Author() == fixtures.Dependabot {
				pr.Rebase()
			} else {
				pr.Push(fixtures.Change{})
			}
		},
		func(pr *fixtures.PR) { pr.Label("triager", "area/payments") },
		func(pr *fixtures.PR) { pr.SetStatus("preview", "pending") },
	}
	for job := range 10 {
		steps = append(steps, func(pr *fixtures.PR) { pr.StartCI(fmt.Sprint("job-", job)) })
	}
	for job := range 10 {
		steps = append(steps, func(pr *fixtures.PR) { pr.PassCI(fmt.Sprint("job-", job)) })
	}
	steps = append(steps,
		func(pr *fixtures.PR) { pr.SetStatus("preview", "success") },
		func(pr *fixtures.PR) { pr.Review("reviewer", fixtures.ChangesRequested) })
	order := random.Perm(len(prs))
	for ; len(order) > 0; order = order[50:] {
		for _, step := range steps {
			for _, i := range order[:50] {
				step(prs[i])
			}
		}
		s.github.WaitForWebhooks()
	}
	return deliveries, size
}

// filler is as dense in names and values as GitHub's payloads are. One long string would parse faster.
var filler, _ = json.Marshal(map[string]any{
	"id": 49699333, "login": "developer", "node_id": "MDM6Qm90NDk2OTkzMzM=", "site_admin": false, "type": "User", "name": nil,
	"url": "https://github.example/api/v3/users/developer", "events_url": "https://github.example/api/v3/users/developer/events{/privacy}",
})

// grow brings a payload up to a size, with a member that nothing reads. A larger one stays as it is.
func grow(body []byte, size int) []byte {
	missing := (size - len(body)) / (len(filler) + 1)
	if missing <= 0 {
		return body
	}
	return fmt.Appendf(nil, `{"filler":[%s%s],%s`, bytes.Repeat(append(bytes.Clone(filler), ','), missing), filler, body[1:])
}
