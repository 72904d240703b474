package store

import (
	"cmp"
	"database/sql"
	"math"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
)

// never is the due time of a running task that nothing has woken again.
const never = math.MaxInt64

// Priority orders tasks that are due.
type Priority int

// The priorities, most urgent first.
const (
	// Stop is for what stops a merge.
	Stop Priority = -1
	// Urgent is for clicks, the merges that they approve, and checks that block a person.
	Urgent Priority = 1
	// Normal is for first looks and buttons.
	Normal Priority = 2
	// Low is for automatic merges.
	Low Priority = 3
	// Background is for sweeps and courtesy updates.
	Background Priority = 4
)

// anyPriority lets a query about due times use the index, which starts with the priority.
const anyPriority = `priority IN (-1, 1, 2, 3, 4)`

func (p Priority) urgent() bool { return p <= Urgent }

// Task is work to do, kept as a row with a due time.
// Any number of wakes before a run make one run, and a wake during a run makes one more.
type Task struct {
	// Key is "kind:name". The kind picks the handler.
	Key string `json:"key"`
	// Lane names tasks that run one at a time, across replicas. Empty means the key.
	Lane         string `json:"lane,omitempty"`
	Installation int64  `json:"installation,omitempty"`
	// Payload is the handler's own. A wake with an empty payload keeps the earlier one.
	Payload string `json:"payload,omitempty"`
	// Delivery is the last webhook that woke the task, for the log.
	Delivery string `json:"delivery,omitempty"`
	// Priority defaults to Normal.
	Priority Priority `json:"priority,omitempty"`
	// Due is when to run at the latest. Zero is now.
	Due time.Time `json:"due,omitzero"`
	// Failures counts the runs that failed in a row, and LastError describes the last.
	Failures  int    `json:"failures,omitempty"`
	LastError string `json:"last_error,omitempty"`
}

// Wake makes a task due. It never postpones one.
func (tx *Tx) Wake(task Task) error { return tx.wake(task, `TRUE`) }

// WakeIfIdle is Wake, but leaves alone a task that is due or running, or that waits for a budget or a retry.
func (tx *Tx) WakeIfIdle(task Task) error {
	return tx.wake(task, `tasks.last_error = '' AND tasks.due_at > excluded.due_at AND tasks.due_at <> $8`)
}

func (tx *Tx) wake(task Task, condition string) error {
	if task.Due.IsZero() {
		task.Due = clock.Now()
	}
	tx.woke = true
	task.Lane = cmp.Or(task.Lane, task.Key)
	return tx.session.wake(task, `INSERT INTO tasks (key, lane, installation, payload, delivery, priority, due_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (key) DO UPDATE SET
			installation = excluded.installation,
			payload = CASE WHEN excluded.payload = '' THEN tasks.payload ELSE excluded.payload END,
			delivery = CASE WHEN excluded.delivery = '' THEN tasks.delivery ELSE excluded.delivery END,
			priority = CASE WHEN excluded.priority < tasks.priority OR tasks.due_at = $8 THEN excluded.priority ELSE tasks.priority END,
			due_at = CASE WHEN excluded.due_at < tasks.due_at THEN excluded.due_at ELSE tasks.due_at END
		WHERE `+condition,
		task.Key, task.Lane, task.Installation, task.Payload, task.Delivery,
		int(cmp.Or(task.Priority, Normal)), task.Due.UnixMilli(), int64(never))
}

// WakeWaiting makes due every task of an installation that was kept from its work.
func (tx *Tx) WakeWaiting(installation int64) error {
	tx.woke = true
	return tx.Exec(`UPDATE tasks SET due_at = $2 WHERE installation = $1 AND last_error <> '' AND due_at > $2`, installation, clock.Now().UnixMilli())
}

// WakeWaitingFor makes due every task whose last run gave this as its reason to wait.
func (tx *Tx) WakeWaitingFor(why string) error {
	tx.woke = true
	return tx.Exec(`UPDATE tasks SET due_at = $2 WHERE last_error = $1 AND due_at > $2`, why, clock.Now().UnixMilli())
}

// FindTask returns the task with a key, or nil when there is nothing to do. A running task is due now.
func FindTask(q Querier, key string) (*Task, error) {
	var found *Task
	err := q.Each(`SELECT lane, installation, payload, delivery, priority, due_at, failures, last_error FROM tasks WHERE key = $1`, func(rows *sql.Rows) error {
		found = &Task{Key: key}
		var due int64
		err := rows.Scan(&found.Lane, &found.Installation, &found.Payload, &found.Delivery, &found.Priority, &due, &found.Failures, &found.LastError)
		if due == never {
			due = clock.Now().UnixMilli()
		}
		found.Due = time.UnixMilli(due).UTC()
		return err
	}, key)
	return found, err
}

// Backlog describes the work that is due or running.
type Backlog struct {
	Due, Running int
	// Oldest is how long the longest-waiting due task has waited.
	Oldest time.Duration
}

// ReadBacklog measures the queue.
func ReadBacklog(q Querier) (backlog Backlog, err error) {
	now := clock.Now().UnixMilli()
	err = q.Each(`SELECT count(*), coalesce(min(due_at), $1), (SELECT count(*) FROM tasks WHERE lease_until > 0)
		FROM tasks WHERE `+anyPriority+` AND due_at <= $1`, func(rows *sql.Rows) error {
		var oldest int64
		err := rows.Scan(&backlog.Due, &oldest, &backlog.Running)
		backlog.Oldest = time.Duration(now-oldest) * time.Millisecond
		return err
	}, now)
	return backlog, err
}
