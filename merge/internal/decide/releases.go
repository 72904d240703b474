package decide

import (
	"strconv"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// NeedReleases asks for what is stored about a case's releases. That takes no call to GitHub, so it is asked for after a failure too.
type NeedReleases struct {
	isInput
	Key  string
	Case release.Case
}

// Releases answers the NeedReleases with its key.
type Releases struct {
	Key   string
	Facts release.Facts
}

// assessWithReleases judges the releases, and then the pull request. A rule that decides it can ask for a longer age, and then both are done again.
func (e *evaluation) assessWithReleases() Input {
	terms := e.Read.Policy.Policy.Releases
	for range 2 {
		if input := e.judgeReleases(terms); input != nil {
			return input
		}
		e.assess()
		longer := e.Read.Policy.Policy.For(e.verdict).Releases.MinAge
		if longer <= terms.MinAge {
			break
		}
		terms.MinAge = longer
	}
	if e.verdict.Lane == desk.OperatorApprove && e.releases.Note != "" {
		e.verdict.Rationale = sentence(e.verdict.Rationale) + " " + e.releases.Note
	}
	e.wakeBy(e.releases.WakeAt)
	return nil
}

func (e *evaluation) judgeReleases(terms policy.Releases) Input {
	c := release.Case{Now: e.Now, Repo: e.Repo.Name, Policy: terms, Interval: e.Server.AdvisoryInterval, Opened: e.live.CreatedAt, Incoming: e.pull.Change.Incoming}
	// A block changes the key, and the commit checks that the Facts still hold: so no merge follows a block.
	key := func(judges bool) string {
		return stored.Key(e.pull.Change.Key, e.Facts.BlocksVersion, strconv.FormatBool(judges))
	}
	if e.Releases == nil || e.Releases.Key != key(true) && e.Releases.Key != key(release.Judges(terms)) {
		return NeedReleases{Key: key(release.Judges(terms)), Case: c}
	}
	c.Facts = e.Releases.Facts
	e.releaseCase, e.releases = &c, release.Judge(c)
	return nil
}

// recalled names the release that this pull request takes back. It is empty for any other.
func (e *evaluation) recalled() string {
	if e.releaseCase == nil || e.releaseCase.Facts.Recall == nil {
		return ""
	}
	return e.releaseCase.Facts.Recall.String()
}

// unshown says what speaks against the releases that a record did not show its approvers, or "".
func (e *evaluation) unshown(record *stored.Approval) string {
	if objection := e.releases.Unshown(record.Shown); objection != "" {
		return "Something new is known. " + objection
	}
	return ""
}

// releaseHold is the wait for a release that no approval has waived, or nil.
func (e *evaluation) releaseHold() *release.Hold {
	if e.approved() {
		return e.releases.Wait(e.record.Shown)
	}
	return e.releases.Wait(nil)
}

// stoppedByReleases comes before a person is asked. Waiting for the first answers spares them a record that those would void.
func (e *evaluation) stoppedByReleases() (step, bool) {
	switch hold := e.releaseHold(); {
	case hold == nil:
	case hold.Stops:
		return show(checks.Failure, hold.Code, hold.Title, "%s", hold.Text), true
	case e.releases.Looking && e.verdict.Lane == desk.OperatorApprove && e.current() == nil:
		return show(checks.InProgress, hold.Code, hold.Title, "%s", hold.Text).until(e.Now.Add(slowRecheck)), true
	}
	return step{}, false
}

// awaitsReleases is woken by the facts that end the wait. The timer is a safeguard.
func (e *evaluation) awaitsReleases() (step, bool) {
	hold := e.releaseHold()
	if hold == nil {
		return step{}, false
	}
	s := e.wait(hold.Code, hold.Title, "%s", hold.Text)
	if hold.Until.IsZero() {
		return s.until(e.Now.Add(slowRecheck)), true
	}
	return s.until(hold.Until), true
}
