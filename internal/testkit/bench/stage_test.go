// Package bench holds the benchmarks behind docs/figures.md. Each runs the real
// binary against the simulator, once, and fails if the work was not really done.
package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
	"github.com/approvebot/approvebot/store"
)

const (
	apiLatency = 20 * time.Millisecond
	// patience bounds every wait. It only matters when a benchmark fails.
	patience = 10 * time.Minute
)

func TestMain(m *testing.M) { process.Main(m) }

// stage is a simulator and an approvebot process on SQLite, at level 3 with the write budgets off.
type stage struct {
	*testing.B
	github *fixtures.GitHub
	bot    *process.Process
	db     *store.DB
	bumps  int
}

// newStage starts nothing, and sends no webhook, so that a benchmark can first fill the simulator.
func newStage(b *testing.B, limits fixtures.Limits) *stage {
	b.Helper()
	if runtime.GOOS != "linux" {
		b.Skip("needs Linux, to read the process's memory and CPU time")
	}
	s := &stage{B: b, github: fixtures.New(fixtures.Options{Limits: &limits, Fatalf: b.Fatalf})}
	b.Cleanup(s.github.Close)
	s.github.SetLatency(apiLatency)
	s.github.SetWebhooks(fixtures.Webhooks{Senders: connections})
	s.bot = process.New(b, process.Settings(b, s.github, filepath.Join(b.TempDir(), "approvebot.db")))
	b.ReportMetric(0, "ns/op")
	return s
}

// start starts the process, and waits until it has been over all that the simulator holds.
func (s *stage) start() {
	s.Helper()
	s.bot.Start()
	s.github.SetWebhookURL(s.bot.HookURL())
	if s.db == nil {
		var err error
		s.db, err = store.OpenReadOnly(context.Background(), s.bot.Env["APPROVEBOT_DATABASE"])
		s.must(err)
		s.Cleanup(func() { s.must(s.db.Close()) })
	}
	s.idle()
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) read() store.Querier { return s.db.Reader(context.Background()) }

// await looks less and less often, so that looking takes little from the work.
func (s *stage) await(what string, happened func() bool) {
	s.Helper()
	for began := time.Now(); !happened(); time.Sleep(min(5*time.Millisecond+time.Since(began)/20, 250*time.Millisecond)) {
		if time.Since(began) > patience || !s.bot.Running() {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// idle waits until every webhook is delivered and no task is due or running.
func (s *stage) idle() {
	s.Helper()
	calm := 0
	s.await("the server to be idle", func() bool {
		s.github.WaitForWebhooks()
		backlog, err := store.ReadBacklog(s.read())
		s.must(err)
		// Twice in a row, since the last task may have caused a webhook.
		if calm++; backlog.Due+backlog.Running > 0 {
			calm = 0
		}
		return calm == 2
	})
}

// repos makes repositories that merge patch and minor bumps as soon as CI is green.
func (s *stage) repos(owner string, count int) []*fixtures.Repo {
	repos := make([]*fixtures.Repo, count)
	for i := range repos {
		repos[i] = s.github.Repo(fmt.Sprintf("%s/service-%d", owner, i))
		repos[i].SetPolicy(fixtures.QuickPolicy)
	}
	return repos
}

// The versions that a bump from 1.0.0 goes to. A person must approve a major one.
const (
	patch = "1.0.1"
	major = "2.0.0"
)

// open opens bumps that conflict with no other, each with CI running, in each repository.
func (s *stage) open(repos []*fixtures.Repo, each int, to string) (prs []*fixtures.PR) {
	for range each {
		for _, repo := range repos {
			s.bumps++
			pr := repo.OpenBump(fixtures.Bump{Name: fmt.Sprint("library-", s.bumps), From: "1.0.0", To: to})
			pr.StartCI()
			prs = append(prs, pr)
		}
	}
	return prs
}

// merges waits until each pull request has landed, and returns when the last did.
// Its check run may never say so, since that write is dropped under a short budget.
func (s *stage) merges(prs ...*fixtures.PR) (last time.Time) {
	s.Helper()
	left := prs
	s.await("the merges", func() bool {
		for len(left) > 0 && left[0].Merged() {
			left = left[1:]
		}
		return len(left) == 0
	})
	for _, pr := range prs {
		landed, calls := pr.History(fixtures.Landed), pr.History(fixtures.MergeCalled)
		if len(landed) != 1 || len(calls) != 1 {
			s.Fatalf("%s landed %d times, in %d calls", pr.URL(), len(landed), len(calls))
		}
		if landed[0].Time.After(last) {
			last = landed[0].Time
		}
	}
	return last
}

// greenToMerge times one bump from the end of its CI to its commit on the base.
func (s *stage) greenToMerge(pr *fixtures.PR) time.Duration {
	s.Helper()
	green := time.Now()
	pr.PassCI()
	return s.merges(pr).Sub(green)
}

// noneRefused fails if GitHub has refused a request, or approvebot a delivery.
func (s *stage) noneRefused() {
	s.Helper()
	for _, request := range s.github.Requests() {
		if request.Limited || request.Status >= 400 {
			s.Fatalf("GitHub refused %s with %d; for a rate limit: %t", request.Path, request.Status, request.Limited)
		}
	}
	for _, delivery := range s.github.Deliveries() {
		if delivery.Status/100 != 2 {
			s.Fatalf("a delivery of %s got %d", delivery.Event, delivery.Status)
		}
	}
}

// cpu is the time that the process has computed, in user and kernel mode.
func (s *stage) cpu() time.Duration { return s.cpuOf(s.bot.PID()) }

// cpuOf adds up the CPU time of some processes.
func (s *stage) cpuOf(pids ...int) (sum time.Duration) {
	s.Helper()
	const userTime, systemTime, tick = 11, 12, 10 * time.Millisecond
	for _, pid := range pids {
		_, afterName, _ := strings.Cut(s.proc(fmt.Sprintf("../%d/stat", pid)), ") ")
		fields := strings.Fields(afterName)
		var user, system time.Duration
		_, err := fmt.Sscan(fields[userTime]+" "+fields[systemTime], &user, &system)
		s.must(err)
		sum += (user + system) * tick
	}
	return sum
}

// peakMB is the process's highest resident set, its mapped binary included, in millions of bytes.
func (s *stage) peakMB() float64 {
	s.Helper()
	_, line, _ := strings.Cut(s.proc("status"), "VmHWM:")
	var kibibytes float64
	_, err := fmt.Sscan(line, &kibibytes)
	s.must(err)
	return kibibytes * 1024 / 1e6
}

func (s *stage) proc(name string) string {
	s.Helper()
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.bot.PID(), name))
	s.must(err)
	return string(content)
}

// percentile is in milliseconds.
func percentile(took []time.Duration, percent int) float64 {
	return milliseconds(slices.Sorted(slices.Values(took))[min(len(took)*percent/100, len(took)-1)])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
