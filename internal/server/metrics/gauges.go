package metrics

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const (
	readTimeout = 5 * time.Second
	// A reading is kept for restFactor times as long as it took, so that scrapes,
	// however many, occupy the database for a small share of its time.
	restFactor = 50
	maxRest    = 30 * time.Second
)

var (
	storeUp     = prometheus.NewDesc("approvebot_store_up", "1 if the database could be read.", nil, nil)
	tasksDue    = prometheus.NewDesc("approvebot_tasks_due", "Tasks that are due and not started.", nil, nil)
	tasksActive = prometheus.NewDesc("approvebot_tasks_running", "Tasks in progress.", nil, nil)
	oldestTask  = prometheus.NewDesc("approvebot_oldest_task_seconds", "How long the longest-waiting due task has waited.", nil, nil)
	approvals   = prometheus.NewDesc("approvebot_approvals", "Approvals that wait for a person.", []string{"state"}, nil)
	pulls       = prometheus.NewDesc("approvebot_pulls", "Open managed pull requests, by why they wait.", []string{"reason", "stuck"}, nil)
	budgetLeft  = prometheus.NewDesc("approvebot_budget_remaining", "What is left of a rate limit.", []string{"installation", "budget"}, nil)
	budgetSize  = prometheus.NewDesc("approvebot_budget_limit", "The size of a rate limit.", []string{"installation", "budget"}, nil)
)

// gauges reads the shared state at a scrape, so every replica shows the same values.
type gauges struct {
	db       *store.DB
	limiter  *ratelimit.Limiter
	policies *lookup.Finder

	mu      sync.Mutex
	reading []prometheus.Metric
	stale   time.Time
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{storeUp, tasksDue, tasksActive, oldestTask, approvals, pulls, budgetLeft, budgetSize} {
		out <- desc
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if start := time.Now(); start.After(g.stale) {
		// A database that cannot be read shows no gauges, never zeros.
		g.reading = []prometheus.Metric{gauge(storeUp, 0)}
		if reading, err := g.read(); err == nil {
			g.reading = append(reading, gauge(storeUp, 1))
		}
		g.stale = time.Now().Add(min(restFactor*time.Since(start), maxRest))
	}
	for _, metric := range g.reading {
		out <- metric
	}
}

func (g *gauges) read() ([]prometheus.Metric, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	q := g.db.Reader(ctx)
	backlog, err := store.ReadBacklog(q)
	if err != nil {
		return nil, err
	}
	reading := []prometheus.Metric{gauge(tasksDue, backlog.Due), gauge(tasksActive, backlog.Running), gauge(oldestTask, backlog.Oldest.Seconds())}
	for _, waiting := range []desk.State{desk.Pending, desk.Uncertain} {
		count, err := state.ApprovalsIn(q, waiting)
		if err != nil {
			return nil, err
		}
		reading = append(reading, gauge(approvals, count, string(waiting)))
	}
	counts, err := g.countPulls(q)
	if err != nil {
		return nil, err
	}
	reading = append(reading, counts...)
	installations, err := state.Installations(q)
	if err != nil {
		return nil, err
	}
	for _, installation := range installations {
		budgets, err := g.limiter.Budgets(ctx, installation.ID)
		if err != nil {
			return nil, err
		}
		id := strconv.FormatInt(installation.ID, 10)
		for _, budget := range budgets {
			reading = append(reading, gauge(budgetLeft, budget.Remaining, id, budget.Name), gauge(budgetSize, budget.Limit, id, budget.Name))
		}
	}
	return reading, nil
}

func (g *gauges) countPulls(q store.Querier) (reading []prometheus.Metric, err error) {
	listed, err := view.NewReader(q, g.policies).Pulls()
	counts := map[[2]string]int{}
	for _, l := range listed {
		counts[[2]string{string(l.Reason), strconv.FormatBool(l.Stuck)}]++
	}
	for labels, count := range counts {
		reading = append(reading, gauge(pulls, count, labels[:]...))
	}
	return reading, err
}

func gauge[N int | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}
