package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/approvebot/approvebot/internal/state/clock"
)

var errClosed = errors.New("the database is not open for writing")

// ErrNotNew is the error of a change whose InsertNew found its row there already.
var ErrNotNew = errors.New("a row that had to be new was not")

// Tx is one change. Changes run one at a time, across replicas too, so a change
// can read, check and write without further locks. WithScope relaxes that.
type Tx struct {
	session session
	// woke says that a task may have become due, and watched that a watcher may want an audit row.
	woke, watched bool
}

// session is what differs between a change on SQLite and one on PostgreSQL.
type session interface {
	Querier
	exec(query string, args ...any) error
	changed(query string, args ...any) (bool, error)
	insertNew(query string, args ...any) error
	wake(task Task, query string, args ...any) error
	audit(row AuditRow) error
	nextApprovalSeq() (int64, error)
}

type (
	scopeKey struct{}
	partKey  struct{}
)

// WithScope says that what is written under ctx touches only the rows of one lane, such as a repository's.
// Such a change is serial with every change that has no scope and, but for WithPart, with the others of its own.
// On PostgreSQL it runs beside those of other scopes, and small reads under ctx share round trips.
//
// It may wake any task and append to the audit, but reads neither back. A row that
// several scopes share must be changed in one statement. An empty scope is none.
func WithScope(ctx context.Context, scope string) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// WithPart narrows a scope to one part, such as a commit. An empty part is the whole scope.
// Changes to different parts take turns between their statements. So none may read what another writes,
// and a row that they share must come out the same in either order, as a woken task does.
func WithPart(ctx context.Context, part string) context.Context {
	return context.WithValue(ctx, partKey{}, part)
}

func scopeOf(ctx context.Context) string {
	scope, _ := ctx.Value(scopeKey{}).(string)
	return scope
}

// write is a change that waits for its commit.
type write struct {
	ctx    context.Context
	change func(*Tx) error
	scope  string
	// part is empty for a change that may touch anything in its scope.
	part string
	// fence is the lease that the change needs, if a task makes it.
	fence              *job
	byTask, repeatable bool

	tx   Tx
	err  error
	done chan struct{}
}

// follows reports whether a change must wait for the end of an earlier one in its group.
func (w *write) follows(earlier *write) bool {
	return w.scope == earlier.scope && (w.scope == "" || w.part == "" || earlier.part == "" || w.part == earlier.part)
}

// Write runs change atomically and returns once it is on disk. Changes that
// wait together share a commit. change must not block or call the network.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	return db.submit(ctx, newWrite(ctx, change))
}

// WriteRepeatable is Write for a change that may be rolled back and run again. Many such changes cost less together.
func (db *DB) WriteRepeatable(ctx context.Context, change func(*Tx) error) error {
	w := newWrite(ctx, change)
	w.repeatable = true
	return db.submit(ctx, w)
}

func newWrite(ctx context.Context, change func(*Tx) error) *write {
	j, byTask := ctx.Value(taskKey{}).(*job)
	part, _ := ctx.Value(partKey{}).(string)
	return &write{change: change, scope: scopeOf(ctx), part: part, fence: j, byTask: byTask}
}

func (db *DB) submit(ctx context.Context, w *write) error {
	w.ctx, w.done = ctx, make(chan struct{})
	if !w.byTask {
		db.crowd.join(clock.Now())
		defer db.crowd.leave()
	}
	if err := enqueue(ctx, db.writes, db.closing, w); err != nil {
		return err
	}
	<-w.done
	return w.err
}

// run applies the change in a session.
func (w *write) run(in session) (err error) {
	defer asError(&err)
	w.tx.session = in
	return w.change(&w.tx)
}

// answer lets the callers of a group go. err is the whole group's.
func (db *DB) answer(group []*write, err error) {
	for _, w := range group {
		if err != nil {
			w.err = err
		}
		if w.tx.woke {
			signal(db.woken)
		}
		if w.tx.watched {
			signal(db.watchers.appended)
		}
		close(w.done)
	}
}

// asError keeps one change's or task's panic from taking the others with it.
func asError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}

// Exec runs a statement. On PostgreSQL it travels with the change's next read or
// its commit, so it costs no round trip, and its error may come from there.
func (tx *Tx) Exec(query string, args ...any) error { return tx.session.exec(query, args...) }

// Changed runs a statement and reports whether it changed a row.
func (tx *Tx) Changed(query string, args ...any) (bool, error) {
	return tx.session.changed(query, args...)
}

// InsertNew runs a plain INSERT of one row, and fails the change with ErrNotNew if its key is taken.
// In a repeatable change that succeeds, it costs no round trip.
func (tx *Tx) InsertNew(query string, args ...any) error {
	return tx.session.insertNew(query, args...)
}

func insertUnlessTaken(in session, query string, args ...any) error {
	inserted, err := in.changed(query+` ON CONFLICT DO NOTHING`, args...)
	if err == nil && !inserted {
		return ErrNotNew
	}
	return err
}

// Each implements Querier.
func (tx *Tx) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	return tx.session.Each(query, scan, args...)
}

// NextApprovalSeq numbers a new approval record, also while other scopes number theirs.
func (tx *Tx) NextApprovalSeq() (int64, error) { return tx.session.nextApprovalSeq() }

func number(q Querier, query string) (n int64, err error) {
	err = q.Each(query, func(rows *sql.Rows) error { return rows.Scan(&n) })
	return n, err
}
