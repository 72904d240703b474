package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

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

var errNotLocked = errors.New("the transaction did not get its locks")

// lockAndCommit returns the changes that it ran. Its error is that of the whole group.
//
// The locks take a round trip of their own, unless they will probably be granted and the changes can start over if not.
func (db *DB) lockAndCommit(ctx context.Context, conn *pgx.Conn, group []*write) (ran []*write, err error) {
	mayStartOver := !slices.ContainsFunc(group, func(w *write) bool { return !w.repeatable })
	if mayStartOver && group[0].scope != "" && clock.Now().UnixMilli() > db.contendedUntil.Load() {
		p := &pipeline{ctx: ctx, conn: conn, locks: batch.New(lockEveryScope, scopesOf(group))}
		if ran, err = p.commit(slices.Clone(group)); !errors.Is(err, errNotLocked) {
			return ran, err
		}
		if _, failure := conn.Exec(ctx, `ROLLBACK`); failure != nil {
			return nil, errors.Join(err, failure)
		}
		db.noteContention()
		for _, w := range group {
			w.err = nil
		}
	}
	held, err := lock(ctx, conn, group)
	if err != nil {
		return nil, err
	}
	free := slices.DeleteFunc(slices.Clone(group), func(w *write) bool { return !held[w.scope] })
	if len(free) < len(group) {
		db.noteContention()
	}
	return (&pipeline{ctx: ctx, conn: conn}).commit(free)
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
