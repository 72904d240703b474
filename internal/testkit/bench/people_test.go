package bench

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

var backlogSize = flag.Int("bumps", 2000, "how many bumps the backlog on a simulated clock has; 30% need a button")

const ciTakes = 3 * time.Minute

// crowd is a backlog of bumps, and the people who work beside it.
type crowd struct {
	*day
	repos             []*fixtures.Repo
	bumps             []fixtures.Bump
	automatic, majors []*fixtures.PR

	mu              sync.Mutex
	clicked, opened []*fixtures.PR
}

func TestPeopleComeBeforeABacklogOfBumps(t *testing.T) {
	limits := fixtures.DocumentedLimits()
	limits.REST, limits.GraphQL = 12500, 12500 // of an installation with 300 repositories
	var c crowd
	simulate(t, limits, c.setUp, func(*day) {
		began := time.Now()
		c.every(time.Hour/15, c.click)
		c.every(time.Hour/30, c.openPull)
		c.openBumps()
		c.awaitMerges(c.automatic)
		ended := time.Now()
		c.mu.Lock()
		clicked, opened := c.clicked, c.opened
		c.mu.Unlock()
		time.Sleep(20 * time.Minute)
		c.report(began, ended, clicked, opened)
	})
}

func (c *crowd) setUp(d *day) {
	c.day = d
	for i := range 300 {
		repo := d.github.Repo(fmt.Sprint("acme/service-", i))
		repo.SetPolicy(fixtures.StarterPolicy)
		repo.Protect("main", fixtures.Protection{Checks: []string{"test", "approvebot"}})
		c.repos = append(c.repos, repo)
	}
	for i := range *backlogSize {
		bump := fixtures.Bump{Name: fmt.Sprint("library-", i), From: "1.0.0", To: patch}
		if (i+i/len(c.repos))%10 < 3 {
			bump.To = major
		}
		c.repos[i%len(c.repos)].Declare(bump)
		c.bumps = append(c.bumps, bump)
	}
}

// openBumps opens them all within a minute.
func (c *crowd) openBumps() {
	for i, bump := range c.bumps {
		pr := c.repos[i%len(c.repos)].OpenBump(bump)
		c.runCI(pr.Head(), ciTakes)
		c.mu.Lock()
		if bump.To == major {
			c.majors = append(c.majors, pr)
		} else {
			c.automatic = append(c.automatic, pr)
		}
		c.mu.Unlock()
		time.Sleep(time.Minute / time.Duration(len(c.bumps)))
	}
}

// click approves the youngest bump that asks, which is the last in any order by age. Its CI has passed by then.
func (c *crowd) click() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pr := range slices.Backward(c.majors) {
		if pr.Check().Offers("Approve") && !slices.Contains(c.clicked, pr) {
			pr.Click("maintainer", "Approve")
			c.clicked = append(c.clicked, pr)
			return
		}
	}
}

func (c *crowd) openPull() {
	c.mu.Lock()
	defer c.mu.Unlock()
	pr := c.repos[len(c.opened)*7%len(c.repos)].OpenPR(fixtures.Pull{})
	c.runCI(pr.Head(), ciTakes)
	c.opened = append(c.opened, pr)
}

func (c *crowd) report(began, ended time.Time, clicked, opened []*fixtures.PR) {
	writes, clicks := map[string][]fixtures.Event{}, map[string]time.Time{}
	for _, e := range c.github.History(fixtures.Checked) {
		writes[e.SHA] = append(writes[e.SHA], e)
	}
	for _, e := range c.github.History(fixtures.Clicked) {
		clicks[e.SHA] = e.Time
	}
	// slowest counts what has not happened as happening now.
	slowest := func(prs []*fixtures.PR, wait func(*fixtures.PR) (from time.Time, ends []fixtures.Event)) (longest time.Duration) {
		for _, pr := range prs {
			from, ends := wait(pr)
			longest = max(longest, append(ends, fixtures.Event{Time: time.Now()})[0].Time.Sub(from))
		}
		return longest.Round(100 * time.Millisecond)
	}
	shows := func(state string) func(*fixtures.PR) (time.Time, []fixtures.Event) {
		return func(pr *fixtures.PR) (time.Time, []fixtures.Event) {
			other := func(e fixtures.Event) bool { return e.State != state }
			return pr.History(fixtures.Opened)[0].Time, slices.DeleteFunc(slices.Clone(writes[pr.Head().SHA]), other)
		}
	}
	merge := slowest(clicked, func(pr *fixtures.PR) (time.Time, []fixtures.Event) {
		return clicks[pr.Head().SHA], pr.History(fixtures.Landed)
	})
	check, button := slowest(opened, shows("success")), slowest(c.majors, shows("action_required"))
	var written, wasteful int
	for _, pr := range c.automatic {
		n := len(writes[pr.Head().SHA])
		if written += n; n > 1 {
			wasteful++
		}
	}
	share := c.contentShare(ended)

	c.Logf("%d automatic bumps merged in %s, with %d check writes", len(c.automatic), ended.Sub(began).Round(time.Minute), written)
	c.target(fmt.Sprintf("click to merge, slowest of %d", len(clicked)), merge, len(clicked) > 0 && merge <= time.Minute)
	c.target(fmt.Sprintf("a person's required check, slowest of %d", len(opened)), check, len(opened) > 0 && check <= time.Minute)
	c.target(fmt.Sprintf("opening to button, slowest of %d", len(c.majors)), button, button <= 20*time.Minute)
	c.target(fmt.Sprintf("merges, of the %d an hour allowed", c.settings.ContentPerHour), fmt.Sprintf("%.1f%%", 100*share), share >= 0.95)
	c.target("automatic bumps with more than one check write", wasteful, wasteful == 0)
}

// contentShare is taken over the whole hours from the first merge, since the backlog ends within the last.
func (c *crowd) contentShare(ended time.Time) float64 {
	merges := c.github.History(fixtures.Landed)
	first := merges[0].Time
	whole := ended.Sub(first).Truncate(time.Hour)
	merges = slices.DeleteFunc(merges, func(e fixtures.Event) bool { return e.Time.Sub(first) >= whole })
	return float64(len(merges)) / (max(1, whole.Hours()) * float64(c.settings.ContentPerHour))
}
