package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store/internal/batch"
)

const (
	// contentionLingers is how long a replica that found a scope held expects to find another.
	contentionLingers = time.Minute

	// The isolation is named, since a stricter default would take the snapshot before the locks are granted.
	begin = `BEGIN ISOLATION LEVEL READ COMMITTED`
	// Changes without a scope hold this lock alone, and the others share it.
	holdWriteLock  = `pg_advisory_xact_lock(hashtext(current_schema()), 1)`
	shareWriteLock = `pg_advisory_xact_lock_shared(hashtext(current_schema()), 1)`
	lockAll        = `SELECT ` + endWhenSilent + `, ` + holdWriteLock
	lockShared     = `SELECT ` + endWhenSilent + `, ` + shareWriteLock
	// A scope that another replica holds is tried again later, so that it does not hold up the rest of the group.
	lockScopes = `SELECT scope FROM unnest($1::text[]) AS scope WHERE pg_try_advisory_xact_lock(hashtextextended(current_schema() || ' ' || scope, 0))`
	// This divides by zero unless it gets them all, so that what follows in the same round trip does not run.
	lockEveryScope = `SELECT 1 / (count(*) / cardinality($1::text[])) FROM (` + lockScopes + `) AS held`
)

// lockAndCommit returns the changes that it ran. Its error is that of the whole group.
// Changes that can start over are first tried in haste.
func (db *DB) lockAndCommit(ctx context.Context, conn *pgx.Conn, group []*write) (ran []*write, err error) {
	if !slices.ContainsFunc(group, func(w *write) bool { return !w.repeatable }) {
		ran, err = db.attempt(&pipeline{ctx: ctx, conn: conn, hasty: true}, group)
		// Only PostgreSQL's own refusal shows that nothing was committed.
		if _, refused := errors.AsType[*pgconn.PgError](err); !refused {
			return ran, err
		}
		if _, failure := conn.Exec(ctx, `ROLLBACK`); failure != nil {
			return nil, errors.Join(err, failure)
		}
		for _, w := range group {
			w.err = nil
		}
	}
	return db.attempt(&pipeline{ctx: ctx, conn: conn}, group)
}

// attempt takes the locks in a round trip of their own, unless it is in haste and they will probably be granted.
func (db *DB) attempt(p *pipeline, group []*write) (ran []*write, err error) {
	if p.hasty && group[0].scope != "" && clock.Now().UnixMilli() > db.contendedUntil.Load() {
		granted := batch.New(lockEveryScope, scopesOf(group))
		p.opening = openWith(granted)
		if ran, err = p.commit(group); granted.Affected == 0 {
			db.noteContention()
		}
		return ran, err
	}
	held, err := lock(p.ctx, p.conn, group)
	if err != nil {
		return nil, err
	}
	free := slices.DeleteFunc(slices.Clone(group), func(w *write) bool { return !held[w.scope] })
	if len(free) < len(group) {
		db.noteContention()
	}
	return p.commit(free)
}

func (db *DB) noteContention() {
	db.contendedUntil.Store(clock.Now().Add(contentionLingers).UnixMilli())
}

// lock begins a group's transaction, and returns the scopes that it got.
func lock(ctx context.Context, conn *pgx.Conn, group []*write) (held map[string]bool, err error) {
	if group[0].scope == "" {
		return map[string]bool{"": true}, batch.Send(ctx, conn, batch.New(begin), batch.New(lockAll), batch.New(markLocked))
	}
	got := batch.New(lockScopes, scopesOf(group))
	if err := batch.Send(ctx, conn, openWith(got)...); err != nil {
		return nil, err
	}
	held = map[string]bool{}
	return held, got.Each(func(rows *sql.Rows) error {
		var scope string
		err := rows.Scan(&scope)
		held[scope] = true
		return err
	})
}

// openWith lists the statements that begin a transaction of scoped changes.
func openWith(locks *batch.Statement) []*batch.Statement {
	return []*batch.Statement{batch.New(begin), batch.New(lockShared), locks, batch.New(markLocked)}
}

func scopesOf(group []*write) []string {
	scopes := make([]string, len(group))
	for i, w := range group {
		scopes[i] = w.scope
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}
