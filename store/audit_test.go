package store_test

import (
	"errors"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func row(action string) store.AuditRow {
	return store.AuditRow{Action: action, Actor: "maintainer", Repo: "acme/shop", Data: []byte(`{"note":"é"}`)}
}

func audit(t *testing.T, db *store.DB, rows int, action string) {
	t.Helper()
	must(t, db.Write(t.Context(), func(tx *store.Tx) (err error) {
		for range rows {
			err = errors.Join(err, tx.Audit(row(action)))
		}
		return err
	}))
}

func TestTheAuditIsAppendOnlyAndReadInPages(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		audit(t, db, 501, "approved")
		audit(t, db, 2, "merged")
		statements := []string{`UPDATE audit SET actor = 'other'`, `DELETE FROM audit WHERE seq = 2`, `DELETE FROM audit`}
		if db.Shared() {
			statements = append(statements, `TRUNCATE audit`)
		}
		for _, statement := range statements {
			if db.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(statement) }) == nil {
				t.Errorf("allowed: %s", statement)
			}
		}
		q := db.Reader(t.Context())
		if last, err := store.VerifyAudit(q); err != nil || last.Seq != 503 {
			t.Errorf("verified to row %d: %v", last.Seq, err)
		}
		merged := 0
		must(t, store.EachAudit(q, store.AuditFilter{Action: "merged", Repo: "acme/shop"}, func(store.AuditRow) error { merged++; return nil }))
		if merged != 2 {
			t.Errorf("the filter gave %d rows", merged)
		}
	})
}

func TestVerifyNamesTheFirstBadRow(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db := open(t, location)
		// The database's owner can lift the guard, which is what the chain is for.
		if db.Shared() {
			exec(t, db, `ALTER TABLE audit DISABLE TRIGGER USER`)
		} else {
			for _, trigger := range column(t, db.Reader(t.Context()), `SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'audit'`) {
				exec(t, db, `DROP TRIGGER `+trigger)
			}
		}
		for statement, want := range map[string]store.AlteredError{
			`UPDATE audit SET actor = 'other' WHERE seq = 3`:            {Seq: 3},
			`UPDATE audit SET data = '{}' WHERE seq IN (2, 4)`:          {Seq: 2},
			`UPDATE audit SET at = at + 1 WHERE seq = 5`:                {Seq: 5},
			`UPDATE audit SET actor = 'maintainera', repo = 'cme/shop'`: {Seq: 1},
			`UPDATE audit_head SET hash = 'other'`:                      {Seq: 5},
			`DELETE FROM audit WHERE seq = 3`:                           {Seq: 3, Missing: true},
			`DELETE FROM audit WHERE seq > 3`:                           {Seq: 4, Missing: true},
			`DELETE FROM audit`:                                         {Seq: 1, Missing: true},
		} {
			exec(t, db, `DELETE FROM audit`)
			exec(t, db, `UPDATE audit_head SET seq = 0, hash = ''`)
			audit(t, db, 5, "approved")
			exec(t, db, statement)
			_, err := store.VerifyAudit(db.Reader(t.Context()))
			if got, _ := errors.AsType[*store.AlteredError](err); got == nil || *got != want {
				t.Errorf("%s: got %v, want %v", statement, err, &want)
			}
		}
	})
}
