package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

func TestTwentyMajorsTakeFewClicksWhereBranchesMustBeUpToDate(t *testing.T) {
	t.Run("by default", func(t *testing.T) { approveMajors(t, "", 40) })
	t.Run("with carry_over", func(t *testing.T) { approveMajors(t, "approvals: {carry_over: true}\n", 20) })
}

// approveMajors has a person who looks every two minutes and approves whatever asks.
func approveMajors(t *testing.T, policy string, mostClicks int) {
	const count = 20
	var repo *fixtures.Repo
	var bumps []fixtures.Bump
	simulate(t, fixtures.DocumentedLimits(), func(d *day) {
		repo = d.github.Repo("acme/shop")
		repo.SetPolicy(fixtures.StarterPolicy + policy)
		repo.Protect("main", fixtures.Protection{Checks: []string{"test", "approvebot"}, Strict: true})
		for i := range count {
			bumps = append(bumps, fixtures.Bump{Name: fmt.Sprint("library-", i), From: "1.0.0", To: major})
		}
		repo.Declare(bumps...)
		d.github.SetReadLag(time.Second)
		d.github.SetQuirks(fixtures.Quirks{BranchUpdateLag: 5 * time.Second, Mergeability: 5 * time.Second, BlockedHidesBehind: true})
	}, func(d *day) {
		began, built := time.Now(), map[string]bool{}
		for _, bump := range bumps {
			repo.OpenBump(bump)
		}
		prs := repo.PRs()
		d.every(5*time.Second, func() {
			for _, pr := range prs {
				if head := pr.Head(); !built[head.SHA] {
					built[head.SHA] = true
					d.runCI(head, ciTakes)
				}
			}
		})
		d.every(2*time.Minute, func() {
			for _, pr := range prs {
				if check := pr.Check(); pr.IsOpen() && check.Offers("Approve") {
					check.Click("maintainer", "Approve")
				}
			}
		})
		d.awaitMerges(prs)
		clicks, runs := len(d.github.History(fixtures.Clicked)), len(d.github.History(fixtures.Pushed))
		d.Logf("all merged in %s", time.Since(began))
		d.target("clicks", clicks, clicks <= mostClicks)
		d.target("further CI runs", runs, runs <= count)
	})
}
