package deploys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

const (
	approved, rejected = "approved", "rejected"
	// maxComment leaves room for the reason code in GitHub's 1,024 characters.
	maxComment = 950
)

type answer struct {
	github.DeploymentAnswer
	code reason.Code
}

// send gives GitHub the answer. If what became of it is unknown, the intent stays for findOut.
func (j *job) send(ctx context.Context, a answer) error {
	err := j.GitHub.In(j.repo).AnswerDeployment(ratelimit.WithPriority(ctx, ratelimit.Click), j.d.RunID, a.DeploymentAnswer)
	ctx = context.WithoutCancel(ctx)
	switch refusal := github.Refused(err); {
	case err == nil:
		return j.close(ctx, desk.Executed, a.code, fmt.Sprintf("GitHub was told that the deployment is %s.", a.State))
	case refusal != nil:
		code, advice := reason.DeploymentRefused, "The run may have been cancelled, or answered already."
		if refusal.Status == http.StatusForbidden {
			code, advice = reason.MissingAccess, "Give the App write access to deployments, and re-run the job."
		}
		j.Log.Warn("GitHub refused the answer about a deployment", "repo", j.repo.Name, "run", j.d.RunID, "status", refusal.Status, "reason", code)
		what := fmt.Sprintf("GitHub did not take the answer %q: %q. %s", a.State, text.Clip(refusal.Message, 200), advice)
		if j.d.Unconfirmed != "" {
			return j.close(ctx, desk.Uncertain, reason.Uncertain, fmt.Sprintf("%s An earlier answer, %q, was never confirmed and may stand: look at the run.", what, j.d.Unconfirmed))
		}
		return j.close(ctx, desk.Failed, code, what)
	case github.NotDone(err):
		return errors.Join(err, j.takeBack(ctx))
	}
	return err
}

// findOut asks GitHub whether an answer that was never confirmed has arrived.
func (j *job) findOut(ctx context.Context) error {
	waits, err := j.GitHub.In(j.repo).DeploymentWaits(ctx, j.d.RunID, j.d.Environment)
	if err != nil && github.Refused(err) == nil {
		return err
	}
	// The run may wait for another rule, or be out of sight. Answering again is safe: GitHub takes one answer from each rule.
	if err != nil || waits {
		j.d.Unconfirmed = cmp.Or(j.d.Unconfirmed, j.d.Sending)
		return j.takeBack(ctx)
	}
	return j.close(ctx, desk.Executed, reason.Executed, fmt.Sprintf("GitHub did not confirm the answer %q, and no longer holds the deployment.", j.d.Sending))
}

// takeBack withdraws the intent, so that the next attempt passes every check again.
func (j *job) takeBack(ctx context.Context) error {
	j.d.Sending = ""
	return j.write(ctx, func(tx *store.Tx, a *stored.Approval) error {
		if a == nil || a.State != desk.Executing {
			return nil
		}
		return approval.Undo(tx, a, "GitHub has not taken the answer yet.")
	})
}

func (j *job) close(ctx context.Context, outcome desk.State, code reason.Code, what string) error {
	action := "deployment_" + j.d.Sending
	switch outcome {
	case desk.Failed:
		action = "deployment_unanswered"
	case desk.Uncertain:
		action = "deployment_unconfirmed"
	}
	j.d.Sending, j.d.Closed = "", true
	return j.write(ctx, func(tx *store.Tx, a *stored.Approval) error {
		entry := stored.Entry{Action: action, Actor: stored.Self, Subject: j.d.Subject, Detail: stored.Detail{Reason: code, Text: what, Target: j.target()}}
		if a != nil && a.State != desk.Superseded {
			entry.Approval = a.ID
		}
		if err := state.Audit(tx, entry); err != nil {
			return err
		}
		if a == nil || a.State != desk.Executing {
			return dismiss(tx, a)
		}
		return approval.Advance(tx, a.ID, outcome, code, what)
	})
}
