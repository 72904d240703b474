package merge

import (
	"context"
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
	"github.com/approvebot/approvebot/store"
)

// readAloneFor spares later sweeps the timeouts that it takes to find one heavy pull request in a batch.
const readAloneFor = time.Hour

// A suspect is a pull request that may have changed in a way that the listing does not show.
type suspect struct {
	repo  stored.Repo
	under lookup.Governing
	known *stored.PullSummary
	// due is the time of its next look, or zero.
	due time.Time
}

// doubt plans the closer look: in a batch, or else by the pull request's own read.
func (s *survey) doubt(of suspect) {
	if clock.Now().Before(of.known.ReadAloneUntil) {
		s.cost += 2
		s.wake(of.repo, of.known.Number)
	} else {
		s.suspects = append(s.suspects, of)
	}
}

func (s *survey) lookCloser(ctx context.Context, batch []suspect) error {
	repos, numbers := addresses(batch)
	readAt := clock.Now()
	surfaces, queries, err := s.GitHub.Surfaces(ctx, repos, numbers)
	// Even a batch that broke off names some that fail, so the next try gets further.
	for i, surface := range surfaces {
		if surface == nil {
			s.setApart(batch[i], readAt.Add(readAloneFor))
		}
	}
	if s.cost += queries; err != nil {
		return err
	}
	var queued []suspect
	for i, surface := range surfaces {
		suspect, known := batch[i], batch[i].known
		if surface == nil {
			continue
		}
		if surface.InQueue && known.Gated {
			queued = append(queued, suspect)
		}
		redact(surface)
		signature, updatedAt := decide.Signature(*surface, s.Settings.AppID), decide.Certain(surface.UpdatedAt, readAt)
		wake := known.Watched && surface.MoreResults
		if wake {
			s.cost += 2
		} else if signature != known.Signature {
			if wake, err = s.matters(ctx, suspect, *surface, readAt); err != nil {
				return err
			}
		}
		// Review requests are no part of the surface, but they move the update time.
		if wake || known.Signature == "" || known.ReadsReviewRequests && !surface.UpdatedAt.Equal(known.UpdatedAt) {
			s.wake(suspect.repo, known.Number)
		} else if signature != known.Signature || !updatedAt.Equal(known.UpdatedAt) {
			s.changes = append(s.changes, func(tx *store.Tx) error {
				return state.AmendPull(tx, known.RepoID, known.Number, func(p *stored.PullSummary) {
					if p.Signature == known.Signature {
						p.Signature, p.UpdatedAt = signature, updatedAt
					}
				})
			})
		}
	}
	return s.compareGroups(ctx, queued)
}

// setApart leaves a pull request to its own read, which can ask for less at a time, and shows a failure that lasts.
func (s *survey) setApart(of suspect, until time.Time) {
	s.changes = append(s.changes, func(tx *store.Tx) error {
		return state.AmendPull(tx, of.repo.ID, of.known.Number, func(p *stored.PullSummary) { p.ReadAloneUntil = until })
	})
	s.wake(of.repo, of.known.Number)
}

// matters asks the decision whether a pull request with a new surface would wait as it does now.
func (s *survey) matters(ctx context.Context, of suspect, surface ghdata.Surface, readAt time.Time) (bool, error) {
	p, err := s.newPass(ctx, of.repo, of.known.Number)
	if err != nil {
		return true, err
	}
	p.Read = decide.Recall(p.Pull, surface, inForce(of.under), readAt)
	d, err := p.decide(ctx)
	return err != nil || !d.Keeps(p.Pull, of.due), err
}

// compareGroups wakes those whose commit in the merge queue is not the one that has the App's check.
// A group is made anew whenever an entry ahead leaves, and without the check it holds up the whole queue.
func (s *survey) compareGroups(ctx context.Context, queued []suspect) error {
	repos, numbers := addresses(queued)
	commits, queries, err := s.GitHub.QueueCommits(ctx, repos, numbers)
	if s.cost += queries; err != nil {
		return err
	}
	for i, commit := range commits {
		known, err := state.FindPull(s.DB.Reader(ctx), repos[i].ID, numbers[i])
		if err != nil {
			return err
		}
		if commit != "" && known != nil && commit != known.Group {
			s.cost += 2
			s.wake(repos[i], numbers[i])
		}
	}
	return nil
}

func addresses(batch []suspect) (repos []stored.Repo, numbers []int) {
	for _, suspect := range batch {
		repos, numbers = append(repos, suspect.repo), append(numbers, suspect.known.Number)
	}
	return repos, numbers
}
