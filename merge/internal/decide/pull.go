package decide

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
)

// Plain questions about the pull request and its policy.

func (e *evaluation) rules() *policy.Policy { return e.policy.Policy }

func (e *evaluation) subject() string { return stored.PullSubject(e.Repo.ID, e.pull.Number) }

func (e *evaluation) revision() string { return e.policy.Desk.Revision }

// judged reports whether the pull request is put to the desk.
func (e *evaluation) judged() bool { return e.kind != "" && e.policy.Broken == "" }

func (e *evaluation) isQueueLabel(label string) bool {
	return e.rules().PullRequests.QueueLabels.Has(label)
}

func (e *evaluation) hasQueueLabel() bool { return slices.ContainsFunc(e.live.Labels, e.isQueueLabel) }

func (e *evaluation) held() bool {
	return names.Contains(e.live.Labels, e.rules().PullRequests.HoldLabel)
}

func (e *evaluation) pause() *stored.Pause { return stored.PauseOn(e.Facts.Pauses, e.target()) }

// self is the App's login. It is known only where it matters.
func (e *evaluation) self() string {
	if e.Identity == nil {
		return ""
	}
	return e.Identity.Login
}

func (e *evaluation) byListedBot() bool {
	return e.live.Author.IsBot() && names.Contains(e.rules().PullRequests.Bots, e.live.Author.Login())
}

func (e *evaluation) bySelf() bool {
	return e.live.Author.IsBot() && strings.EqualFold(e.live.Author.Login(), e.self())
}

// gated reports whether protection requires the App's own check.
func (e *evaluation) gated() bool {
	return slices.ContainsFunc(e.live.Protection.Checks(), func(r checks.Requirement) bool { return r.Name == checks.Name })
}

// settlesAt is zero where the branch requires other checks, since those cannot be missed.
func (e *evaluation) settlesAt() time.Time {
	if slices.ContainsFunc(e.live.Protection.Checks(), func(r checks.Requirement) bool { return r.Name != checks.Name }) {
		return time.Time{}
	}
	return e.pull.HeadSeenAt.Add(e.rules().Merge.Settle.Std())
}

func (e *evaluation) target() stored.Target {
	t := e.Repo.Target()
	t.Number, t.Head, t.Base = e.pull.Number, e.pull.Head, e.pull.Base
	if e.live != nil && e.policy.Approvals.PinBase {
		t.BaseCommit = e.live.BaseTip
	}
	return t
}

// key identifies the exact request. An approval under another key is void.
func (e *evaluation) key() string {
	t := e.target()
	return stored.Key(e.kind, strconv.FormatInt(t.RepoID, 10), strconv.Itoa(t.Number), t.Head, t.Base, t.BaseCommit, e.revision())
}

// current is the record for the exact request, or nil.
func (e *evaluation) current() *stored.Approval {
	if e.record == nil || e.live == nil || e.record.Key != e.key() || e.record.State == desk.Superseded {
		return nil
	}
	return e.record
}

func (e *evaluation) approved() bool {
	record := e.current()
	return record != nil && record.State == desk.Approved
}

// sameProposal is false only when both the record and the head are bumps, to other versions.
func (e *evaluation) sameProposal(record *stored.Approval) bool {
	if record.Bump == nil || e.pull.Change == nil || e.pull.Change.Bump == nil {
		return true
	}
	then, now := record.Bump.Key(), e.pull.Change.Bump.Key()
	return then == "" || now == "" || then == now
}

// rejected outlasts rebases and policy edits.
func (e *evaluation) rejected() bool {
	return e.record != nil && e.record.State == desk.Rejected && e.sameProposal(e.record)
}

// involved lists those whose approval would be of their own work.
func (e *evaluation) involved() []string {
	logins := []string{e.pull.Author}
	if !e.policy.Approvals.AllowCommitters {
		for _, commit := range e.live.Commits {
			logins = append(logins, commit.Author, commit.Committer)
		}
	}
	if e.bySelf() {
		for _, submission := range e.Identity.Submissions {
			logins = append(logins, submission.Person)
		}
	}
	slices.Sort(logins)
	return slices.DeleteFunc(slices.Compact(logins), func(login string) bool { return login == "" })
}

func (e *evaluation) terms() stored.Terms {
	terms := stored.TermsOf(e.policy.Approvals, e.involved()...)
	terms.OwnerOnly = e.live.MoreCommits && !e.policy.Approvals.AllowSelf && !e.policy.Approvals.AllowCommitters
	return terms
}

func (e *evaluation) standingReview(login string) (ghdata.Review, bool) {
	for _, review := range e.live.Reviews {
		if strings.EqualFold(review.Author, login) {
			return review, review.State == ghdata.ReviewApproved
		}
	}
	return ghdata.Review{}, false
}

// objections leaves out people without write access, whose reviews do not block on GitHub either.
func (e *evaluation) objections() []ghdata.Review {
	return slices.DeleteFunc(slices.Clone(e.live.Reviews), func(r ghdata.Review) bool { return r.State != ghdata.ReviewChangesRequested || !r.CanPush })
}
