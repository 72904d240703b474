package lookup

import (
	"strings"
	"sync"

	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Batch looks up many repositories and reads each owner's file once, so it serves one request or one pass.
// It is safe for concurrent use.
type Batch struct {
	finder *Finder
	q      store.Querier
	mu     sync.Mutex
	owners map[string]owner
}

// Batch reads nothing yet.
func (f *Finder) Batch(q store.Querier) *Batch {
	return &Batch{finder: f, q: q, owners: map[string]owner{}}
}

// Stored is Finder.Stored.
func (b *Batch) Stored(name string, repo *stored.Repo) (Governing, error) {
	if repo == nil {
		return b.finder.Stored(b.q, name, nil)
	}
	o, err := b.owner(repo.Name)
	return b.finder.combine(repo.Name, orUnread(repo.Policy), o), err
}

func (b *Batch) owner(repo string) (o owner, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := strings.ToLower(ownerName(repo))
	o, known := b.owners[key]
	if !known {
		if o, err = b.finder.storedOwner(b.q, repo); err == nil {
			b.owners[key] = o
		}
	}
	return o, err
}
