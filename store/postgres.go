package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

const (
	minPostgresConnections = 12
	// endWhenSilent has the server release the locks of a replica that vanishes in the middle of a transaction.
	// It is shorter than the time that the others give a lease's renewal.
	endWhenSilent = `set_config('idle_in_transaction_session_timeout', '4s', true)`
	// Advisory locks are taken per schema, so that two deployments can share a database.
	lockWrites     = `SELECT ` + endWhenSilent + `, pg_advisory_xact_lock(hashtext(current_schema()), 1)`
	lockMigrations = `SELECT pg_advisory_xact_lock(hashtext(current_schema()), 2)`
)

func connectPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message can quote the password.
		return nil, errors.New("the postgres:// URL cannot be parsed")
	}
	config.MaxConns = max(config.MaxConns, minPostgresConnections)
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
	db.writer = &pool{DB: stdlib.OpenDBFromPool(db.postgres)}
	// Replicas that start together migrate one after the other.
	err = pgx.BeginFunc(ctx, db.postgres, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockMigrations); err != nil {
			return err
		}
		if err := migrate(ctx, db.writer.DB, goose.DialectPostgres, "postgres"); err != nil {
			return err
		}
		return migrateJobs(ctx, riverpgxv5.New(db.postgres))
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// UpdateBudget changes an installation's rate-limit state atomically for all replicas.
func (db *DB) UpdateBudget(ctx context.Context, installation int64, change func(state []byte) ([]byte, error)) error {
	ctx, cancel := db.writer.bound(ctx)
	defer cancel()
	// Budgets change twice for each request, so they stay out of the lock on all other writes.
	tx, err := db.writer.begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if db.Shared() {
		// GitHub's next answer corrects what a crash loses, so the row need not wait for the disk.
		if _, err := tx.ExecContext(ctx, `SELECT set_config('synchronous_commit', 'off', true), `+endWhenSilent); err != nil {
			return err
		}
	}
	var state []byte
	err = tx.QueryRowContext(ctx, `INSERT INTO budgets (installation) VALUES ($1)
		ON CONFLICT (installation) DO UPDATE SET installation = excluded.installation RETURNING state`, installation).Scan(&state)
	if err != nil {
		return err
	}
	if state, err = change(state); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE budgets SET state = $2 WHERE installation = $1`, installation, state); err != nil {
		return err
	}
	return tx.Commit()
}
