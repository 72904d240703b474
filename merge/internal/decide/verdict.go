package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// assess puts the pull request to the desk. It is asked as if green, so that a bump does not flicker through the inbox.
func (e *evaluation) assess() {
	live, change := e.live, e.pull.Change
	e.request = desk.Request{
		Kind: e.kind, Requester: live.Author.Login(), Agent: e.agent, Repo: e.Repo.Name, Number: e.pull.Number,
		Author: live.Author.Login(), Title: e.pull.Title, ChecksGreen: true, Base: live.Base, Head: live.Branch, Labels: live.Labels,
		Files: change.Paths, Additions: live.Additions, Deletions: live.Deletions,
		UpdateType: bump.Unknown, SecurityFix: e.releases.SecurityFix, Doubts: e.doubts(), Scan: change.Scan,
	}
	if e.agent != nil {
		e.request.Requester = e.agent.Name
	}
	if b := change.Bump; b != nil {
		e.request.Ecosystem, e.request.Dependencies, e.request.UpdateType = b.Ecosystem, b.Names(), b.UpdateType
		e.request.Updates = change.Updates
	}
	e.addChecks()
	e.addPeople()
	e.verdict = e.policy.Desk.Resolve(e.request)
	// "Ask again" must not turn a person's no into an automatic yes.
	if e.verdict.Lane == desk.AutoApprove && e.reopened() {
		e.request.Doubts = append(e.request.Doubts, doubt(reason.AskedAgain, "An approver asked for a new decision."))
		e.verdict = e.policy.Desk.Resolve(e.request)
	}
	// From here on, the policy is as the deciding rules' own terms tighten it.
	e.policy.Effective = e.Read.Policy.For(e.verdict)
}

func (e *evaluation) reopened() bool {
	return e.record != nil && e.record.Reopened && e.sameProposal(e.record)
}

// standingVerdict is the verdict with the hold label, the kill switch and a red head taken into account.
func (e *evaluation) standingVerdict() (desk.Request, desk.Verdict) {
	request := e.request
	request.Paused, request.Held, request.ChecksGreen = e.pause() != nil, e.held(), e.ci.State != checks.Red
	if !request.Paused && !request.Held && request.ChecksGreen {
		return request, e.verdict
	}
	return request, e.policy.Desk.Resolve(request)
}

func doubt(code reason.Code, format string, args ...any) desk.Finding {
	return desk.Finding{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *evaluation) doubts() []desk.Finding {
	change := e.pull.Change
	doubts := slices.Concat(e.releases.Findings(), e.provenance(), e.rules().PullRequests.UntrustedPaths(e.live.Author.Login(), change.Paths))
	if len(e.live.Truncated) > 0 {
		unread := doubt(reason.ListTruncated, "It has more %s than can be read, and one of them might stop it. Merge it by hand.", text.List(e.live.Truncated))
		unread.Deny = true
		doubts = append(doubts, unread)
	}
	if change.Incomplete {
		doubts = append(doubts, doubt(reason.ListTruncated, "GitHub does not list every path that it changes, so the rules cannot judge it."))
	}
	if change.Policy != nil && change.Policy.Passed {
		doubts = append(doubts, doubt(reason.PolicyChange, "It changes the policy, which always takes a person."))
	} else if change.Policy != nil {
		broken := doubt(reason.PolicyInvalid, "The policy that it proposes is broken or fails its own tests. Mend the file.")
		broken.Deny = true
		doubts = append(doubts, broken)
	}
	if change.Returned != 0 {
		doubts = append(doubts, doubt(reason.BumpReverted, "The same bump was merged in #%d and has been undone since.", change.Returned))
	}
	return doubts
}

// provenance lists the reasons to doubt that a bot's pull request is that bot's own work.
func (e *evaluation) provenance() (doubts []desk.Finding) {
	if e.kind != desk.KindSelfMerge {
		return nil
	}
	live := e.live
	if live.Fork {
		doubts = append(doubts, doubt(reason.FromFork, "It comes from a fork, where others can push."))
	}
	if e.bySelf() {
		if e.agent == nil && e.recalled() == "" {
			doubts = append(doubts, doubt(reason.UnsubmittedHead, "No agent submitted commit %s.", text.Short(live.Head)))
		}
		return doubts
	}
	if live.MoreCommits || len(live.Commits) == 0 || live.Commits[len(live.Commits)-1].SHA != live.Head {
		return append(doubts, doubt(reason.ListTruncated, "GitHub does not list all of its commits."))
	}
	for i, commit := range live.Commits {
		if e.unsigned(commit) && !e.isOwnUpdate(i) && !e.pushedByTrusted(i) {
			return append(doubts, e.foreignCommit(commit))
		}
	}
	return doubts
}

// isOwnUpdate reports whether a commit is the merge that the App asked for on top of the one before it.
func (e *evaluation) isOwnUpdate(i int) bool {
	commits := e.live.Commits
	return i > 0 && commits[i].SignedByGitHub && e.self() != "" && strings.EqualFold(commits[i].Author, e.self()) &&
		slices.Contains(e.pull.UpdatedFrom, commits[i-1].SHA)
}

// ownHead is the head before the App's own updates.
func (e *evaluation) ownHead() string {
	last := len(e.live.Commits) - 1
	if last < 0 || e.live.Commits[last].SHA != e.live.Head {
		return e.live.Head
	}
	for e.isOwnUpdate(last) {
		last--
	}
	return e.live.Commits[last].SHA
}
