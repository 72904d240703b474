package store

import (
	"context"
	"database/sql"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
)

const (
	// idlePoll bounds how late a task is seen that another replica left behind.
	idlePoll = time.Second
	// Listing a backlog costs by its length, so a list serves for listLasts a task. Urgent tasks are listed each time.
	listLasts     = 20 * time.Microsecond
	shutdownGrace = 20 * time.Second
)

// dispatcher starts due tasks. Every replica runs one, and leases keep them apart.
type dispatcher struct {
	db     *DB
	log    *slog.Logger
	handle Handler

	turns turns
	// waiting is the list of what is due but not urgent, which serves until listedUntil.
	waiting     []line
	listedUntil time.Time

	workers sync.WaitGroup
	mu      sync.Mutex
	// own holds the installation of each lane that has a worker here.
	own map[string]int64
}

// Work runs tasks until ctx ends, and then lets those in progress finish.
// It ends with an error if a SQLite file is moved or replaced.
func (db *DB) Work(ctx context.Context, log *slog.Logger, handle Handler) error {
	d := &dispatcher{db: db, log: log, handle: handle, turns: turns{served: map[string]time.Time{}}, own: map[string]int64{}}
	tasks, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if db.Shared() {
		go db.followClock(tasks)
	}
	err := d.loop(ctx, tasks)
	if err != nil {
		stop()
	}
	defer time.AfterFunc(shutdownGrace, stop).Stop()
	d.workers.Wait()
	return err
}

func (d *dispatcher) loop(ctx, tasks context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
		case <-d.db.woken:
		}
		if d.db.file != nil {
			if err := d.db.file.inPlace(); err != nil {
				return err
			}
		}
		began := clock.Now()
		picked, next, err := d.look(ctx, began)
		if err != nil && ctx.Err() == nil {
			d.log.Error("cannot dispatch work", "error", err)
			sleep(ctx, idlePoll)
		}
		for _, l := range picked {
			d.start(ctx, tasks, l)
		}
		// A flood of wakes must not keep this loop busy all the time.
		pause := min(clock.Since(began), 100*time.Millisecond)
		if d.db.crowd.present(began) {
			pause = max(pause, crowdedPause)
		}
		sleep(ctx, pause)
		timer.Reset(clock.Until(next))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// look returns the lines that are to start a task, and when to look again.
func (d *dispatcher) look(ctx context.Context, now time.Time) (picked []line, next time.Time, err error) {
	d.mu.Lock()
	own := maps.Clone(d.own)
	d.mu.Unlock()
	relist, upTo := !now.Before(d.listedUntil), Urgent
	if relist {
		upTo = Background
	}
	seen, err := d.db.readQueue(ctx, now, upTo)
	if err != nil {
		return nil, now, err
	}
	if seen.abandoned {
		return nil, now, d.db.Write(ctx, func(tx *Tx) error {
			return tx.Exec(`UPDATE tasks SET lease_until = 0, lease_token = '', due_at = $1 WHERE lease_until > 0 AND lease_until < `+d.db.now(), now.UnixMilli())
		})
	}
	if next = seen.nextDue; relist {
		d.waiting, d.listedUntil = seen.due, now.Add(min(time.Duration(seen.tasks)*listLasts, idlePoll))
		d.turns.forget(seen.due)
	} else {
		d.waiting = append(slices.DeleteFunc(d.waiting, func(l line) bool { return l.priority.urgent() }), seen.due...)
		if d.listedUntil.Before(next) {
			next = d.listedUntil
		}
	}
	maps.Copy(seen.busy, own)
	picked = d.turns.pick(d.waiting, seen.busy, maxRunning-len(own), d.db.crowd.share(now), now)
	d.waiting = slices.DeleteFunc(d.waiting, func(l line) bool { return slices.Contains(picked, l) })
	return picked, next, nil
}

// queue is one look at the tasks.
type queue struct {
	// busy holds the installation of each lane with a lease. abandoned says that one has run out.
	busy      map[string]int64
	abandoned bool
	due       []line
	tasks     int
	nextDue   time.Time
}

// readQueue asks three things in one round trip. The expression after GROUP BY keeps SQLite on the index of due tasks.
func (db *DB) readQueue(ctx context.Context, now time.Time, upTo Priority) (queue, error) {
	seen := queue{busy: map[string]int64{}, nextDue: now.Add(idlePoll)}
	err := db.Reader(ctx).Each(`SELECT 'leased', lane, installation, 0, lease_until - `+db.now()+`, 0 FROM tasks WHERE lease_until > 0
		UNION ALL SELECT 'due', lane || '', installation, priority, min(due_at), count(*) FROM tasks
			WHERE `+anyPriority+` AND priority <= $3 AND due_at <= $1 GROUP BY lane || '', installation, priority
		UNION ALL SELECT 'next', '', 0, 0, coalesce(min(due_at), $2), 0 FROM tasks WHERE `+anyPriority+` AND due_at > $1 AND due_at < $2`,
		func(rows *sql.Rows) error {
			var kind string
			var l line
			var millis int64
			var tasks int
			err := rows.Scan(&kind, &l.lane, &l.installation, &l.priority, &millis, &tasks)
			switch kind {
			case "leased":
				seen.busy[l.lane], seen.abandoned = l.installation, seen.abandoned || millis < 0
			case "due":
				l.oldest = time.UnixMilli(millis)
				seen.due, seen.tasks = append(seen.due, l), seen.tasks+tasks
			case "next":
				seen.nextDue = time.UnixMilli(millis)
			}
			return err
		}, now.UnixMilli(), seen.nextDue.UnixMilli(), int(upTo))
	return seen, err
}

// start gives a line a worker, which runs its oldest task unless another replica is quicker.
func (d *dispatcher) start(ctx, tasks context.Context, l line) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.own[l.lane] = l.installation
	d.workers.Go(func() {
		j, err := d.db.claim(ctx, l)
		if err == nil && j != nil {
			err = d.work(tasks, j)
		}
		if err != nil && ctx.Err() == nil {
			d.log.Error("cannot record the start or end of a task", "lane", l.lane, "error", err)
			sleep(ctx, idlePoll)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.own, l.lane)
		signal(d.db.woken)
	})
}
