// Package ruling owns the steps that tool calls, plans and deployments share:
// put a request to the desk, audit the verdict, and keep its record in line.
package ruling

import (
	"context"
	"log/slog"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Config is what the requests of every kind need.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	GitHub   *github.Client
	Inbox    *approval.Inbox
	Policies *lookup.Finder
	Log      *slog.Logger
	// OnVerdict counts a verdict for the metrics.
	OnVerdict func(desk.Lane)
}

// Case is a request on its way through the desk.
type Case struct {
	Under lookup.Governing
	// Draft is the record that it gets if it needs a person. Decide sets its Verdict.
	Draft stored.Approval
	// Scan is called only for a request that is not approved or denied without it.
	Scan func() desk.Scan
	// Repeatable requests are audited each time, since each permits another action.
	Repeatable bool
	// Spent reports that a record which has ended no longer answers for the request. It may be nil.
	Spent func(*stored.Approval) bool
	// Admit may refuse to open a record. It may be nil.
	Admit func(*store.Tx) error

	audited bool
	// owed is the key of the task that reports ScanAfterwards if it never ends.
	owed string
}

// Decide resolves the request.
func (c *Case) Decide() {
	r := &c.Draft.Request
	if c.Under.Broken != "" {
		r.Doubts = append(slices.Clone(r.Doubts), desk.Finding{Code: reason.PolicyInvalid, Deny: true,
			Message: "Nothing is permitted while " + c.Under.Source + " cannot be used: " + c.Under.Broken + ". Fix it on the default branch."})
	}
	verdict := c.Under.Desk.Resolve(*r)
	if verdict.Lane == desk.SecurityScan || verdict.Lane == desk.OperatorApprove {
		r.Scan = c.scan()
		verdict = c.Under.Desk.Resolve(*r)
	}
	c.Draft.Verdict = verdict
	c.Draft.Terms = c.Draft.Terms.WithApprovers(c.Under.For(verdict).Approvals)
}

func (c *Case) scan() (result *desk.Scan) {
	defer func() {
		if recover() != nil {
			result = &desk.Scan{Findings: []desk.Finding{{Code: reason.ScannerFailed, Message: "The scanner broke before it finished."}}}
		}
	}()
	return new(c.Scan())
}

// Lane is the verdict's lane.
func (c *Case) Lane() desk.Lane { return c.Draft.Verdict.Lane }

// Stopped reports that the kill switch or the hold label denies the request, for now.
func (c *Case) Stopped() bool { return c.Draft.Request.Paused || c.Draft.Request.Held }

// Void supersedes a live record that no longer stands for the request as it was just decided.
func (c *Case) Void(tx *store.Tx, a *stored.Approval) error {
	if why := a.WhyVoid(c.Draft, c.Under.Broken != ""); why != "" {
		return approval.Move(tx, a, desk.Superseded, reason.Superseded, why)
	}
	return nil
}

// Latest reads a subject's newest record, applying a deadline that has passed. It is nil when there is none.
func Latest(tx *store.Tx, subject string) (*stored.Approval, error) {
	a, err := state.LatestApproval(tx, subject)
	if err != nil || a == nil {
		return nil, err
	}
	return approval.Current(tx, a.ID)
}

// Record audits the verdict and returns the record that answers for the request, opening
// one if a person must decide. Only a denial outranks that record. fresh says that the verdict was audited.
func (c *Case) Record(tx *store.Tx) (a *stored.Approval, fresh bool, err error) {
	if a, err = c.standing(tx); err != nil {
		return nil, false, err
	}
	opens := a == nil && c.Lane() == desk.OperatorApprove
	if fresh = opens || c.Repeatable && (a == nil || c.Lane() == desk.Deny); !fresh {
		last, err := state.LastVerdict(tx, c.Draft.Subject)
		if err != nil {
			return nil, false, err
		}
		fresh = !c.repeats(last)
	}
	if c.audited = fresh; fresh {
		if err := c.audit(tx); err != nil {
			return nil, false, err
		}
	}
	if !opens {
		return a, fresh, nil
	}
	if c.Admit != nil {
		if err := c.Admit(tx); err != nil {
			return nil, false, err
		}
	}
	if a, err = approval.Open(tx, c.Draft); err != nil {
		return nil, false, err
	}
	return a, true, hooks.Raised(tx, c.Under.Effective, a)
}

// Count adds the verdict to the metrics if Record audited it. Call it once that is committed.
func (c *Case) Count(s *Config) {
	if c.audited {
		s.OnVerdict(c.Lane())
	}
}

func (c *Case) standing(tx *store.Tx) (*stored.Approval, error) {
	a, err := Latest(tx, c.Draft.Subject)
	if err != nil || a == nil {
		return nil, err
	}
	if err := c.Void(tx, a); err != nil {
		return nil, err
	}
	if a.State == desk.Superseded || a.Digest != c.Draft.Digest || c.Spent != nil && c.Spent(a) {
		return nil, nil
	}
	return a, nil
}

func (c *Case) repeats(last *stored.Detail) bool {
	v := c.Draft.Verdict
	return last != nil && last.Digest == c.Draft.Digest && last.Verdict.Revision == v.Revision && last.Verdict.Lane == v.Lane &&
		last.Reason == v.Reason && slices.Equal(last.Request.Labels, c.Draft.Request.Labels)
}

func (c *Case) audit(tx *store.Tx) error {
	d := &c.Draft
	err := state.Audit(tx, stored.Entry{Action: stored.ActionVerdict, Actor: d.Requester, Subject: d.Subject, Detail: stored.Detail{
		Reason: d.Verdict.Reason, Text: d.Verdict.Rationale, Channel: d.Channel, Target: d.Target, Digest: d.Digest, Request: &d.Request, Verdict: &d.Verdict,
	}})
	if err != nil || d.Request.Scan == nil {
		return err
	}
	findings := c.objections(d.Request.Scan.Findings)
	if len(findings) == 0 {
		return nil
	}
	return hooks.Fire(tx, c.Under.Effective, c.Event(policy.OnScanFinding, findings[0].Code, findings[0].Message))
}

// objections leaves out the findings that a rule or a maintenance window has allowed.
func (c *Case) objections(findings []desk.Finding) []desk.Finding {
	v := &c.Draft.Verdict
	return slices.DeleteFunc(slices.Clone(findings), func(f desk.Finding) bool {
		return v.Reason == reason.WindowCovers || slices.Contains(v.AllowedEffects, f.Effect)
	})
}

// Event describes something that happened to a request that may have no record.
func (c *Case) Event(on string, code reason.Code, text string) hooks.Event {
	d := &c.Draft
	return hooks.Event{On: on, Subject: d.Subject, Occasion: d.Digest, Target: d.Target, Title: d.Title, URL: d.URL, Reason: code, Text: text, Involved: d.Terms.Excluded}
}

// AnnouncePlan fires the hooks of a plan that the desk approved or denied by itself.
func (c *Case) AnnouncePlan(tx *store.Tx, standing *stored.Approval) error {
	v := c.Draft.Verdict
	switch {
	case v.Lane == desk.AutoApprove && standing == nil:
		return hooks.Fire(tx, c.Under.Effective, c.Event(policy.OnPlanApproved, v.Reason, v.Rationale))
	case v.Lane == desk.Deny && !c.Stopped():
		return hooks.Fire(tx, c.Under.Effective, c.Event(policy.OnPlanRejected, v.Reason, v.Rationale))
	}
	return nil
}

// CheckApprovers asks GitHub about the approvers of a subject's approved record, and revokes it if
// one has lost the role. It returns the id of a record that passed, which alone may be acted on.
func CheckApprovers(ctx context.Context, s *Config, subject string) (passed string, err error) {
	a, err := state.LatestApproval(s.DB.Reader(ctx), subject)
	if err != nil || a == nil || a.State != desk.Approved {
		return "", err
	}
	if ok, err := s.Inbox.Recheck(ctx, a); !ok {
		return "", err
	}
	return a.ID, nil
}
