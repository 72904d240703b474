package deploys

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state/clock"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const (
	// lookAgain paces a wait that costs no call to GitHub.
	lookAgain = 2 * time.Second
	// policyPatience is how long a new repository's policy may take to be read.
	policyPatience = 10 * time.Minute
)

// job is one run of a deployment's task.
type job struct {
	*ruling.Config
	repo stored.Repo
	d    *state.Deployment
}

// Handler runs stored.TaskDeploy.
func Handler(s *ruling.Config) store.Handler {
	return func(ctx context.Context, task store.Task) (store.Again, error) {
		repoID, _, err := stored.ParseRepoTask(task.Key)
		if err != nil {
			return store.Again{}, err
		}
		q := s.DB.Reader(ctx)
		repo, err := state.RepoByID(q, repoID)
		if err != nil || repo == nil || !repo.Active {
			return store.Again{}, err
		}
		d, err := state.FindDeployment(q, task.Key)
		if err != nil || d == nil {
			return store.Again{}, err
		}
		return (&job{s, *repo, d}).run(ctx)
	}
}

func later(why string) store.Again { return store.Again{At: clock.Now().Add(lookAgain), Why: why} }

func (j *job) run(ctx context.Context) (store.Again, error) {
	if j.d.Closed {
		return store.Again{}, j.write(ctx, dismiss)
	}
	if j.d.Sending != "" {
		if err := j.findOut(ctx); err != nil || j.d.Closed {
			return store.Again{}, err
		}
	}
	if j.repo.Policy == nil && clock.Since(j.d.ReceivedAt) < policyPatience {
		return later("the repository's policy has not been read yet"), nil
	}
	c, err := j.decide(j.DB.Reader(ctx))
	if err != nil {
		return store.Again{}, err
	}
	passed := ""
	if !c.Stopped() {
		if passed, err = ruling.CheckApprovers(ctx, j.Config, j.d.Subject); err != nil {
			return store.Again{}, err
		}
	}
	var intent *answer
	if err := j.write(ctx, func(tx *store.Tx, latest *stored.Approval) (err error) {
		intent, err = j.intend(tx, c, latest, passed)
		return err
	}); err != nil {
		return store.Again{}, err
	}
	c.Count(j.Config)
	switch {
	case c.Stopped():
		return approval.AfterPause(), nil
	case intent == nil:
		return store.Again{}, nil
	}
	return store.Again{}, j.send(ctx, *intent)
}

// write changes the deployment and its newest record, unless another attempt has taken its place and woken the task.
func (j *job) write(ctx context.Context, change func(tx *store.Tx, latest *stored.Approval) error) error {
	return j.DB.Write(ctx, func(tx *store.Tx) error {
		saved, err := state.FindDeployment(tx, j.d.Subject)
		if err != nil || saved == nil || saved.ID != j.d.ID {
			return err
		}
		latest, err := ruling.Latest(tx, j.d.Subject)
		if err != nil {
			return err
		}
		if err := change(tx, latest); err != nil {
			return err
		}
		return state.SaveDeployment(tx, j.d)
	})
}

// dismiss ends a record that was reopened after GitHub had its answer.
func dismiss(tx *store.Tx, a *stored.Approval) error {
	if a == nil || !a.Live() {
		return nil
	}
	return approval.Move(tx, a, desk.Superseded, reason.Superseded, "GitHub no longer waits for this deployment. Re-run the job to ask again.")
}

func (j *job) target() stored.Target {
	target := j.repo.Target()
	target.Environment, target.Head, target.RunID = text.Plain(j.d.Environment), j.d.Commit, j.d.RunID
	return target
}

func (j *job) decide(q store.Querier) (*ruling.Case, error) {
	under, err := j.Policies.Stored(q, j.repo.Name, &j.repo)
	if err != nil {
		return nil, err
	}
	pause, err := state.PauseOn(q, j.target())
	if err != nil {
		return nil, err
	}
	c := &ruling.Case{Under: under, Draft: j.draft(under), Scan: func() desk.Scan { return desk.Scan{Findings: j.d.Findings} }}
	c.Draft.Request.Paused = pause != nil
	if !under.Enabled() {
		c.Draft.Request.Doubts = []desk.Finding{{Code: reason.NotEnabled, Deny: true,
			Message: "No policy enables approvebot in this repository. Add .github/approvebot.yml, or take the App out of the environment's protection rules."}}
	}
	c.Decide()
	return c, nil
}

func (j *job) draft(under lookup.Governing) stored.Approval {
	d, target := j.d, j.target()
	arguments, _ := json.Marshal(struct { // strings and numbers always encode
		Environment string `json:"environment"`
		Commit      string `json:"commit"`
		Ref         string `json:"ref"`
		Run         int64  `json:"run"`
	}{d.Environment, d.Commit, d.Ref, d.RunID})
	title := text.Plain(fmt.Sprintf("Deploy %s (%s) to %s", d.Ref, text.Short(d.Commit), d.Environment))
	digest := stored.Key(d.Subject, fmt.Sprint(d.ID), d.Commit)
	return stored.Approval{
		Key: digest, Subject: d.Subject, Kind: desk.KindDeploy, Requester: d.Creator, Channel: "deployment",
		Target: target, Digest: digest, Arguments: arguments, Title: title,
		URL:     fmt.Sprintf("%s/%s/actions/runs/%d", j.Settings.GitHubURL, j.repo.Name, d.RunID),
		Request: desk.Request{Kind: desk.KindDeploy, Requester: d.Creator, Author: d.Creator, Repo: j.repo.Name, Title: title, Base: d.Ref, Environment: d.Environment},
		Terms:   stored.TermsOf(under.Approvals, d.Creator), Task: taskOf(j.repo, d),
	}
}

// intend records the verdict and, if it is time to answer, that an answer is on its way.
func (j *job) intend(tx *store.Tx, c *ruling.Case, latest *stored.Approval, passed string) (*answer, error) {
	if latest != nil && latest.State == desk.Executing {
		if err := approval.Move(tx, latest, desk.Uncertain, reason.Uncertain, "The run deployed again before GitHub confirmed the answer."); err != nil {
			return nil, err
		}
	}
	a, audited, err := c.Record(tx)
	if err != nil || c.Stopped() {
		return nil, err
	}
	intent := j.answerTo(c.Draft.Verdict, a, passed)
	if intent == nil {
		return nil, nil
	}
	if audited && c.Unscanned() {
		// The event was scanned at intake, so its alert need not wait, and no crash can lose it.
		if err := c.Object(tx, j.Config, j.d.Findings); err != nil {
			return nil, err
		}
	}
	j.d.Sending = intent.State
	if a != nil && intent.State == approved {
		return intent, approval.Begin(tx, a, time.Time{})
	}
	return intent, approval.NotPaused(tx, j.target())
}

// answerTo is nil while a person has yet to decide.
func (j *job) answerTo(v desk.Verdict, a *stored.Approval, passed string) *answer {
	say := func(state string, code reason.Code, why string) *answer {
		return &answer{github.DeploymentAnswer{Environment: j.d.Environment, State: state, Comment: code.Line(text.Clip(text.Markdown(why), maxComment))}, code}
	}
	switch {
	case v.Lane == desk.Deny:
		return say(rejected, v.Reason, "approvebot denies this deployment. "+v.Rationale)
	case a == nil:
		return say(approved, v.Reason, v.Rationale)
	case a.State == desk.Approved && a.ID == passed:
		return say(approved, reason.Approved, fmt.Sprintf("Approved by %s, in record %s.", text.List(a.Approvers()), a.ID))
	case a.Live():
		return nil
	}
	return say(rejected, a.Note.Reason, fmt.Sprintf("Not deployed: %s. Re-run the job to ask again.", approval.Outcome(a)))
}
