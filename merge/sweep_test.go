package merge

import (
	"testing"
	"time"

	"github.com/approvebot/approvebot/ratelimit"
)

func TestTheSweepStretchesToATenthOfTheBudget(t *testing.T) {
	budgets := []ratelimit.Budget{{Name: "rest", Limit: 5000}, {Name: "graphql", Limit: 5000}, {Name: "writes", Limit: 60}}
	if got := sweepInterval(time.Minute, progress{REST: 1, GraphQL: 3}, budgets); got != time.Minute {
		t.Errorf("a small sweep waits %s", got)
	}
	if got := sweepInterval(time.Minute, progress{REST: 11, GraphQL: 225}, budgets); got.Round(time.Second) != 30*time.Minute {
		t.Errorf("a large sweep waits %s", got)
	}
}
