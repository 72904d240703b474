package webhook

import (
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// These events can arrive late or twice, so GitHub is asked how things stand before anything is retired.

// noteRepo adds a repository that is new. The level and the allowlist go by name, so an old payload must never rename one.
func noteRepo(tx *store.Tx, repo stored.Repo) error {
	if agrees, err := state.AddRepo(tx, repo); err != nil || agrees {
		return err
	}
	return tx.Wake(state.SweepTask(repo.Installation))
}

func repository(d *delivery) error {
	// The name, the owner or the default branch may be new, and each bears on the policy.
	if err := wakePolicy(d); err != nil || d.Action == "edited" {
		return err
	}
	return d.tx.Wake(state.SweepTask(d.Installation.ID))
}

func installation(d *delivery) error {
	if d.Action == "new_permissions_accepted" {
		if err := retryRefused(d); err != nil {
			return err
		}
	}
	return d.tx.Wake(store.Task{Key: stored.TaskInstallations, Delivery: d.id})
}

func retryRefused(d *delivery) error {
	repos, err := state.ReposOf(d.tx, d.Installation.ID)
	if err != nil {
		return err
	}
	for _, repo := range repos {
		pulls, err := state.OpenPulls(d.tx, repo.ID)
		if err != nil {
			return err
		}
		d.repo = *repo
		for _, pull := range pulls {
			if pull.Status.Reason != reason.MissingAccess {
				continue
			}
			if err := d.signal(pull.Number, store.Low, stored.Signal{Retry: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

func installationRepositories(d *delivery) error {
	return d.tx.Wake(state.SweepTask(d.Installation.ID))
}
