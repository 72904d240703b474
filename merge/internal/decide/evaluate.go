package decide

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// awaitRead asks for the pull request, unless there is nothing to learn from that yet.
func (e *evaluation) awaitRead() *Decision {
	switch intent := e.Facts.Intent; {
	case e.pull.Merged:
		if len(e.Facts.Signals) == 0 {
			return new(Decision)
		}
		e.dropSignals(e.Facts.Signals)
		return e.rest()
	case intent != nil && intent.State == stored.Sending && e.Now.Before(intent.At.Add(outcomeDelay)):
		return &Decision{Wake: Wake{At: intent.At.Add(outcomeDelay)}}
	case !e.Repo.Active:
	case e.Read == nil:
		return e.ask(NeedRead{})
	case e.live == nil:
		// A read can lag the opening itself, even after one that did not. Taking it for gone would drop what webhooks have said.
		if e.pull.Open && e.mayLag(e.pull.HeadSeenAt) {
			e.lookAgain(e.pull.HeadSeenAt)
		}
		if heard := e.lastHeard(); e.Now.Sub(heard) < stored.LagLimit {
			e.lookAgain(heard)
		}
		if !e.wakeAt.IsZero() {
			return &Decision{Wake: Wake{At: e.wakeAt}}
		}
	}
	return nil
}

// moveToHead brings the state to the head that was read, and drops what belonged to the old one.
func (e *evaluation) moveToHead() {
	pull, live := &e.pull, e.live
	moved := pull.Head != live.Head
	if moved {
		pull.HeadSeenAt, pull.ReboundAt, pull.Report = e.Read.At, time.Time{}, nil
	} else if pull.Base != live.Base || pull.Revision != e.revision() {
		pull.ReboundAt = e.Now
	}
	if moved || pull.Base != live.Base {
		pull.Read, pull.Change, pull.Verdict, pull.Parked = nil, nil, nil, nil
		pull.Retries, pull.Update, pull.Lost = stored.Retries{}, stored.Update{}, 0
	}
	pull.Open, pull.Head, pull.Base, pull.Revision = live.Open, live.Head, live.Base, e.revision()
	pull.Title, pull.URL, pull.Author = live.Title, live.URL, live.Author.Login()
	switch entry := pull.Queued; {
	case entry == nil:
	case live.InQueue && !e.Read.Recalled:
		e.confirmEntry()
	case !e.queued() && entry.LeftAt.IsZero():
		entry.LeftAt = e.Now
	}
}

// evaluate works out the kind of request, its CI and its verdict.
func (e *evaluation) evaluate() *Decision {
	for _, part := range []func() Input{e.classify, e.findGroup, e.judge} {
		if input := part(); input != nil {
			return e.ask(input)
		}
	}
	if e.Read.Recalled && e.failure != nil {
		if d := e.takeClicks(); d != nil {
			return d
		}
		return e.stall(e.mayStand(e.plan()))
	}
	if e.skipped {
		return e.stall(e.FailedPasses < quietFailures && e.mayStand(e.plan()))
	}
	e.summarize()
	return nil
}

// wanted is for an input without which a stop can still be seen. After a failure, the evaluation goes on without it.
func (e *evaluation) wanted(missing bool) bool {
	e.skipped = e.skipped || missing && e.failure != nil
	return missing && e.failure == nil
}

// classify works out the kind of request. The author decides that, never an event's sender.
func (e *evaluation) classify() Input {
	if !e.policy.Enabled {
		return nil
	}
	if e.Identity == nil && (e.live.Author.IsBot() && !e.byListedBot() || len(e.pull.UpdatedFrom) > 0) {
		return NeedIdentity{}
	}
	byLabel := false
	switch _, trusted := e.trustedAccount(); {
	case e.bySelf():
		e.kind, e.agent = desk.KindSelfMerge, e.submitter()
	case e.byListedBot(), trusted:
		e.kind = desk.KindSelfMerge
	case e.rules().PullRequests.Manage == policy.ManageAll:
		e.kind = desk.KindQueuedMerge
	case e.policy.Broken != "":
		// Who is managed cannot be told, so it goes by what was, and by the default label.
		if byLabel = e.hasQueueLabel(); byLabel || e.Pull.Managed {
			e.kind = desk.KindQueuedMerge
		}
	case e.hasQueueLabel():
		if input := e.findLabeler(); input != nil {
			return input
		}
		if byLabel = true; e.pull.Labeler.Allowed {
			e.kind = desk.KindQueuedMerge
		}
	}
	if !byLabel {
		e.pull.Labeler = nil
	}
	if e.kind == "" && e.Pull.Managed && e.record != nil && e.record.State == desk.Rejected {
		// Taking the label off must not turn a rejection into a passing check.
		e.kind = e.record.Kind
	}
	return nil
}

// findLabeler learns who put the queue label on: from its webhook, or else from the timeline.
func (e *evaluation) findLabeler() Input {
	switch known := e.pull.Labeler; {
	case e.Labeler != nil:
		e.pull.Labeler = e.Labeler
		for _, c := range e.pull.Claims {
			if c.Topic == stored.TopicLabel && c.On && e.isQueueLabel(c.Name) && e.outranksRead(c) && !strings.EqualFold(c.Value, e.Labeler.Login) {
				// The timeline lags, and names whoever put it on before.
				e.pull.Labeler = &stored.Labeler{Login: c.Value, Revision: e.revision()}
				e.lookAgain(c.HeardAt)
			}
		}
	case known == nil || !known.Allowed && known.Revision != "":
		return NeedLabeler{}
	case known.Revision != e.revision():
		return NeedLabeler{Login: known.Login}
	}
	return nil
}

// submitter is the agent that submitted the head, or nil.
func (e *evaluation) submitter() (agent *desk.Agent) {
	for _, submission := range e.Identity.Submissions {
		if submission.Limits != nil && submission.Head == e.ownHead() {
			agent = submission.Limits
		}
	}
	return agent
}

// findGroup learns the merge queue's commit from its webhook, and asks GitHub when that is missing or there are several.
func (e *evaluation) findGroup() Input {
	named := slices.DeleteFunc(slices.Clone(e.Read.Before.Signals), func(s *stored.Signal) bool { return s.Group == "" })
	switch {
	case len(named) == 1:
		e.pull.Group = named[0].Group
	case !e.live.InQueue && !e.queued():
		e.pull.Group = ""
	case e.wanted(e.gated() && e.live.InQueue && e.QueueCommit == nil):
		return NeedQueueCommit{}
	case e.QueueCommit != nil && *e.QueueCommit != "":
		e.pull.Group = *e.QueueCommit
	}
	return nil
}

// judge puts a managed pull request to the desk. Of any other, only a policy that it proposes is looked at.
func (e *evaluation) judge() Input {
	if !e.judged() {
		return e.findProposal()
	}
	if e.wanted(!e.Read.Whole && (e.live.MoreResults || e.live.MoreCommits)) {
		return NeedPages{}
	}
	if e.wanted(e.Unstarted == nil && slices.ContainsFunc(e.Facts.Failures, func(f *stored.Failure) bool { return f.ID == stored.NoRun })) {
		return NeedUnstarted{}
	}
	e.judgeCI()
	if input := e.findPeople(); input != nil {
		return input
	}
	if input := e.findChange(); input != nil {
		return input
	}
	if input := e.assessWithReleases(); input != nil {
		return input
	}
	// An auto-approval never calls the scanner. All else is scanned, so that a person sees the findings.
	if e.verdict.Lane != desk.AutoApprove && e.verdict.Lane != desk.Deny && e.pull.Change.Scan == nil {
		return NeedScan{Of: *e.pull.Change}
	}
	return nil
}

func (e *evaluation) findProposal() Input {
	switch {
	case e.Read.Recalled:
	case !e.policy.Enabled || !policy.Among(e.live.Paths):
		e.pull.Change = nil
	case e.Change != nil:
		e.pull.Change = e.Change
	case e.pull.Change == nil || e.pull.Change.Policy == nil:
		return NeedProposal{}
	}
	return nil
}

// findChange has the diff read once for each head.
func (e *evaluation) findChange() Input {
	live, verified := e.live, e.byListedBot() && len(e.provenance()) == 0
	// The paths are in the key because a base that was rewritten changes the diff under the same head.
	inputs := slices.Concat([]string{live.Head, live.Base, strconv.Itoa(live.Additions), strconv.Itoa(live.Deletions)}, live.Paths, e.rules().Scan.ProtectedPaths)
	if verified {
		inputs = append(inputs, live.Title, live.Body, live.Editor.Login())
		if s := e.rules().Scan; s.VersionSwaps || len(s.BumpPaths) > 0 {
			inputs = append(append(inputs, strconv.FormatBool(s.VersionSwaps)), s.BumpPaths...)
		}
	}
	switch key := stored.Key(inputs...); {
	case e.Change != nil && e.Change.Key == key:
		e.dateBump(e.Change)
		e.pull.Change = e.Change
	case e.pull.Change == nil || (e.pull.Change.Key != key || !e.pull.Change.KnowsReleases) && !e.Read.Recalled:
		return NeedChange{Key: key, Bump: verified}
	}
	return nil
}

// dateBump keeps a bump's age over a rebase, and starts it afresh for new versions.
func (e *evaluation) dateBump(change *stored.Change) {
	pull := &e.pull
	if change.Bump == nil || pull.Change != nil && pull.Change.Key == change.Key || pull.BumpKey != "" && pull.BumpKey == change.Bump.Key() {
		return
	}
	since := pull.HeadSeenAt
	if pull.BumpSince.IsZero() {
		since = e.live.CreatedAt
		for _, commit := range e.live.Commits {
			if strings.EqualFold(commit.Author, pull.Author) && commit.At.After(since) {
				since = commit.At
			}
		}
	}
	pull.BumpKey, pull.BumpSince = change.Bump.Key(), since
}
