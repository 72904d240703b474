package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	minPostgresConnections = 12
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
	ping, cancel := context.WithTimeout(ctx, networkTimeout)
	defer cancel()
	if err := connections.Ping(ping); err != nil {
		connections.Close()
		return nil, fmt.Errorf("cannot reach PostgreSQL: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return &DB{readers: &pool{DB: stdlib.OpenDBFromPool(connections)}, postgres: connections}, nil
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
