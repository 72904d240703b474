package doctor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

const (
	longWait       = 5 * time.Minute
	undefinedTable = "42P01"
)

func database(ctx context.Context, c check, location string) {
	db, err := store.OpenReadOnly(ctx, location)
	if err == nil {
		defer db.Close()
		err = contents(c, db.Reader(ctx), db.Shared())
	}
	postgres, _ := errors.AsType[*pgconn.PgError](err)
	_, altered := errors.AsType[*store.AlteredError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist), postgres != nil && postgres.Code == undefinedTable:
		c.add(Warning, "there is none yet", "`approvebot serve` creates it. If a server runs, give doctor the same folder and APPROVEBOT_DATABASE.")
	case altered:
		c.add(Problem, err.Error(), "Keep a copy as evidence, find out who can write to the database, and restore a backup.")
	case err != nil:
		c.add(Problem, err.Error(), "Check APPROVEBOT_DATABASE and that this user may read it. If it is damaged, restore a backup.")
	}
}

func contents(c check, q store.Querier, shared bool) error {
	kind := "PostgreSQL"
	if !shared {
		kind = "SQLite"
		var verdict string
		if err := q.Each("PRAGMA quick_check(1)", func(rows *sql.Rows) error { return rows.Scan(&verdict) }); err != nil {
			return err
		}
		if verdict != "ok" {
			return errors.New("the file is damaged: " + verdict)
		}
	}
	last, err := store.VerifyAudit(q)
	if err != nil {
		return err
	}
	backlog, err := store.ReadBacklog(q)
	if err != nil {
		return err
	}
	uncertain, err := state.ApprovalsIn(q, desk.Uncertain)
	if err != nil {
		return err
	}
	c.ok("%s, with an unbroken audit of %s", kind, count(int(last.Seq), "row"))
	if backlog.Oldest > longWait {
		c.add(Warning, fmt.Sprintf("work has been due for %v", backlog.Oldest.Truncate(time.Second)), "Start `approvebot serve`, or read its log if it runs.")
	}
	if uncertain > 0 {
		c.add(Warning, "the outcome is uncertain for "+count(uncertain, "approval"), "See on GitHub what happened, and settle each in the inbox.")
	}
	return nil
}
