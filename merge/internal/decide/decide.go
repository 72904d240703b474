// Package decide says what becomes of a pull request. It is pure: it has no database, no GitHub
// client and no clock. Package merge gathers a Snapshot for it, and carries out its Decision.
package decide

import (
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Decide does not change the snapshot. The first phase with something to say ends the decision.
func Decide(s Snapshot) Decision {
	e := &evaluation{Snapshot: s, pull: s.Pull.Clone(), failure: s.Failure}
	if s.Read != nil {
		e.live, e.policy = s.Read.Pull, s.Read.Policy
	}
	e.sortRecords()
	for _, phase := range []func() *Decision{
		e.recordOutcome, e.awaitRead, e.heedWebhooks, e.recoverMerge, e.endIfClosed, e.evaluate, e.keepRecords, e.takeAnswers,
	} {
		if d := phase(); d != nil {
			return *d
		}
	}
	return *e.act(e.plan())
}

// evaluation is one call of Decide, with what it has worked out so far.
type evaluation struct {
	Snapshot
	live   *ghdata.Pull
	policy Policy
	// failure is the read or effect that went wrong in this pass.
	failure *Failure

	// pull is the next state. The rest of this group goes into the Decision with it.
	pull    stored.Pull
	changes []Change
	checks  []Check
	wakeAt  time.Time

	// lagging are the claims that the read has not caught up with.
	lagging []stored.Claim
	// skipped means that an input could not be had, so the evaluation can only show what stops a merge.
	skipped bool
	// kind is empty for a pull request that is not approvebot's to merge.
	kind  string
	agent *desk.Agent
	ci    checks.Judgement
	// running names the suites and statuses that have yet to finish.
	running []string
	// verdict is what the policy says of the change itself, as if it were green and not held.
	request desk.Request
	verdict desk.Verdict
	// releases is the judgement of releaseCase, which is nil until the change is known.
	releaseCase *release.Case
	releases    release.Judgement

	// record is the pull request's newest and previous the one before. hold is a hook's item that still holds it.
	record, previous, hold *stored.Approval
	// lapsed are hooks' items that ended unanswered when the pull request was closed.
	lapsed []*stored.Approval
}

func (e *evaluation) change(changes ...Change) { e.changes = append(e.changes, changes...) }

func (e *evaluation) audit(action string, detail stored.Detail) {
	detail.Target = e.target()
	e.change(Audit{Action: action, Actor: stored.Self, Subject: e.subject(), Detail: detail})
}

// then commits what has been worked out, performs an effect, and has the pull request decided again.
func (e *evaluation) then(effect Effect) *Decision {
	e.pull.Granted = e.pull.Queued != nil || e.pull.Review != nil || e.pull.Managed && e.pull.Conclusion() == checks.Success
	return &Decision{Pull: &e.pull, Changes: e.changes, Checks: e.checks, Releases: e.releaseCase, Effect: effect}
}

// rest commits what has been worked out, and ends the pass.
func (e *evaluation) rest() *Decision {
	d := e.then(nil)
	if d.Wake.At = e.wakeAt; e.failure != nil {
		d.Wake.Failure = e.failure.Err
	}
	return d
}

func (e *evaluation) wakeBy(t time.Time) { e.wakeAt = earliest(e.wakeAt, t) }

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
