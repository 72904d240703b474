package store_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func TestAScopeThatIsHeldDelaysOnlyItsOwnChanges(t *testing.T) {
	type writer func(*store.DB, context.Context, func(*store.Tx) error) error
	for name, write := range map[string]writer{"once": (*store.DB).Write, "repeatable": (*store.DB).WriteRepeatable} {
		t.Run(name, func(t *testing.T) {
			all := replicas(t, dbtest.Postgres(t))
			holding, release, done := make(chan struct{}), make(chan struct{}), make(chan error, 2)
			go func() {
				done <- all[0].Write(store.WithScope(t.Context(), "repo:1"), func(tx *store.Tx) error {
					close(holding)
					<-release
					return tx.Exec(insertSetting, "first")
				})
			}()
			<-holding
			var seen []string
			go func() {
				done <- write(all[1], store.WithScope(t.Context(), "repo:1"), func(tx *store.Tx) error {
					seen = nil
					return errors.Join(tx.Exec(insertSetting, "second"), tx.Each(`SELECT name FROM settings ORDER BY name`, func(rows *sql.Rows) error {
						seen = append(seen, "")
						return rows.Scan(&seen[len(seen)-1])
					}))
				})
			}()
			const beside = 20
			for range beside {
				must(t, write(all[1], store.WithScope(t.Context(), "repo:2"), func(tx *store.Tx) error { return tx.Audit(row("beside")) }))
			}
			close(release)
			must(t, errors.Join(<-done, <-done))
			if !slices.Equal(seen, []string{"first", "second"}) {
				t.Errorf("the second change of the scope saw %q", seen)
			}
			if last, err := store.VerifyAudit(all[0].Reader(t.Context())); err != nil || last.Seq != beside {
				t.Errorf("the audit verifies to row %d: %v", last.Seq, err)
			}
		})
	}
}

func TestARepeatableChangeTakesARoundTripForItsReadAndOneToCommit(t *testing.T) {
	proxy := dbtest.NewProxy(t, dbtest.Postgres(t))
	db, fewest := open(t, proxy.URL), math.MaxInt
	// A connection's first changes also prepare their statements.
	for i := range 30 {
		before := proxy.RoundTrips()
		must(t, db.WriteRepeatable(store.WithScope(t.Context(), "repo:1"), func(tx *store.Tx) error {
			return errors.Join(tx.InsertNew(insertSetting, fmt.Sprint(i)), readSomething(tx), tx.Wake(store.Task{Key: "a"}))
		}))
		fewest = min(fewest, proxy.RoundTrips()-before)
	}
	if fewest != 2 {
		t.Errorf("it took %d round trips at best", fewest)
	}
}

func TestRepeatableChangesThatMeetOnReplicasEachHappenOnce(t *testing.T) {
	const scopes, changes = 5, 150
	all := replicas(t, dbtest.Postgres(t))
	var writers sync.WaitGroup
	for i := range changes {
		writers.Go(func() {
			scope := fmt.Sprint("repo:", i%scopes)
			err := all[i%len(all)].WriteRepeatable(store.WithScope(t.Context(), scope), func(tx *store.Tx) error {
				var count int
				err := tx.Each(`SELECT count(*) FROM settings WHERE name LIKE $1`, func(rows *sql.Rows) error { return rows.Scan(&count) }, scope+" %")
				return errors.Join(err, tx.Exec(insertSetting, fmt.Sprint(scope, " ", count)))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if names := column(t, all[0].Reader(t.Context()), `SELECT name FROM settings`); len(names) != changes {
		t.Errorf("%d changes left %d rows", changes, len(names))
	}
}

func TestScopesShareTheAuditTheRecordNumbersAndATask(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		const scopes, changes = 10, 120
		all := replicas(t, location)
		var writers sync.WaitGroup
		for i := range changes {
			writers.Go(func() {
				scope := fmt.Sprint("repo:", i%scopes)
				err := all[i%len(all)].Write(store.WithScope(t.Context(), scope), func(tx *store.Tx) error {
					count := column(t, tx, `SELECT count(*) FROM deliveries WHERE id LIKE '`+scope+` %'`)[0]
					seq, err := tx.NextApprovalSeq()
					return errors.Join(err, tx.Exec(`INSERT INTO deliveries VALUES ($1, 0)`, scope+" "+count),
						tx.Exec(`INSERT INTO approvals (id, seq, key, subject, state, kind, repo_id, number, repo, rule, dependency, bump, policy_bug, deadline, updated_at, doc)
							VALUES ($1, $2, '', '', '', '', 0, 0, '', '', '', '', FALSE, 0, 0, '{}')`, strconv.Itoa(i), seq),
						tx.Wake(store.Task{Key: "a"}), tx.Audit(row("zählen ✓")), tx.Wake(store.Task{Key: fmt.Sprint("b", i%2)}))
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if last, err := store.VerifyAudit(all[0].Reader(t.Context())); err != nil || last.Seq != changes {
			t.Errorf("the audit verifies to row %d: %v", last.Seq, err)
		}
	})
}

func TestChangesInOneGroupShareTheirRoundTrips(t *testing.T) {
	const callers, statementsEach = 100, 4
	proxy := dbtest.NewProxy(t, dbtest.Postgres(t))
	db := open(t, proxy.URL)
	var changes []change
	for i := range callers {
		changes = append(changes, change{scope: fmt.Sprint("repo:", i), run: func(tx *store.Tx) error {
			return errors.Join(readSomething(tx), tx.Exec(insertSetting, fmt.Sprint(i)), readSomething(tx), tx.Audit(row("counted")))
		}})
	}
	before := proxy.RoundTrips()
	together(t, db, changes)
	if trips := proxy.RoundTrips() - before; trips >= callers {
		t.Errorf("%d statements took %d round trips", callers*statementsEach, trips)
	}
}

func TestAChangeWhoseRowIsNotNewIsUndoneAlone(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		const callers, names = 60, 20
		var kept atomic.Int64
		var writers sync.WaitGroup
		for i := range callers {
			writers.Go(func() {
				name := i % names
				part := store.WithPart(store.WithScope(t.Context(), fmt.Sprint("repo:", name%4)), fmt.Sprint(name%3))
				err := db.WriteRepeatable(part, func(tx *store.Tx) error {
					if err := tx.InsertNew(insertSetting, fmt.Sprint("once-", name)); err != nil {
						return err
					}
					if err := tx.Exec(insertSetting, fmt.Sprint("effect-", i)); err != nil || i%3 == 0 {
						return err
					}
					return readSomething(tx)
				})
				if err == nil {
					kept.Add(1)
				} else if !errors.Is(err, store.ErrNotNew) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		var effects int
		err := db.Reader(t.Context()).Each(`SELECT count(*) FROM settings WHERE name LIKE 'effect-%'`, func(rows *sql.Rows) error { return rows.Scan(&effects) })
		if err != nil || kept.Load() != names || effects != names {
			t.Errorf("%d changes succeeded and %d had an effect, not %d: %v", kept.Load(), effects, names, err)
		}
	})
}

func TestRepeatsShareTheirRoundTripsToo(t *testing.T) {
	const callers = 100
	proxy := dbtest.NewProxy(t, dbtest.Postgres(t))
	db := open(t, proxy.URL)
	exec(t, db, insertSetting, "old")
	// So that the callers gather.
	proxy.SetDelay(20 * time.Millisecond)
	before := proxy.RoundTrips()
	var writers sync.WaitGroup
	for i := range callers {
		writers.Go(func() {
			err := db.WriteRepeatable(store.WithScope(t.Context(), fmt.Sprint("repo:", i)), func(tx *store.Tx) error {
				return errors.Join(tx.InsertNew(insertSetting, "old"), readSomething(tx))
			})
			if !errors.Is(err, store.ErrNotNew) {
				t.Errorf("a repeat got %v", err)
			}
		})
	}
	writers.Wait()
	if trips := proxy.RoundTrips() - before; trips >= 2*callers {
		t.Errorf("%d repeats took %d round trips", callers, trips)
	}
}

// A wrong ErrNotNew would acknowledge a delivery that is not recorded.
func TestOnlyTheChangeWhoseRowIsNotNewIsToldSoInEveryQueryMode(t *testing.T) {
	for _, mode := range []string{"cache_statement", "cache_describe", "exec"} {
		t.Run(mode, func(t *testing.T) {
			db := open(t, dbtest.Postgres(t)+"&default_query_exec_mode="+mode)
			exec(t, db, insertSetting, "old")
			const callers, repeats = 40, 8
			var writers sync.WaitGroup
			for i := range callers {
				writers.Go(func() {
					name, want := fmt.Sprint("new-", i), error(nil)
					if i%(callers/repeats) == 2 {
						name, want = "old", store.ErrNotNew
					}
					err := db.WriteRepeatable(store.WithScope(t.Context(), fmt.Sprint("repo:", i%7)), func(tx *store.Tx) error {
						return errors.Join(tx.InsertNew(insertSetting, name), tx.Exec(insertSetting, fmt.Sprint("effect-", i)))
					})
					if !errors.Is(err, want) {
						t.Errorf("change %d of %s: %v", i, name, err)
					}
				})
			}
			writers.Wait()
			if names := column(t, db.Reader(t.Context()), `SELECT name FROM settings`); len(names) != 1+2*(callers-repeats) {
				t.Errorf("the rows are %q", names)
			}
		})
	}
}

func TestAReadGetsItsOwnRowsOrItsOwnError(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		q := open(t, location).Reader(store.WithScope(t.Context(), "repo:1"))
		var readers sync.WaitGroup
		for i := range 60 {
			readers.Go(func() {
				query, fails := `SELECT CAST($1 AS INTEGER), 'é', TRUE, NULL, sum(seq) FROM audit_head`, i%10 == 0
				if fails {
					query += `s`
				}
				var got, sum int
				var text sql.RawBytes
				var yes bool
				var null sql.NullString
				err := q.Each(query, func(rows *sql.Rows) error { return rows.Scan(&got, &text, &yes, &null, &sum) }, i)
				if (err != nil) != fails || !fails && (got != i || string(text) != "é" || !yes || null.Valid) {
					t.Errorf("read %d got %d %q %t %v: %v", i, got, text, yes, null, err)
				}
			})
		}
		readers.Wait()
	})
}

func TestBudgetChangesAreAtomicAcrossReplicas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		all, refused := replicas(t, location), errors.New("refused")
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				want := map[bool]error{true: refused}[i >= 80]
				if err := all[i%len(all)].UpdateBudget(t.Context(), int64(i%4), func(state []byte) ([]byte, error) { return append(state, 'x'), want }); !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			})
		}
		callers.Wait()
		if got := column(t, all[0].Reader(t.Context()), `SELECT length(state) FROM budgets`); !slices.Equal(got, []string{"20", "20", "20", "20"}) {
			t.Errorf("the budgets counted %q", got)
		}
	})
}

func TestAWatcherIsWokenByAnotherReplicasRow(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		all := replicas(t, location)
		await := func(woken <-chan struct{}) {
			select {
			case <-woken:
			case <-time.After(patience):
				t.Fatal("the watcher was not woken")
			}
		}
		woken, cancel := all[0].WatchAudit("one")
		defer cancel()
		await(woken)
		other, cancel := all[0].WatchAudit("other")
		defer cancel()
		must(t, all[len(all)-1].Write(t.Context(), func(tx *store.Tx) error { return tx.Audit(store.AuditRow{Approval: "one", Data: []byte("{}")}) }))
		if await(woken); len(other) > 0 {
			t.Error("the watcher of another record was woken")
		}
	})
}
