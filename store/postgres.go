package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/approvebot/approvebot/internal/state/clock"
)

const (
	minPostgresConnections = 12
	clockInterval          = time.Second
	// endWhenSilent has the server release the locks of a replica that vanishes in the middle of a transaction.
	// It is shorter than the time that the others give a lease's renewal.
	endWhenSilent = `set_config('idle_in_transaction_session_timeout', '4s', true)`
	// Advisory locks are taken per schema, so that two deployments can share a database.
	lockMigrations = `SELECT pg_advisory_xact_lock(hashtext(current_schema()), 2)`
)

func connectPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message can quote the password.
		return nil, errors.New("the postgres:// URL cannot be parsed")
	}
	config.MaxConns = max(config.MaxConns, minPostgresConnections)
	// Without a handler pgx would keep every notification that a pooler sends its way.
	config.ConnConfig.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	connections, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &DB{readers: &pool{DB: stdlib.OpenDBFromPool(connections)}, postgres: connections}
	// The first reading waits for a connection, so only the second is exact.
	for range 2 {
		if err := db.readClock(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot reach PostgreSQL: %s", strings.Join(strings.Fields(err.Error()), " ")), db.Close())
		}
	}
	return db, nil
}

// readClock sets the process's clock by the database's.
func (db *DB) readClock(ctx context.Context) error {
	return clock.Follow(func() (int64, error) { return number(db.Reader(ctx), `SELECT `+postgresNow) })
}

// followClock keeps it set. A reading that fails leaves it as it is.
func (db *DB) followClock(ctx context.Context) {
	for sleep(ctx, clockInterval); ctx.Err() == nil; sleep(ctx, clockInterval) {
		_ = db.readClock(ctx)
	}
}

func openPostgres(ctx context.Context, url string) (*DB, error) {
	db, err := connectPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	// Replicas that start together migrate one after the other.
	err = pgx.BeginFunc(ctx, db.postgres, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockMigrations); err != nil {
			return err
		}
		return migrate(ctx, db.readers.DB, goose.DialectPostgres, "postgres")
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// storable drops what PostgreSQL refuses in text.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}
