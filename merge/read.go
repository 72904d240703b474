package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// repoOf finds the repository in a task's key. It is nil if that is unknown.
func (e *engine) repoOf(ctx context.Context, task store.Task) (repo *stored.Repo, name string, err error) {
	id, name, err := stored.ParseRepoTask(task.Key)
	if err != nil {
		return nil, "", err
	}
	repo, err = state.RepoByID(e.DB.Reader(ctx), id)
	return repo, name, err
}

// load reads what is remembered. Clicks and reviews are loaded before GitHub is read, so the read is newer than they are.
func (e *engine) load(ctx context.Context, task store.Task) (*pass, error) {
	repo, name, err := e.repoOf(ctx, task)
	if err != nil || repo == nil {
		return nil, err
	}
	number, err := strconv.Atoi(name)
	if err != nil {
		return nil, err
	}
	p := &pass{
		engine: e, view: view{now: time.Now(), appID: e.Settings.AppID, repo: *repo}, github: e.GitHub.In(*repo), task: task,
		log: e.Log.With("pull_request", fmt.Sprintf("%s#%d", repo.Name, number), "delivery", task.Delivery),
	}
	q := e.DB.Reader(ctx)
	var errs [4]error
	p.pull, errs[0] = state.FindPull(q, repo.ID, number)
	p.signals, errs[1] = state.Signals(q, repo.ID, number)
	p.reviews, errs[2] = state.Reviews(q, repo.ID, number)
	p.intent, errs[3] = state.MergeOf(q, repo.ID, number)
	if p.pull == nil {
		p.pull = &stored.Pull{PullSummary: stored.PullSummary{RepoID: repo.ID, Number: number}}
	}
	p.before = p.pull.PullSummary
	return p, errors.Join(errs[:]...)
}

// read asks GitHub for the pull request and its policy.
func (p *pass) read(ctx context.Context) (err error) {
	if p.before.Status.Reason == reason.MissingAccess {
		// A token keeps the permissions that it was made with.
		p.GitHub.Forget(p.repo.Installation)
	}
	p.readAt = time.Now()
	if p.live, err = p.github.ReadPull(ctx, p.pull.Number); err != nil {
		return err
	}
	p.now = time.Now()
	p.governing = p.Policies.Of(p.repo.Name, p.live.Policy, p.live.Shared)
	if err := p.checkClaims(ctx); err != nil {
		return err
	}
	p.catchUp()
	if err := p.keepPolicy(ctx, &p.repo, p.live.Policy, p.pull.Number); err != nil || p.live.Policy.Path != "" {
		return err
	}
	return p.keepSharedPolicy(ctx, p.repo, p.live.Shared, p.pull.Number)
}

// catchUp moves what is remembered to the live head, dropping what belonged to the old one.
func (p *pass) catchUp() {
	pull, live := p.pull, p.live
	moved, rebound := pull.Head != live.Head, pull.Base != live.Base || pull.Revision != p.governing.Revision()
	if moved {
		if pull.Managed && pull.Report != nil && pull.Report.Conclusion == checks.Success {
			p.passedHead = pull.Head
		}
		pull.HeadSeenAt, pull.ReboundAt, pull.Report = p.readAt, time.Time{}, nil
	} else if rebound {
		pull.ReboundAt = p.now
	}
	if moved || pull.Base != live.Base {
		pull.Change, pull.Verdict, pull.Parked, pull.Refusals, pull.Lost = nil, nil, nil, 0, 0
	}
	pull.Open, pull.Head, pull.Base, pull.Revision = live.Open, live.Head, live.Base, p.governing.Revision()
	pull.Title, pull.URL, pull.Author = scan.Redact(live.Title), live.URL, live.Author.Login()
	if queued := pull.Queued; queued != nil && live.InQueue {
		queued.Confirmed = true
	}
	for _, signal := range p.signals {
		if signal.Retry {
			pull.Parked, pull.Refusals = nil, 0
		}
	}
}

// study reads all else that the verdict needs, and reaches it.
func (p *pass) study(ctx context.Context) (err error) {
	if err := p.classify(ctx); err != nil {
		return err
	}
	if err := p.findGroup(ctx); err != nil {
		return err
	}
	p.pull.Signature = p.signature(p.live.Surface, p.kind != "", p.gated(), p.rules())
	if p.kind == "" || p.governing.Broken != "" {
		return p.studyPolicyEdit(ctx)
	}
	if err := p.github.ReadRest(ctx, p.live); err != nil {
		return err
	}
	q := p.DB.Reader(ctx)
	if err := p.judgeCI(ctx); err != nil {
		return err
	}
	if p.pause, err = state.PauseOn(q, p.target()); err != nil {
		return err
	}
	if err := p.readRecords(q); err != nil {
		return err
	}
	if err := p.readChange(ctx); err != nil {
		return err
	}
	p.assess()
	// An auto-approval never calls the scanner. All else is scanned, so that a person sees the findings.
	if p.verdict.Lane != desk.AutoApprove && p.verdict.Lane != desk.Deny && p.pull.Change.Scan == nil {
		change, err := p.readDiff(ctx)
		if err != nil {
			return err
		}
		p.pull.Change.Scan = new(scan.Pull(scan.Input{Diff: change, Bump: p.pull.Change.Bump, ProtectedPaths: p.rules().Scan.ProtectedPaths}))
		p.assess()
	}
	if p.diff != nil && p.pull.Change.Scan == nil {
		p.diffs.keep(p.pull.Change.Key, *p.diff)
	}
	return nil
}

// judgeCI adds to the head's results the failures that those do not show.
func (p *pass) judgeCI(ctx context.Context) error {
	q, results := p.DB.Reader(ctx), p.live.Results
	failures, lapses, err := p.commit().Failures(q, p.now)
	if err != nil {
		return err
	}
	hidden, err := p.commit().HasEmptyFailure(q)
	if hidden {
		var unstarted []checks.Result
		unstarted, err = p.github.Unstarted(ctx, p.live)
		results = slices.Concat(results, unstarted)
	}
	results, until := withHeardFailures(results, failures, p.now)
	var seen []checks.Result
	for _, failure := range failures {
		seen = append(seen, failure.Result)
	}
	p.ci, p.failureLapses = checks.Judge(results, seen, p.ciRules()), earliest(lapses, until)
	return err
}

// findGroup learns the merge queue's commit from its webhook, and asks GitHub when that is missing or there are several.
func (p *pass) findGroup(ctx context.Context) (err error) {
	named := slices.DeleteFunc(slices.Clone(p.signals), func(s *stored.Signal) bool { return s.Group == "" })
	switch {
	case len(named) == 1:
		p.pull.Group = named[0].Group
	case !p.live.InQueue:
		p.pull.Group = ""
	case p.gated():
		var group string
		if group, err = p.github.QueueCommit(ctx, p.pull.Number); group != "" {
			p.pull.Group = group
		}
	}
	return err
}

func (p *pass) commit() state.Commit { return state.Commit{RepoID: p.repo.ID, SHA: p.pull.Head} }

// readRecords finds the newest record for the merge, and a hook's item that holds it.
func (v *view) readRecords(q store.Querier) error {
	all, err := state.ApprovalsOf(q, v.repo.ID, v.pull.Number)
	v.record, v.previous, v.hold, v.lapsed = nil, nil, nil, nil
	items := map[string]*stored.Approval{}
	for _, record := range all {
		if record.Subject == v.subject() {
			v.record, v.previous = record, v.record
		} else if record.Kind == approval.KindHook {
			items[record.Subject] = record
		}
	}
	for _, item := range all {
		switch {
		case items[item.Subject] != item || item.State == desk.Executed:
		case item.State == desk.Superseded:
			v.lapsed = append(v.lapsed, item)
		default:
			v.hold = item
		}
	}
	return err
}

// classify works out the kind of request. The author decides that, never an event's sender.
func (p *pass) classify(ctx context.Context) (err error) {
	if !p.governing.Enabled() {
		return nil
	}
	unlistedBot := p.live.Author.IsBot() && !p.byListedBot()
	if unlistedBot || len(p.pull.UpdatedFrom) > 0 || p.pull.Review != nil {
		if p.self, err = p.GitHub.Login(ctx); err != nil {
			return err
		}
	}
	if asked := p.rules().PullRequests; !p.labelled(asked.QueueLabel) || p.bySelf() || p.byListedBot() || asked.Manage == policy.ManageAll {
		// Nothing rests on the label.
		p.pull.Labeler = nil
	}
	switch {
	case p.bySelf():
		p.kind = desk.KindSelfMerge
		return p.readSubmissions(ctx)
	case p.byListedBot():
		p.kind = desk.KindSelfMerge
	case p.rules().PullRequests.Manage == policy.ManageAll:
		p.kind = desk.KindQueuedMerge
	case p.governing.Broken != "":
		// Who is managed cannot be told, so it goes by what was, and by the default label.
		if p.before.Managed || p.labelled(p.rules().PullRequests.QueueLabel) {
			p.kind = desk.KindQueuedMerge
		}
	case p.labelled(p.rules().PullRequests.QueueLabel):
		if err := p.checkLabeler(ctx); err != nil {
			return err
		}
		if p.pull.Labeler.Allowed {
			p.kind = desk.KindQueuedMerge
		}
	}
	if p.kind != "" || !p.before.Managed {
		return nil
	}
	// Taking the label off must not turn a rejection into a passing check.
	if err = p.readRecords(p.DB.Reader(ctx)); p.record != nil && p.record.State == desk.Rejected {
		p.kind = p.record.Kind
	}
	return err
}

func (p *pass) readSubmissions(ctx context.Context) (err error) {
	if p.submissions, err = state.Submissions(p.DB.Reader(ctx), p.repo.ID, p.live.Branch); err != nil {
		return err
	}
	head := p.ownHead()
	for _, submission := range p.submissions {
		if agent, configured := p.Settings.Server.AgentNamed(submission.Agent); configured && submission.Head == head {
			p.agent = agent.Limits()
		}
	}
	return nil
}

func refusalIn(err error) *reason.Refusal {
	var refusal *reason.Refusal
	errors.As(err, &refusal)
	return refusal
}

func editsPolicy(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return slices.ContainsFunc(policy.Paths, func(own string) bool { return strings.EqualFold(own, path) })
	})
}
