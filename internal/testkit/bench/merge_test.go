package bench

import (
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// smallInstallation has the primary limits of github.com's smallest.
var smallInstallation = fixtures.Limits{REST: 5000, GraphQL: 5000}

// BenchmarkGreenToMerge lets bumps go green one at a time, on an idle server.
func BenchmarkGreenToMerge(b *testing.B) {
	for _, branch := range []struct {
		name  string
		rules fixtures.Protection
	}{
		{"ci-required", fixtures.Protection{Checks: []string{"test"}}},
		{"check-required", fixtures.Protection{Checks: []string{"test", "approvebot"}}},
		{"review-required", fixtures.Protection{Checks: []string{"test"}, Reviews: 1}},
	} {
		b.Run(branch.name, func(b *testing.B) {
			s := newStage(b, smallInstallation)
			repos := s.repos("acme", 10)
			for _, repo := range repos {
				repo.Protect("main", branch.rules)
			}
			prs := s.open(repos, 5, patch)
			s.start()
			var took []time.Duration
			for _, pr := range prs {
				took = append(took, s.greenToMerge(pr))
				s.idle()
			}
			s.noneRefused()
			b.ReportMetric(percentile(took, 50), "median-ms")
			b.ReportMetric(percentile(took, 100), "max-ms")
		})
	}
}

// BenchmarkBurst lets 300 bumps in 30 repositories go green at once.
func BenchmarkBurst(b *testing.B) {
	s := newStage(b, smallInstallation)
	prs := s.open(s.repos("acme", 30), 10, patch)
	s.start()
	s.github.ResetRequests()
	green, cpu := time.Now(), s.cpu()
	for _, pr := range prs {
		pr.PassCI()
	}
	last := s.merges(prs...)
	s.idle()
	s.noneRefused()
	b.ReportMetric(last.Sub(green).Seconds(), "all-merged-s")
	b.ReportMetric((s.cpu() - cpu).Seconds(), "cpu-s")
	b.ReportMetric(float64(len(s.github.Requests()))/float64(len(prs)), "requests/merge")
}
