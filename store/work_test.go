package store_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

const patience = time.Minute

func work(t *testing.T, db *store.DB, handle store.Handler) {
	done := make(chan error)
	go func() { done <- db.Work(t.Context(), slog.New(slog.DiscardHandler), handle) }()
	t.Cleanup(func() { must(t, <-done) })
}

// runs starts workers that do nothing but report each run.
func runs(t *testing.T, db *store.DB, then func(store.Task) (store.Again, error)) <-chan store.Task {
	ran := make(chan store.Task, 100)
	work(t, db, func(_ context.Context, task store.Task) (store.Again, error) {
		ran <- task
		if then == nil {
			return store.Again{}, nil
		}
		return then(task)
	})
	return ran
}

func wake(t *testing.T, db *store.DB, tasks ...store.Task) {
	t.Helper()
	must(t, db.Write(t.Context(), func(tx *store.Tx) (err error) {
		for _, task := range tasks {
			err = errors.Join(err, tx.Wake(task))
		}
		return err
	}))
}

func next(t *testing.T, ran <-chan store.Task) store.Task {
	t.Helper()
	select {
	case task := <-ran:
		return task
	case <-time.After(patience):
		t.Fatal("no task ran")
		return store.Task{}
	}
}

// drained waits until no task is left.
func drained(t *testing.T, db *store.DB) {
	t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		left := column(t, db.Reader(t.Context()), `SELECT key FROM tasks`)
		if len(left) == 0 {
			return
		}
		if time.Now().After(end) {
			t.Fatalf("left: %q", left)
		}
	}
}

func TestWakesCoalesceAndOneDuringARunIsNotLost(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		task := store.Task{Key: "pull:1"}
		wake(t, db, store.Task{Key: task.Key, Payload: "before"}, task, task)
		proceed, release := context.WithCancel(t.Context())
		ran := runs(t, db, func(store.Task) (store.Again, error) { <-proceed.Done(); return store.Again{}, nil })
		first := next(t, ran)
		wake(t, db, store.Task{Key: task.Key, Payload: "during"}, task)
		release()
		second := next(t, ran)
		drained(t, db)
		if first.Payload != "before" || second.Payload != "during" || len(ran) != 0 {
			t.Fatalf("ran with %q, %q and %d more times", first.Payload, second.Payload, len(ran))
		}
	})
}

func TestALaneIsSerialAcrossReplicas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		const lanes, tasks = 4, 32
		all := replicas(t, location)
		var mu sync.Mutex
		busy, counts := map[string]bool{}, map[string]int{}
		// No task ends before every lane has one running, which shows that lanes do run side by side.
		together, release := context.WithTimeout(t.Context(), patience)
		defer release()
		for _, db := range all {
			work(t, db, func(_ context.Context, task store.Task) (store.Again, error) {
				mu.Lock()
				if busy[task.Lane] {
					t.Errorf("%s ran beside another task of its lane", task.Key)
				}
				counts[task.Key]++
				if busy[task.Lane] = true; len(busy) == lanes {
					release()
				}
				mu.Unlock()
				<-together.Done()
				time.Sleep(5 * time.Millisecond)
				mu.Lock()
				defer mu.Unlock()
				delete(busy, task.Lane)
				return store.Again{}, nil
			})
		}
		for i := range tasks {
			wake(t, all[i%len(all)], store.Task{Key: fmt.Sprint("pull:", i), Lane: fmt.Sprint("repo:", i%lanes)})
		}
		drained(t, all[0])
		mu.Lock()
		defer mu.Unlock()
		for i := range tasks {
			if count := counts[fmt.Sprint("pull:", i)]; count != 1 {
				t.Errorf("task %d ran %d times", i, count)
			}
		}
		if errors.Is(together.Err(), context.DeadlineExceeded) {
			t.Error("the lanes never ran side by side")
		}
	})
}

func TestTasksRunByPriorityAndThenByAge(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		task := func(key string, priority store.Priority, age time.Duration) store.Task {
			return store.Task{Key: key, Lane: "repo:1", Priority: priority, Due: time.Now().Add(-age)}
		}
		wake(t, db, task("background", store.Background, time.Hour), task("low", store.Low, time.Minute),
			task("new", 0, time.Second), task("old", store.Normal, time.Minute), task("not due", store.Urgent, -time.Hour),
			// A later wake raises a priority, and neither lowers one nor postpones.
			task("stop", store.Stop, 0), task("click", store.Low, 0), task("click", store.Urgent, 0), task("click", store.Background, -time.Hour))
		if backlog, err := store.ReadBacklog(db.Reader(t.Context())); err != nil || backlog.Due != 6 || backlog.Oldest < time.Hour {
			t.Errorf("backlog %+v, %v", backlog, err)
		}
		ran, want := runs(t, db, nil), []string{"stop", "click", "old", "new", "low", "background"}
		var got []string
		for range want {
			got = append(got, next(t, ran).Key)
		}
		if !slices.Equal(got, want) {
			t.Errorf("ran %q", got)
		}
	})
}

func TestAFailedTaskRunsAgainAfterAPause(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		start := time.Now()
		wake(t, db, store.Task{Key: "error"}, store.Task{Key: "panic"})
		ran := runs(t, db, func(task store.Task) (store.Again, error) {
			switch {
			case task.Payload == "last":
				return store.Again{}, nil
			case task.Failures > 0:
				return store.Again{At: time.Now(), Payload: "last", Priority: store.Low}, nil
			case task.Key == "panic":
				panic("no")
			}
			return store.Again{}, errors.New("not text: \x00\xff")
		})
		got := map[string]string{}
		for range 6 {
			task := next(t, ran)
			got[task.Key] += fmt.Sprintf("%d/%d ", task.Failures, task.Priority)
			if task.Failures > 0 && time.Since(start) < time.Second {
				t.Errorf("%s ran again at once", task.Key)
			}
		}
		drained(t, db)
		if want := "0/2 1/2 0/3 "; got["error"] != want || got["panic"] != want {
			t.Errorf("failures/priority by run: %q", got)
		}
	})
}

const holdLease = `UPDATE tasks SET lease_until = $1, lease_token = 'dead', due_at = 9223372036854775807 WHERE key = 'held'`

func TestADeadHoldersLeaseIsTakenOverOnceItEnds(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		wake(t, db, store.Task{Key: "held", Lane: "repo:1"}, store.Task{Key: "behind", Lane: "repo:1"}, store.Task{Key: "free"})
		exec(t, db, holdLease, time.Now().Add(time.Hour).UnixMilli())
		ran := runs(t, db, nil)
		if first := next(t, ran); first.Key != "free" {
			t.Fatalf("%s ran under another's lease", first.Key)
		}
		if time.Sleep(50 * time.Millisecond); len(ran) > 0 {
			t.Fatalf("%s ran under another's lease", next(t, ran).Key)
		}
		exec(t, db, holdLease, time.Now().UnixMilli())
		if got := []string{next(t, ran).Key, next(t, ran).Key}; !slices.Contains(got, "held") || !slices.Contains(got, "behind") {
			t.Fatalf("ran %q", got)
		}
		drained(t, db)
	})
}

func TestOnSQLiteARestartResumesAtOnce(t *testing.T) {
	path := t.TempDir() + "/a.db"
	db, err := store.Open(t.Context(), path)
	must(t, err)
	wake(t, db, store.Task{Key: "held"})
	exec(t, db, holdLease, time.Now().Add(time.Hour).UnixMilli())
	must(t, db.Close())
	if task := next(t, runs(t, open(t, path), nil)); task.Key != "held" {
		t.Fatalf("ran %s", task.Key)
	}
}

func TestWakingOnlyIfIdleLeavesAWaitForABudgetAlone(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db, later := open(t, location), time.Now().Add(time.Hour)
		must(t, db.Write(t.Context(), func(tx *store.Tx) error {
			return errors.Join(tx.Wake(store.Task{Key: "sleeps", Due: later}), tx.Wake(store.Task{Key: "waits", Due: later}),
				tx.Wake(store.Task{Key: "due", Priority: store.Background, Due: time.Now().Add(-time.Second)}),
				tx.Exec(`UPDATE tasks SET last_error = 'a budget' WHERE key = 'waits'`))
		}))
		for key, woken := range map[string]bool{"new": true, "sleeps": true, "waits": false, "due": false} {
			must(t, db.Write(t.Context(), func(tx *store.Tx) error { return tx.WakeIfIdle(store.Task{Key: key, Priority: store.Urgent}) }))
			task, err := store.FindTask(db.Reader(t.Context()), key)
			if must(t, err); woken != (task.Priority == store.Urgent && task.Due.Before(later.Add(-time.Minute))) {
				t.Errorf("%s is now %+v", key, task)
			}
		}
	})
}
