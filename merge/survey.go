package merge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// survey compares repositories with what is remembered of them, and wakes only what differs.
type survey struct {
	*engine
	// cost counts GraphQL points.
	cost       int
	sharedRead bool
	// problems are those on record when the survey began.
	problems map[int64]string
	// suspects need a second, closer look. changes are written together at the end.
	suspects []suspect
	changes  []func(*store.Tx) error
	// withPlans are swept for those last, so that a failure there holds up no pull request.
	withPlans []stored.Repo
}

// runSurvey is the task that surveys a single repository.
func (e *engine) runSurvey(ctx context.Context, task store.Task) (store.Again, error) {
	repo, _, err := e.repoOf(ctx, task)
	if err != nil || repo == nil || !repo.Active {
		return store.Again{}, err
	}
	return store.Again{}, (&survey{engine: e, sharedRead: true}).run(ctx, []*stored.Repo{repo})
}

func (s *survey) run(ctx context.Context, repos []*stored.Repo) error {
	s.suspects, s.withPlans = nil, nil
	for batch := range slices.Chunk(repos, github.BatchSize) {
		if err := s.list(ctx, batch); err != nil {
			return err
		}
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(s.suspects, github.BatchSize) {
		// What a look has found is kept, even if it then ran out of time.
		if err := s.lookCloser(ctx, batch); err != nil {
			return cmp.Or(s.flush(context.WithoutCancel(ctx)), err)
		}
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	return s.sweepPlans(ctx)
}

// sweepPlans leaves a repository that fails to the next sweep. An installation may lack the permission for good.
func (s *survey) sweepPlans(ctx context.Context) error {
	for _, repo := range s.withPlans {
		s.cost++
		err := s.SweepPlans(ctx, repo)
		if endsSweep(ctx, err) {
			return err
		}
		if err != nil {
			s.Log.Warn("cannot sweep plans", "repository", repo.Name, "error", err)
		}
	}
	return nil
}

// endsSweep reports whether the failure of a read that the sweep can do without stops it all the same.
func endsSweep(ctx context.Context, err error) bool {
	_, limited := github.WaitUntil(err)
	return err != nil && (limited || ctx.Err() != nil)
}

func (s *survey) flush(ctx context.Context) error {
	changes := s.changes
	s.changes = nil
	return s.writeAll(ctx, changes)
}

// writeAll makes changes in one transaction.
func (e *engine) writeAll(ctx context.Context, changes []func(*store.Tx) error) error {
	if len(changes) == 0 {
		return nil
	}
	return e.DB.Write(ctx, func(tx *store.Tx) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func values(repos []*stored.Repo) []stored.Repo {
	all := make([]stored.Repo, len(repos))
	for i, repo := range repos {
		all[i] = *repo
	}
	return all
}

func (s *survey) list(ctx context.Context, repos []*stored.Repo) error {
	listings, queries, err := s.GitHub.List(ctx, values(repos))
	if s.cost += queries; err != nil {
		return err
	}
	if err := s.refreshPolicies(ctx, repos, listings); err != nil {
		return err
	}
	for i, listing := range listings {
		if err := s.noteProblem(ctx, *repos[i], listing.Problem); err != nil {
			return err
		}
		if listing.Problem == "" {
			if err := s.compare(ctx, *repos[i], listing); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteProblem keeps why a repository cannot be read, or that it can again, for explain and the pages.
func (s *survey) noteProblem(ctx context.Context, repo stored.Repo, problem string) (err error) {
	if s.problems == nil {
		if s.problems, err = state.RepoProblems(s.DB.Reader(ctx)); err != nil {
			return err
		}
	}
	if problem = text.Clip(scan.Redact(problem), 500); problem == s.problems[repo.ID] {
		return nil
	}
	if problem != "" {
		s.Log.Warn("the sweep cannot read a repository", "repository", repo.Name, "error", problem)
	}
	s.changes = append(s.changes, func(tx *store.Tx) error { return state.SaveRepoProblem(tx, repo.ID, problem) })
	return nil
}

// refreshPolicies reads the text of the files that changed, and the owner's once, since its locks bind them all.
func (s *survey) refreshPolicies(ctx context.Context, repos []*stored.Repo, listings []*github.Listing) error {
	keep := func(repo *stored.Repo, file stored.PolicyFile) {
		if repo.Policy != nil && s.provePolicy(ctx, *repo, repo.Name, file) != nil {
			// The task that the push has woken keeps trying.
			return
		}
		repo.Policy = &file
		s.changes = append(s.changes, func(tx *store.Tx) error { return state.SavePolicy(tx, repo.ID, file) })
	}
	var changed []*stored.Repo
	for i, repo := range repos {
		if listings[i].Problem != "" {
			continue
		}
		switch file := listings[i].Policy; {
		case repo.Policy != nil && repo.Policy.Version == file.Version && repo.Policy.Branch == file.Branch:
		case file.Path == "":
			keep(repo, file)
		default:
			changed = append(changed, repo)
		}
		if !s.sharedRead {
			s.cost++
			if err := s.refreshSharedPolicy(ctx, *repo); endsSweep(ctx, err) {
				return err
			} else if err != nil && !errors.Is(err, errPolicyLags) {
				// That task keeps trying, while the sweep goes on with the stored file.
				s.changes = append(s.changes, func(tx *store.Tx) error {
					return tx.WakeIfIdle(state.Task(repo.Task(stored.TaskPolicy, ""), store.Normal))
				})
			}
			s.sharedRead = true
		}
	}
	if len(changed) == 0 {
		return nil
	}
	s.cost++
	files, err := s.GitHub.Policies(ctx, values(changed))
	for i, file := range files {
		if file != nil {
			keep(changed[i], *file)
		}
	}
	return err
}

func (s *survey) compare(ctx context.Context, repo stored.Repo, listing *github.Listing) error {
	q := s.DB.Reader(ctx)
	governing, err := s.Policies.Stored(q, repo.Name, &repo)
	if err != nil {
		return err
	}
	open, err := state.OpenPulls(q, repo.ID)
	if err != nil {
		return err
	}
	unlisted := map[int]*stored.PullSummary{}
	for _, pull := range open {
		unlisted[pull.Number] = pull
	}
	for _, pull := range listing.Pulls {
		known := unlisted[pull.Number]
		delete(unlisted, pull.Number)
		switch {
		case !governing.Enabled() && (known == nil || known.Revision == governing.Revision()):
		case known == nil, known.Head != pull.Head, known.Base != pull.Base, known.Revision != governing.Revision(),
			pull.Base == listing.Policy.Branch && known.Protection != listing.Protection.Digest():
			s.wake(repo, pull.Number)
		case known.Watched, !known.UpdatedAt.Equal(pull.UpdatedAt):
			// One that stands in a backlog, or sleeps until its head has settled, will be read anyway.
			switch task, err := store.FindTask(q, repo.PullTask(pull.Number).Key); {
			case err != nil:
				return err
			case task == nil:
				s.doubt(suspect{repo, governing, known, time.Time{}})
			case !coming(task) && !task.Due.Before(known.SettlesAt.Add(time.Second)):
				s.doubt(suspect{repo, governing, known, task.Due})
			}
		}
	}
	for number := range unlisted {
		s.wake(repo, number)
	}
	firsts, err := state.FirstsInLine(q, repo.ID, stored.AwaitsBase)
	for _, number := range firsts {
		s.cost += 2
		s.wake(repo, number)
	}
	if err != nil || !governing.Enabled() {
		return err
	}
	if governing.Policy.Plans.Label == "" {
		if asked, err := state.HasAskedPlans(q, repo.ID); err != nil || !asked {
			return err
		}
	}
	s.withPlans = append(s.withPlans, repo)
	return nil
}

func (s *survey) wake(repo stored.Repo, number int) {
	s.changes = append(s.changes, func(tx *store.Tx) error { return tx.WakeIfIdle(state.Task(repo.PullTask(number), store.Low)) })
}

func coming(task *store.Task) bool {
	return task.LastError != "" || !task.Due.After(clock.Now())
}
