package view

import (
	"cmp"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Reader answers from the database alone, so it costs no call to GitHub. It reads each
// repository once, and so serves one request. It is safe for concurrent use.
type Reader struct {
	// q is for lists, and rows for the small queries behind each of their rows.
	q, rows       store.Querier
	policies      *lookup.Batch
	pauses        func() ([]*stored.Pause, error)
	installations func() ([]stored.Installation, error)
	problems      func() (map[int64]string, error)
	known         func() ([]*stored.Repo, error)

	mu    sync.Mutex
	repos map[int64]*Repo
}

// NewReader reads nothing yet.
func NewReader(q store.Querier, policies *lookup.Finder) *Reader {
	return &Reader{
		q: q, rows: store.Pipelined(q), policies: policies.Batch(q), repos: map[int64]*Repo{},
		pauses:        sync.OnceValues(func() ([]*stored.Pause, error) { return state.Pauses(q) }),
		installations: sync.OnceValues(func() ([]stored.Installation, error) { return state.Installations(q) }),
		problems:      sync.OnceValues(func() (map[int64]string, error) { return state.RepoProblems(q) }),
		known:         sync.OnceValues(func() ([]*stored.Repo, error) { return state.KnownRepos(q) }),
	}
}

// Repo is a repository with what holds for all of its pull requests.
type Repo struct {
	stored.Repo
	Governing lookup.Governing
	// Reachable is false once it is archived or removed, or its installation is suspended.
	Reachable bool
	Pauses    []*stored.Pause
	// Problem says why the last sweep could not read it.
	Problem string
}

// Public leaves out who paused it and why, and the words of an error.
func (r *Repo) Public() *Repo {
	shown := *r
	shown.Pauses = slices.Clone(r.Pauses)
	for i, pause := range shown.Pauses {
		shown.Pauses[i] = pause.Public()
	}
	if shown.Problem != "" {
		shown.Problem = "A call to GitHub failed."
	}
	return &shown
}

// Repo returns a repository. An unknown one has no name, and the server's default policy.
func (r *Reader) Repo(id int64) (*Repo, error) {
	r.mu.Lock()
	repo := r.repos[id]
	r.mu.Unlock()
	if repo != nil {
		return repo, nil
	}
	known, err := state.RepoByID(r.q, id)
	if err != nil {
		return nil, err
	}
	return r.complete(id, known)
}

// WithRepos runs queries for long lists side by side, and reads every repository meanwhile.
func (r *Reader) WithRepos(queries ...func() error) error {
	var all errgroup.Group
	for _, query := range queries {
		all.Go(query)
	}
	_, err := r.Repos()
	return cmp.Or(all.Wait(), err)
}

// Repos lists every known repository by name.
func (r *Reader) Repos() ([]*Repo, error) {
	known, err := r.known()
	all := make([]*Repo, len(known))
	for i := 0; i < len(known) && err == nil; i++ {
		all[i], err = r.complete(known[i].ID, known[i])
	}
	return all, err
}

func (r *Reader) complete(id int64, known *stored.Repo) (repo *Repo, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if repo = r.repos[id]; repo != nil {
		return repo, nil
	}
	if repo = new(Repo); known != nil {
		repo.Repo = *known
	}
	if repo.Governing, err = r.policies.Stored(repo.Name, known); err != nil {
		return nil, err
	}
	installations, err := r.installations()
	if err != nil {
		return nil, err
	}
	repo.Reachable = repo.Active && !slices.ContainsFunc(installations, func(i stored.Installation) bool { return i.ID == repo.Installation && i.Suspended })
	if repo.Pauses, err = r.pausesOn(repo.Target()); err != nil {
		return nil, err
	}
	problems, err := r.problems()
	if err != nil {
		return nil, err
	}
	repo.Problem, r.repos[id] = problems[id], repo
	return repo, nil
}

func (r *Reader) pausesOn(target stored.Target) (on []*stored.Pause, err error) {
	pauses, err := r.pauses()
	for _, pause := range pauses {
		if pause.Covers(target) {
			on = append(on, pause)
		}
	}
	return on, err
}
