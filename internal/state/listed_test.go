package state_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

func TestTheMigrationFillsTheListsColumnsAsSavingDoes(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db, err := store.Open(t.Context(), location)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		dialect := map[bool]string{true: "postgres", false: "sqlite"}[db.Shared()]
		migration, err := os.ReadFile("../../store/migrations/" + dialect + "/00012_lists.sql")
		if err != nil {
			t.Fatal(err)
		}
		columns := func(q store.Querier) (rows []string) {
			for _, query := range []string{`SELECT managed, title, reason, denied_by FROM pulls`, `SELECT words, ecosystem, held_by, revision FROM approvals`} {
				if err := q.Each(query, func(r *sql.Rows) error {
					var a, b, c, d string
					err := r.Scan(&a, &b, &c, &d)
					rows = append(rows, fmt.Sprint(strings.Fields(a), b, c, d))
					return err
				}); err != nil {
					t.Error(err)
				}
			}
			return rows
		}
		err = db.Write(t.Context(), func(tx *store.Tx) error {
			verdict := desk.Verdict{Lane: desk.Deny, Reason: reason.SecretFound, Revision: "r1"}
			pull := &stored.Pull{Title: "Bump zod", Verdict: &verdict, Notice: "a NUL: \x00"}
			pull.Open, pull.Managed, pull.Status.Reason = true, true, reason.SecretFound
			record := &stored.Approval{
				ID: "a", Seq: 1, Title: "Bump zod", Requester: "bot", Verdict: verdict, Arguments: json.RawMessage(`"\\u0000 \u0000"`), UpdatedAt: time.Now(),
				Target: stored.Target{Head: "0123456789"}, Request: desk.Request{Command: "make", UpdateType: "major"},
				Bump: &bump.Bump{Ecosystem: "npm", Dependencies: []bump.Dependency{{Name: "zod"}}},
			}
			if err := state.SavePull(tx, pull); err != nil {
				return err
			}
			if err := state.SaveApproval(tx, record); err != nil {
				return err
			}
			saved := columns(tx)
			statements := []string{`UPDATE pulls SET managed = FALSE, title = '', reason = '', denied_by = ''`, `UPDATE approvals SET words = '', ecosystem = '', held_by = '', revision = ''`}
			for _, rest := range strings.Split(string(migration), "\nUPDATE ")[1:] {
				statement, _, _ := strings.Cut(rest, ";\n")
				statements = append(statements, "UPDATE "+statement)
			}
			for _, statement := range statements {
				if err := tx.Exec(statement); err != nil {
					return err
				}
			}
			if filled := columns(tx); fmt.Sprint(filled) != fmt.Sprint(saved) || len(saved) != 2 {
				t.Errorf("the migration gives %q, and saving %q", filled, saved)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
