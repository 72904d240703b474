// Package load fetches what package change reads, and remembers each parsed file for every repository and replica.
package load

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/store"
)

// Repo is the part of GitHub that a Loader reads.
type Repo interface {
	Compare(ctx context.Context, base, head string) (diff.Diff, error)
	File(ctx context.Context, path, commit string, limit int64) ([]byte, error)
}

// Pull names a change.
type Pull struct {
	Repo         Repo
	Installation int64
	// Base and Head are commits.
	Base, Head string
	// Input is all that change.Read takes but its Diff and Files.
	change.Input
}

// Loader reads changes. It is safe for concurrent use.
type Loader struct {
	db      *store.DB
	flights singleflight.Group
	turns   turns
	// large holds the last few files that came without a patch, since a repository's bumps arrive together.
	large *lru.Cache[string, []byte]
}

// New makes a Loader.
func New(db *store.DB) *Loader {
	// The only error is for a size below one.
	large, _ := lru.New[string, []byte](keptFiles)
	return &Loader{db: db, large: large}
}

// Diff fetches a pull request's diff, and completes the patches that GitHub leaves out.
// It returns the input for Read.
func (l *Loader) Diff(ctx context.Context, pull Pull) (Pull, error) {
	read, err := pull.Repo.Compare(ctx, pull.Base, pull.Head)
	if err != nil {
		return pull, err
	}
	// A path that the pull request lists and the diff lacks would go unscanned.
	compared := read.Paths()
	read.Truncated = read.Truncated || slices.ContainsFunc(pull.Paths, func(path string) bool { return !slices.Contains(compared, path) })
	pull.Diff, pull.Files = read, map[string]deps.Edit{}
	return pull, l.completePatches(ctx, pull)
}

// Read gives the reading of a pull request that has been through Diff.
func (l *Loader) Read(ctx context.Context, pull Pull) (change.Reading, error) {
	return supply(ctx, l, pull, change.Read)
}

// Scan scans a pull request that has been through Diff.
func (l *Loader) Scan(ctx context.Context, pull Pull, b *bump.Bump) (desk.Scan, error) {
	return supply(ctx, l, pull, func(in change.Input) (desk.Scan, []change.Need) { return change.Scan(in, b) })
}

// supply runs a step until it has every file that it asks for.
func supply[T any](ctx context.Context, l *Loader, pull Pull, step func(change.Input) (T, []change.Need)) (T, error) {
	if pull.Files == nil {
		pull.Files = map[string]deps.Edit{}
	}
	for {
		result, needs := step(pull.Input)
		if len(needs) == 0 {
			return result, nil
		}
		for _, need := range needs {
			edit, err := l.edit(ctx, pull, need)
			if err != nil {
				return result, err
			}
			pull.Files[need.File.Path] = edit
		}
	}
}
