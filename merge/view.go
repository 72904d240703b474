package merge

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
)

// view is everything that a decision rests on. Its methods are pure.
type view struct {
	now time.Time
	// self is the App's login. It is read only where it matters.
	self  string
	appID int64
	repo  stored.Repo

	live      *github.Pull
	governing lookup.Governing
	// pull is what is remembered, brought up to the live head.
	pull  *stored.Pull
	pause *stored.Pause

	// kind is empty for a pull request that is not approvebot's to merge.
	kind        string
	submissions []stored.Submission
	agent       *desk.Agent
	ci          checks.Judgement
	// failureLapses is when a failure that no read has listed stops counting.
	failureLapses time.Time

	// verdict is what the policy says of the change itself, as if it were green and not held.
	request desk.Request
	verdict desk.Verdict
	// record is the pull request's newest and previous the one before. hold is a hook's item that still holds it.
	record, previous, hold *stored.Approval
	// lapsed are hooks' items that ended unanswered when the pull request was closed.
	lapsed  []*stored.Approval
	reviews []*stored.Review
	// reviewWithdrawn means that the read's review decision may rest on a review that the App has dismissed since.
	reviewWithdrawn bool
	intent          *stored.Merge
	// base is nil until it has been read.
	base *baseHealth
}

func (v *view) rules() *policy.Policy { return v.governing.Policy }

func (v *view) subject() string { return stored.PullSubject(v.repo.ID, v.pull.Number) }

func (v *view) labelled(label string) bool {
	return label != "" && names.Contains(v.live.Labels, label)
}

func (v *view) held() bool { return v.labelled(v.rules().PullRequests.HoldLabel) }

func (v *view) byListedBot() bool {
	return v.live.Author.IsBot() && names.Contains(v.rules().PullRequests.Bots, v.live.Author.Login())
}

func (v *view) bySelf() bool {
	return v.live.Author.IsBot() && strings.EqualFold(v.live.Author.Login(), v.self)
}

func (v *view) byRenovate() bool {
	return v.byListedBot() && strings.Contains(strings.ToLower(v.live.Author.Login()), "renovate")
}

// gated reports whether protection requires the App's own check.
func (v *view) gated() bool {
	return slices.ContainsFunc(v.live.Protection.Required, func(r checks.Requirement) bool { return r.Name == checks.Name })
}

// settlesAt is zero where the branch requires other checks, since those cannot be missed.
func (v *view) settlesAt() time.Time {
	if slices.ContainsFunc(v.live.Protection.Required, func(r checks.Requirement) bool { return r.Name != checks.Name }) {
		return time.Time{}
	}
	return v.pull.HeadSeenAt.Add(v.rules().Merge.Settle.Std())
}

func (v *view) ciRules() checks.Rules {
	merge := v.rules().Merge
	required := slices.Clone(v.live.Protection.Required)
	for _, name := range merge.RequiredChecks {
		required = append(required, checks.Requirement{Name: name})
	}
	return checks.Rules{OwnApp: v.appID, Required: required, Scanners: v.rules().Scan.Checks, Ignore: merge.IgnoreChecks, AllowNone: merge.AllowNoChecks}
}

func (v *view) target() stored.Target {
	t := v.repo.Target()
	t.Number, t.Head, t.Base = v.pull.Number, v.pull.Head, v.pull.Base
	if v.live != nil && v.governing.Approvals.PinBase {
		t.BaseCommit = v.live.BaseTip
	}
	return t
}

// key identifies the exact request. An approval under another key is void.
func (v *view) key() string {
	t := v.target()
	return approval.Key(v.kind, strconv.FormatInt(t.RepoID, 10), strconv.Itoa(t.Number), t.Head, t.Base, t.BaseCommit, v.governing.Revision())
}

// current is the record for the exact request, or nil.
func (v *view) current() *stored.Approval {
	if v.record == nil || v.live == nil || v.record.Key != v.key() || v.record.State == desk.Superseded {
		return nil
	}
	return v.record
}

func (v *view) approved() bool {
	record := v.current()
	return record != nil && record.State == desk.Approved
}

// sameProposal is false only when both the record and the head are bumps, to other versions.
func (v *view) sameProposal(record *stored.Approval) bool {
	if record.Bump == nil || v.pull.Change == nil || v.pull.Change.Bump == nil {
		return true
	}
	then, now := record.Bump.Key(), v.pull.Change.Bump.Key()
	return then == "" || now == "" || then == now
}

// rejected outlasts rebases and policy edits.
func (v *view) rejected() bool {
	return v.record != nil && v.record.State == desk.Rejected && v.sameProposal(v.record)
}

// involved lists everyone who took part in the pull request.
func (v *view) involved() []string {
	logins := []string{v.pull.Author}
	if v.live != nil {
		for _, commit := range v.live.Commits {
			logins = append(logins, commit.Author, commit.Committer)
		}
	}
	for _, submission := range v.submissions {
		logins = append(logins, submission.Person)
	}
	slices.Sort(logins)
	return slices.DeleteFunc(slices.Compact(logins), func(login string) bool { return login == "" })
}

func (v *view) terms() stored.Terms {
	terms := approval.TermsOf(v.governing.Approvals, v.involved()...)
	terms.OwnerOnly = v.live.MoreCommits && !v.governing.Approvals.AllowSelf
	return terms
}

func (v *view) standingReview(login string) (github.Review, bool) {
	for _, review := range v.live.Reviews {
		if strings.EqualFold(review.Author, login) {
			return review, review.State == github.ReviewApproved
		}
	}
	return github.Review{}, false
}

// objections leaves out people without write access, whose reviews do not block on GitHub either.
func (v *view) objections() []github.Review {
	return slices.DeleteFunc(slices.Clone(v.live.Reviews), func(r github.Review) bool { return r.State != github.ReviewChangesRequested || !r.CanPush })
}

// lane is how a permitted pull request came to be permitted.
func (v *view) lane() desk.Lane {
	switch {
	case v.approved():
		return desk.OperatorApprove
	case v.verdict.Scanned:
		return desk.SecurityScan
	}
	return v.verdict.Lane
}
