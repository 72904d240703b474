package store

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/approvebot/approvebot/store/internal/batch"
)

const (
	lockBudget = `INSERT INTO budgets (installation) VALUES ($1) ON CONFLICT (installation) DO UPDATE SET installation = excluded.installation RETURNING state`
	saveBudget = `UPDATE budgets SET state = $2 WHERE installation = $1`
	// GitHub's next answer corrects what a crash loses, so a budget need not wait for the disk.
	skipSync = `SELECT set_config('synchronous_commit', 'off', true), ` + endWhenSilent
)

type budgetChange struct {
	installation int64
	change       func([]byte) ([]byte, error)
	err          error
	done         chan struct{}
}

// apply returns the state as it was if the change fails.
func (c *budgetChange) apply(state []byte) (next []byte) {
	next = state
	defer asError(&c.err)
	changed, err := c.change(state)
	if c.err = err; err != nil {
		return state
	}
	return changed
}

// UpdateBudget changes an installation's rate-limit state atomically for all replicas.
// Callers that wait together share two round trips, so they need not take turns.
func (db *DB) UpdateBudget(ctx context.Context, installation int64, change func(state []byte) ([]byte, error)) error {
	if !db.Shared() {
		return db.Write(ctx, func(tx *Tx) (err error) {
			var state []byte
			if err := tx.Each(lockBudget, func(rows *sql.Rows) error { return rows.Scan(&state) }, installation); err != nil {
				return err
			}
			if state, err = change(state); err != nil {
				return err
			}
			return tx.Exec(saveBudget, installation, state)
		})
	}
	c := &budgetChange{installation: installation, change: change, done: make(chan struct{})}
	if err := enqueue(ctx, db.budgets, db.closing, c); err != nil {
		return err
	}
	<-c.done
	return c.err
}

// updateBudgets takes only the rows' own locks. Budgets change twice for each request to GitHub.
func (db *DB) updateBudgets(changes []*budgetChange) {
	byInstallation := map[int64][]*budgetChange{}
	for _, c := range changes {
		byInstallation[c.installation] = append(byInstallation[c.installation], c)
	}
	// One order for all replicas, so that none waits for another in a circle.
	installations := slices.Sorted(maps.Keys(byInstallation))
	err := db.withConn(func(ctx context.Context, conn *pgx.Conn) error {
		var locks, saves []*batch.Statement
		for _, id := range installations {
			locks = append(locks, batch.New(lockBudget, id))
		}
		if err := batch.Send(ctx, conn, append([]*batch.Statement{batch.New(begin), batch.New(skipSync)}, locks...)...); err != nil {
			return err
		}
		for i, id := range installations {
			var state []byte
			if err := locks[i].Each(func(rows *sql.Rows) error { return rows.Scan(&state) }); err != nil {
				return err
			}
			for _, c := range byInstallation[id] {
				state = c.apply(state)
			}
			saves = append(saves, batch.New(saveBudget, id, state))
		}
		return batch.Send(ctx, conn, append(saves, batch.New(`COMMIT`))...)
	})
	for _, c := range changes {
		c.err = cmp.Or(err, c.err)
		close(c.done)
	}
}
