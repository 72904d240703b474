package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// shortHour is what an hour of the primary limits lasts here. The simulator rounds a
// window's end up to a whole second, so it is given half a second less.
const shortHour = 20 * time.Second

// tightest is the limit that holds a backlog up.
type tightest struct {
	name   string
	limit  int
	period time.Duration
	// cost is what a request takes from it.
	cost   func(fixtures.Request) int
	github fixtures.Limits
	// bumps is the size of the backlog, and lasts the least time that it takes to drain.
	bumps int
	lasts time.Duration
	// unseen means that the bumps are opened with the backlog, and not only go green then.
	unseen bool
	env    map[string]string
}

func restCost(r fixtures.Request) int {
	if r.GraphQL {
		return 0
	}
	return r.Cost
}

func graphQLCost(r fixtures.Request) int { return r.Cost - restCost(r) }

func writeCost(r fixtures.Request) int {
	if r.Write && r.Route != fixtures.RouteToken {
		return 1
	}
	return 0
}

// BenchmarkBacklog drains more bumps than a budget holds, while people click and another installation merges.
func BenchmarkBacklog(b *testing.B) {
	window := shortHour - time.Second/2
	for _, t := range []tightest{
		{
			name: "rest", limit: 500, period: shortHour, cost: restCost, bumps: 600, lasts: 3 * shortHour, unseen: true,
			github: fixtures.Limits{REST: 500, GraphQL: 500, Window: window},
		},
		{
			name: "graphql", limit: 200, period: shortHour, cost: graphQLCost, bumps: 660, lasts: 3 * shortHour,
			github: fixtures.Limits{REST: 1000, GraphQL: 200, Window: window},
		},
		{
			name: "writes", limit: 60, period: time.Minute, cost: writeCost, bumps: 210, lasts: 3 * time.Minute,
			github: fixtures.Limits{REST: 5000, GraphQL: 5000, WritesPerMinute: 60, ContentPerHour: 500},
			env:    map[string]string{"APPROVEBOT_WRITES_PER_MINUTE": "60", "APPROVEBOT_CONTENT_PER_HOUR": "500"},
		},
	} {
		b.Run(t.name, t.drain)
	}
}

const clicks = 6

func (t tightest) drain(b *testing.B) {
	s := newStage(b, fixtures.Limits{})
	repos, others := s.repos("acme", 30), s.repos("other", 3)
	asking, before, during := s.open(repos[:clicks+1], 1, major), s.open(others, clicks, patch), s.open(others, clicks, patch)
	backlog := t.prepare(s, repos, t.bumps/len(repos))
	sample := t.prepare(s, repos, 1)
	s.start()

	// With no limit yet: what a merge and a click need, and how fast the other installation is.
	var calm, busy, shown []time.Duration
	for _, pr := range before {
		calm = append(calm, s.greenToMerge(pr))
	}
	s.idle()
	s.github.ResetRequests()
	s.merges(sample()...)
	s.idle()
	needed := float64(total(s.spent(repos[0]), t.cost)) / float64(len(repos))
	s.github.ResetRequests()
	s.clickToCheck(asking[clicks])
	s.idle()
	clicked := clicks * total(s.spent(repos[0]), t.cost)
	if t.env != nil {
		s.bot.Terminate()
		for name, value := range t.env {
			s.bot.Env[name] = value
		}
		s.start()
	}

	began := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(began))
	s.github.SetLimits(t.github)
	s.github.ResetRequests()
	repos[0].Installation().Spend(0, 0)
	prs := backlog()
	// Or the first click could stand behind them in the simulator's own queue.
	s.github.WaitForWebhooks()
	// The clicks fall at different points of the period.
	for i, pr := range asking[:clicks] {
		time.Sleep(time.Until(began.Add(t.lasts * time.Duration(i+1) / (clicks + 1))))
		shown = append(shown, s.clickToCheck(pr))
		for _, other := range during[i*len(others):][:len(others)] {
			busy = append(busy, s.greenToMerge(other))
		}
	}
	last := s.merges(prs...)
	s.idle()
	s.noneRefused()

	requests := s.spent(repos[0])
	used, each := t.share(s, requests, began), float64(total(requests, t.cost)-clicked)/float64(len(prs))
	b.ReportMetric(100*used, "used-%")
	b.ReportMetric(100*used*min(needed/each, 1), "drained-%")
	b.ReportMetric(each, "spent/merge")
	b.ReportMetric(needed, "needed/merge")
	b.ReportMetric(float64(len(requests))/float64(len(prs)), "requests/merge")
	b.ReportMetric(last.Sub(began).Seconds(), "all-merged-s")
	b.ReportMetric(percentile(shown, 100), "click-max-ms")
	b.ReportMetric(percentile(calm, 50), "other-calm-ms")
	b.ReportMetric(percentile(busy, 50), "other-busy-ms")
	if testing.Verbose() {
		routes := map[string]int{}
		for _, request := range requests {
			routes[request.Route]++
		}
		b.Log(routes, shown, busy)
	}
}

// prepare returns a function that turns bumps into work that is ready to merge.
func (t tightest) prepare(s *stage, repos []*fixtures.Repo, each int) func() []*fixtures.PR {
	var prs []*fixtures.PR
	if !t.unseen {
		prs = s.open(repos, each, patch)
	}
	return func() []*fixtures.PR {
		s.github.SetWebhooks(fixtures.Webhooks{Hold: true})
		defer s.github.SetWebhooks(fixtures.Webhooks{Senders: connections})
		if t.unseen {
			prs = s.open(repos, each, patch)
		}
		for _, pr := range prs {
			pr.PassCI()
		}
		return prs
	}
}

// share is what was spent over what the limit permits, from the start up to the first
// request of the last period. That period is left out because the backlog ends in it.
func (t tightest) share(s *stage, requests []fixtures.Request, began time.Time) float64 {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r fixtures.Request) bool { return t.cost(r) == 0 })
	slices.SortFunc(requests, func(a, b fixtures.Request) int { return a.Time.Compare(b.Time) })
	whole := requests[len(requests)-1].Time.Sub(began).Truncate(t.period)
	if whole < t.lasts {
		s.Fatalf("the backlog lasted %s, and should outlast the budget for %s", whole, t.lasts)
	}
	cut := slices.IndexFunc(requests, func(r fixtures.Request) bool { return r.Time.Sub(began) >= whole })
	permitted := float64(t.limit) * requests[cut].Time.Sub(began).Seconds() / t.period.Seconds()
	return float64(total(requests[:cut], t.cost)) / permitted
}

// clickToCheck times a click on Approve until the check run shows it.
func (s *stage) clickToCheck(pr *fixtures.PR) time.Duration {
	clicked := time.Now()
	pr.Click("maintainer", "Approve")
	s.await(fmt.Sprint("the click on ", pr.URL()), func() bool { return pr.Check().Offers("Revoke") })
	return time.Since(clicked)
}

// spent lists the requests of a repository's installation.
func (s *stage) spent(repo *fixtures.Repo) []fixtures.Request {
	id := repo.Installation().ID()
	return slices.DeleteFunc(s.github.Requests(), func(r fixtures.Request) bool { return r.Installation != id })
}

func total(requests []fixtures.Request, cost func(fixtures.Request) int) (sum int) {
	for _, request := range requests {
		sum += cost(request)
	}
	return sum
}
