package upgrade

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite"

	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

var writeDump = flag.Bool("write-dump", false, "with -release, write "+dumpFile+" anew")

const (
	dumpFile      = "testdata/release.sql"
	releaseSchema = 7
)

// This needs no old binary, and so no git history.
func TestTheFirstReleasesRowsOpenWhole(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		restore(t, location)
		db, err := store.Open(t.Context(), location)
		must(t, err)
		defer db.Close()
		q := db.Reader(t.Context())

		if last, err := store.VerifyAudit(q); err != nil || last.Seq == 0 {
			t.Errorf("the audit verifies to row %d: %v", last.Seq, err)
		}
		if pauses, err := state.Pauses(q); err != nil || len(pauses) != 1 || pauses[0].Scope != "acme/billing" {
			t.Errorf("the pauses are %v: %v", pauses, err)
		}
		var keys []string
		must(t, q.Each(`SELECT key FROM approvals`, func(rows *sql.Rows) error {
			keys = append(keys, "")
			return rows.Scan(&keys[len(keys)-1])
		}))
		counts := map[string]int{}
		for _, key := range keys {
			a, err := state.ApprovalByKey(q, key)
			must(t, err)
			counts[string(a.State)]++
			if a.Digest == "" || a.Verdict.Revision == "" || a.State == "approved" && len(a.Votes) != 1 {
				t.Errorf("a record lost what it binds: %+v", a)
			}
			if a.Target.Number == 0 {
				continue
			}
			if pull, err := state.FindPull(q, a.Target.RepoID, a.Target.Number); err != nil || pull.Head != a.Target.Head || pull.Merged != (a.State == "executed") {
				t.Errorf("the pull request of the %s record is %+v: %v", a.State, pull, err)
			}
		}
		if fmt.Sprint(counts) != fmt.Sprint(statesInTheStory) {
			t.Errorf("the records are %v", counts)
		}
	})
}

// restore makes the release's schema from its migrations, which never change, and fills it.
func restore(t *testing.T, location string) {
	driver, dialect, folder := "sqlite", goose.DialectSQLite3, "sqlite"
	if strings.HasPrefix(location, "postgres") {
		driver, dialect, folder = "pgx", goose.DialectPostgres, "postgres"
	}
	files := fstest.MapFS{}
	for _, folder := range []string{"both", folder} {
		paths, err := filepath.Glob("../../../store/migrations/" + folder + "/*.sql")
		must(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			must(t, err)
			files[filepath.Base(path)] = &fstest.MapFile{Data: content}
		}
	}
	db, err := sql.Open(driver, location)
	must(t, err)
	defer db.Close()
	migrations, err := goose.NewProvider(dialect, db, files)
	must(t, err)
	_, err = migrations.UpTo(t.Context(), releaseSchema)
	must(t, err)
	rows, err := os.ReadFile(dumpFile)
	must(t, err)
	_, err = db.Exec(string(rows))
	must(t, err)
}

// dump writes a SQLite file's rows as statements that both databases take.
func dump(t *testing.T, path string) {
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	lines := []string{"-- Written by the first release. To make it again: .ci/baseline", "BEGIN;", "DELETE FROM audit_head;"}
	for _, table := range texts(t, db, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%' ORDER BY name`) {
		values := texts(t, db, `SELECT 'quote(CAST(' || name || ' AS TEXT))' FROM pragma_table_info('`+table+`')`)
		lines = append(lines, texts(t, db, fmt.Sprintf(`SELECT 'INSERT INTO %s VALUES (' || %s || ');' FROM %[1]s`, table, strings.Join(values, ` || ', ' || `)))...)
	}
	must(t, os.WriteFile(dumpFile, []byte(strings.Join(lines, "\n")+"\nCOMMIT;\n"), 0o644))
}

func texts(t *testing.T, db *sql.DB, query string) (all []string) {
	rows, err := db.Query(query)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		all = append(all, "")
		must(t, rows.Scan(&all[len(all)-1]))
	}
	must(t, rows.Err())
	return all
}
