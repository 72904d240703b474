package webhook

import (
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

func repository(d *delivery) error {
	if d.Action == "deleted" || !d.repo.Active {
		return state.RetireRepo(d.tx, d.repo)
	}
	// The name, the owner or the default branch may be new, and each bears on the policy.
	if err := wakePolicy(d); err != nil {
		return err
	}
	if d.Action == "edited" {
		return nil
	}
	if err := state.WakePulls(d.tx, d.repo, store.Low, func(p *state.PullSummary) bool { return p.Managed }); err != nil {
		return err
	}
	return d.tx.Wake(state.SweepTask(d.Installation.ID))
}

func installation(d *delivery) error {
	id := d.Installation.ID
	if d.Action == "deleted" {
		return state.DeleteInstallation(d.tx, id)
	}
	suspended := d.Action == "suspend"
	if err := state.SaveInstallation(d.tx, state.Installation{ID: id, Account: d.Installation.Account.Login, Suspended: suspended}); err != nil || suspended {
		return err
	}
	if err := d.tx.WakeWaiting(id); err != nil {
		return err
	}
	if d.Action == "new_permissions_accepted" {
		if err := retryRefused(d); err != nil {
			return err
		}
	}
	return d.tx.Wake(state.SweepTask(id))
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
			if err := d.signal(pull.Number, store.Low, state.Signal{Retry: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

func installationRepositories(d *delivery) error {
	for _, removed := range d.RepositoriesRemoved {
		repo, err := state.RepoByID(d.tx, removed.ID)
		if err != nil {
			return err
		}
		// A transferred repository may already belong to another installation.
		if repo != nil && repo.Installation == d.Installation.ID {
			if err := state.RetireRepo(d.tx, *repo); err != nil {
				return err
			}
		}
	}
	return d.tx.Wake(state.SweepTask(d.Installation.ID))
}
