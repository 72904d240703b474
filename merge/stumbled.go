package merge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// quietFailures is how many passes may fail before the check says so.
const quietFailures = 2

// stumbled deals with a pass that failed after its read. An earlier permission that is in
// doubt is taken back, and a failure that lasts is shown. The task is tried again either way.
func (p *pass) stumbled(ctx context.Context, cause error) error {
	if p.live == nil || !p.live.Open || p.intent != nil || p.kind == "" && !p.before.Managed {
		return nil
	}
	standing := p.pull.Queued != nil || p.pull.Review != nil || p.pull.Report != nil && p.pull.Report.Conclusion == checks.Success
	if (p.confirmed || !standing || !p.planned && !errors.Is(cause, errLags) && p.looksUnchanged(ctx)) && p.task.Failures < quietFailures {
		return nil
	}
	why := "A call to GitHub or to its database failed; approvebot explain has the details."
	if refusal := github.Refused(cause); refusal != nil {
		why = "GitHub says: " + quote(refusal)
	}
	s := show(checks.InProgress, reason.Stalled, "Stalled", "approvebot cannot go on with commit %s at the moment, and keeps trying. %s", text.Short(p.pull.Head), why)
	var withdrawn error
	if !p.confirmed {
		withdrawn = p.withdraw(ctx, s)
	} else if s.permitted = true; standing {
		s.conclusion = checks.Success
	}
	// The signals stay for the next pass, and the sweep must not take this one for complete.
	p.kind, p.unfinished, p.pull.Signature = cmp.Or(p.kind, desk.KindQueuedMerge), true, ""
	if err := p.save(ctx, s, nil); err != nil {
		return errors.Join(withdrawn, err)
	}
	return errors.Join(withdrawn, p.show(ctx, s))
}

// looksUnchanged keeps one failed call from throwing a pull request out of the merge queue.
func (p *pass) looksUnchanged(ctx context.Context) bool {
	q := p.DB.Reader(ctx)
	if approval.NotPaused(q, p.target()) != nil || p.readRecords(q) != nil {
		return false
	}
	moved := p.before.Head != p.pull.Head || p.before.Base != p.pull.Base || p.before.Revision != p.pull.Revision
	ended := p.record != nil && p.record.State != desk.Approved && p.record.State != desk.Superseded
	clicked := slices.ContainsFunc(p.signals, func(s *stored.Signal) bool { return s.Button != nil })
	stopped := p.held() || p.live.Draft || len(p.objections()) > 0 || checks.Judge(p.live.Results, nil, p.ciRules()).State == checks.Red
	return !moved && !ended && !clicked && !stopped
}
