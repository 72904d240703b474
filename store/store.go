// Package store owns the database: opening SQLite or PostgreSQL, migrations,
// transactions, the work queue and the audit. One set of queries serves both.
package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
)

// DB is an open database.
type DB struct {
	readers *pool
	// A server has file on SQLite. postgres is set on PostgreSQL.
	file     *sqliteFile
	postgres *pgxpool.Pool

	// These queues lead to the goroutines that serve many callers at a time. A read-only database has none.
	writes  chan *write
	reads   chan *sharedRead
	budgets chan *budgetChange
	// woken tells this process's dispatcher that a task may be ready.
	woken   chan struct{}
	closing chan struct{}
	stopped sync.WaitGroup

	// contendedUntil is in Unix milliseconds. Until then, other replicas probably hold scopes that this one wants.
	contendedUntil atomic.Int64

	crowd     crowd
	watchers  watchers
	readiness readiness
}

// Open opens the database at a path or a postgres:// URL for a server, and
// creates or migrates it. A second server on one SQLite file is refused.
func Open(ctx context.Context, location string) (*DB, error) {
	open := openSQLite
	if isPostgres(location) {
		open = openPostgres
	}
	db, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	db.writes, db.woken, db.closing = make(chan *write), make(chan struct{}, 1), make(chan struct{})
	db.watchers.appended = make(chan struct{}, 1)
	if !db.Shared() {
		db.stopped.Go(func() { serve(db.writes, db.closing, db.commitSerially) })
		return db, nil
	}
	db.reads, db.budgets = make(chan *sharedRead), make(chan *budgetChange)
	db.stopped.Go(db.commitSideBySide)
	db.stopped.Go(func() { serve(db.budgets, db.closing, db.updateBudgets) })
	for range readsInFlight {
		db.stopped.Go(func() { serve(db.reads, db.closing, db.readTogether) })
	}
	return db, nil
}

// OpenReadOnly opens an existing database beside a running server.
func OpenReadOnly(ctx context.Context, location string) (*DB, error) {
	if isPostgres(location) {
		return connectPostgres(ctx, location)
	}
	return readSQLite(ctx, location)
}

func isPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Shared reports whether other replicas may be using the database.
func (db *DB) Shared() bool { return db.postgres != nil }

// Close waits for the transaction in progress and releases the database.
func (db *DB) Close() error {
	if db.closing != nil {
		close(db.closing)
		db.stopped.Wait()
	}
	err := db.readers.Close()
	if db.file != nil {
		err = errors.Join(err, db.file.close())
	}
	if db.postgres != nil {
		db.postgres.Close()
	}
	return err
}

// Querier reads rows, inside a transaction or outside one.
type Querier interface {
	// Each calls scan for every row. scan must not use the database.
	Each(query string, scan func(*sql.Rows) error, args ...any) error
}

// Reader returns a Querier that sees what has been committed.
func (db *DB) Reader(ctx context.Context) Querier {
	if scopeOf(ctx) != "" {
		return Pipelined(reader{ctx, db})
	}
	return reader{ctx, db}
}

// Pipelined is q for many small queries at once. On PostgreSQL they share their round trips.
func Pipelined(q Querier) Querier {
	if r, ok := q.(reader); ok && r.db.reads != nil {
		return sharedReader(r)
	}
	return q
}

type reader struct {
	ctx context.Context
	db  *DB
}

func (r reader) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	ctx, cancel := r.db.readers.bound(r.ctx)
	defer cancel()
	rows, err := r.db.readers.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	return drain(rows, scan)
}

func drain(rows *sql.Rows, scan func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
