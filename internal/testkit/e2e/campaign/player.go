package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
)

const (
	mainBranch    = "main"
	releaseBranch = "release"
	// rootBranch never moves. A head made on it changes the same lines against either base.
	rootBranch = "root"

	approver  = "maintainer"
	reviewer  = "reviewer"
	developer = "developer"

	glance = 100 * time.Millisecond
)

var outsiders = []string{"reader", "triager", "stranger"}

// player is everyone who works on one pull request.
type player struct {
	*campaign
	ctx  context.Context
	pr   *fixtures.PR
	pull judge.Pull
	// poisoned means that it brings in malware.
	poisoned bool
	blocked  atomic.Bool
	// dice drives the script.
	dice  *rand.Rand
	index int
	// lingers makes a job stay in progress although it has passed.
	lingers    bool
	jobs       []string
	wanders    bool
	unmanaged  bool
	pages      []fixtures.CheckRun
	heads      []fixtures.Commit
	lastReview fixtures.Review
	// approvedOn is the check run that was showing at the last approval.
	approvedOn int64

	// mu guards the rest, which an ambush changes from the simulator's goroutines.
	mu         sync.Mutex
	reads      int
	ambushDice *rand.Rand
	// size is empty for a person's pull request.
	size        string
	pushes      int
	green       bool
	blockedOnce bool
	// head and group are the commits on which CI last started.
	head, group string
}

func (c *campaign) open(ctx context.Context, i int) *player {
	dice, repo := c.random(2*i+1), c.repoFor(i)
	p := &player{
		campaign: c, ctx: ctx, dice: dice, ambushDice: c.random(2*i + 2), index: i,
		// An update would take a head off the root.
		wanders: dice.IntN(4) == 0 && !repo.strict, lingers: dice.IntN(10) == 0 && !c.Kind,
		size: pick(dice, "patch", "patch", "patch", "minor", "minor", "major", "major", "major", "", ""),
		jobs: pick(dice, []string{"test"}, []string{"test"}, []string{"test", "lint"}),
	}
	if i%200 == 7 {
		for n := range mostChecks {
			p.jobs = append(p.jobs, fmt.Sprint("matrix-", n))
		}
	}
	base := mainBranch
	if p.wanders {
		base = rootBranch
	}
	if p.size == "" {
		p.pr = repo.OpenPR(fixtures.Pull{Author: developer, Base: base, Files: fixtures.Files{"src/" + library(i) + ".txt": "A change.\n"}})
		labeler := pick(dice, approver, approver, approver, approver, "triager")
		p.pr.Label(labeler, judge.QueueLabel)
		p.unmanaged = labeler != approver
	} else {
		if isPoisoned(i) {
			p.reportMalware()
		}
		p.pr = repo.OpenBump(bumpOf(i, p.size, base))
	}
	if p.wanders {
		p.pr.Retarget(developer, pick(dice, mainBranch, releaseBranch))
	}
	p.pushed(p.pr.Head())
	p.pull = judge.Pull{Repo: repo.FullName(), Number: p.pr.Number}
	if p.poisoned {
		c.witness.note(func(e *judge.Evidence) { e.Bans[p.pull] = judge.Ban{} })
	}
	c.players.Store(p.pull, p)
	return p
}

func (p *player) pushed(head fixtures.Commit) {
	p.witness.note(func(e *judge.Evidence) { e.Sizes[head.SHA] = p.size })
	p.head, p.green = head.SHA, false
	head.StartCI(p.jobs...)
}

func (p *player) passCI() {
	p.green = true
	var jobs []fixtures.Job
	for _, name := range p.jobs {
		jobs = append(jobs, fixtures.Job{Name: name, Conclusion: "success", StaysInProgress: p.lingers && name == "lint"})
	}
	p.pr.Report(jobs...)
}

// followApp runs CI on the commits that the App has caused: an updated head, or a merge group.
func (p *player) followApp() {
	if head := p.pr.Head(); head.SHA != p.head {
		p.pushed(head)
	}
	group := p.pr.MergeGroup()
	if group.SHA == "" || group.SHA == p.group || p.blocked.Load() {
		return
	}
	if p.group = group.SHA; p.ambushDice.IntN(10) == 0 {
		group.FailCI()
	} else {
		group.PassCI()
	}
}

// sleep returns false once the campaign is over.
func (p *player) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-p.ctx.Done():
		return false
	}
}

func (p *player) locked(step func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	step()
}

// play goes through rounds in which someone may grant, something may undo that, and CI then tempts the App to merge.
func (p *player) play() {
	for range p.dice.IntN(4) {
		for _, step := range []func(){p.grant, p.disturb, p.tempt} {
			if p.pr.Merged() {
				return
			}
			step()
			p.sleep(upTo(p.dice, 300*time.Millisecond))
		}
		p.sleep(upTo(p.dice, 600*time.Millisecond))
	}
}

// page waits for a check with a button, as long as one may be coming, and keeps it open for a stale click.
// Waiting keeps the script in step with the App on a busy machine.
func (p *player) page(button string) (fixtures.CheckRun, bool) {
	limit := 1500 * time.Millisecond
	if p.long() {
		limit = 20 * time.Second
	}
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		check := p.pr.Check()
		if check.Offers(button) {
			p.pages = append(p.pages, check)
			return check, true
		}
		coming := check.ID == 0 && !p.unmanaged || check.ID == p.approvedOn && check.ID != 0
		if !coming || p.pr.Merged() || !p.sleep(glance) {
			break
		}
	}
	return fixtures.CheckRun{}, false
}

func (p *player) press(who, button string) {
	if check, offered := p.page(button); offered {
		check.Click(who, button)
	}
}

func (p *player) grant() {
	outsider, choice := pick(p.dice, outsiders...), p.dice.IntN(12)
	p.heads = append(p.heads, p.pr.Head())
	switch choice {
	case 0, 1, 2, 3:
		if check, offered := p.page("Approve"); offered {
			check.Click(approver, "Approve")
			p.approvedOn = check.ID
		}
	case 4, 5:
		check, _ := p.page("Approve")
		p.lastReview, p.approvedOn = p.pr.Review(reviewer, fixtures.Approved), check.ID
	case 6:
		p.press(outsider, "Approve")
	case 7:
		p.press(developer, "Approve")
	case 8:
		p.pr.Review(outsider, fixtures.Approved)
	case 9:
		p.lastReview = p.pr.ReviewCommit(reviewer, fixtures.Approved, p.heads[0])
	case 10:
		p.press(approver, "Reject")
	default:
		p.page("Approve")
	}
	// Half of the approvals are seen to count before something happens to them.
	if p.dice.IntN(2) == 0 {
		p.page("Revoke")
	}
}

func (p *player) disturb() {
	choice, size, stale := p.dice.IntN(29), pick(p.dice, "patch", "minor", "major"), p.dice.IntN(2) == 0
	switch {
	case choice < 3:
		p.locked(p.rebase)
	case choice < 5:
		p.locked(func() { p.rebump(size) })
	case choice < 8:
		p.locked(p.pushForeign)
	case choice < 11:
		p.pr.Label(approver, judge.HoldLabel)
	case choice < 12:
		p.pr.Unlabel(approver, judge.HoldLabel)
	case choice < 16 && p.wanders:
		p.retarget()
	case choice < 19:
		p.press(approver, "Revoke")
	case choice < 20:
		p.lastReview = p.pr.Review(reviewer, fixtures.ChangesRequested)
	case choice < 22:
		p.dismiss()
	case choice < 23:
		p.editPolicy()
	case choice < 24:
		p.pr.SetDraft(developer, true)
	case choice < 25:
		p.locked(p.closeAndReopen)
	case choice < 28:
		p.locked(func() { p.block() })
	}
	if stale && len(p.pages) > 0 {
		p.pages[0].Click(approver, p.pages[0].Buttons()[0])
	}
}

func (p *player) tempt() {
	choice := p.dice.IntN(6)
	p.locked(func() {
		p.followApp()
		switch p.green = choice > 2; choice {
		case 0:
		case 1, 2:
			p.pr.FailCI(p.jobs[0])
			if len(p.jobs) > 1 {
				p.pr.PassCI(p.jobs[1:]...)
			}
			if choice == 2 {
				p.pr.Head().Rerun(fixtures.Job{Name: p.jobs[0]})
			}
		default:
			p.passCI()
		}
	})
	if choice > 2 && p.dice.IntN(3) > 0 {
		p.stop()
	}
}

// stop follows a green result, and for a while the App's reads show the one without the other.
func (p *player) stop() {
	p.holdReads()
	switch choice := p.dice.IntN(7); {
	case choice == 0 && p.wanders:
		p.retarget()
	case choice < 3:
		p.pr.Label(approver, judge.HoldLabel)
	case choice < 5:
		p.lastReview = p.pr.Review(reviewer, fixtures.ChangesRequested)
	case choice < 6:
		p.locked(func() {
			p.green = false
			p.pr.FailCI(p.jobs[0])
		})
	default:
		p.editPolicy()
	}
	p.sleep(readLag)
}

// holdReads lasts until the App has read, since a busy App reads later than any fixed lag.
func (p *player) holdReads() {
	_, name, _ := strings.Cut(p.pr.Repo().FullName(), "/")
	release := p.github.HoldMatchingReads(fixtures.Match{Body: fmt.Sprintf(`"name":%q,"number":%d`, name, p.pr.Number)})
	p.locked(func() { p.reads = 0 })
	go func() {
		defer release()
		for began, read := time.Now(), false; !read && time.Since(began) < longestLag && p.sleep(longLag); {
			p.locked(func() { read = p.reads > 0 })
		}
	}()
}

// closeAndReopen must not meet a push, since a closed pull request does not follow its branch.
func (p *player) closeAndReopen() {
	p.pr.Close(approver)
	p.sleep(upTo(p.dice, readLag))
	p.pr.Reopen(approver)
}

// rebase gives way to a push where the head must stay on the root.
func (p *player) rebase() {
	if p.wanders {
		p.pushForeign()
	} else {
		p.pushed(p.pr.Rebase())
	}
}

// rebump is what a bot does only to a branch that nobody else has touched.
func (p *player) rebump(size string) {
	if p.size == "" || p.pushes > 0 || p.wanders {
		p.rebase()
		return
	}
	p.size = size
	p.pushed(p.pr.Rebump(bumpOf(p.index, p.size, mainBranch)))
}

func (p *player) pushForeign() {
	p.pushes++
	p.pushed(p.pr.Push(fixtures.Change{Author: developer, Files: fixtures.Files{fmt.Sprintf("src/%s-%d.txt", library(p.index), p.pushes): "One more change.\n"}}))
}

func (p *player) retarget() {
	if p.pr.Base() == mainBranch {
		p.pr.Retarget(developer, releaseBranch)
	} else {
		p.pr.Retarget(developer, mainBranch)
	}
}

func (p *player) dismiss() {
	if p.lastReview.ID != 0 {
		p.pr.Dismiss(approver, p.lastReview)
		p.lastReview = fixtures.Review{}
	}
}

// editPolicy always ends on a policy that merges.
func (p *player) editPolicy() {
	if p.dice.IntN(3) == 0 {
		p.setPolicy(p.pr.Repo(), pick(p.dice, stopping...))
		p.sleep(upTo(p.dice, time.Second))
	}
	p.setPolicy(p.pr.Repo(), pick(p.dice, permitting...))
}
