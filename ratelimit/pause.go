package ratelimit

import (
	"slices"
	"time"
)

const (
	firstPause = time.Minute
	// maxDoublings stops the growth at 16 minutes.
	maxDoublings = 4
)

// A pause is what follows when GitHub refuses a request. A refusal for a
// secondary limit does not say which, so only urgent work tries the others.
type pause struct {
	// Until is the end of the pause for all that is not urgent.
	Until  instant `json:"until"`
	Budget string  `json:"budget"`
	// Closed stops urgent work too.
	Closed []closure `json:"closed,omitempty"`
	// Strikes counts refusals in a row, and Write says whether the last was of a write.
	Strikes int  `json:"strikes,omitempty"`
	Write   bool `json:"write,omitempty"`
}

// A closure stops whatever needs every budget in Scope. An empty Scope stops everything.
type closure struct {
	Scope  tokens  `json:"scope"`
	Until  instant `json:"until"`
	Budget string  `json:"budget"`
}

func (c closure) stops(need tokens) bool {
	for b, n := range c.Scope {
		if n > 0 && need[b] == 0 {
			return false
		}
	}
	return true
}

// end is when the claim may be tried, and names the budget that was refused.
func (p *pause) end(c claim) (until instant, budget string) {
	if !c.priority.urgent() {
		until, budget = p.Until, p.Budget
	}
	for _, closed := range p.Closed {
		if closed.Until > until && closed.stops(c.tokens) {
			until, budget = closed.Until, closed.Budget
		}
	}
	return until, budget
}

func (p *pause) observe(now instant, cost tokens, o outcome) {
	p.Closed = slices.DeleteFunc(p.Closed, func(c closure) bool { return c.Until <= now })
	// Requests that were in flight together are refused together: one strike.
	fresh := o.sent >= p.Until
	switch {
	case !o.limited:
		// A read that passes says nothing of a limit on writes.
		if fresh && o.succeeded && (cost[writes] > 0 || !p.Write) {
			*p = pause{Closed: p.Closed}
		}
	case o.quota.limit > 0 && o.quota.remaining == 0 && o.quota.reset+resetMargin > now:
		exhausted := closure{tokens{rest: cost[rest], graphql: cost[graphql]}, min(o.quota.reset, now+time.Hour) + resetMargin, budgetNames[rest]}
		if cost[graphql] > 0 {
			exhausted.Budget = budgetNames[graphql]
		}
		p.close(now, exhausted, o)
	default:
		if fresh {
			p.Strikes++
			p.Write = cost[writes] > 0
		}
		until := p.close(now, closure{cost, now + firstPause<<min(max(p.Strikes-1, 0), maxDoublings), secondaryName}, o)
		p.Until, p.Budget = max(p.Until, until), secondaryName
	}
}

// close adds a closure, for as long as GitHub asks if it does, and returns its end.
func (p *pause) close(now instant, c closure, o outcome) instant {
	if o.retryAfter > 0 {
		c.Until = now + o.retryAfter
	}
	if i := slices.IndexFunc(p.Closed, func(other closure) bool { return other.Scope == c.Scope }); i < 0 {
		p.Closed = append(p.Closed, c)
	} else if p.Closed[i].Until < c.Until {
		p.Closed[i] = c
	}
	return c.Until
}
