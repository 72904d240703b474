package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

const (
	sqliteReaders = 4
	smallestPage  = 512
)

func openSQLite(ctx context.Context, path string) (_ *DB, err error) {
	// A link to the file must take the same lock.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	lock := flock.New(path + ".lock")
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	case !locked:
		return nil, fmt.Errorf("%s is in use by another approvebot process; replicas need a postgres:// URL", path)
	}
	defer func() {
		if err != nil {
			_ = lock.Unlock()
		}
	}()
	if err := createPrivately(path, lock.Path()); err != nil {
		return nil, err
	}
	writer, err := sqlitePool(path, 1, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=temp_store(MEMORY)")
	if err != nil {
		return nil, err
	}
	if err := prepareSQLite(ctx, writer.DB); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use %s: %w", path, err), writer.Close())
	}
	readers, err := sqlitePool(path, sqliteReaders, "_pragma=query_only(1)")
	if err == nil {
		err = os.WriteFile(lock.Path(), []byte("used\n"), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return &DB{readers: readers, writer: writer, unlock: lock.Unlock}, nil
}

// createPrivately makes a missing file, and refuses one that was emptied:
// SQLite would take that for a new database, and rejections would be forgotten.
func createPrivately(path, lockPath string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return errors.Join(os.Truncate(lockPath, 0), os.WriteFile(path, nil, 0o600))
	}
	if err != nil {
		return err
	}
	if mark, err := os.Stat(lockPath); err == nil && mark.Size() > 0 && info.Size() < smallestPage {
		return fmt.Errorf("%s held data and is now empty; restore a backup, or delete the file to start afresh", path)
	}
	return nil
}

func prepareSQLite(ctx context.Context, db *sql.DB) error {
	var verdict string
	if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return fmt.Errorf("%w; restore a backup", err)
	}
	if verdict != "ok" {
		return errors.New("the database is damaged; restore a backup")
	}
	if err := migrate(ctx, db, goose.DialectSQLite3, "sqlite"); err != nil {
		return err
	}
	// This process holds the lock, so whoever held these leases is dead.
	_, err := db.ExecContext(ctx, `UPDATE tasks SET lease_until = 1 WHERE lease_until > 0`)
	return err
}

func readSQLite(ctx context.Context, path string) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("no database: %w", err)
	}
	readers, err := sqlitePool(path, sqliteReaders, "mode=ro")
	if err != nil {
		return nil, err
	}
	if err := readers.QueryRowContext(ctx, "SELECT seq FROM audit_head").Scan(new(int64)); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read %s: %w", path, err), readers.Close())
	}
	return &DB{readers: readers}, nil
}

func sqlitePool(path string, connections int, options string) (*pool, error) {
	// An absolute path is never one of SQLite's special names, such as ":memory:".
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	location := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: "_pragma=busy_timeout(10000)&" + options}
	return connectSQLite(location.String(), connections)
}

func connectSQLite(location string, connections int) (*pool, error) {
	connector, err := sqlite.NewConnector(location)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(keepStatements{connector})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &pool{DB: db, embedded: true}, nil
}

// Backup writes a consistent copy of a SQLite database, opened with OpenReadOnly, to a new file.
func (db *DB) Backup(ctx context.Context, path string) error {
	if db.Shared() {
		return errors.New("this database is PostgreSQL; back it up with pg_dump")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := db.readers.ExecContext(ctx, "VACUUM INTO $1", path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return file.Sync()
}
