package store

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/approvebot/approvebot/store/internal/batch"
)

// readsInFlight is small, so that under load callers gather and share their round trips.
const readsInFlight = 2

// sharedReader sends its queries together with those of other callers. It is for the
// small reads of a scope or a row: a result is held whole, and a slow query delays the others.
type sharedReader struct {
	ctx context.Context
	db  *DB
}

type sharedRead struct {
	*batch.Statement
	done chan error
}

func (r sharedReader) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	read := &sharedRead{batch.New(query, args...), make(chan error, 1)}
	if err := enqueue(r.ctx, r.db.reads, r.db.closing, read); err != nil {
		return err
	}
	select {
	case err := <-read.done:
		if err != nil {
			return err
		}
		return read.Each(scan)
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (db *DB) readTogether(reads []*sharedRead) {
	statements := make([]*batch.Statement, len(reads))
	for i, read := range reads {
		statements[i] = read.Statement
	}
	own := make([]error, len(reads))
	err := db.withConn(func(ctx context.Context, conn *pgx.Conn) error {
		if err := batch.Send(ctx, conn, statements...); err == nil || conn.IsClosed() {
			return err
		}
		// One query's error must not become the others'.
		for i, s := range statements {
			own[i] = batch.Send(ctx, conn, s)
		}
		return nil
	})
	for i, read := range reads {
		if err != nil {
			own[i] = err
		}
		read.done <- own[i]
	}
}
