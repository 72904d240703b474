package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"
)

const maxGroup = 128

var errClosed = errors.New("the database is not open for writing")

// Tx is one change. Changes run one at a time, across replicas too, so a
// change can read, check and write without further locks.
type Tx struct {
	ctx  context.Context
	tx   *sql.Tx
	woke bool
}

type write struct {
	change             func(*Tx) error
	byTask, repeatable bool
	err                error
	done               chan struct{}
}

// Write runs change atomically and returns once it is on disk. Changes that
// wait together share a commit. change must not block or call the network.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	return db.submit(ctx, &write{change: change})
}

// WriteRepeatable is Write for a change that may be rolled back and run again. Many such changes cost less together.
func (db *DB) WriteRepeatable(ctx context.Context, change func(*Tx) error) error {
	return db.submit(ctx, &write{change: change, repeatable: true})
}

func (db *DB) submit(ctx context.Context, w *write) error {
	if db.writes == nil {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	j, byTask := ctx.Value(taskKey{}).(job)
	if byTask && db.Shared() {
		w.change = j.fenced(w.change)
	}
	w.byTask, w.done = byTask, make(chan struct{})
	select {
	case db.writes <- w:
		<-w.done
		return w.err
	case <-db.closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) commitInGroups() {
	for {
		var first *write
		select {
		case first = <-db.writes:
		case <-db.closing:
			return
		}
		tx := new(Tx)
		group, err := db.commit(tx, db.gather([]*write{first}))
		db.crowd.note(group, time.Now())
		for _, w := range group {
			if err != nil {
				w.err = err
			}
			close(w.done)
		}
		if tx.woke {
			db.nudge()
		}
	}
}

// gather adds the changes that wait now.
func (db *DB) gather(group []*write) []*write {
	for len(group) < maxGroup {
		select {
		case w := <-db.writes:
			group = append(group, w)
		default:
			return group
		}
	}
	return group
}

// commit returns the changes that it took on. Syncing the disk costs as much as
// many changes, so one that arrives while the others run still joins them.
func (db *DB) commit(tx *Tx, group []*write) (_ []*write, err error) {
	ctx, cancel := db.writer.bound(context.Background())
	defer cancel()
	tx.ctx = ctx
	if tx.tx, err = db.writer.begin(ctx); err != nil {
		return group, err
	}
	defer func() { _ = tx.tx.Rollback() }()
	if db.Shared() {
		if err := tx.Exec(lockWrites); err != nil {
			return group, err
		}
	}
	for done := 0; done < len(group); done, group = len(group), db.gather(group) {
		if len(group) == 1 {
			// Nothing else is lost if it fails.
			err = tx.run(group[0].change)
		} else {
			err = tx.runApart(group[done:])
		}
		if err != nil {
			return group, err
		}
	}
	return group, tx.tx.Commit()
}

// runApart runs changes so that one's failure spares the others.
func (tx *Tx) runApart(group []*write) error {
	// The repeatable changes share one savepoint, and get their own only if one of them fails.
	together := &write{change: func(tx *Tx) error { return tx.runRepeatable(group) }}
	if slices.ContainsFunc(group, func(w *write) bool { return w.repeatable }) {
		if err := tx.isolate(together); err != nil {
			return err
		}
	}
	for _, w := range group {
		if w.repeatable && together.err == nil {
			continue
		}
		if err := tx.isolate(w); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) runRepeatable(group []*write) error {
	for _, w := range group {
		if !w.repeatable {
			continue
		}
		if err := w.change(tx); err != nil {
			return err
		}
	}
	return nil
}

// isolate undoes a failed change alone. Its error means that the whole group is lost.
func (tx *Tx) isolate(w *write) error {
	if err := tx.Exec("SAVEPOINT change"); err != nil {
		return err
	}
	if w.err = tx.run(w.change); w.err != nil {
		if err := tx.Exec("ROLLBACK TO change"); err != nil {
			return fmt.Errorf("the transaction was lost after %q: %w", w.err.Error(), err)
		}
	}
	return tx.Exec("RELEASE change")
}

func (tx *Tx) run(change func(*Tx) error) (err error) {
	defer asError(&err)
	return change(tx)
}

// asError keeps one change's or task's panic from taking the others with it.
func asError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.Changed(query, args...)
	return err
}

// Changed runs a statement and reports whether it changed a row.
func (tx *Tx) Changed(query string, args ...any) (bool, error) {
	result, err := tx.tx.ExecContext(tx.ctx, query, args...)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

// Each implements Querier.
func (tx *Tx) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	rows, err := tx.tx.QueryContext(tx.ctx, query, args...)
	if err != nil {
		return err
	}
	return drain(rows, scan)
}
