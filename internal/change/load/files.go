package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/approvebot/approvebot/internal/change"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/lockfile"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

const (
	// maxPatchless is how many files of one change are fetched to make up for a missing patch.
	maxPatchless = 10
	// downloads is how many files one installation holds in memory at once.
	downloads = 4
	keptFiles = 4
	keptSize  = 8 << 20
)

// parsing bounds the bytes being parsed at once, since a parser takes several times its input in memory.
var parsing = semaphore.NewWeighted(lockfile.MaxSize + 4<<20)

// turns keeps one installation's downloads from holding up another's.
type turns struct{ byInstallation sync.Map }

func (t *turns) take(ctx context.Context, installation int64) (release func(), err error) {
	stored, _ := t.byInstallation.LoadOrStore(installation, semaphore.NewWeighted(downloads))
	slots := stored.(*semaphore.Weighted)
	return func() { slots.Release(1) }, slots.Acquire(ctx, 1)
}

// key names a parsed file. Its parts are hashed, since they can be a whole patch.
func key(format lockfile.Format, parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %q", lockfile.Revision, format.Name, parts)))
}

// edit reads both versions of a file, with one request at most where GitHub gave its patch.
func (l *Loader) edit(ctx context.Context, pull Pull, need change.Need) (deps.Edit, error) {
	f, format := need.File, need.Format
	// The diff names the blob at the head. The one before is known by that blob and the patch, or else by its place.
	afterKey, beforeKey := key(format, f.BlobSHA), key(format, f.BlobSHA, f.Patch)
	if f.Patch == "" || !f.Whole() {
		beforeKey = key(format, "at", pull.mergeBase(), cmp.Or(f.PreviousPath, f.Path))
	}
	if f.Status == "" {
		afterKey = beforeKey
	}
	// Only an installation's own reads are shared, so that none waits for another's rate limit.
	result, err, _ := l.flights.Do(fmt.Sprint(pull.Installation, afterKey, beforeKey, isNew(f, format)), func() (any, error) {
		q := l.db.Reader(ctx)
		after, err := state.Parsed(q, afterKey)
		before := new(deps.File)
		if err == nil && !isNew(f, format) {
			before, err = state.Parsed(q, beforeKey)
		}
		if err != nil {
			return deps.Edit{}, err
		}
		if after != nil && before != nil {
			return deps.Edit{Before: *before, After: *after}, nil
		}
		return l.fetchEdit(ctx, pull, need, beforeKey)
	})
	return result.(deps.Edit), err
}

func (p Pull) mergeBase() string { return cmp.Or(p.Diff.MergeBase, p.Base) }

// isNew also holds for a file that was renamed from one of another format.
func isNew(f diff.File, format lockfile.Format) bool {
	previous, _ := lockfile.FormatOf(cmp.Or(f.PreviousPath, f.Path))
	return f.Status == "added" || f.Status == "copied" || previous.Name != format.Name
}

func (l *Loader) fetchEdit(ctx context.Context, pull Pull, need change.Need, beforeKey string) (edit deps.Edit, err error) {
	release, err := l.turns.take(ctx, pull.Installation)
	if err != nil {
		return edit, err
	}
	defer release()
	f, format := need.File, need.Format
	// A file that the change leaves alone is remembered by its place at the merge base, so it is read there.
	commit := pull.Head
	if f.Status == "" {
		commit = pull.mergeBase()
	}
	after, err := pull.Repo.File(ctx, f.Path, commit, int64(format.Limit))
	if err != nil {
		edit.After, err = unreadable(format, err)
		return edit, err
	}
	before, undone := f.Before(after)
	if f.Status == "" {
		before = after
	} else if !undone && !isNew(f, format) {
		if before, err = pull.Repo.File(ctx, cmp.Or(f.PreviousPath, f.Path), pull.mergeBase(), int64(format.Limit)); err != nil {
			if edit.Before, err = unreadable(format, err); err == nil {
				edit.After, err = l.parse(ctx, format, after, "")
			}
			return edit, err
		}
	}
	// A symbolic link gives another file's content, which must not stand for its blob in other repositories.
	if f.Status != "" && diff.BlobSHA(after) != f.BlobSHA {
		beforeKey = ""
	}
	return l.parseEdit(ctx, need, before, after, beforeKey)
}

// unreadable turns a failure that another try would not mend into the file's reason.
func unreadable(format lockfile.Format, err error) (deps.File, error) {
	switch {
	case errors.Is(err, github.ErrTooLarge):
		return format.TooLarge(), nil
	case github.Refused(err) != nil:
		return deps.File{Unreadable: "GitHub does not give its content"}, nil
	}
	return deps.File{}, err
}

func (l *Loader) parseEdit(ctx context.Context, need change.Need, before, after []byte, beforeKey string) (edit deps.Edit, err error) {
	if edit.After, err = l.parse(ctx, need.Format, after, ""); err == nil && !isNew(need.File, need.Format) {
		edit.Before, err = l.parse(ctx, need.Format, before, beforeKey)
	}
	return edit, err
}

// parse remembers the result by the content's blob, and under a second key if there is one.
func (l *Loader) parse(ctx context.Context, format lockfile.Format, content []byte, alias string) (deps.File, error) {
	blobKey := key(format, diff.BlobSHA(content))
	file, err := state.Parsed(l.db.Reader(ctx), blobKey)
	if err != nil {
		return deps.File{}, err
	}
	if file == nil {
		if err := parsing.Acquire(ctx, int64(len(content))); err != nil {
			return deps.File{}, err
		}
		file = new(format.Read(content))
		parsing.Release(int64(len(content)))
		err = l.save(ctx, blobKey, state.ParsedFile{File: *file})
	}
	if err == nil && alias != "" {
		err = l.save(ctx, alias, state.ParsedFile{SameAs: blobKey})
	}
	return *file, err
}

func (l *Loader) save(ctx context.Context, key string, row state.ParsedFile) error {
	packed, err := row.Pack()
	if err != nil {
		return err
	}
	return l.db.Write(ctx, func(tx *store.Tx) error { return state.SaveParsed(tx, key, packed) })
}

// completePatches makes the patches of lock files and bump paths that are too large for GitHub, so that they can be scanned.
// A file that cannot be had stays without one, which the scan reports.
func (l *Loader) completePatches(ctx context.Context, pull Pull) error {
	count := 0
	for i, f := range pull.Diff.Files {
		if f.Whole() || !bump.IsLockFile(f.Path) && !pull.Settings.IsBumpPath(f) {
			continue
		}
		if count++; count > maxPatchless {
			break
		}
		err := l.completePatch(ctx, pull, &pull.Diff.Files[i])
		if format, known := lockfile.FormatOf(f.Path); known && errors.Is(err, github.ErrTooLarge) {
			pull.Files[f.Path] = deps.Edit{After: format.TooLarge()}
		} else if err != nil && !errors.Is(err, github.ErrTooLarge) && github.Refused(err) == nil {
			return err
		}
	}
	return nil
}

func (l *Loader) completePatch(ctx context.Context, pull Pull, f *diff.File) error {
	release, err := l.turns.take(ctx, pull.Installation)
	if err != nil {
		return err
	}
	defer release()
	after, err := l.fetchLarge(ctx, pull, f.Path, pull.Head, f.BlobSHA)
	if err != nil {
		return err
	}
	var before []byte
	if f.Binary = bytes.IndexByte(after, 0) >= 0; !f.Binary && f.Status != "added" {
		if before, err = l.fetchLarge(ctx, pull, cmp.Or(f.PreviousPath, f.Path), pull.mergeBase(), ""); err != nil {
			return err
		}
	}
	if format, known := lockfile.FormatOf(f.Path); known {
		if pull.Files[f.Path], err = l.parseEdit(ctx, change.Need{Format: format, File: *f}, before, after, ""); err != nil {
			return err
		}
	}
	*f = f.WithContents(before, after)
	return nil
}

// fetchLarge remembers a file by its blob where the diff names that, and else by its place.
func (l *Loader) fetchLarge(ctx context.Context, pull Pull, path, commit, blob string) ([]byte, error) {
	name := commit + ":" + path
	for _, known := range []string{blob, name} {
		if content, kept := l.large.Get(known); kept {
			return content, nil
		}
	}
	content, err := pull.Repo.File(ctx, path, commit, lockfile.MaxSize)
	if err == nil && len(content) <= keptSize {
		if diff.BlobSHA(content) == blob {
			name = blob
		}
		l.large.Add(name, content)
	}
	return content, err
}
