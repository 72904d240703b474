package ratelimit

import (
	"cmp"
	"time"

	"golang.org/x/time/rate"
)

// github.com's limits for a minute, which no response reports.
const (
	// The REST limit is for each endpoint. GitHub does not say which paths share one, so all reads do here.
	// WritesPerMinute keeps the endpoints that write inside it.
	restPointLimit    = 900
	graphqlPointLimit = 2000
	// writePoints is what a write costs. A read costs one.
	writePoints = 5

	cpuLimit        = 90 * time.Second
	graphqlCPULimit = 60 * time.Second
	// GitHub ends a request after longestRequest. firstGuess is assumed until one has been timed.
	longestRequest = 10 * time.Second
	firstGuess     = 500 * time.Millisecond
)

// minute holds the budgets of points and of CPU time. As GitHub advises, the time to respond stands for the latter.
type minute struct {
	RESTPoints    pace   `json:"rest_points,omitzero"`
	GraphQLPoints pace   `json:"graphql_points,omitzero"`
	CPU           window `json:"cpu,omitzero"`
	GraphQLCPU    window `json:"graphql_cpu,omitzero"`
	// Usual is a moving average of each API's time to respond.
	Usual [graphql + 1]time.Duration `json:"usual,omitzero"`
}

func (m *minute) advance(now instant, config Config) {
	// Whoever allows more writes than those points would has a GitHub without these limits.
	if config.WritesPerMinute <= 0 || config.WritesPerMinute > restPointLimit/writePoints {
		*m = minute{}
		return
	}
	m.RESTPoints.start(restPointLimit)
	m.GraphQLPoints.start(graphqlPointLimit)
	m.CPU.advance(now, cpuShape(cpuLimit))
	m.GraphQLCPU.advance(now, cpuShape(graphqlCPULimit))
}

// cpuShape counts milliseconds, and leaves a tenth for urgent work and for requests that take longer than usual.
func cpuShape(limit time.Duration) shape {
	ms := int(limit.Milliseconds())
	return shape{limit: ms, reserved: ms / 10, length: time.Minute, ticks: 60}
}

// load adds to a need what it will probably take of the minute's budgets.
func (m *minute) load(need tokens) (l load) {
	copy(l[:], need[:])
	restWrites := min(need[writes], need[rest])
	l[restPoints] = need[rest] - restWrites
	if need[graphql] > 0 {
		l[graphqlPoints] = need[graphql] + (writePoints-1)*(need[writes]-restWrites)
	}
	l[graphqlCPU] = need[graphql] * m.guess(graphql)
	l[cpu] = need[rest]*m.guess(rest) + l[graphqlCPU]
	return l
}

// guess is a request's CPU time in milliseconds.
func (m *minute) guess(api int) int {
	return int(cmp.Or(m.Usual[api], firstGuess).Milliseconds()) + 1
}

// spend charges one request. took is 0 if it got no response.
func (m *minute) spend(now instant, cost tokens, took time.Duration) {
	l := m.load(cost)
	m.RESTPoints.spend(now, l[restPoints])
	m.GraphQLPoints.spend(now, l[graphqlPoints])
	if took = min(took, longestRequest); took <= 0 || cost == (tokens{}) {
		return
	}
	api, ms := rest, int(took.Milliseconds())+1
	if m.CPU.spend(now, ms); cost[graphql] > 0 {
		api = graphql
		m.GraphQLCPU.spend(now, ms)
	}
	usual := cmp.Or(m.Usual[api], took)
	m.Usual[api] = usual + (took-usual)/8
}

// A pace lets a third of a minute's points go at once and refills the other
// two thirds evenly, so that no minute holds more than the limit.
type pace struct {
	// Spent is what the bucket lacked at the instant At, from which another replica rebuilds it.
	Spent int     `json:"spent,omitempty"`
	At    instant `json:"at,omitempty"`

	bucket *rate.Limiter
}

// The bucket counts fractions of a point, so that rounding to store it loses next to nothing.
const perPoint = 1000

func (p *pace) start(limit int) {
	if p.bucket == nil {
		burst := limit / 3
		p.bucket = rate.NewLimiter(rate.Limit((limit-burst)*perPoint)/60, burst*perPoint)
		p.bucket.ReserveN(timeOf(p.At), min(p.Spent, p.bucket.Burst()))
	}
}

func (p *pace) size() int {
	if p.bucket == nil {
		return 0
	}
	return p.bucket.Burst() / perPoint
}

func (p *pace) reserve() int { return p.size() / 5 }

func (p *pace) spend(now instant, points int) {
	if p.bucket != nil && points > 0 {
		p.At = max(p.At, now)
		p.bucket.ReserveN(timeOf(p.At), points*perPoint)
		p.Spent = p.bucket.Burst() - int(p.bucket.TokensAt(timeOf(p.At)))
	}
}

func (p *pace) ready(now instant, need, keep, held int, urgent bool) instant {
	if !urgent {
		keep += p.reserve()
	}
	short := float64((need+keep+held)*perPoint) - p.bucket.TokensAt(timeOf(now))
	if short <= 0 {
		return now
	}
	return now + time.Duration(short/float64(p.bucket.Limit())*float64(time.Second)) + time.Millisecond
}
