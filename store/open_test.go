package store_test

import (
	"bytes"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func refused(t *testing.T, location, want string) {
	t.Helper()
	db, err := store.Open(t.Context(), location)
	if err == nil {
		db.Close()
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func TestASecondProcessOnOneFileIsRefused(t *testing.T) {
	const heldVariable = "STORE_TEST_HELD_FILE"
	if path := os.Getenv(heldVariable); path != "" {
		refused(t, path, "in use by another approvebot process")
		return
	}
	path := filepath.Join(t.TempDir(), "a.db")
	first, err := store.Open(t.Context(), path)
	must(t, err)
	second := osexec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	second.Env = append(os.Environ(), heldVariable+"="+path)
	if output, err := second.CombinedOutput(); err != nil {
		t.Errorf("the second process: %v\n%s", err, output)
	}
	if link := filepath.Join(t.TempDir(), "link.db"); os.Symlink(path, link) == nil {
		refused(t, link, "in use")
	}
	must(t, first.Close())
	open(t, path)
}

func TestADamagedFileIsRefusedAndLeftAsItIs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	db, err := store.Open(t.Context(), path)
	must(t, err)
	audit(t, db, 200, "approved")
	must(t, db.Close())
	whole, err := os.ReadFile(path)
	must(t, err)
	const page = 4096
	for name, damaged := range map[string][]byte{
		"emptied":        {},
		"one byte":       whole[:1],
		"cut off":        whole[:len(whole)/2],
		"not a database": bytes.Repeat([]byte("text\n"), page),
		"a bad page":     bytes.Join([][]byte{whole[:2*page], bytes.Repeat([]byte{0xff}, page), whole[3*page:]}, nil),
	} {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(path, damaged, 0o600))
			refused(t, path, "restore a backup")
			if after, _ := os.ReadFile(path); !bytes.Equal(after, damaged) {
				t.Error("the file was changed")
			}
		})
	}
	must(t, os.Remove(path))
	open(t, path)
}

func TestANewerSchemaIsRefused(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db, err := store.Open(t.Context(), location)
		must(t, err)
		exec(t, db, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)`)
		must(t, db.Close())
		refused(t, location, "upgrade approvebot")
	})
}

func TestReplicasCanStartTogether(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		opened := make(chan *store.DB, 3)
		var starts sync.WaitGroup
		for range cap(opened) {
			starts.Go(func() {
				if db, err := store.Open(t.Context(), location); err == nil {
					opened <- db
				} else if !strings.Contains(err.Error(), "in use") {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		close(opened)
		got, want := len(opened), 1
		for db := range opened {
			if db.Shared() {
				want = cap(opened)
			}
			must(t, db.Close())
		}
		if got != want {
			t.Errorf("%d started, want %d", got, want)
		}
	})
}

func TestAPathIsTakenAsItIsWritten(t *testing.T) {
	for _, name := range []string{"with space.db", ":memory:", "file:a.db", "what?mode=memory.db", "no#1 100%41 é.db"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			audit(t, open(t, name), 1, "approved")
			for _, path := range []string{name, name + " copy"} {
				db, err := store.OpenReadOnly(t.Context(), path)
				must(t, err)
				defer db.Close()
				if last, err := store.VerifyAudit(db.Reader(t.Context())); last.Seq != 1 {
					t.Fatalf("%s has %d rows: %v", path, last.Seq, err)
				}
				if info, err := os.Stat(path); err != nil || info.Size() == 0 || info.Mode().Perm() != 0o600 {
					t.Fatalf("%s: %v, %v", path, info, err)
				}
				if path == name {
					must(t, db.Backup(t.Context(), name+" copy"))
				}
			}
		})
	}
}

func TestABadURLIsNotQuoted(t *testing.T) {
	_, err := store.Open(t.Context(), "postgres://user:the password@127.0.0.1:port/db")
	if err == nil || strings.Contains(err.Error(), "the password") {
		t.Fatalf("got %v", err)
	}
}
