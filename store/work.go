package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
)

const (
	taskTimeout = 5 * time.Minute
	maxBackoff  = time.Minute
	// lease is how long a killed replica's tasks wait before another takes them.
	lease = 15 * time.Second

	// The database's time, in Unix milliseconds. A lease asks for it directly, since a replica may have been paused.
	postgresNow = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`
	sqliteNow   = `CAST(unixepoch('subsec') * 1000 AS INTEGER)`
)

var errLeaseLost = errors.New("the task's lease has passed to another worker")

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

// job is a task with its lease.
type job struct {
	Task
	token string
}

// taskKey holds the job in the context of its task.
type taskKey struct{}

func (db *DB) now() string {
	if db.Shared() {
		return postgresNow
	}
	return sqliteNow
}

// writeLease changes the lease of one of a lane's tasks.
func (db *DB) writeLease(ctx context.Context, lane string, change func(*Tx) error) error {
	return db.submit(ctx, &write{change: change, scope: lane, byTask: true, repeatable: true})
}

// claim leases a line's oldest task. It returns nil if there is none left, or the lane is busy.
func (db *DB) claim(ctx context.Context, l line) (claimed *job, err error) {
	err = db.writeLease(ctx, l.lane, func(tx *Tx) error {
		claimed = nil
		j := &job{Task: Task{Lane: l.lane, Priority: l.priority}, token: rand.Text()}
		return tx.Each(`UPDATE tasks SET lease_until = `+db.now()+` + $4, lease_token = $5, due_at = $6
			WHERE key = (SELECT key FROM tasks WHERE lane = $1 AND priority = $2 AND due_at <= $3 ORDER BY due_at LIMIT 1)
			AND $1 NOT IN (SELECT lane FROM tasks WHERE lease_until > 0)
			RETURNING key, installation, payload, delivery, failures`, func(rows *sql.Rows) error {
			claimed = j
			return rows.Scan(&j.Key, &j.Installation, &j.Payload, &j.Delivery, &j.Failures)
		}, l.lane, int(l.priority), clock.Now().UnixMilli(), lease.Milliseconds(), j.token, int64(never))
	})
	return claimed, err
}

// work runs a job and records what is to become of its task.
func (d *dispatcher) work(ctx context.Context, j *job) error {
	running, stop := context.WithTimeout(context.WithValue(ctx, taskKey{}, j), taskTimeout)
	go d.db.keepLease(running, j, stop)
	again, err := d.run(running, j.Task)
	stop()
	failures := 0
	if err != nil {
		failures = j.Failures + 1
		again = Again{At: clock.Now().Add(min(time.Second<<min(j.Failures, 8), maxBackoff)), Why: err.Error()}
		d.log.Warn("task failed", "task", j.Key, "delivery", j.Delivery, "failures", failures, "error", err)
	}
	return d.db.writeLease(context.WithoutCancel(ctx), j.Lane, func(tx *Tx) error { return finish(tx, j, again, failures) })
}

func (d *dispatcher) run(ctx context.Context, task Task) (again Again, err error) {
	defer asError(&err)
	return d.handle(ctx, task)
}

// keepLease stops the task as soon as its lease cannot be renewed, before another replica can take it.
func (db *DB) keepLease(ctx context.Context, j *job, stop func()) {
	defer stop()
	for {
		if sleep(ctx, lease/3); ctx.Err() != nil {
			return
		}
		overdue, held := time.AfterFunc(lease/3, stop), false
		err := db.writeLease(ctx, j.Lane, func(tx *Tx) (err error) {
			held, err = tx.Changed(`UPDATE tasks SET lease_until = `+db.now()+` + $3 WHERE key = $1 AND lease_token = $2`, j.Key, j.token, lease.Milliseconds())
			return err
		})
		if overdue.Stop(); err != nil || !held {
			return
		}
	}
}

// finish changes nothing once the lease has passed to another worker.
func finish(tx *Tx, j *job, again Again, failures int) error {
	due := int64(never)
	if !again.At.IsZero() {
		// Rounded up, so that a task never wakes just before the moment it waits for.
		due = again.At.UnixMilli() + 1
	} else if err := tx.Exec(`DELETE FROM tasks WHERE key = $1 AND lease_token = $2 AND due_at = $3`, j.Key, j.token, due); err != nil {
		return err
	}
	// A wake during the run keeps its own priority and payload.
	return tx.Exec(`UPDATE tasks SET lease_until = 0, lease_token = '', failures = $3, last_error = $4,
			priority = CASE WHEN due_at < $5 THEN priority ELSE $6 END,
			payload = CASE WHEN payload = $7 THEN $8 ELSE payload END,
			due_at = CASE WHEN due_at < $5 THEN due_at ELSE $5 END
		WHERE key = $1 AND lease_token = $2`,
		j.Key, j.token, failures, storable(again.Why), due,
		int(cmp.Or(again.Priority, j.Priority)), j.Payload, cmp.Or(again.Payload, j.Payload))
}
