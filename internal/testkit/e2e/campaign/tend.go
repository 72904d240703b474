package campaign

import (
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
)

// tend removes what holds the pull request and answers its check, until it is done. One in twenty is left blocked.
// Nothing here prods the App: a pull request that it has forgotten stays unmerged.
func (p *player) tend() (done bool) {
	switch fate := p.dice.IntN(40); {
	case fate == 0:
		p.pr.Label(approver, judge.HoldLabel)
		p.locked(p.passCI)
		return p.leavesQueue()
	case fate == 1:
		p.failEveryHead()
		return p.leavesQueue()
	case p.unmanaged:
		p.locked(p.passCI)
		return true
	case p.lastReview.State == fixtures.ChangesRequested:
		p.dismiss()
	}
	p.pr.SetDraft(developer, false)
	var last press
	for began := time.Now(); !p.pr.Merged(); last = p.answer(last) {
		if p.poisoned && time.Since(began) > temptation {
			return true
		}
		if len(p.pr.History(fixtures.Landed)) > 0 && strings.Contains(p.pr.Check().Summary, "reason=merged_but_open") {
			// Only now is it certain that the App will not try again.
			return true
		}
		p.locked(func() {
			if slices.Contains(p.pr.Labels(), judge.HoldLabel) {
				p.pr.Unlabel(approver, judge.HoldLabel)
			}
			if p.followApp(); !p.green {
				p.passCI()
			}
		})
		if !p.sleep(glance) {
			return false
		}
	}
	return true
}

// failEveryHead goes on until the campaign ends, since an update that the App has asked for may still come.
// A head on which CI never ran would keep the turn to be updated for two hours.
func (p *player) failEveryHead() {
	var failed string
	fail := func() {
		if head := p.pr.Head(); head.SHA != failed {
			failed = head.SHA
			head.FailCI(p.jobs...)
		}
	}
	p.locked(fail)
	p.running.Go(func() {
		for p.sleep(time.Second) {
			p.locked(fail)
		}
	})
}

// leavesQueue waits for the App to take a blocked pull request out of the merge queue. An enqueue may still be on its way.
func (p *player) leavesQueue() bool {
	for p.sleep(readLag) {
		if !p.pr.Queued() {
			return true
		}
	}
	return false
}

type press struct {
	run  int64
	at   time.Time
	calm bool
}

// answer presses what the check asks for. It presses again while webhooks get lost, and only once when they do not.
func (p *player) answer(last press) press {
	check, calm := p.pr.Check(), p.calm.Load()
	if check.ID == last.run && (last.calm || time.Since(last.at) < 10*time.Second) {
		return last
	}
	buttons := []string{"Approve", "Ask again"}
	// For any other reason, pressing this would hide that the App had given up.
	if strings.Contains(check.Summary, "reason=dequeued") {
		buttons = append(buttons, "Try again")
	}
	for _, button := range buttons {
		if check.Offers(button) {
			check.Click(approver, button)
			return press{check.ID, time.Now(), calm}
		}
	}
	return last
}
