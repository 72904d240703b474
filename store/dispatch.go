package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"time"
)

const (
	// maxRunning and maxPerInstallation count across replicas. The second keeps one
	// installation from taking every worker, and stays under GitHub's 100 concurrent requests.
	maxRunning         = 96
	maxPerInstallation = 32
	// lease is how long a killed replica's tasks wait before another takes them.
	lease = 15 * time.Second
	// idlePoll bounds how late a task is seen that another replica left behind.
	idlePoll = time.Second
)

func (db *DB) nudge() {
	select {
	case db.woken <- struct{}{}:
	default:
	}
}

// dispatch hands due tasks to River. Every replica runs it; the leases keep them apart.
func (w *workers) dispatch(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-w.db.woken:
		}
		next, err := w.dispatchDue(ctx)
		if err != nil && ctx.Err() == nil {
			w.log.Error("cannot dispatch work", "error", err)
			sleep(ctx, idlePoll)
		}
		timer.Reset(min(time.Until(next), idlePoll))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// dispatchDue returns when to look again.
func (w *workers) dispatchDue(ctx context.Context) (next time.Time, err error) {
	now := time.Now()
	q := w.db.Reader(ctx)
	running, err := readRunning(q, now)
	if err != nil {
		return now, err
	}
	if running.abandoned {
		return now, w.db.Write(ctx, func(tx *Tx) error {
			return tx.Exec(`UPDATE tasks SET lease_until = 0, lease_token = '', due_at = $1 WHERE lease_until > 0 AND lease_until < $1`, now.UnixMilli())
		})
	}
	keys, err := running.pick(q, now, w.db.crowd.share(now))
	if err != nil {
		return now, err
	}
	// Looking past a long backlog takes time, which must not be taken from the work itself.
	rest := min(2*time.Since(now), 100*time.Millisecond)
	defer sleep(ctx, rest)
	if len(keys) > 0 {
		return now, w.start(ctx, keys)
	}
	next = now.Add(idlePoll)
	err = q.Each(`SELECT min(due_at) FROM tasks WHERE priority IN (1, 2, 3, 4) AND due_at > $1 AND due_at < $2`, func(rows *sql.Rows) error {
		var due sql.NullInt64
		err := rows.Scan(&due)
		if due.Valid {
			next = time.UnixMilli(due.Int64)
		}
		return err
	}, now.UnixMilli(), next.UnixMilli())
	return next, err
}

// occupancy is what runs now.
type occupancy struct {
	lanes         map[string]bool
	installations map[int64]int
	abandoned     bool
}

func readRunning(q Querier, now time.Time) (*occupancy, error) {
	running := &occupancy{lanes: map[string]bool{}, installations: map[int64]int{}}
	return running, q.Each(`SELECT lease_until, lane, installation FROM tasks WHERE lease_until > 0`, func(rows *sql.Rows) error {
		var until, installation int64
		var lane string
		err := rows.Scan(&until, &lane, &installation)
		running.lanes[lane] = true
		running.installations[installation]++
		running.abandoned = running.abandoned || until < now.UnixMilli()
		return err
	})
}

// pick chooses the most urgent due task of each free lane, up to share for an installation.
func (running *occupancy) pick(q Querier, now time.Time, share share) (keys []string, err error) {
	if len(running.lanes) >= maxRunning {
		return nil, nil
	}
	err = q.Each(`SELECT key, lane, installation, priority FROM tasks
		WHERE priority IN (1, 2, 3, 4) AND due_at <= $1
		AND installation NOT IN (SELECT installation FROM tasks WHERE lease_until > 0 GROUP BY installation HAVING count(*) >= $2)
		AND (priority = 1 OR installation NOT IN (SELECT installation FROM tasks WHERE lease_until > 0 GROUP BY installation HAVING count(*) >= $3))
		AND lane NOT IN (SELECT lane FROM tasks WHERE lease_until > 0)
		ORDER BY priority, due_at LIMIT 200`, func(rows *sql.Rows) error {
		var task Task
		if err := rows.Scan(&task.Key, &task.Lane, &task.Installation, &task.Priority); err != nil {
			return err
		}
		fair := running.installations[task.Installation] < share.of(task.Priority)
		if fair && !running.lanes[task.Lane] && len(running.lanes) < maxRunning {
			running.lanes[task.Lane] = true
			running.installations[task.Installation]++
			keys = append(keys, task.Key)
		}
		return nil
	}, now.UnixMilli(), share.urgent, share.other)
	return keys, err
}

// start leases the tasks that no other replica took first, and inserts a job for each.
func (w *workers) start(ctx context.Context, keys []string) error {
	var jobs []job
	err := w.db.Write(ctx, func(tx *Tx) error {
		now := time.Now()
		for _, key := range keys {
			j := job{Task: Task{Key: key}, Token: rand.Text()}
			err := tx.Each(`UPDATE tasks SET lease_until = $2, lease_token = $3, due_at = $4
				WHERE key = $1 AND due_at <= $5 AND lane NOT IN (SELECT lane FROM tasks WHERE lease_until > 0)
				RETURNING lane, installation, payload, delivery, priority, failures`, func(rows *sql.Rows) error {
				err := rows.Scan(&j.Lane, &j.Installation, &j.Payload, &j.Delivery, &j.Priority, &j.Failures)
				jobs = append(jobs, j)
				return err
			}, key, now.Add(lease).UnixMilli(), j.Token, int64(never), now.UnixMilli())
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(jobs) == 0 {
		return err
	}
	// If this fails the leases run out, and the tasks are dispatched again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease/3)
	defer cancel()
	return w.insert(ctx, jobs)
}
