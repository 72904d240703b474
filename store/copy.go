package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/approvebot/approvebot/store/internal/batch"
)

// CopyToPostgres copies a SQLite database that no server is using to a PostgreSQL one that holds no data.
// It copies everything or nothing, does not change the source, and returns the last row of the verified audit.
func CopyToPostgres(ctx context.Context, path, url string) (last AuditRow, err error) {
	if isPostgres(path) || !isPostgres(url) {
		return last, errors.New("the source must be a SQLite file, and the target a postgres:// URL")
	}
	if _, err := os.Stat(path); err != nil {
		return last, fmt.Errorf("no database: %w", err)
	}
	file, err := lockSQLite(path)
	if errors.Is(err, errInUse) {
		return last, fmt.Errorf("%s is in use; stop the server first", path)
	} else if err != nil {
		return last, err
	}
	defer file.close()
	scratch, err := os.MkdirTemp("", "approvebot-copy-")
	if err != nil {
		return last, err
	}
	defer os.RemoveAll(scratch)
	source, err := migratedCopy(ctx, path, filepath.Join(scratch, "source.db"))
	if err != nil {
		return last, err
	}
	defer source.Close()
	if _, err := VerifyAudit(source.Reader(ctx)); err != nil {
		return last, fmt.Errorf("in %s, %w", path, err)
	}
	// A new database shows which tables there are, and which rows the migrations themselves put there.
	blank, err := openSQLite(ctx, filepath.Join(scratch, "blank.db"))
	if err != nil {
		return last, err
	}
	defer blank.Close()
	seeded, err := countRows(blank.Reader(ctx), sqliteTables)
	if err != nil {
		return last, err
	}
	target, err := openEmptyPostgres(ctx, url, seeded)
	if err != nil {
		return last, err
	}
	defer target.Close()
	err = pgx.BeginTxFunc(ctx, target.postgres, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		last, err = fill(ctx, tx, source, seeded)
		return err
	})
	return last, err
}

// migratedCopy brings a source from an earlier release to today's schema without touching it.
func migratedCopy(ctx context.Context, path, scratch string) (*DB, error) {
	original, err := readSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(original.Backup(ctx, scratch), original.Close()); err != nil {
		return nil, err
	}
	return openSQLite(ctx, scratch)
}

// openEmptyPostgres looks before it migrates, so that a database which it refuses stays as it was.
func openEmptyPostgres(ctx context.Context, url string, seeded map[string]int64) (*DB, error) {
	unmigrated, err := connectPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(holdsNoData(unmigrated.Reader(ctx), seeded), unmigrated.Close()); err != nil {
		return nil, err
	}
	return openPostgres(ctx, url)
}

const (
	sqliteTables   = `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'goose_db_version'`
	postgresTables = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename <> 'goose_db_version'`
)

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func countRows(q Querier, listTables string) (map[string]int64, error) {
	counts := map[string]int64{}
	err := q.Each(listTables, func(rows *sql.Rows) error {
		var table string
		err := rows.Scan(&table)
		counts[table] = 0
		return err
	})
	for table := range counts {
		if err == nil {
			counts[table], err = number(q, `SELECT count(*) FROM `+quoted(table))
		}
	}
	return counts, err
}

func holdsNoData(target Querier, seeded map[string]int64) error {
	counts, err := countRows(target, postgresTables)
	for table, count := range counts {
		if count > seeded[table] {
			return fmt.Errorf("the target already holds data, in its table %s; give an empty database or schema", table)
		}
	}
	return err
}

func fill(ctx context.Context, tx pgx.Tx, source *DB, seeded map[string]int64) (last AuditRow, err error) {
	target := connReader{ctx, tx.Conn()}
	// A server that starts meanwhile cannot write until this ends.
	if _, err := tx.Exec(ctx, `SELECT `+holdWriteLock); err != nil {
		return last, err
	}
	if err := holdsNoData(target, seeded); err != nil {
		return last, err
	}
	for table, rows := range seeded {
		if rows > 0 {
			if _, err := tx.Exec(ctx, `DELETE FROM `+quoted(table)); err != nil {
				return last, err
			}
		}
		if err := copyTable(ctx, tx, source, table); err != nil {
			return last, fmt.Errorf("copying %s: %w", table, err)
		}
	}
	if _, err := tx.Exec(ctx, `SELECT setval('approvals_seq', max(seq)) FROM approvals`); err != nil {
		return last, err
	}
	return VerifyAudit(target)
}

func copyTable(ctx context.Context, tx pgx.Tx, source *DB, table string) error {
	var names, columns []string
	var values []any
	err := source.Reader(ctx).Each(`SELECT name, upper(type) FROM pragma_table_info($1)`, func(rows *sql.Rows) error {
		var name, kind string
		err := rows.Scan(&name, &kind)
		names, columns, values = append(names, name), append(columns, quoted(name)), append(values, holderFor(kind))
		return err
	}, table)
	if err != nil {
		return err
	}
	rows, err := source.readers.QueryContext(ctx, `SELECT `+strings.Join(columns, ", ")+` FROM `+quoted(table))
	if err != nil {
		return err
	}
	defer rows.Close()
	_, err = tx.CopyFrom(ctx, pgx.Identifier{table}, names, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		err := rows.Scan(values...)
		for _, value := range values {
			if text, ok := value.(*sql.NullString); ok {
				text.String = storable(text.String)
			}
		}
		return values, err
	}))
	return err
}

// holderFor returns what a column is scanned into. SQLite itself does not tell a boolean from a number.
func holderFor(declared string) any {
	switch declared {
	case "BOOLEAN":
		return new(sql.NullBool)
	case "BIGINT", "INTEGER":
		return new(sql.NullInt64)
	case "BYTEA":
		return new([]byte)
	}
	return new(sql.NullString)
}

// connReader reads on one connection, and so inside its transaction.
type connReader struct {
	ctx  context.Context
	conn *pgx.Conn
}

func (r connReader) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	s := batch.New(query, args...)
	if err := batch.Send(r.ctx, r.conn, s); err != nil {
		return err
	}
	return s.Each(scan)
}
