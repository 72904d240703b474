package campaign

import (
	"net/http"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
)

const (
	webhookDelay = 300 * time.Millisecond
	// readLag is longer than webhookDelay, so that many reads are older than a webhook that has arrived.
	readLag    = 800 * time.Millisecond
	longLag    = 3 * time.Second
	longestLag = 9 * time.Second
	// pastTimeout is longer than the App waits for an answer, and slowest just under the ten seconds that GitHub allows itself.
	pastTimeout = 16 * time.Second
	slowest     = 8 * time.Second
	// mostChecks is the most that one answer may hold.
	mostChecks = 60
)

type fault struct {
	name string
	rule *fixtures.Rule
}

func (c *campaign) startFaults() {
	c.github.SetReadLagBetween(0, readLag)
	c.github.SetWebhooks(fixtures.Webhooks{Drop: 0.05, Repeat: 0.1, MaxDelay: webhookDelay, Senders: 8})
	merge, graphQL := fixtures.Match{Route: fixtures.RouteMerge}, fixtures.Match{Route: fixtures.RouteGraphQL}
	add := func(name string, f fixtures.Fault) { c.faults = append(c.faults, fault{name, c.github.Fail(f)}) }
	add("merge: ambushed", fixtures.Fault{Match: merge, Probability: 0.15, Do: c.ambushMerge})
	add("merge: 502 before", fixtures.Fault{Match: merge, Probability: 0.03, Status: http.StatusBadGateway})
	add("merge: landed, left open", fixtures.Fault{Probability: 0.05, LeaveOpen: true})
	add("merge: 502 after", fixtures.Fault{Match: merge, Probability: 0.03, After: true, Status: http.StatusBadGateway})
	add("merge: cut after", fixtures.Fault{Match: merge, Probability: 0.03, After: true, Drop: true})
	add("any: 503 before", fixtures.Fault{Probability: 0.01, Status: http.StatusServiceUnavailable})
	add("any: cut before", fixtures.Fault{Probability: 0.005, Drop: true})
	add("any: slow, then 504", fixtures.Fault{Probability: 0.005, Hang: 500 * time.Millisecond, Status: http.StatusGatewayTimeout})
	add("any: 500 after", fixtures.Fault{Probability: 0.01, After: true, Status: http.StatusInternalServerError})
	add("any: cut after", fixtures.Fault{Probability: 0.005, After: true, Drop: true})
	add("GraphQL: error with 200", fixtures.Fault{Match: graphQL, Probability: 0.005, GraphQLError: "INTERNAL"})
	if !c.Kind {
		c.github.SetQuirks(c.quirks())
		c.github.SetLimits(fixtures.Limits{Concurrent: fixtures.DocumentedLimits().Concurrent})
		// The limits by the minute would set the campaign's pace, so their refusals come by chance.
		add("any: secondary limit", fixtures.Fault{
			Probability: 0.001, Status: http.StatusForbidden, Header: http.Header{"Retry-After": {"1"}},
			Message: "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
		})
	}
	if c.long() {
		add("merge: acted on after 8 s", fixtures.Fault{Match: merge, Probability: 0.002, Hang: slowest})
		add("merge: timeout before", fixtures.Fault{Match: merge, Probability: 0.001, Hang: pastTimeout, Drop: true})
		add("merge: timeout after", fixtures.Fault{Match: merge, Probability: 0.001, After: true, Hang: pastTimeout, Drop: true})
		add("any: timeout before", fixtures.Fault{Probability: 0.0001, Hang: pastTimeout, Drop: true})
		add("any: timeout after", fixtures.Fault{Probability: 0.0001, After: true, Hang: pastTimeout, Drop: true})
	}
}

// quirks stay on when the faults stop. Where GitHub's behaviour is unknown, the seed chooses.
func (c *campaign) quirks() fixtures.Quirks {
	return fixtures.Quirks{
		BranchUpdateLag: 400 * time.Millisecond, QueueExitLag: 400 * time.Millisecond, Mergeability: 100 * time.Millisecond,
		MaxRepositories: 10, MaxPulls: 200, MaxChecks: mostChecks, Timeout: 200 * time.Millisecond,
		BlockedHidesBehind: true, NeverBehind: c.Seed%2 == 0, DequeueNeedsWrite: true, FreePlanRules: fixtures.FreePlanRules(c.Seed % 4),
	}
}

func (c *campaign) stopFaults() {
	c.github.ClearFaults()
	c.github.SetWebhooks(fixtures.Webhooks{Senders: 8})
	c.calm.Store(true)
}

func (c *campaign) playerOf(pull judge.Pull) (*player, bool) {
	found, _ := c.players.Load(pull)
	p, known := found.(*player)
	return p, known
}

// ambushMerge changes a pull request while its merge call is on the way. Chance alone would rarely hit that moment.
func (c *campaign) ambushMerge(request fixtures.Request) {
	p, known := c.playerOf(mergedPull(request))
	if !known {
		return
	}
	var blocked <-chan struct{}
	p.locked(func() {
		switch choice := p.ambushDice.IntN(8); {
		case choice > 5:
			blocked = p.block()
		case choice == 0:
			p.pr.Label(approver, judge.HoldLabel)
		case choice < 3 && p.wanders:
			p.retarget()
		case choice < 4:
			p.rebase()
		default:
			p.pushForeign()
		}
	})
	if blocked != nil {
		// The App must not acknowledge the block while this call may still land.
		select {
		case <-blocked:
		case <-time.After(time.Second):
		}
	}
}

// ambushRead may revoke an approval during the read that would lead to its merge, and holds the answer while the webhook travels.
func (c *campaign) ambushRead(pull judge.Pull) {
	p, known := c.playerOf(pull)
	if !known || c.calm.Load() {
		return
	}
	check, strike := p.pr.Check(), false
	p.locked(func() { p.reads++ })
	p.locked(func() { strike = p.green && check.Offers("Revoke") && p.ambushDice.IntN(2) == 0 })
	if strike {
		check.Click(approver, "Revoke")
		p.sleep(webhookDelay)
	}
}
