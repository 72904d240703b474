package store_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func open(t *testing.T, location string) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// replicas opens a PostgreSQL database three times, and a SQLite one once.
func replicas(t *testing.T, location string) []*store.DB {
	all := []*store.DB{open(t, location)}
	for all[0].Shared() && len(all) < 3 {
		all = append(all, open(t, location))
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, db *store.DB, statement string, args ...any) {
	t.Helper()
	must(t, db.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(statement, args...) }))
}

func column(t *testing.T, q store.Querier, query string) (values []string) {
	t.Helper()
	err := q.Each(query, func(rows *sql.Rows) error {
		values = append(values, "")
		return rows.Scan(&values[len(values)-1])
	})
	if err != nil {
		t.Error(err)
	}
	return values
}

const insertSetting = `INSERT INTO settings (name, value) VALUES ($1, '0')`

func readSomething(q store.Querier) error {
	return q.Each(`SELECT 1`, func(*sql.Rows) error { return nil })
}

// scopings give a change no scope, one that all share, or its own.
var scopings = []func(name string) string{
	func(string) string { return "" }, func(string) string { return "repo:1" }, func(name string) string { return name },
}

type change struct {
	scope string
	run   func(*store.Tx) error
	fails bool
}

// together queues changes behind two slow ones, so that they form a group. On a busy machine some may come too late for it.
func together(t *testing.T, db *store.DB, changes []change) {
	t.Helper()
	var writers sync.WaitGroup
	write := func(c change) {
		writers.Go(func() {
			if err := db.Write(store.WithScope(t.Context(), c.scope), c.run); (err != nil) != c.fails {
				t.Errorf("a change in the scope %q got %v", c.scope, err)
			}
		})
	}
	for _, scope := range []string{"slow 1", "slow 2"} {
		write(change{scope: scope, run: func(*store.Tx) error { time.Sleep(50 * time.Millisecond); return nil }})
		time.Sleep(5 * time.Millisecond)
	}
	for _, c := range changes {
		write(c)
	}
	writers.Wait()
}

func TestAFailedChangeIsUndoneAloneInItsGroup(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		endings := map[string]func(*store.Tx) error{
			"good 1": nil, "good 2": nil, "good 3": nil,
			"error":    func(*store.Tx) error { return errors.New("no") },
			"panic":    func(*store.Tx) error { panic("no") },
			"bad SQL":  func(tx *store.Tx) error { return tx.Exec(`INSERT INTO settings (name, value) VALUES ('x', NULL)`) },
			"no table": func(tx *store.Tx) error { return tx.Exec(`DELETE FROM nowhere`) },
			"too large": func(tx *store.Tx) error {
				return errors.Join(tx.Each(`SELECT 1 FROM pulls WHERE number = $1`, nil, int64(1)<<40), errors.New("no"))
			},
		}
		for _, scopeOf := range scopings {
			var changes []change
			for name, ending := range endings {
				changes = append(changes, change{scopeOf(name), func(tx *store.Tx) error {
					// The read sends the insert on its way, so that it has to be undone.
					err := errors.Join(tx.Exec(insertSetting, name), tx.Audit(row(name)), readSomething(tx))
					if err != nil || ending == nil {
						return err
					}
					return ending(tx)
				}, ending != nil})
			}
			together(t, db, changes)
			q := db.Reader(t.Context())
			for _, query := range []string{`SELECT name FROM settings ORDER BY name`, `SELECT DISTINCT action FROM audit ORDER BY action`} {
				if got := column(t, q, query); !slices.Equal(got, []string{"good 1", "good 2", "good 3"}) {
					t.Fatalf("kept %q", got)
				}
			}
			exec(t, db, `DELETE FROM settings`)
		}
	})
}

// No statement fails here, so only the change's own error can bring its undoing.
func TestAChangeThatRefusesAfterWritingLeavesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		ending := func(name string, err error) change {
			return change{name, func(tx *store.Tx) error { return errors.Join(tx.Exec(insertSetting, name), readSomething(tx), err) }, err != nil}
		}
		together(t, db, []change{ending("refused", errors.New("no")), ending("kept", nil)})
		if got := column(t, db.Reader(t.Context()), `SELECT name FROM settings`); !slices.Equal(got, []string{"kept"}) {
			t.Errorf("kept %q", got)
		}
	})
}

func TestChangesOfOneScopeAndOfNoneAreSerialAcrossReplicas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		all := replicas(t, location)
		exec(t, all[0], insertSetting, "count")
		const changes = 60
		var writers sync.WaitGroup
		for i := range changes {
			writers.Go(func() {
				scope := []string{"", "repo:1", "repo:1", "repo:1"}[i%4]
				err := all[i%len(all)].Write(store.WithScope(t.Context(), scope), func(tx *store.Tx) error {
					count, err := strconv.Atoi(column(t, tx, `SELECT value FROM settings`)[0])
					return errors.Join(err, tx.Exec(`UPDATE settings SET value = $1`, fmt.Sprint(count+1)), tx.Audit(row("counted")))
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		q := all[0].Reader(t.Context())
		last, err := store.VerifyAudit(q)
		if count := column(t, q, `SELECT value FROM settings`)[0]; count != fmt.Sprint(changes) || last.Seq != changes || err != nil {
			t.Fatalf("count %s, audit to row %d, %v", count, last.Seq, err)
		}
	})
}

func TestAReadOnlyDatabaseRefusesChanges(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		exec(t, open(t, location), insertSetting, "seen")
		db, err := store.OpenReadOnly(t.Context(), location)
		must(t, err)
		defer db.Close()
		if err := db.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(insertSetting, "new") }); err == nil {
			t.Error("it took a change")
		}
		if got := column(t, db.Reader(t.Context()), `SELECT name FROM settings`); !slices.Equal(got, []string{"seen"}) {
			t.Errorf("it shows %q", got)
		}
	})
}
