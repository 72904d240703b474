// Package deploys owns the App's work as a deployment protection rule: it puts
// each waiting deployment to the desk, and gives GitHub one answer.
package deploys

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const (
	// remembered outlasts the 30 days after which GitHub fails a waiting job.
	remembered = 40 * 24 * time.Hour
	// maxScanned bounds the time that the scan adds to intake's transaction.
	maxScanned = 64 << 10
)

// Only the run's number is taken from the callback. The address is never called.
var runInCallback = regexp.MustCompile(`/actions/runs/(\d{1,18})/deployment_protection_rule$`)

type event struct {
	Action      string
	Environment string
	SHA, Ref    string
	Callback    string `json:"deployment_callback_url"`
	Sender      struct{ Login string }
	Deployment  struct {
		ID          int64
		SHA, Ref    string
		Description string
		Payload     json.RawMessage
		Creator     struct{ Login string }
	}
}

// Record notes a deployment_protection_rule event and wakes its task. It ignores one that names no run.
func Record(tx *store.Tx, repo stored.Repo, payload []byte) error {
	d := deploymentIn(repo, payload)
	if d == nil {
		return nil
	}
	known, err := state.FindDeployment(tx, d.Subject)
	// GitHub's answer names only the run and the environment, so the newest attempt stands for both.
	if err != nil || known != nil && known.ID >= d.ID {
		return err
	}
	if err := state.ForgetDeployments(tx, d.ReceivedAt.Add(-remembered)); err != nil {
		return err
	}
	if err := state.SaveDeployment(tx, d); err != nil {
		return err
	}
	return tx.Wake(state.Task(taskOf(repo, d), store.Normal))
}

func deploymentIn(repo stored.Repo, payload []byte) *state.Deployment {
	var e event
	if json.Unmarshal(payload, &e) != nil || e.Action != "requested" || e.Environment == "" {
		return nil
	}
	match := runInCallback.FindStringSubmatch(e.Callback)
	if match == nil {
		return nil
	}
	run, _ := strconv.ParseInt(match[1], 10, 64) // 18 digits always fit
	d := &state.Deployment{
		ID: e.Deployment.ID, RunID: run, Environment: e.Environment, ReceivedAt: clock.Now().UTC(),
		Commit: cmp.Or(e.Deployment.SHA, e.SHA), Ref: cmp.Or(e.Deployment.Ref, e.Ref), Creator: cmp.Or(e.Deployment.Creator.Login, e.Sender.Login),
		Findings: scan.Secrets(text.Clip(e.Deployment.Description+"\n"+string(e.Deployment.Payload), maxScanned)),
	}
	d.Subject = taskOf(repo, d).Key
	return d
}

// taskOf has the deployment's subject for its key.
func taskOf(repo stored.Repo, d *state.Deployment) stored.Task {
	return repo.Task(stored.TaskDeploy, fmt.Sprintf("%d:%.16s", d.RunID, stored.Key(d.Environment)))
}
