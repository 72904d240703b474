package plans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// job is one run of an issue's task.
type job struct {
	*ruling.Config
	repo   stored.Repo
	under  lookup.Governing
	number int
}

func (j *job) subject() string { return taskOf(j.repo, j.number).Key }

func (j *job) run(ctx context.Context) (store.Again, error) {
	asked, err := state.FindAskedPlan(j.DB.Reader(ctx), j.repo.ID, j.number)
	if err != nil {
		return store.Again{}, err
	}
	if j.under.Broken != "" {
		return store.Again{}, nil
	}
	if !enabled(j.under) {
		err := j.withdraw(ctx, "The policy no longer asks for the approval of plans.")
		if err != nil || asked == nil || !working(j.under) {
			return store.Again{}, err
		}
	}
	i, err := readIssue(ctx, j.Config, j.repo, j.number)
	if err == nil && asked != nil {
		err = j.reviewAsked(ctx, i)
	}
	switch {
	case err != nil:
		return store.Again{}, err
	case i == nil:
		return store.Again{}, errors.Join(j.withdraw(ctx, "The issue is gone."), j.noteBare(ctx, asked, true))
	case i.State != "OPEN" && (asked == nil || i.submitted(j.under)):
		return store.Again{}, j.closed(ctx, i)
	case !i.submitted(j.under):
		if err := j.withdraw(ctx, "The plan's label was taken off."); err != nil {
			return store.Again{}, err
		}
		if asked != nil {
			return j.showAsked(ctx, i, asked)
		}
		return store.Again{}, j.show(ctx, i, "", false)
	}
	c, err := j.decide(ctx, i)
	if err != nil {
		return store.Again{}, err
	}
	result, err := j.record(ctx, c)
	if err != nil {
		return store.Again{}, err
	}
	return j.showUnlessPaused(ctx, i, result, c.Draft.Request.Paused)
}

// showUnlessPaused adds no label during a pause, but one that has stopped being true still comes off.
func (j *job) showUnlessPaused(ctx context.Context, i *issue, result string, paused bool) (store.Again, error) {
	if paused {
		return approval.AfterPause(), j.show(ctx, i, result, false)
	}
	return store.Again{}, j.show(ctx, i, result, true)
}

func (j *job) withdraw(ctx context.Context, why string) error {
	if a, err := state.LatestApproval(j.DB.Reader(ctx), j.subject()); err != nil || a == nil || !a.Live() {
		return err
	}
	return j.DB.Write(ctx, func(tx *store.Tx) error {
		a, err := ruling.Latest(tx, j.subject())
		if err != nil || a == nil || !a.Live() {
			return err
		}
		return approval.Move(tx, a, desk.Superseded, reason.Superseded, why)
	})
}

// closed leaves a finished plan its label, as long as its text is the one that was judged.
func (j *job) closed(ctx context.Context, i *issue) error {
	if err := j.withdraw(ctx, "The issue was closed."); err != nil {
		return err
	}
	last, err := state.LastVerdict(j.DB.Reader(ctx), j.subject())
	if err != nil || last == nil || last.Digest == i.digest() {
		return err
	}
	return j.show(ctx, i, "", false)
}

func (j *job) decide(ctx context.Context, i *issue) (*ruling.Case, error) {
	draft := j.draft(i)
	pause, err := state.PauseOn(j.DB.Reader(ctx), draft.Target)
	if err != nil {
		return nil, err
	}
	draft.Request.Paused = pause != nil
	c := &ruling.Case{Under: j.under, Draft: draft, Scan: i.scan}
	return c, j.decideOn(ctx, c, i)
}

// decideOn decides a case that rests on an issue's text.
func (j *job) decideOn(ctx context.Context, c *ruling.Case, i *issue) error {
	if c.Decide(); c.Lane() != desk.AutoApprove {
		return nil
	}
	// An issue template lets anyone label an issue, and its author can rewrite it at any time.
	if i.author() != "" {
		role, err := j.GitHub.Role(ctx, j.repo, i.author())
		if err != nil || role.AtLeast(j.under.Approvals.Role) {
			return err
		}
	}
	c.Draft.Request.Doubts = []desk.Finding{{Code: reason.UntrustedAuthor,
		Message: fmt.Sprintf("The plan's author does not have the %s role, so a person decides.", j.under.Approvals.Role)}}
	c.Decide()
	return nil
}

func (j *job) draft(i *issue) stored.Approval {
	target, title, p := j.repo.Target(), text.Plain(scan.Redact(i.Title)), j.under.Policy
	target.Number = j.number
	arguments, _ := json.Marshal(struct { // strings always encode
		Title string `json:"title"`
		Body  string `json:"body"`
	}{title, scan.Redact(i.Body)})
	return stored.Approval{
		Key: stored.Key(j.subject(), i.digest()), Subject: j.subject(), Kind: desk.KindPlanFromLabel, Requester: i.author(), Channel: "label",
		Target: target, Digest: i.digest(), Arguments: arguments, Title: title, URL: i.URL,
		Request: desk.Request{
			Kind: desk.KindPlanFromLabel, Requester: i.author(), Author: i.author(), Repo: j.repo.Name, Number: j.number, Title: title,
			Labels: i.inputLabels(p.Plans), Held: i.has(p.PullRequests.HoldLabel),
		},
		Terms: stored.TermsOf(j.under.Approvals, i.author()), Task: taskOf(j.repo, j.number),
	}
}

// record stores the verdict, fires the hooks, and returns the label that the plan has earned.
func (j *job) record(ctx context.Context, c *ruling.Case) (result string, err error) {
	passed, err := ruling.CheckApprovers(ctx, j.Config, j.subject())
	if err != nil {
		return "", err
	}
	err = j.DB.Write(ctx, func(tx *store.Tx) error {
		a, audited, err := c.Record(tx)
		if err != nil {
			return err
		}
		if a != nil && a.State == desk.Approved && a.ID != passed {
			return nil // it was approved a moment ago, which has woken the task again
		}
		if audited && c.Unscanned() {
			if err := c.OweScan(tx); err != nil {
				return err
			}
		}
		result = resultOf(j.under.Policy.Plans, &c.Draft.Request, &c.Draft.Verdict, a)
		switch {
		case c.Stopped():
			return nil
		case a != nil && c.Lane() != desk.Deny:
			return announce(tx, j.under, a)
		}
		return c.AnnouncePlan(tx, a)
	})
	if err != nil {
		return "", err
	}
	c.Count(j.Config)
	c.ScanAfterwards(context.WithoutCancel(ctx), j.Config)
	return result, nil
}

// show takes off the result labels that are not true, and with add puts on the one that is.
func (j *job) show(ctx context.Context, i *issue, result string, add bool) error {
	repo, p := j.GitHub.In(j.repo), j.under.Policy.Plans
	for _, label := range []string{p.ApprovedLabel, p.RejectedLabel} {
		if label == result || !i.has(label) {
			continue
		}
		if err := repo.RemoveLabel(ctx, j.number, label); err != nil {
			return err
		}
	}
	if !add || result == "" || i.has(result) {
		return nil
	}
	return repo.AddLabel(ctx, j.number, result)
}
