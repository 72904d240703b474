package upgrade

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/cli/operator"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func migrate(t *testing.T, from, to string) error {
	command := operator.Migrate()
	command.SetArgs([]string{"--database", from, "--to", to})
	command.SetOut(new(bytes.Buffer))
	command.SilenceErrors, command.SilenceUsage = true, true
	return command.ExecuteContext(t.Context())
}

func open(t *testing.T, location string) *store.DB {
	db, err := store.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// rowsOf lists a query's rows as sorted text, alike on both databases.
func rowsOf(t *testing.T, db *store.DB, query string) (all []string) {
	must(t, db.Reader(t.Context()).Each(query, func(rows *sql.Rows) error {
		columns, _ := rows.Columns()
		values, holders := make([]sql.NullString, len(columns)), []any{}
		for i := range values {
			holders = append(holders, &values[i])
		}
		err := rows.Scan(holders...)
		var fields []string
		for _, value := range values {
			fields = append(fields, strings.NewReplacer("true", "1", "false", "0").Replace(value.String))
		}
		all = append(all, strings.Join(fields, "|"))
		return err
	}))
	slices.Sort(all)
	return all
}

func TestMigrateCopiesEveryTableAndLeavesTheSourceAlone(t *testing.T) {
	from, to := dbtest.SQLite(t), dbtest.Postgres(t)
	restore(t, from)
	old, err := sql.Open("sqlite", from)
	must(t, err)
	_, err = old.Exec(`INSERT INTO budgets VALUES (1, x'00ff'), (2, NULL)`)
	must(t, err)
	must(t, old.Close())
	before, err := os.ReadFile(from)
	must(t, err)

	must(t, migrate(t, from, to))

	if after, _ := os.ReadFile(from); !bytes.Equal(after, before) {
		t.Error("the source was changed")
	}
	source, target := open(t, from), open(t, to)
	for _, table := range rowsOf(t, source, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%'`) {
		if want, got := rowsOf(t, source, `SELECT * FROM `+table), rowsOf(t, target, `SELECT * FROM `+table); !slices.Equal(got, want) {
			t.Errorf("%s has\n%q, want\n%q", table, got, want)
		}
	}
	must(t, target.Write(t.Context(), func(tx *store.Tx) error {
		if seq, err := tx.NextApprovalSeq(); err != nil || seq != int64(len(rowsOf(t, source, `SELECT id FROM approvals`)))+1 {
			return fmt.Errorf("the next record is numbered %d: %w", seq, err)
		}
		return tx.Audit(store.AuditRow{Action: "later", Data: []byte("{}")})
	}))
	_, err = store.VerifyAudit(target.Reader(t.Context()))
	must(t, err)
}

func TestMigrateRefusesWhatItCannotCopySafely(t *testing.T) {
	empty, used := dbtest.Postgres(t), dbtest.Postgres(t)
	good, running, altered := dbtest.SQLite(t), dbtest.SQLite(t), dbtest.SQLite(t)
	for _, location := range []string{used, good, altered} {
		restore(t, location)
	}
	open(t, running)
	db, err := sql.Open("sqlite", altered)
	must(t, err)
	_, err = db.Exec(`DROP TRIGGER audit_no_update; UPDATE audit SET actor = 'another' WHERE seq = 2`)
	must(t, err)
	must(t, db.Close())

	for want, c := range map[string][2]string{
		"already holds data":      {good, used},
		"stop the server first":   {running, empty},
		"audit row 2 was altered": {altered, empty},
		"no database":             {good + ".missing", empty},
		"a postgres:// URL":       {good, good + ".copy"},
	} {
		if err := migrate(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused, err := store.OpenReadOnly(t.Context(), used)
	must(t, err)
	defer refused.Close()
	if version := rowsOf(t, refused, `SELECT max(version_id) FROM goose_db_version`)[0]; version != fmt.Sprint(releaseSchema) {
		t.Errorf("the target that was refused was migrated to %s", version)
	}
	must(t, migrate(t, good, empty))
}
