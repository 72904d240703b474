package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

const (
	taskTimeout   = 5 * time.Minute
	shutdownGrace = 20 * time.Second
	maxBackoff    = time.Minute
)

// Handler runs one task. After an error the task runs again, one second later at first.
type Handler func(context.Context, Task) (Again, error)

// Again asks for another run. The zero value ends the task.
type Again struct {
	At time.Time
	// Priority and Payload replace the task's when set.
	Priority Priority
	Payload  string
	// Why says what the task waits for.
	Why string
}

// job is a leased task on its way through River.
type job struct {
	Task
	Token string `json:"token"`
}

// taskKey holds the job in the context of its task.
type taskKey struct{}

func (job) Kind() string { return "task" }

type workers struct {
	river.WorkerDefaults[job]
	db     *DB
	log    *slog.Logger
	handle Handler
	insert func(context.Context, []job) error
}

// inProcess turns off the SQLite driver's polled notifications. There is only
// one process, and without them River wakes its own workers on each insert.
type inProcess struct{ *riversqlite.Driver }

func (inProcess) SupportsListener() bool     { return false }
func (inProcess) SupportsListenNotify() bool { return false }

// Work runs tasks until ctx ends, and then lets those in progress finish.
func (db *DB) Work(ctx context.Context, log *slog.Logger, handle Handler) error {
	w := &workers{db: db, log: log, handle: handle}
	if db.Shared() {
		return runRiver(ctx, w, riverpgxv5.New(db.postgres))
	}
	// With one process a job is void after a restart, when its task is dispatched again.
	// So River's tables are in memory, and it neither syncs the disk nor holds up the only writer.
	jobs, err := connectSQLite(":memory:", 1)
	if err != nil {
		return err
	}
	defer jobs.Close()
	driver := riversqlite.New(jobs.DB)
	if err := migrateJobs(context.WithoutCancel(ctx), driver); err != nil {
		return err
	}
	return runRiver[*sql.Tx](ctx, w, inProcess{driver})
}

func runRiver[Tx any](ctx context.Context, w *workers, driver riverdriver.Driver[Tx]) error {
	registry := river.NewWorkers()
	river.AddWorker(registry, w)
	client, err := river.NewClient(driver, &river.Config{
		Queues:                      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxRunning}},
		Workers:                     registry,
		Logger:                      slog.New(warnings{w.log.Handler()}),
		MaxAttempts:                 1,
		JobTimeout:                  taskTimeout,
		FetchCooldown:               river.FetchCooldownMin,
		FetchPollInterval:           250 * time.Millisecond,
		CompletedJobRetentionPeriod: time.Second,
		SoftStopTimeout:             shutdownGrace,
	})
	if err != nil {
		return err
	}
	w.insert = func(ctx context.Context, jobs []job) error {
		params := make([]river.InsertManyParams, len(jobs))
		for i, j := range jobs {
			params[i] = river.InsertManyParams{Args: j, InsertOpts: &river.InsertOpts{Priority: int(j.Priority)}}
		}
		_, err := client.InsertManyFast(ctx, params)
		return err
	}
	if err := client.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	w.dispatch(ctx)
	stop, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	return client.Stop(stop)
}

// warnings hides River's routine messages.
type warnings struct{ slog.Handler }

func (h warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

// Work implements river.Worker. Retries belong to the task's row, so the job itself always ends.
func (w *workers) Work(ctx context.Context, carried *river.Job[job]) error {
	j := carried.Args
	ctx = context.WithValue(ctx, taskKey{}, j)
	if time.Since(carried.CreatedAt) > lease/3 {
		// The job has waited, so its lease may have passed to another.
		if err := w.renew(ctx, j); err != nil {
			return river.JobCancel(err)
		}
	}
	running, stop := context.WithCancel(ctx)
	go w.keepLease(running, j, stop)
	again, err := w.run(running, j.Task)
	stop()
	failures := 0
	if err != nil {
		failures = j.Failures + 1
		again = Again{At: time.Now().Add(min(time.Second<<min(j.Failures, 8), maxBackoff)), Why: err.Error()}
		w.log.Warn("task failed", "task", j.Key, "delivery", j.Delivery, "failures", failures, "error", err)
	}
	return w.db.Write(context.WithoutCancel(ctx), func(tx *Tx) error { return finish(tx, j, again, failures) })
}

func (w *workers) run(ctx context.Context, task Task) (again Again, err error) {
	defer asError(&err)
	return w.handle(ctx, task)
}

// keepLease stops the task as soon as its lease cannot be renewed, before another replica can take it.
func (w *workers) keepLease(ctx context.Context, j job, stop func()) {
	defer stop()
	for {
		if sleep(ctx, lease/3); ctx.Err() != nil {
			return
		}
		overdue := time.AfterFunc(lease/3, stop)
		err := w.renew(ctx, j)
		overdue.Stop()
		if err != nil {
			return
		}
	}
}

func (w *workers) renew(ctx context.Context, j job) error { return w.db.Write(ctx, j.renew) }

var errLeaseLost = errors.New("the lease has passed to another job")

func (j job) renew(tx *Tx) error {
	held, err := tx.Changed(`UPDATE tasks SET lease_until = $3 WHERE key = $1 AND lease_token = $2`, j.Key, j.Token, time.Now().Add(lease).UnixMilli())
	if err == nil && !held {
		return errLeaseLost
	}
	return err
}

// fenced keeps a replica that was paused or cut off from writing over the one that took its task.
// It renews the lease too, so that the call which follows a recorded intent has a whole one.
func (j job) fenced(change func(*Tx) error) func(*Tx) error {
	return func(tx *Tx) error {
		if err := j.renew(tx); err != nil {
			return err
		}
		return change(tx)
	}
}

func finish(tx *Tx, j job, again Again, failures int) error {
	tx.woke = true
	due := int64(never)
	if again.At.IsZero() {
		if done, err := tx.Changed(`DELETE FROM tasks WHERE key = $1 AND lease_token = $2 AND due_at = $3`, j.Key, j.Token, due); done || err != nil {
			return err
		}
	} else {
		// Rounded up, so that a task never wakes just before the moment it waits for.
		due = again.At.UnixMilli() + 1
	}
	// A wake during the run keeps its own priority and payload.
	return tx.Exec(`UPDATE tasks SET lease_until = 0, lease_token = '', failures = $3, last_error = $4,
			priority = CASE WHEN due_at < $5 THEN priority ELSE $6 END,
			payload = CASE WHEN payload = $7 THEN $8 ELSE payload END,
			due_at = CASE WHEN due_at < $5 THEN due_at ELSE $5 END
		WHERE key = $1 AND lease_token = $2`,
		j.Key, j.Token, failures, strings.ToValidUTF8(strings.ReplaceAll(again.Why, "\x00", ""), ""), due,
		int(cmp.Or(again.Priority, j.Priority)), j.Payload, cmp.Or(again.Payload, j.Payload))
}
