package ratelimit

import "net/http"

// Transport paces the requests of one installation; 0 stands for the App's own
// calls. A request that must wait, or that GitHub refuses for a rate limit,
// fails with a [*WaitError]. Every other response passes through untouched.
// A nil next is http.DefaultTransport.
func (l *Limiter) Transport(installation int64, next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return &transport{l, installation, next}
}

type transport struct {
	limiter      *Limiter
	installation int64
	next         http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	req, cost, err := classify(req, t.installation)
	if err != nil {
		return nil, err
	}
	c := t.limiter.claim(ctx, t.installation, cost)
	c.flying = true
	if err := t.limiter.acquire(ctx, t.installation, c); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}

	sent := instantOf(t.limiter.config.now())
	resp, err := t.next.RoundTrip(req)
	now := instantOf(t.limiter.config.now())
	var result outcome
	if err == nil {
		result, err = inspect(resp, cost, sent, now)
	}
	result.sent = sent

	// This answer stands if the ledger cannot be reached.
	var alone pause
	alone.observe(now, cost, result)
	until, budget := alone.end(c)
	wait := &WaitError{Until: timeOf(until), Budget: budget, Estimate: timeOf(until)}
	t.limiter.record(ctx, t.installation, func(s *state) {
		s.finish(c.id, cost, result)
		if result.refused {
			wait = s.enqueue(s.turnOf(c, cost))
		}
	})
	switch {
	case err != nil:
		return nil, err
	case result.refused:
		resp.Body.Close()
		return nil, wait
	}
	return resp, nil
}
