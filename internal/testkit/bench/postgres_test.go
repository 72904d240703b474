package bench

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
	"github.com/approvebot/approvebot/store"
)

// onPostgres moves a stage that has not started to PostgreSQL, behind a proxy. The stage's own reads go around the proxy.
func (s *stage) onPostgres() *dbtest.Proxy {
	location := dbtest.Postgres(s)
	proxy := dbtest.NewProxy(s, location)
	s.bot.Env["APPROVEBOT_DATABASE"] = proxy.URL
	var err error
	s.db, err = store.OpenReadOnly(s.Context(), location)
	s.must(err)
	// The process must be gone before its schema is dropped.
	s.Cleanup(func() { s.bot.Kill(); s.must(s.db.Close()) })
	return proxy
}

// compare measures on SQLite and then on PostgreSQL one millisecond away, and reports the ratio too.
// measure calls begin when it is set up, and returns its figure and how many things that is about.
func compare(b *testing.B, limits fixtures.Limits, unit, thing string, measure func(s *stage, begin func()) (figure float64, things int)) {
	var onSQLite float64
	b.Run("sqlite", func(b *testing.B) {
		onSQLite, _ = measure(newStage(b, limits), func() {})
		b.ReportMetric(onSQLite, unit)
	})
	b.Run("postgres", func(b *testing.B) {
		s := newStage(b, limits)
		proxy, before := s.onPostgres(), 0
		figure, things := measure(s, func() { proxy.SetDelay(time.Millisecond); before = proxy.RoundTrips() })
		b.ReportMetric(figure, unit)
		b.ReportMetric(float64(proxy.RoundTrips()-before)/float64(things), "round-trips/"+thing)
		if onSQLite > 0 {
			b.ReportMetric(figure/onSQLite, "times-sqlite")
		}
	})
}

// BenchmarkPostgresIntake sends BenchmarkIntake's round of work. Its round trips include the workers'.
// Each sender waits for its answer, so few of them measure the time to answer, and many the capacity.
func BenchmarkPostgresIntake(b *testing.B) {
	for _, connections := range []int{connections, 4 * connections} {
		b.Run(fmt.Sprint("connections=", connections), func(b *testing.B) { compareIntake(b, connections) })
	}
}

func compareIntake(b *testing.B, connections int) {
	compare(b, fixtures.Limits{REST: 12500, GraphQL: 12500}, "deliveries/s", "delivery", func(s *stage, begin func()) (float64, int) {
		repos := s.repos("acme", 100)
		prs := s.open(repos, 5, major)
		for i := range len(prs) {
			prs = append(prs, repos[i%len(repos)].OpenPR(fixtures.Pull{}))
		}
		s.start()
		deliveries, _ := s.capture(prs)
		took := make([]time.Duration, len(deliveries))
		var next atomic.Int64
		var senders errgroup.Group
		begin()
		began, cpu := time.Now(), s.cpu()
		for range connections {
			senders.Go(func() error { return send(s.bot.Env["APPROVEBOT_LISTEN"], deliveries, took, &next) })
		}
		s.must(senders.Wait())
		elapsed := time.Since(began)
		s.ReportMetric(float64((s.cpu()-cpu).Microseconds())/float64(len(deliveries)), "cpu-µs/delivery")
		s.bot.Kill()
		for _, d := range deliveries {
			if kept, err := state.Delivered(s.read(), d.id); err != nil || !kept {
				s.Fatalf("delivery %s was acknowledged and is not in the database: %v", d.id, err)
			}
		}
		return float64(len(deliveries)) / elapsed.Seconds(), len(deliveries)
	})
}

// allGreen lets CI pass, and returns how long the last merge took. It returns once the work that follows is done too.
func (s *stage) allGreen(prs []*fixtures.PR) time.Duration {
	green := time.Now()
	for _, pr := range prs {
		pr.PassCI()
	}
	last := s.merges(prs...)
	s.idle()
	s.noneRefused()
	return last.Sub(green)
}

// BenchmarkPostgresBurst lets 300 bumps in 30 repositories go green at once.
func BenchmarkPostgresBurst(b *testing.B) {
	compare(b, smallInstallation, "all-merged-s", "merge", func(s *stage, begin func()) (float64, int) {
		prs := s.open(s.repos("acme", 30), 10, patch)
		s.start()
		begin()
		cpu := s.cpu()
		took := s.allGreen(prs)
		s.ReportMetric((s.cpu() - cpu).Seconds(), "cpu-s")
		return took.Seconds(), len(prs)
	})
}

// BenchmarkPostgresReplicas lets 900 bumps in 100 installations go green at once, with PostgreSQL five milliseconds away.
// The shares of all cores' time, until the last merge, show whether the cores are the limit. The stage is the simulator and the proxy.
func BenchmarkPostgresReplicas(b *testing.B) {
	for _, replicas := range []int{1, 3} {
		b.Run(fmt.Sprint("replicas=", replicas), func(b *testing.B) {
			s := newStage(b, smallInstallation)
			proxy := s.onPostgres()
			var prs []*fixtures.PR
			for i := range 100 {
				prs = append(prs, s.open(s.repos(fmt.Sprint("owner-", i), 3), 3, patch)...)
			}
			s.start()
			hooks, pids := []string{s.bot.HookURL()}, []int{s.bot.PID()}
			for len(hooks) < replicas {
				replica := process.New(b, process.Settings(b, s.github, proxy.URL))
				replica.Start()
				hooks, pids = append(hooks, replica.HookURL()), append(pids, replica.PID())
			}
			s.github.SetWebhookURL(hooks...)
			// GitHub's senders do not wait for one another, so they must not be the limit here.
			s.github.SetWebhooks(fixtures.Webhooks{Senders: 256})
			s.idle()
			proxy.SetDelay(5 * time.Millisecond)
			trips := proxy.RoundTrips()
			idle, all := s.machineTicks()
			green, bots, stage := time.Now(), s.cpuOf(pids...), s.cpuOf(os.Getpid())
			for _, pr := range prs {
				pr.PassCI()
			}
			took := s.merges(prs...).Sub(green)
			idleAfter, allAfter := s.machineTicks()
			percent := (time.Since(green) * time.Duration(runtime.NumCPU())).Seconds() / 100
			b.ReportMetric((s.cpuOf(pids...)-bots).Seconds()/percent, "replicas-busy-%")
			b.ReportMetric((s.cpuOf(os.Getpid())-stage).Seconds()/percent, "stage-busy-%")
			b.ReportMetric(100-100*(idleAfter-idle)/(allAfter-all), "machine-busy-%")
			s.idle()
			s.noneRefused()
			b.ReportMetric(float64(len(prs))/took.Seconds(), "merges/s")
			b.ReportMetric(float64(proxy.RoundTrips()-trips)/float64(len(prs)), "round-trips/merge")
		})
	}
}

// machineTicks reads how long all cores have been idle, and how long they have been on.
func (s *stage) machineTicks() (idle, all float64) {
	var user, nice, system, waiting, interrupts, soft float64
	_, err := fmt.Sscanf(s.proc("../stat"), "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &waiting, &interrupts, &soft)
	s.must(err)
	return idle + waiting, user + nice + system + idle + waiting + interrupts + soft
}
