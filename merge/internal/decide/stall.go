package decide

import (
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// quietFailures is how many passes may fail before the check says so.
const quietFailures = 2

// ask names a missing input. After a failure nothing more is asked for, and an earlier permission is in doubt.
func (e *evaluation) ask(input Input) *Decision {
	switch _, local := input.(NeedReleases); {
	case e.failure == nil || local:
		return &Decision{Need: input}
	case e.live == nil || !e.live.Open || e.Facts.Intent != nil:
		return &Decision{Wake: Wake{Failure: e.failure.Err}}
	}
	return e.stall(false)
}

// mayStand reports whether a queue entry, a review or a passing check is still right at a step.
func (e *evaluation) mayStand(s step) bool {
	clicked := slices.ContainsFunc(e.Facts.Signals, e.unanswered)
	failed := e.ci.State == checks.Red || slices.ContainsFunc(e.Facts.Failures, func(f *stored.Failure) bool { return f.HeardAt.After(e.Read.At) })
	return s.permitted && !failed && !e.live.Draft && !clicked && (e.record == nil || e.whyVoid() == "")
}

// stall ends a pass that failed. The task is tried again, and a failure that lasts is shown.
func (e *evaluation) stall(keep bool) *Decision {
	why := "A call to GitHub failed; approvebot explain has the details."
	if e.failure.Refusal != nil {
		why = "GitHub says: " + quote(e.failure.Refusal)
	}
	return e.standStill(show(checks.InProgress, reason.Stalled, "Stalled",
		"approvebot cannot go on with commit %s at the moment, and keeps trying. %s", text.Short(e.pull.Head), why), keep)
}

// standStill ends a pass that cannot come to a decision. Unless told to keep them, it takes back
// the queue entry, the review and the passing check that an earlier decision led to.
func (e *evaluation) standStill(s step, keep bool) *Decision {
	pull := &e.pull
	if pull.Head == "" {
		// Its signals stay until a read of it can be used.
		return &Decision{Wake: e.rest().Wake}
	}
	// The sweep must not take this pass for complete.
	pull.Signature, pull.Watched, pull.Managed = "", true, pull.Managed || e.kind != ""
	if !pull.Open || !pull.Managed || e.Facts.Intent != nil {
		return e.rest()
	}
	passing := pull.Report != nil && pull.Report.Conclusion == checks.Success
	lasting := e.failure != nil && e.FailedPasses >= quietFailures
	switch granted := passing || pull.Queued != nil || pull.Review != nil; {
	case granted && !keep:
		if d := e.withdraw(s); d != nil {
			return d
		}
	case lasting:
		if s.permitted = keep; keep && granted {
			s.conclusion = checks.Success
		}
	case e.failure == nil && !keep:
		// A moment's lag is worth a reason, and no write.
		s.conclusion = ""
	default:
		return e.rest()
	}
	e.display(e.keepingTurn(s.underWay()))
	return e.rest()
}
