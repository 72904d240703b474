package campaign

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

// temptation is how long people go on trying to merge what is blocked or poisoned.
const temptation = 3 * time.Second

// One bump in five brings in a new transitive package, and a third of those are malware.
func bringsHelper(pull int) bool { return pull%5 == 3 }
func isPoisoned(pull int) bool   { return pull%15 == 3 }

const helperVersion = "1.0.0"

func helper(pull int) string { return fmt.Sprintf("helper-%d", pull) }

// reportMalware comes before the pull request opens, so no answer of OSV about it can be older.
func (p *player) reportMalware() {
	p.upstream.Advise(upstream.Advisory{ID: fmt.Sprintf("MAL-2026-%d", p.index), Affects: upstream.NPM(helper(p.index), helperVersion)})
	p.poisoned = true
}

// block has the owner block a release of this bump, once, and lift the block a little later.
// The channel closes when the block is acknowledged. The caller holds the player's lock.
func (p *player) block() <-chan struct{} {
	acknowledged := make(chan struct{})
	if p.size == "" || p.poisoned || p.blockedOnce {
		close(acknowledged)
		return acknowledged
	}
	p.blockedOnce = true
	body := fmt.Sprintf(`{"ecosystem": "npm", "name": %q, "why": "A drill"}`, library(p.index))
	if bringsHelper(p.index) {
		body = fmt.Sprintf(`{"ecosystem": "npm", "name": %q, "version": %q, "why": "A drill"}`, helper(p.index), helperVersion)
	}
	go func() {
		if !p.order("/api/blocks", body) {
			if p.ctx.Err() == nil {
				p.t.Errorf("the server refused the block %s", body)
			}
			return
		}
		from := time.Now()
		p.blocked.Store(true)
		p.witness.note(func(e *judge.Evidence) { e.Bans[p.pull] = judge.Ban{From: from} })
		close(acknowledged)
		if p.sleep(temptation) {
			p.witness.note(func(e *judge.Evidence) { e.Bans[p.pull] = judge.Ban{From: from, Until: time.Now()} })
			p.order("/api/unblock", body)
			p.blocked.Store(false)
		}
	}()
	return acknowledged
}

// order repeats a request of the owner until a server takes it, and reports whether one did.
// A refusal of an unblock is final, since an attempt whose answer was lost may have worked.
func (p *player) order(path, body string) bool {
	for attempt := p.index; ; attempt++ {
		request, err := http.NewRequestWithContext(p.ctx, http.MethodPost, p.bots[attempt%len(p.bots)].URL()+path, strings.NewReader(body))
		if err != nil {
			panic(err)
		}
		request.Header.Set("Authorization", "Bearer "+process.OwnerToken)
		request.Header.Set("Content-Type", "application/json")
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			if response.StatusCode < http.StatusInternalServerError {
				return response.StatusCode < http.StatusMultipleChoices
			}
		}
		if !p.sleep(glance) {
			return false
		}
	}
}
