package decide

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
)

// NeedPeople asks for the parts of stored.People that are set.
type NeedPeople struct {
	isInput
	ReviewRequests, Teams, Pushers bool
}

// findPeople asks only for what the policy reads. Who pushed a commit never changes, so that is asked once a head.
func (e *evaluation) findPeople() Input {
	if e.People != nil {
		e.pull.People = e.People
	}
	_, trusted := e.trustedAccount()
	_, pushListed := e.people().Pushers[e.pull.Head]
	need := NeedPeople{
		ReviewRequests: e.policy.Desk.Reads("review_requests"),
		// Only people are in teams.
		Teams:   e.policy.Desk.Reads("author_teams") && !e.live.Author.IsBot() && e.pull.Author != "",
		Pushers: trusted && !e.live.Fork && !pushListed && slices.ContainsFunc(e.live.Commits, e.unsigned),
	}
	if e.People == nil && !e.Read.Recalled && need != (NeedPeople{}) {
		return need
	}
	if need.Pushers && e.Now.Sub(e.pull.HeadSeenAt) < stored.TieLimit {
		// The list of pushes can lag the head.
		e.lookAgain(e.pull.HeadSeenAt)
	}
	return nil
}

func (e *evaluation) people() stored.People {
	if e.pull.People == nil {
		return stored.People{}
	}
	return *e.pull.People
}

// addPeople fills in the fields of the request that findPeople has read.
func (e *evaluation) addPeople() {
	if e.policy.Desk.Reads("review_requests") {
		e.request.ReviewRequests = e.reviewRequests()
	}
	if !e.policy.Desk.Reads("author_teams") {
		return
	}
	if e.request.AuthorTeams = e.people().AuthorTeams; e.people().TeamsUnknown {
		e.request.Doubts = append(e.request.Doubts, doubt(reason.ListTruncated,
			"A rule reads the author's teams, and GitHub does not list them all. The App needs the permission members: read."))
	}
}

// reviewRequests lets a webhook that has just come stand against the read, which may lag it.
func (e *evaluation) reviewRequests() []string {
	requested := slices.Clone(e.people().ReviewRequests)
	for _, c := range e.pull.Claims {
		until := c.HeardAt.Add(stored.TieLimit)
		if c.Topic != stored.TopicReviewRequest || !e.Now.Before(until) || names.Contains(requested, c.Name) == c.On {
			continue
		}
		if e.lookAgain(c.HeardAt); c.On {
			requested = append(requested, c.Name)
		}
	}
	return requested
}

// trustedAccount is the author's entry in pull_requests.trusted.
func (e *evaluation) trustedAccount() (policy.Account, bool) {
	return e.rules().PullRequests.TrustedAccount(e.live.Author.Login())
}

func (e *evaluation) unsigned(c ghdata.Commit) bool {
	return !c.SignedByGitHub || !strings.EqualFold(c.Author, e.live.Author.Login())
}

// pushedByTrusted reports whether the push that brought a commit in was the author's, and the author is trusted.
func (e *evaluation) pushedByTrusted(i int) bool {
	account, trusted := e.trustedAccount()
	for _, commit := range e.live.Commits[i:] {
		if pusher, wasHead := e.people().Pushers[commit.SHA]; wasHead {
			return trusted && strings.EqualFold(pusher, account.Login)
		}
	}
	return false
}

func (e *evaluation) foreignCommit(c ghdata.Commit) desk.Finding {
	author, sha := e.live.Author.Login(), text.Short(c.SHA)
	if _, trusted := e.trustedAccount(); trusted {
		return doubt(reason.ForeignCommit, "Commit %s is not signed by GitHub as one by %s, and GitHub does not say that %[2]s pushed it.", sha, author)
	}
	var remedy string
	switch {
	case !strings.EqualFold(c.Author, author):
	case strings.Contains(strings.ToLower(author), "renovate"):
		remedy = " A self-hosted Renovate signs its commits with platformCommit: enabled."
	default:
		remedy = " A bot that does not sign can be listed under pull_requests.trusted."
	}
	return doubt(reason.ForeignCommit, "Commit %s is not a commit by %s with GitHub's signature.%s", sha, author, remedy)
}

// mayReview reports whether the App may give the review that protection requires.
func (e *evaluation) mayReview() bool {
	return !e.bySelf() && e.rules().Merge.Review != policy.ReviewNever
}

// awaitsPeoplesReview reports whether merge.review leaves a review to people that they have not given.
// A review of the App's from before that setting does not count.
func (e *evaluation) awaitsPeoplesReview() bool {
	if e.rules().Merge.Review != policy.ReviewNever {
		return false
	}
	_, dismissed := did[Dismiss](e)
	// GitHub can leave the decision out, and does not refuse an App that may bypass protection.
	tooFew := e.live.ReviewDecision == "" && e.peoplesApprovals() < e.live.Protection.Reviews
	return e.live.ReviewDecision == "REVIEW_REQUIRED" || tooFew || dismissed && e.needsReview() || e.undismissed()
}

func (e *evaluation) peoplesApprovals() (n int) {
	for _, r := range e.live.Reviews {
		if r.State == ghdata.ReviewApproved && r.CanPush && !strings.HasSuffix(r.Author, "[bot]") {
			n++
		}
	}
	return n
}

// undismissed reports whether a review of the App's stands that GitHub would not let it dismiss.
func (e *evaluation) undismissed() bool {
	return slices.ContainsFunc(e.live.Reviews, func(r ghdata.Review) bool {
		return r.ID != 0 && r.ID == e.pull.Undismissed && r.State == ghdata.ReviewApproved
	})
}
