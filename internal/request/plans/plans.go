// Package plans owns the approval of plans: it puts a labelled issue to the desk,
// keeps the issue's label true to the result, and fires the plan hooks.
package plans

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

var materialActions = []string{"opened", "edited", "labeled", "unlabeled", "closed", "reopened", "deleted", "transferred"}

// Record wakes the task of an issue that an issues event may have made, changed or withdrawn as a plan.
func Record(tx *store.Tx, repo stored.Repo, payload []byte) error {
	var e struct {
		Action string
		Issue  struct {
			Number int
			Labels []struct{}
		}
	}
	if material := json.Unmarshal(payload, &e) == nil && slices.Contains(materialActions, e.Action); !material {
		return nil
	}
	switch asked, err := state.FindAskedPlan(tx, repo.ID, e.Issue.Number); {
	case err != nil:
		return err
	case asked != nil:
		return tx.Wake(state.Task(taskOf(repo, e.Issue.Number), store.Normal))
	case len(e.Issue.Labels) == 0 && e.Action != "unlabeled":
		return nil
	}
	if may, err := mayHavePlans(tx, repo); err != nil || !may {
		return err
	}
	return tx.Wake(state.Task(taskOf(repo, e.Issue.Number), store.Normal))
}

// mayHavePlans rules a repository out by the text of its policy, since intake has no time to parse one.
// With no file, the server's default decides, and that is left to the task.
func mayHavePlans(q store.Querier, repo stored.Repo) (bool, error) {
	for _, name := range []string{repo.Name, repo.Owner() + "/" + github.SharedRepo} {
		holder, err := state.RepoByName(q, name)
		if err != nil {
			return false, err
		}
		if holder != nil && holder.Active && holder.Policy != nil && holder.Policy.Path != "" {
			return strings.Contains(holder.Policy.Text, "plans"), nil
		}
	}
	return true, nil
}

// taskOf has the issue's subject for its key.
func taskOf(repo stored.Repo, number int) stored.Task {
	return repo.Task(stored.TaskPlan, strconv.Itoa(number))
}

func working(under lookup.Governing) bool { return under.Broken == "" && under.Enabled() }

// enabled reports whether a label raises plans.
func enabled(under lookup.Governing) bool { return working(under) && under.Policy.Plans.Label != "" }

// Handler runs stored.TaskPlan. A task is named by an issue's number, or by the subject of a plan that names no issue.
func Handler(s *ruling.Config) store.Handler {
	return func(ctx context.Context, task store.Task) (store.Again, error) {
		repoID, name, err := stored.ParseRepoTask(task.Key)
		if err != nil {
			return store.Again{}, err
		}
		repo, err := state.RepoByID(s.DB.Reader(ctx), repoID)
		if err != nil {
			return store.Again{}, err
		}
		number, err := strconv.Atoi(name)
		if err != nil {
			return store.Again{}, announceAsked(ctx, s, repo, name)
		}
		if repo == nil || !repo.Active {
			return store.Again{}, nil
		}
		under, err := s.Policies.Stored(s.DB.Reader(ctx), repo.Name, repo)
		if err != nil {
			return store.Again{}, err
		}
		return (&job{s, *repo, under, number}).run(ctx)
	}
}

func announceAsked(ctx context.Context, s *ruling.Config, repo *stored.Repo, subject string) error {
	q := s.DB.Reader(ctx)
	a, err := state.LatestApproval(q, subject)
	if err != nil || a == nil {
		return err
	}
	under, err := s.Policies.Stored(q, a.Target.Repo, repo)
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *store.Tx) error { return announce(tx, under, a) })
}

// announce fires the hooks of a plan that people decided. The plan may have been claimed since.
func announce(tx *store.Tx, under lookup.Governing, a *stored.Approval) error {
	switch {
	case a.State == desk.Rejected:
		return hooks.Fire(tx, under.Effective, hooks.About(policy.OnPlanRejected, a))
	case a.State == desk.Approved || a.Used > 0:
		e := hooks.About(policy.OnPlanApproved, a)
		e.Reason, e.Text = reason.Approved, "Approved by "+strings.Join(a.Approvers(), ", ")+"."
		return hooks.Fire(tx, under.Effective, e)
	}
	return nil
}
