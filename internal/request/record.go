package request

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const (
	longestPoll = time.Minute

	usualReport, latestReport = time.Hour, 24 * time.Hour
)

// own finds the caller's record. Anybody else's does not exist, as far as the caller can tell.
func (a *api) own(ctx context.Context, who caller) (*stored.Approval, error) {
	record, err := state.ApprovalByID(a.DB.Reader(ctx), who.record)
	if err == nil && (record == nil || record.Requester != who.name || !strings.HasPrefix(record.Subject, subjectPrefix)) {
		return nil, reason.UnknownApproval.Refuse("Nothing was done: %s has no request with this id. Ask again to find its record.", who.name)
	}
	return record, err
}

// watch answers as soon as the record is no longer pending, the wait is over or the server stops.
func (a *api) watch(w http.ResponseWriter, r *http.Request, who caller) (protocol.Answer, error) {
	typed := cmp.Or(r.URL.Query().Get("wait"), "0")
	wait, err := time.ParseDuration(typed)
	if err != nil {
		wait, err = time.ParseDuration(typed + "s")
	}
	if err != nil || wait < 0 {
		return protocol.Answer{}, invalid(`"wait" must be a length of time, such as 30s.`)
	}
	// The server's usual limit on an answer may be shorter than a wait. A writer with no limit refuses, which is as good.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * longestPoll))
	waiting, stop := context.WithTimeout(r.Context(), min(wait, longestPoll))
	defer stop()
	// Every change to a record is audited. To watch first and read second leaves no gap.
	changed, unwatch := a.DB.WatchAudit(who.record)
	defer unwatch()
	for {
		record, err := a.own(context.WithoutCancel(waiting), who)
		if err != nil {
			return protocol.Answer{}, err
		}
		if record.State != desk.Pending {
			return describe(record), nil
		}
		select {
		case <-waiting.Done():
			return describe(record), nil
		case <-changed:
		}
	}
}

func (a *api) claim(ctx context.Context, who caller, claim protocol.Claim) (protocol.Answer, error) {
	record, err := a.own(ctx, who)
	if err != nil {
		return protocol.Answer{}, err
	}
	within, err := duration("report_within", claim.ReportWithin)
	if err != nil {
		return protocol.Answer{}, err
	}
	if within > latestReport {
		return protocol.Answer{}, invalid(`"report_within" must be at most %s.`, latestReport)
	}
	in, err := a.read(claim.Request)
	if err != nil {
		return protocol.Answer{}, err
	}
	same, err := a.isRequestOf(a.DB.Reader(ctx), who, in, record)
	if err != nil {
		return protocol.Answer{}, err
	}
	if !same {
		return protocol.Answer{}, reason.DigestMismatch.Refuse("Nothing was claimed: this is not the request in record %s. Send that one unchanged, or ask for this one.", record.ID)
	}
	return a.spend(ctx, who, in, record.Subject, cmp.Or(within, usualReport))
}

// spend begins one use of the caller's record, if the request would be put to a person on the same terms today.
func (a *api) spend(ctx context.Context, who caller, in *asked, subject string, within time.Duration) (protocol.Answer, error) {
	passed, err := ruling.CheckApprovers(ratelimit.WithPriority(ctx, ratelimit.Click), a.Config, subject)
	if err != nil {
		return protocol.Answer{}, err
	}
	c, err := a.weigh(ctx, who, in)
	if err != nil {
		return protocol.Answer{}, err
	}
	if c.Stopped() || c.Under.Broken != "" {
		return protocol.Answer{}, c.Draft.Verdict.Reason.Refuse("Nothing was claimed. %s", c.Draft.Verdict.Rationale)
	}
	var record *stored.Approval
	begun := false
	err = a.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if record, err = approval.Current(tx, who.record); err != nil {
			return err
		}
		if err := c.Void(tx, record); err != nil {
			return err
		}
		if err := wakeIssue(tx, record); err != nil {
			return err
		}
		if begun = record.State == desk.Approved && record.ID == passed; !begun {
			return nil
		}
		return approval.Begin(tx, record, clock.Now().UTC().Add(within))
	})
	switch {
	case err != nil:
		return protocol.Answer{}, err
	case begun:
		return about(record, protocol.Act, reason.Approved, "Use %d of %d of record %s is claimed. Act, and report within %s.", record.Used, record.Uses, record.ID, within), nil
	case record.Live():
		return protocol.Answer{}, reason.StillPending.Refuse("Nothing was claimed: record %s was not approved when the claim came. Wait for it, and claim again.", record.ID)
	}
	_, code, why := standing(record)
	return protocol.Answer{}, code.Refuse("%s", why)
}

// wakeIssue has the label of a plan's issue follow what a claim or a report does to the record.
func wakeIssue(tx *store.Tx, record *stored.Approval) error {
	if record.Target.Number == 0 {
		return nil
	}
	return tx.Wake(state.Task(record.Task, store.Normal))
}

// report ends a claim. One that comes late still counts, unless a person has settled the record.
func (a *api) report(ctx context.Context, who caller, report protocol.Report) (protocol.Answer, error) {
	record, err := a.own(ctx, who)
	if err != nil {
		return protocol.Answer{}, err
	}
	code, known := map[string]reason.Code{protocol.Done: reason.Executed, protocol.Failed: reason.ActionFailed}[report.Outcome]
	if !known || len(report.Note) > maxNote {
		return protocol.Answer{}, invalid(`"outcome" must be "done" or "failed", and "note" at most %d bytes.`, maxNote)
	}
	use := cmp.Or(report.Use, 1)
	what := fmt.Sprintf("%s reported use %d as %s.", who.name, use, report.Outcome)
	said := strings.TrimSpace(what + " " + note(report.Note))
	err = a.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if record, err = approval.Current(tx, record.ID); err != nil {
			return err
		}
		if err := wakeIssue(tx, record); err != nil {
			return err
		}
		open := (record.State == desk.Executing || record.State == desk.Uncertain) && record.Used == use
		switch {
		case open && report.Outcome == protocol.Done:
			return approval.Finish(tx, record, said)
		case open:
			return approval.Move(tx, record, desk.Failed, code, said)
		case record.Note != nil && record.Note.By == stored.Self && strings.HasPrefix(record.Note.Text, what):
			return nil // the same report again, after a lost answer
		}
		return reason.WrongState.Refuse("Nothing was recorded: use %d is not open, and %s. Report the use that the claim named, once.", use, approval.Outcome(record))
	})
	if err != nil {
		return protocol.Answer{}, err
	}
	next, _, _ := standing(record)
	return about(record, next, code, "Use %d of record %s is recorded as %s.", use, record.ID, report.Outcome), nil
}
