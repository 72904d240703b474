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

func TestAFailedChangeIsUndoneAloneInItsGroup(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		endings := map[string]func(*store.Tx) error{
			"good 1": nil, "good 2": nil, "good 3": nil,
			"error":   func(*store.Tx) error { return errors.New("no") },
			"panic":   func(*store.Tx) error { panic("no") },
			"bad SQL": func(tx *store.Tx) error { return tx.Exec(`INSERT INTO settings (name, value) VALUES ('x', NULL)`) },
		}
		// Changes queue behind a slow one. On a busy machine some may come too late for the group.
		for groups := map[*store.Tx]bool{}; len(groups) != 1; {
			clear(groups)
			var writers sync.WaitGroup
			must(t, db.Write(t.Context(), func(*store.Tx) error {
				for name, ending := range endings {
					writers.Go(func() {
						err := db.Write(t.Context(), func(tx *store.Tx) error {
							groups[tx] = true
							if err := tx.Exec(insertSetting, name); err != nil || ending == nil {
								return err
							}
							return ending(tx)
						})
						if (err != nil) != (ending != nil) {
							t.Errorf("%s: %v", name, err)
						}
					})
				}
				time.Sleep(20 * time.Millisecond)
				return nil
			}))
			writers.Wait()
			if got := column(t, db.Reader(t.Context()), `SELECT name FROM settings ORDER BY name`); !slices.Equal(got, []string{"good 1", "good 2", "good 3"}) {
				t.Fatalf("kept %q", got)
			}
			exec(t, db, `DELETE FROM settings`)
		}
	})
}

func TestChangesAreSerialAcrossReplicas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		all := replicas(t, location)
		exec(t, all[0], insertSetting, "count")
		const changes = 60
		var writers sync.WaitGroup
		for i := range changes {
			writers.Go(func() {
				err := all[i%len(all)].Write(t.Context(), func(tx *store.Tx) error {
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
