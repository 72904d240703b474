package merge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
)

// fetch adds to the snapshot an input that the decision asked for.
func (p *pass) fetch(ctx context.Context, input decide.Input) (err error) {
	switch need := input.(type) {
	case decide.NeedRead:
		if err = p.read(ctx); err != nil && !errors.Is(err, github.ErrGone) {
			p.recall(ctx)
		}
	case decide.NeedPages:
		err = p.github.ReadRest(ctx, p.Read.Pull)
		p.Read.Whole = err == nil
	case decide.NeedIdentity:
		p.Identity, err = p.readIdentity(ctx)
	case decide.NeedLabeler:
		p.Labeler, err = p.readLabeler(ctx, need.Login)
	case decide.NeedPeople:
		p.People, err = p.readPeople(ctx, need)
	case decide.NeedQueueCommit:
		p.QueueCommit, err = pointer(p.github.QueueCommit(ctx, p.Pull.Number))
	case decide.NeedUnstarted:
		p.Unstarted, err = pointer(p.github.Unstarted(ctx, p.Read.Pull))
	case decide.NeedChange:
		p.Change, err = p.readChange(ctx, need)
	case decide.NeedScan:
		p.Change, err = p.scan(ctx, need.Of)
	case decide.NeedProposal:
		var proposed *stored.PolicyCheck
		if proposed, err = p.checkProposedPolicy(ctx); err == nil {
			p.Change = &stored.Change{Policy: proposed}
		}
	case decide.NeedBase:
		p.Base, err = p.readBase(ctx)
	case decide.NeedLanding:
		p.Landing, err = p.readLanding(ctx)
	case decide.NeedMayPush:
		p.MayPush, err = pointer(p.github.MayPush(ctx, p.Read.Pull.Base))
	case decide.NeedAncestry:
		p.HasBaseTip, err = pointer(p.github.Contains(ctx, p.Read.Pull.Head, p.Read.Pull.BaseTip))
	case decide.NeedBudget:
		return p.reserve(ctx, need)
	case decide.NeedRoles:
		return p.checkRoles(ctx, need.Record)
	default:
		return fmt.Errorf("no way to fetch %T", input)
	}
	return err
}

func pointer[T any](value T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return &value, nil
}

func describeFailure(err error) *decide.Failure {
	if err == nil {
		return nil
	}
	f := &decide.Failure{Err: err, Refusal: github.Refused(err), NotDone: github.NotDone(err), Answered: github.Answered(err)}
	if f.Refusal != nil {
		f.Refusal.Message = scan.Redact(f.Refusal.Message)
	}
	f.Until, _ = github.WaitUntil(err)
	return f
}

// read asks GitHub for the pull request and its policy.
func (p *pass) read(ctx context.Context) error {
	if p.Pull.Status.Reason == reason.MissingAccess {
		// A token keeps the permissions that it was made with.
		p.GitHub.Forget(p.Repo.Installation)
	}
	read := &decide.Read{At: clock.Now(), Before: p.Facts}
	live, err := p.github.ReadPullIn(ctx, p.Pull.Number, p.pageSize())
	// Such a read may only lag the opening. While a permission stands it counts as failed, so that a stop still takes that back.
	if errors.Is(err, github.ErrNoPull) && (!p.Pull.Granted || clock.Since(p.Pull.ReadAt) > stored.LagLimit) {
		p.Read = read
		return nil
	}
	if err != nil {
		return err
	}
	governing, err := p.policyOf(ctx, live)
	if err != nil {
		return err
	}
	redact(&live.Surface)
	read.Pull, read.Policy = live, inForce(governing)
	p.Read = read
	if err = p.loadFacts(p.DB.Reader(ctx)); err != nil {
		p.Read = nil
	}
	return err
}

// pageSize shrinks while reads fail, since a page of many checks can time out. A size that was needed is kept.
func (p *pass) pageSize() int {
	size := github.ChecksPerPage >> min(2*p.FailedPasses, 4)
	if last := p.Pull.Read; last != nil && last.MoreResults && last.PageSize > 0 {
		return min(size, last.PageSize)
	}
	return size
}

// recall stands the last read in for one that has failed, so that a stop or a click need not wait for GitHub's queries.
func (p *pass) recall(ctx context.Context) {
	if under, err := p.Policies.Stored(p.DB.Reader(ctx), p.Repo.Name, &p.Repo); err == nil && p.Pull.Open && p.Pull.Read != nil {
		p.Read = decide.Recall(p.Pull, p.Pull.Read.Surface, inForce(under), p.Pull.ReadAt)
		p.Read.Before = p.Facts
	}
}

// redact removes secrets from the texts that are stored and shown.
func redact(s *ghdata.Surface) {
	s.Title = scan.Redact(s.Title)
	for i, label := range s.Labels {
		s.Labels[i] = scan.Redact(label)
	}
}

func inForce(g lookup.Governing) decide.Policy {
	return decide.Policy{Effective: g.Effective, Enabled: g.Enabled(), Source: g.Source, URL: g.URL, Broken: g.Broken}
}

func (p *pass) readIdentity(ctx context.Context) (*decide.Identity, error) {
	login, err := p.GitHub.Login(ctx)
	if err != nil {
		return nil, err
	}
	submissions, err := state.Submissions(p.DB.Reader(ctx), p.Repo.ID, p.Read.Pull.Branch)
	identity := decide.Identity{Login: login, Submissions: make([]decide.Submission, len(submissions))}
	for i, submission := range submissions {
		identity.Submissions[i].Submission = submission
		if agent, configured := p.Settings.Server.AgentNamed(submission.Agent); configured {
			identity.Submissions[i].Limits = agent.Limits()
		}
	}
	return pointer(identity, err)
}

// readLabeler asks whether someone may queue a pull request. Without a login, it is whoever put the label on.
func (p *pass) readLabeler(ctx context.Context, login string) (_ *stored.Labeler, err error) {
	under := p.Read.Policy
	if login == "" {
		login, err = p.github.Labeler(ctx, p.Pull.Number, under.Policy.PullRequests.QueueLabels.Among(p.Read.Pull.Labels))
	}
	labeler := stored.Labeler{Login: login, Revision: under.Desk.Revision}
	if login != "" && err == nil {
		err = p.Inbox.Authorize(ctx, approval.Actor{Login: login}, p.Repo.Target(), stored.Terms{Role: under.Approvals.Role})
		labeler.Allowed = err == nil
	}
	if _, refused := errors.AsType[*reason.Refusal](err); refused {
		err = nil
	}
	return pointer(labeler, err)
}

func (p *pass) checkRoles(ctx context.Context, record *stored.Approval) error {
	if record == nil {
		labeler, err := p.readLabeler(ctx, "")
		if err == nil {
			p.Labeler, p.Roles = labeler, new(decide.Roles)
		}
		return err
	}
	passed, err := p.Inbox.Recheck(ctx, record)
	if passed {
		p.Roles = &decide.Roles{Record: record.ID}
	} else if err == nil {
		err = p.loadFacts(p.DB.Reader(ctx))
	}
	return err
}

// readBase reads the base's history only when its tip or a webhook gives cause.
func (p *pass) readBase(ctx context.Context) (*decide.Base, error) {
	q, name, merge := p.DB.Reader(ctx), p.Read.Pull.Base, p.Read.Policy.Policy.Merge
	var base decide.Base
	var errs [5]error
	base.Updating, errs[0] = state.FirstInLine(q, p.Repo.ID, name, stored.HasTurn)
	base.Halted, errs[1] = state.Culprit(q, p.Repo.ID, name)
	tip := checks.OutcomeOf(p.Read.Pull.BaseCI)
	suspect := merge.HaltOnRed && (base.Halted != "" || tip == checks.Failed)
	if merge.HaltOnRed && tip == checks.Running && !suspect {
		suspect, errs[2] = state.MergeFailedCI(q, p.Repo.ID, name, p.Now.Add(-24*time.Hour))
	}
	if suspect || merge.MaxUnverified > 0 {
		if base.Ours, errs[3] = state.RecentMerges(q, p.Repo.ID, name, ghdata.BaseWindow); len(base.Ours) > 0 || base.Halted != "" {
			base.History, errs[4] = p.github.BaseCI(ctx, name)
		}
	}
	return pointer(base, errors.Join(errs[:]...))
}

func (p *pass) readLanding(ctx context.Context) (*decide.Landing, error) {
	intent := p.Facts.Intent
	commits, complete, err := p.github.Since(ctx, intent.Base, intent.BaseTip)
	if base := p.Read.Pull.Base; err == nil && base != intent.Base {
		// Nothing pins the base, so after a retarget it may have landed on the new one.
		var more []ghdata.Landed
		more, _, err = p.github.Since(ctx, base, intent.BaseTip)
		commits = append(commits, more...)
	}
	return pointer(decide.Landing{Commits: commits, Complete: complete}, err)
}
