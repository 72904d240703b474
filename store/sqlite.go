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
	lockSuffix    = ".lock"
)

var errInUse = errors.New("is in use by another approvebot process")

// sqliteFile is a database that this process alone writes.
type sqliteFile struct {
	path   string
	locks  []*flock.Flock
	writer *pool
	// opened identifies the file, which the path may no longer lead to.
	opened os.FileInfo
}

func openSQLite(ctx context.Context, path string) (_ *DB, err error) {
	file, err := lockSQLite(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, file.close())
		}
	}()
	mark := file.path + lockSuffix
	if err := createPrivately(file.path, mark); err != nil {
		return nil, err
	}
	if file.opened, err = os.Stat(file.path); err != nil {
		return nil, err
	}
	if file.writer, err = sqlitePool(file.path, 1, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=temp_store(MEMORY)"); err != nil {
		return nil, err
	}
	if err := prepareSQLite(ctx, file.writer.DB); err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	if err := os.Truncate(mark, 1); err != nil {
		return nil, err
	}
	readers, err := sqlitePool(file.path, sqliteReaders, "_pragma=query_only(1)")
	return &DB{readers: readers, file: file}, err
}

// lockSQLite keeps other servers off a file, those of earlier releases included.
func lockSQLite(path string) (*sqliteFile, error) {
	// A link to the file must take the same locks.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file := &sqliteFile{path: absolute}
	// The hidden lock stays behind when `mv approvebot.db*` takes the other away.
	for _, name := range []string{filepath.Join(filepath.Dir(path), "."+filepath.Base(path)), path} {
		lock := flock.New(name + lockSuffix)
		switch locked, err := lock.TryLock(); {
		case err != nil:
			return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), file.close())
		case !locked:
			return nil, errors.Join(fmt.Errorf("%s %w; replicas need a postgres:// URL", path, errInUse), file.close())
		}
		file.locks = append(file.locks, lock)
	}
	return file, nil
}

func (f *sqliteFile) close() (err error) {
	if f.writer != nil {
		err = f.writer.Close()
	}
	for _, lock := range f.locks {
		err = errors.Join(err, lock.Unlock())
	}
	return err
}

// inPlace fails once the file has been moved or replaced. SQLite would go on writing where the next start does not look.
func (f *sqliteFile) inPlace() error {
	now, err := os.Stat(f.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(now, f.opened) {
		return fmt.Errorf("%s was moved or replaced while the server ran; start the server again to use the file that is there now", f.path)
	}
	return nil
}

// createPrivately makes a missing file, and refuses one that was emptied:
// SQLite would take that for a new database, and rejections would be forgotten.
// A lock file that is not empty says that the database has been in use.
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
	connector, err := sqlite.NewConnector(location.String())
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
