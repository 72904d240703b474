package ratelimit

import (
	"context"
	"slices"
)

// Priority orders work when a budget is short. Those that wait hold back the
// ones after them, which still get about one turn in ten so that none starves.
// The numeric values say nothing of the order.
type Priority int

// The priorities. From the most urgent: Stop, Click, Button, Merge, Status, Sweep, Courtesy.
const (
	// Click is what a person waits for: a click, the merge that it approves, or a check that blocks them.
	Click Priority = iota
	// Merge is an automatic merge.
	Merge
	// Status is other work that must be done, and can wait.
	Status
	// Sweep is the search for what webhooks missed.
	Sweep
	// Stop is whatever stops a merge, such as leaving the merge queue or dismissing a review.
	Stop
	// Button is a check that asks a person to decide, and the reads that lead to one.
	Button
	// Courtesy is an update that can be left out. It gets no place in line, and
	// is refused while anything from Stop to Merge waits for any budget.
	Courtesy

	priorities = iota
)

var byUrgency = [priorities]Priority{Stop, Click, Button, Merge, Status, Sweep, Courtesy}

// rank is 0 for the most urgent.
func (p Priority) rank() int { return slices.Index(byUrgency[:], p) }

// urgent work may spend a budget's reserve, and goes on while another budget is refused.
func (p Priority) urgent() bool { return p == Stop || p == Click }

type priorityKey struct{}

// WithPriority sets the priority of requests and admissions made with the context. The default is Merge.
func WithPriority(ctx context.Context, p Priority) context.Context {
	if p.rank() < 0 {
		p = min(max(p, Click), Sweep)
	}
	return context.WithValue(ctx, priorityKey{}, p)
}

func priorityOf(ctx context.Context) Priority {
	if p, ok := ctx.Value(priorityKey{}).(Priority); ok {
		return p
	}
	return Merge
}

// Waiter names the pull request that work is for. Number is 0 for the repository as a whole.
type Waiter struct {
	Repo   int64
	Number int
}

type waiterKey struct{}

// WithWaiter says whom the context's requests and admissions are for. One that
// must wait then keeps its place in line however often it asks, and
// repositories take turns. Work without a Waiter counts as one repository.
func WithWaiter(ctx context.Context, w Waiter) context.Context {
	return context.WithValue(ctx, waiterKey{}, w)
}
