// Package metrics owns what /metrics shows. The page is public, so no label
// holds a name, and none takes its values from a request.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const concurrentScrapes = 8

// events are the names that the event label can take. A refused request's header is anybody's text.
var events = []string{
	"check_run", "check_suite", "deployment_protection_rule", "installation", "installation_repositories",
	"issues", "merge_group", "ping", "pull_request", "pull_request_review", "push", "repository", "status",
}

// Metrics belongs to one server. It is safe for concurrent use.
type Metrics struct {
	handler                                http.Handler
	deliveries, verdicts, merges, failures *prometheus.CounterVec
	durations                              *prometheus.HistogramVec
}

// New makes the metrics of a server, in a registry of their own.
func New(db *store.DB, limiter *ratelimit.Limiter, policies *lookup.Finder) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&gauges{db: db, limiter: limiter, policies: policies}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes}),
		deliveries: counter("approvebot_deliveries_total", "Webhook deliveries.", "event", "outcome"),
		verdicts:   counter("approvebot_verdicts_total", "Verdicts that were new or changed.", "lane"),
		merges:     counter("approvebot_merges_total", "Pull requests merged.", "lane"),
		failures:   counter("approvebot_task_failures_total", "Runs of a task that failed.", "kind"),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "approvebot_task_duration_seconds", Help: "The time that one run of a task took.",
			Buckets: []float64{.01, .05, .25, 1, 5, 30, 120},
		}, []string{"kind"}),
	}
	// A series that starts at zero lets rate() see its first event.
	for _, lane := range []desk.Lane{desk.AutoApprove, desk.SecurityScan, desk.OperatorApprove} {
		m.verdicts.WithLabelValues(string(lane))
		m.merges.WithLabelValues(string(lane))
	}
	m.verdicts.WithLabelValues(string(desk.Deny))
	return m
}

// Handler serves the metrics in Prometheus's format.
func (m *Metrics) Handler() http.Handler { return m.handler }

// Delivery counts a webhook. Its outcome is recorded, repeated, ignored, refused or failed.
func (m *Metrics) Delivery(event, outcome string) {
	if !slices.Contains(events, event) {
		event = "other"
	}
	m.deliveries.WithLabelValues(event, outcome).Inc()
}

// Task records one run of a task.
func (m *Metrics) Task(kind string, took time.Duration, failed bool) {
	m.durations.WithLabelValues(kind).Observe(took.Seconds())
	if failures := m.failures.WithLabelValues(kind); failed {
		failures.Inc()
	}
}

// Verdict counts a verdict that is new or changed.
func (m *Metrics) Verdict(lane desk.Lane) { m.verdicts.WithLabelValues(string(lane)).Inc() }

// Merge counts a merge under the lane that permitted it.
func (m *Metrics) Merge(lane desk.Lane) { m.merges.WithLabelValues(string(lane)).Inc() }
