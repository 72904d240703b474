package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
)

const maxStatements = 256

// keepStatements makes SQLite connections that keep what they have prepared, as pgx's
// do, since parsing costs more than most queries.
type keepStatements struct{ driver.Connector }

func (k keepStatements) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := k.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &keeper{sqliteConn: conn.(sqliteConn), idle: map[string]sqliteStatement{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// keeper needs no lock: database/sql makes one call at a time on a connection and its rows.
type keeper struct {
	sqliteConn
	idle map[string]sqliteStatement
}

// take removes a statement from the idle ones, so that two open results never share it.
func (k *keeper) take(ctx context.Context, query string) (sqliteStatement, error) {
	if statement := k.idle[query]; statement != nil {
		delete(k.idle, query)
		return statement, nil
	}
	// The driver takes even a newline after the semicolon for a script, and parses it at each run.
	statement, err := k.PrepareContext(ctx, strings.TrimSpace(query))
	if err != nil {
		return nil, err
	}
	return statement.(sqliteStatement), nil
}

func (k *keeper) keep(query string, statement sqliteStatement) {
	if k.idle[query] != nil || len(k.idle) >= maxStatements {
		_ = k.forget()
	}
	k.idle[query] = statement
}

func (k *keeper) forget() (err error) {
	for _, statement := range k.idle {
		err = errors.Join(err, statement.Close())
	}
	clear(k.idle)
	return err
}

func (k *keeper) Close() error { return errors.Join(k.forget(), k.sqliteConn.Close()) }

func (k *keeper) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := k.take(ctx, query)
	if err != nil {
		return nil, err
	}
	defer k.keep(query, statement)
	return statement.ExecContext(ctx, args)
}

func (k *keeper) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := k.take(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, args)
	if err != nil {
		_ = statement.Close()
		return nil, err
	}
	return &keptRows{rows, k, query, statement}, nil
}

type keptRows struct {
	driver.Rows
	keeper    *keeper
	query     string
	statement sqliteStatement
}

func (r *keptRows) Close() error {
	defer r.keeper.keep(r.query, r.statement)
	return r.Rows.Close()
}
