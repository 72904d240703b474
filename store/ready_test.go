package store_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func TestManyProbesShareAFewWrites(t *testing.T) {
	const probes = 200
	db := open(t, dbtest.SQLite(t))
	exec(t, db, insertSetting, "ready")
	exec(t, db, `CREATE TRIGGER counted AFTER UPDATE ON settings BEGIN UPDATE audit_head SET seq = seq + 1; END`)
	var callers sync.WaitGroup
	for range probes {
		callers.Go(func() {
			if err := db.Ready(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if got := column(t, db.Reader(t.Context()), `SELECT seq FROM audit_head WHERE seq BETWEEN 1 AND 20`); len(got) == 0 {
		t.Errorf("%d probes wrote nothing, or more than 20 times", probes)
	}
}

func TestABackupRestoredUnderARunningServerStopsIt(t *testing.T) {
	path, replaced := dbtest.SQLite(t), t.TempDir()
	db, err := store.Open(t.Context(), path)
	must(t, err)
	audit(t, db, 3, "before the backup")
	beside, err := store.OpenReadOnly(t.Context(), path)
	must(t, err)
	backup := filepath.Join(t.TempDir(), "backup.db")
	must(t, beside.Backup(t.Context(), backup))
	must(t, beside.Close())
	audit(t, db, 2, "after the backup")
	stopped := make(chan error)
	go func() {
		stopped <- db.Work(t.Context(), slog.New(slog.DiscardHandler), func(context.Context, store.Task) (store.Again, error) { return store.Again{}, nil })
	}()

	files, err := filepath.Glob(path + "*")
	must(t, err)
	for _, file := range files {
		must(t, os.Rename(file, filepath.Join(replaced, filepath.Base(file))))
	}
	must(t, os.Rename(backup, path))

	refused(t, path, "in use by another approvebot process")
	for what, err := range map[string]error{
		"a write": db.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(insertSetting, "pause") }), "the probe": db.Ready(t.Context()), "the work": <-stopped,
	} {
		if err == nil || !strings.Contains(err.Error(), "was moved or replaced") {
			t.Errorf("%s got %v", what, err)
		}
	}
	must(t, db.Close())
	for path, want := range map[string]int64{path: 3, filepath.Join(replaced, filepath.Base(path)): 5} {
		if last, err := store.VerifyAudit(open(t, path).Reader(t.Context())); err != nil || last.Seq != want {
			t.Errorf("%s has %d rows, want %d: %v", path, last.Seq, want, err)
		}
	}
}
