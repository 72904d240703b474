package request

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const (
	// pullTool is a submission's name in rules and in denied_tools.
	pullTool = "pr_open"
	// GitHub's limits, in characters, less room for the line that names the agent.
	maxPullTitle, maxPullBody = 256, 65000
	proposeWithin             = 2 * time.Minute
)

var (
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)
	// badBranch matches what git forbids in a name, which includes all that could step out of a path.
	badBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|(^|/)\.|^/|/$`)
)

// submit has the App propose a head. The desk decides on the merge later, as a self-merge.
func (a *api) submit(ctx context.Context, who caller, s protocol.Submission) (protocol.Answer, error) {
	in, err := a.readSubmission(&s)
	if err != nil {
		return protocol.Answer{}, err
	}
	c, err := a.weigh(ctx, who, in)
	if err != nil {
		return protocol.Answer{}, err
	}
	if c.Lane() == desk.Deny {
		return a.record(ctx, in, c)
	}
	repo, err := a.enabledRepo(ctx, c)
	if err != nil {
		return protocol.Answer{}, err
	}
	ctx = ratelimit.WithPriority(ctx, ratelimit.Click)
	open, err := a.inspect(ctx, repo, &s)
	if err != nil {
		return protocol.Answer{}, explain(err)
	}
	answer := protocol.Answer{Next: protocol.Act, Verdict: c.Draft.Verdict}
	// Proposing a change is how a person is asked about it, so the level alone does not hold it. A rule can.
	if code := c.Draft.Verdict.Reason; code != reason.NoRule && code != reason.LevelCeiling {
		if answer, err = a.record(ctx, in, c); err == nil && answer.Next == protocol.ClaimIt {
			who.record = answer.Approval.ID
			answer, err = a.spend(ctx, who, in, c.Draft.Subject, proposeWithin)
		}
		if err != nil || answer.Next != protocol.Act {
			return answer, err
		}
	}
	// From here a caller that hangs up must not leave a pull request that nobody recorded.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), proposeWithin)
	defer cancel()
	pull, err := a.propose(ctx, who, repo, s, open)
	if who.record != "" {
		answer.Approval = nil
		err = errors.Join(err, a.endProposal(ctx, who, err))
	}
	if err != nil {
		return protocol.Answer{}, explain(err)
	}
	answer.Next, answer.Pull, answer.Reason = protocol.Act, pull, reason.PullSubmitted
	answer.Message = reason.PullSubmitted.Line(fmt.Sprintf("%s#%d proposes %s. Its check run says whether and when it merges.", repo.Name, pull.Number, text.Short(pull.Head)))
	return answer, nil
}

func (a *api) readSubmission(s *protocol.Submission) (*asked, error) {
	s.Head, s.Title = strings.ToLower(strings.TrimSpace(s.Head)), strings.TrimSpace(s.Title)
	switch {
	case s.Repo == "" || s.Branch == "" || s.Title == "":
		return nil, invalid(`a pull request needs "repo", "branch", "head" and "title".`)
	case !commitPattern.MatchString(s.Head):
		return nil, invalid(`"head" must be a commit's whole SHA.`)
	case badBranch.MatchString(s.Branch) || badBranch.MatchString(s.Base) || max(len(s.Branch), len(s.Base)) > maxLine:
		return nil, invalid(`"branch" and "base" must be names of branches in the repository itself.`)
	case utf8.RuneCountInString(s.Title) > maxPullTitle || utf8.RuneCountInString(s.Body) > maxPullBody:
		return nil, invalid("a title takes at most %d characters, and a body %d.", maxPullTitle, maxPullBody)
	}
	arguments, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	in, err := a.read(protocol.Request{Tool: pullTool, Repo: s.Repo, Target: s.Branch, Arguments: arguments})
	if err != nil {
		return nil, err
	}
	// The App would publish this text, so a secret is refused at level 6 too.
	in.Title, in.call, in.doubts = s.Title, toolcall.Call{}, a.scan(toolcall.Call{}, arguments, nil).Findings
	return in, nil
}

func (a *api) enabledRepo(ctx context.Context, c *ruling.Case) (github.Repo, error) {
	repo, err := state.RepoByID(a.DB.Reader(ctx), c.Draft.Target.RepoID)
	switch {
	case err != nil:
		return github.Repo{}, err
	case repo == nil || !repo.Active:
		return github.Repo{}, reason.UnknownRepo.Refuse("Nothing was opened: the App is not installed on %s. Check the name, or install it.", c.Draft.Target.Repo)
	case !c.Under.Enabled():
		return github.Repo{}, reason.NotEnabled.Refuse("Nothing was opened: no policy enables approvebot in %s. Commit the file that approvebot policy init writes.", repo.Name)
	}
	return a.GitHub.In(*repo), nil
}

// inspect checks the head against GitHub and returns the App's open pull request for the branch, if there is one.
func (a *api) inspect(ctx context.Context, repo github.Repo, s *protocol.Submission) (*github.Proposal, error) {
	at, err := repo.BranchTip(ctx, s.Branch)
	if err != nil {
		return nil, err
	}
	if at != s.Head {
		return nil, reason.HeadNotPushed.Refuse("Nothing was submitted: on GitHub, %s is %s and not at %s. Push, or fetch what others pushed, and run this again.",
			text.Plain(s.Branch), whereIs(at), text.Short(s.Head))
	}
	open, err := repo.Proposals(ctx, s.Branch, s.Base)
	if err != nil || len(open) == 0 {
		return nil, err
	}
	self, err := a.GitHub.Login(ctx)
	if err != nil {
		return nil, err
	}
	for _, pull := range open {
		if strings.EqualFold(pull.User.Login, self) {
			return pull, nil
		}
	}
	return nil, reason.PullRefused.Refuse("Nothing was submitted: %s already has #%d open from this branch. Use a branch of your own.", open[0].User.Login, open[0].Number)
}

func whereIs(tip string) string {
	if tip == "" {
		return "missing"
	}
	return "at " + text.Short(tip)
}

// propose records the head first, so that the pull request is never seen without its submission.
func (a *api) propose(ctx context.Context, who caller, repo github.Repo, s protocol.Submission, pull *github.Proposal) (*protocol.Pull, error) {
	target := repo.Target()
	target.Head, target.Base = s.Head, s.Base
	audit := func(tx *store.Tx, action, subject, what string) error {
		return state.Audit(tx, stored.Entry{Action: action, Actor: who.name, Subject: subject,
			Detail: stored.Detail{Reason: reason.PullSubmitted, Text: what, Channel: approval.ByAPI, Target: target}})
	}
	by := "agent " + who.name + ", for " + who.person
	if who.limits == nil {
		by = "the owner token"
	}
	err := a.DB.Write(ctx, func(tx *store.Tx) error {
		if err := approval.NotPaused(tx, target); err != nil {
			return err
		}
		if err := state.SaveSubmission(tx, stored.Submission{RepoID: repo.ID, Branch: s.Branch, Head: s.Head, Agent: who.name, Person: who.person}); err != nil {
			return err
		}
		return audit(tx, "head_submitted", "", fmt.Sprintf("The tip of %s was submitted by %s.", text.Plain(s.Branch), by))
	})
	if err != nil {
		return nil, err
	}
	created := pull == nil
	if created {
		body := strings.TrimSpace(s.Body + "\n\nSubmitted by " + text.Markdown(by) + ".")
		if pull, err = repo.Propose(ctx, s.Branch, cmp.Or(s.Base, repo.Policy.Branch), s.Title, body, s.Draft); err != nil {
			return nil, err
		}
	}
	target.Number = pull.Number
	return &protocol.Pull{Number: target.Number, URL: pull.URL, Head: s.Head, Created: created}, a.DB.Write(ctx, func(tx *store.Tx) error {
		if err := audit(tx, "pull_submitted", stored.PullSubject(repo.ID, target.Number), fmt.Sprintf("It proposes %s, submitted by %s.", text.Short(s.Head), by)); err != nil {
			return err
		}
		return tx.Wake(state.Task(repo.PullTask(target.Number), store.Urgent))
	})
}

// endProposal ends the claim on a submission that a rule held. Proposing twice opens
// one pull request, so after a failure the approval can serve another attempt.
func (a *api) endProposal(ctx context.Context, who caller, failure error) error {
	to, why := desk.Executed, "The App proposes the head."
	if failure != nil {
		to, why = desk.Approved, "GitHub did not confirm the pull request."
	}
	return a.DB.Write(ctx, func(tx *store.Tx) error { return approval.Advance(tx, who.record, to, "", why) })
}

// explain turns what GitHub refuses into a refusal for the caller.
func explain(err error) error {
	if until, limited := github.WaitUntil(err); limited {
		return reason.RateLimited.Refuse("Nothing was opened: GitHub's limits leave no room. Run this again after %s.", until.UTC().Format(time.RFC3339))
	}
	if refusal := github.Refused(err); refusal != nil {
		return reason.PullRefused.Refuse("Nothing was opened: GitHub answered %d, %q. Put that right, and run this again.", refusal.Status, line(refusal.Message))
	}
	return err
}
