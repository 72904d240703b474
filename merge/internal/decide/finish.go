package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// quickRetries are taken without giving up the repository's turn. After a merge GitHub
// needs a moment, and if every sibling asked in that moment, reads would grow quadratically.
var quickRetries = []time.Duration{200 * time.Millisecond, 500 * time.Millisecond, time.Second}

// finish ends the pass at a step.
func (e *evaluation) finish(s step) *Decision {
	var retry time.Duration
	switch tries := e.pull.Waits; {
	case !s.brief:
		e.pull.Retries = stored.Retries{}
	case tries < len(quickRetries):
		e.pull.Waits, retry, s.minor = tries+1, quickRetries[tries], true
	default:
		e.pull.Waits, s.wakeAt = tries+1, e.Now.Add(time.Second<<min(tries-len(quickRetries), 6))
	}
	if o, _ := did[Dequeue](e); o.Failure != nil && o.Failure.Refusal != nil {
		// GitHub also refuses when the entry has gone already.
		s.Text += " GitHub refused to take it out of the merge queue. If it is still there, do that by hand, and check that the App has the permission merge_queues: write."
	}
	e.display(s)
	if e.wakeBy(s.wakeAt); e.pull.Open && e.Read != nil && !e.Read.Recalled && e.hasNewSignals() {
		e.wakeBy(e.Now)
	}
	d := e.rest()
	d.Wake.Retry = retry
	return d
}

// display makes a step the pull request's reason and check run.
func (e *evaluation) display(s step) {
	pull := &e.pull
	pull.Status, pull.Permitted, pull.Line = s.Status, s.permitted, s.line
	// A check does not move the update time, and one that fails late must end a standing permission.
	pull.Watched = pull.Watched || s.permitted
	unchanged := s.minor && s.conclusion == checks.InProgress && pull.Report != nil && pull.Report.Conclusion == s.conclusion
	if s.conclusion != "" && !unchanged {
		pull.Report = new(e.report(s))
	}
	if pull.Open && e.ci.State != "" && !e.Read.Recalled {
		e.watchCI()
	}
	if pull.Group == "" || !pull.Open || pull.Report == nil {
		return
	}
	// Required checks must pass on the merge queue's own commit too.
	group := checks.Report{Conclusion: checks.Success, Title: "Permitted", Summary: "The pull request may merge.", DetailsURL: pull.Report.DetailsURL}
	if _, dequeued := did[Dequeue](e); dequeued || pull.Report.Conclusion != checks.Success {
		group.Conclusion, group.Title, group.Summary = checks.Failure, s.title, pull.Report.Summary
	}
	e.checks = append(e.checks, Check{pull.Group, group})
}

// summarize keeps what intake and the sweep need to know of an evaluation.
func (e *evaluation) summarize() {
	pull := &e.pull
	if e.record != nil {
		pull.ApprovalID = e.record.ID
	}
	if pull.NoticeFor != e.occasion() {
		pull.Notice = ""
	}
	pull.Managed, pull.CI, pull.Labelling = e.kind != "", e.ci.State, e.labelling()
	if pull.Failed, pull.Running = nil, e.ci.Names; e.ci.State == checks.Red {
		pull.Failed, pull.Running = e.ci.Names, nil
	}
	if pull.BaseCommit = ""; e.verdict.Lane == desk.OperatorApprove || e.approved() {
		pull.BaseCommit = e.target().BaseCommit
	}
	pull.Rank, pull.Involved = e.rank(), e.involved()
	pull.Protection, pull.Gated = e.live.Protection.Digest(), e.gated()
	pull.IgnoresChecks, pull.SettlesAt = len(e.rules().Merge.IgnoreChecks) > 0, e.settlesAt()
	pull.ReadsReviewRequests = e.judged() && e.policy.Desk.Reads("review_requests")
	pull.Watched = e.ci.State != "" && e.ci.State != checks.Green
	pull.UpdatedAt, pull.ReadAt = Certain(e.live.UpdatedAt, e.Read.At), e.Read.At
	pull.Signature, pull.Read = Signature(e.live.Surface, e.Server.AppID), trim(*e.live)
}

func (e *evaluation) rank() stored.Rank {
	switch {
	case !e.approved():
		return stored.RankAutomatic
	case slices.ContainsFunc(e.record.Votes, func(v stored.Vote) bool { return v.Bulk }):
		return stored.RankButton
	}
	return stored.RankPerson
}

func (e *evaluation) labelling() stored.Labelling {
	asked := e.rules().PullRequests
	return stored.Labelling{
		Labels: e.request.Labels, QueueLabels: asked.QueueLabels, HoldLabel: asked.HoldLabel,
		RulesReadLabels: e.policy.Desk.Reads("labels"),
	}
}

func (e *evaluation) detailsURL() string {
	record := e.current()
	if record == nil {
		record = e.hold
	}
	switch {
	case e.Server.PublicURL == "":
		return ""
	case record != nil:
		return e.Server.PublicURL + "/approvals/" + record.ID
	}
	return fmt.Sprintf("%s/pulls/%s/%d", e.Server.PublicURL, e.Repo.Name, e.pull.Number)
}
