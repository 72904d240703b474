package merge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// assess puts the pull request to the desk. It is asked as if green, so that a bump does not flicker through the inbox.
func (v *view) assess() {
	live, change := v.live, v.pull.Change
	v.request = desk.Request{
		Kind: v.kind, Requester: live.Author.Login(), Agent: v.agent, Repo: v.repo.Name, Number: v.pull.Number,
		Author: live.Author.Login(), Title: v.pull.Title, ChecksGreen: true, Base: live.Base,
		Files: change.Paths, Additions: live.Additions, Deletions: live.Deletions,
		UpdateType: bump.Unknown, Doubts: v.doubts(), Scan: change.Scan,
	}
	for _, label := range live.Labels {
		v.request.Labels = append(v.request.Labels, scan.Redact(label))
	}
	if v.agent != nil {
		v.request.Requester = v.agent.Name
	}
	if b := change.Bump; b != nil {
		v.request.Ecosystem, v.request.Dependencies, v.request.UpdateType = b.Ecosystem, b.Names(), b.UpdateType
	}
	v.verdict = v.governing.Desk.Resolve(v.request)
	// "Ask again" must not turn a person's no into an automatic yes.
	if v.verdict.Lane == desk.AutoApprove && v.reopened() {
		v.request.Doubts = append(v.request.Doubts, doubt(reason.AskedAgain, "An approver asked for a new decision."))
		v.verdict = v.governing.Desk.Resolve(v.request)
	}
}

func (v *view) reopened() bool {
	return v.record != nil && v.record.Reopened && v.sameProposal(v.record)
}

// standing is the verdict with the hold label, the kill switch and a red head taken into account.
func (v *view) standing() (desk.Request, desk.Verdict) {
	request := v.request
	request.Paused, request.Held, request.ChecksGreen = v.pause != nil, v.held(), v.ci.State != checks.Red
	if !request.Paused && !request.Held && request.ChecksGreen {
		return request, v.verdict
	}
	return request, v.governing.Desk.Resolve(request)
}

func doubt(code reason.Code, format string, args ...any) desk.Finding {
	return desk.Finding{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (v *view) doubts() []desk.Finding {
	change := v.pull.Change
	doubts := v.provenance()
	if len(v.live.Truncated) > 0 {
		unread := doubt(reason.ListTruncated, "It has more %s than can be read, and one of them might stop it. Merge it by hand.", text.List(v.live.Truncated))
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
func (v *view) provenance() (doubts []desk.Finding) {
	if v.kind != desk.KindSelfMerge {
		return nil
	}
	live := v.live
	if live.Fork {
		doubts = append(doubts, doubt(reason.FromFork, "It comes from a fork, where others can push."))
	}
	if v.bySelf() {
		if v.agent == nil {
			doubts = append(doubts, doubt(reason.UnsubmittedHead, "No agent submitted commit %s.", text.Short(live.Head)))
		}
		return doubts
	}
	if live.MoreCommits || len(live.Commits) == 0 || live.Commits[len(live.Commits)-1].SHA != live.Head {
		return append(doubts, doubt(reason.ListTruncated, "GitHub does not list all of its commits."))
	}
	for i, commit := range live.Commits {
		own := commit.SignedByGitHub && strings.EqualFold(commit.Author, live.Author.Login())
		if !own && !v.isOwnUpdate(i) {
			return append(doubts, doubt(reason.ForeignCommit, "Commit %s is not a commit by %s with GitHub's signature.", text.Short(commit.SHA), live.Author.Login()))
		}
	}
	return doubts
}

// isOwnUpdate reports whether a commit is the merge that the App asked for on top of the one before it.
func (v *view) isOwnUpdate(i int) bool {
	commits := v.live.Commits
	return i > 0 && commits[i].SignedByGitHub && v.self != "" && strings.EqualFold(commits[i].Author, v.self) &&
		slices.Contains(v.pull.UpdatedFrom, commits[i-1].SHA)
}

// ownHead is the head before the App's own updates.
func (v *view) ownHead() string {
	last := len(v.live.Commits) - 1
	if last < 0 || v.live.Commits[last].SHA != v.live.Head {
		return v.live.Head
	}
	for v.isOwnUpdate(last) {
		last--
	}
	return v.live.Commits[last].SHA
}
