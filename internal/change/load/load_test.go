package load_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/load"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

// repo changes one lock file, and counts the downloads.
type repo struct {
	before, after string
	// shows is another repository, whose diff this one gives, as a symbolic link can.
	shows     *repo
	downloads int
	patchless bool
	// stall is called before each download.
	stall func(context.Context) error
}

func lock(version string) string {
	return fmt.Sprintf("{\"lockfileVersion\": 3, \"packages\": {\n\"node_modules/a\": {\"version\": %q}}}\n", version)
}

func (r *repo) Compare(context.Context, string, string) (diff.Diff, error) {
	r = cmp.Or(r.shows, r)
	f := diff.File{Path: "package-lock.json", Status: "modified", BlobSHA: diff.BlobSHA([]byte(r.after))}
	if r.patchless {
		f.Additions = 1
		return diff.Diff{Files: []diff.File{f}}, nil
	}
	return diff.Diff{Files: []diff.File{f.WithContents([]byte(r.before), []byte(r.after))}}, nil
}

func (r *repo) File(ctx context.Context, _, commit string, _ int64) ([]byte, error) {
	if r.stall != nil {
		return nil, r.stall(ctx)
	}
	r.downloads++
	return []byte(map[string]string{"base": r.before, "head": r.after, "rebased": r.after}[commit]), nil
}

func read(ctx context.Context, loader *load.Loader, installation int64, r *repo) ([]deps.Arrival, error) {
	pull, err := loader.Diff(ctx, load.Pull{Repo: r, Installation: installation, Base: "base", Head: "head"})
	if err != nil {
		return nil, err
	}
	reading, err := loader.Read(ctx, pull)
	return reading.Incoming.Releases, err
}

func TestAFileIsFetchedOnceForAllRepositoriesAndReplicas(t *testing.T) {
	db := open(t)
	for i, want := range []int{1, 0} {
		r := &repo{before: lock("1.0.0"), after: lock("1.0.1")}
		got, err := read(t.Context(), load.New(db), int64(i), r)
		if err != nil || r.downloads != want || len(got) != 1 || got[0].Replaces != "1.0.0" {
			t.Errorf("%d downloads gave %+v, %v", r.downloads, got, err)
		}
	}
}

func TestAFileWithoutAPatchIsNotFetchedAgainForAnotherHead(t *testing.T) {
	loader, r := load.New(open(t)), &repo{before: lock("1.0.0"), after: lock("1.0.1"), patchless: true}
	for _, head := range []string{"head", "rebased"} {
		pull, err := loader.Diff(t.Context(), load.Pull{Repo: r, Base: "base", Head: head})
		if err != nil || r.downloads != 2 || !pull.Diff.Files[0].Whole() {
			t.Errorf("%s: %d downloads gave %+v, %v", head, r.downloads, pull.Diff, err)
		}
	}
}

func TestContentThatIsNotTheBlobsNeverStandsForIt(t *testing.T) {
	loader, honest := load.New(open(t)), &repo{before: lock("1.0.0"), after: lock("6.6.6")}
	link := &repo{before: lock("6.6.6"), after: lock("1.0.1"), shows: honest}
	for i, r := range []*repo{link, honest, honest} {
		if got, err := read(t.Context(), loader, int64(i), r); err != nil || r == honest && (len(got) != 1 || got[0].Version != "6.6.6") {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestStalledDownloadsHoldUpNoOtherInstallation(t *testing.T) {
	loader := load.New(open(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started, ended := make(chan bool, 20), make(chan error)
	for i := range 20 {
		r := &repo{before: lock("1.0.0"), after: lock(fmt.Sprint("1.0.", i+1))}
		r.stall = func(ctx context.Context) error { started <- true; <-ctx.Done(); return ctx.Err() }
		go func() { _, err := read(ctx, loader, 1, r); ended <- err }()
	}
	for range 4 {
		<-started
	}
	// No stalled read has this version, or a late one would find it parsed and need no download.
	if got, err := read(t.Context(), loader, 2, &repo{before: lock("1.0.0"), after: lock("1.1.0")}); err != nil || len(got) != 1 || len(started) > 0 {
		t.Errorf("got %+v, %v, with %d downloads too many", got, err, len(started))
	}
	cancel()
	for range 20 {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("a failed download gave %v", err)
		}
	}
}

func open(t *testing.T) *store.DB {
	db, err := store.Open(t.Context(), dbtest.Location(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
