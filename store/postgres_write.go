package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// lockedOutPause keeps a replica from spinning while others hold every scope that it wants.
const lockedOutPause = 2 * time.Millisecond

// A group holds changes of one kind. A task's have more reads than a caller's, such as a webhook's, and must not slow those.
type kind int

const (
	unscoped kind = iota
	ofTask
	ofCaller
)

// groupsInFlight is small, so that under load changes gather and share their round trips. It is larger for callers, who wait for an answer.
var groupsInFlight = [...]int{unscoped: 1, ofTask: 2, ofCaller: 4}

func (w *write) kind() kind {
	switch {
	case w.scope == "":
		return unscoped
	case w.byTask:
		return ofTask
	}
	return ofCaller
}

// commitSideBySide forms groups from the changes that wait. Groups in flight have no scope in common.
func (db *DB) commitSideBySide() {
	type landing struct{ group, left []*write }
	var waiting []*write
	busy, landed, inFlight, closing := map[string]bool{}, make(chan landing), map[kind]int{}, db.closing
	for writes := db.writes; writes != nil || len(busy) > 0; {
		select {
		case w := <-writes:
			waiting = append(waiting, gather(writes, []*write{w})...)
		case l := <-landed:
			inFlight[l.group[0].kind()]--
			for _, w := range l.group {
				delete(busy, w.scope)
			}
			waiting = slices.Concat(l.left, waiting, gather(writes, nil))
		case <-closing:
			writes, closing = nil, nil
		}
		waiting = slices.DeleteFunc(waiting, func(w *write) bool {
			err := w.ctx.Err()
			if writes == nil {
				err = errClosed
			}
			if err != nil {
				db.answer([]*write{w}, err)
			}
			return err != nil
		})
		for {
			var group []*write
			if group, waiting = nextGroup(waiting, busy, inFlight); len(group) == 0 {
				break
			}
			for _, w := range group {
				busy[w.scope] = true
			}
			inFlight[group[0].kind()]++
			go func() { landed <- landing{group, db.commitGroup(group)} }()
		}
	}
}

// nextGroup takes the oldest change that can start, with the others of its kind whose scopes are free.
// None passes an older one of its scope, or a flood of deliveries would keep their repository's tasks from ever writing.
func nextGroup(waiting []*write, busy map[string]bool, inFlight map[kind]int) (group, rest []*write) {
	passed := map[string]bool{}
	for _, w := range waiting {
		alike := len(group) == 0 || w.kind() == group[0].kind()
		if alike && !busy[w.scope] && !passed[w.scope] && inFlight[w.kind()] < groupsInFlight[w.kind()] && len(group) < maxGroup {
			group = append(group, w)
		} else {
			rest, passed[w.scope] = append(rest, w), true
		}
	}
	return group, rest
}

// commitGroup answers the changes that it ran, and returns those that must wait for another group.
func (db *DB) commitGroup(group []*write) (left []*write) {
	var ran []*write
	err := db.withConn(func(ctx context.Context, conn *pgx.Conn) (err error) {
		ran, err = db.lockAndCommit(ctx, conn, group)
		return err
	})
	if err != nil {
		ran = group
	}
	if len(ran) == 0 {
		time.Sleep(lockedOutPause)
	}
	db.answer(ran, err)
	return slices.DeleteFunc(slices.Clone(group), func(w *write) bool { return slices.Contains(ran, w) })
}

// withConn lends a connection for a bounded time. The pool drops one that is left inside a transaction.
func (db *DB) withConn(use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), networkTimeout)
	defer cancel()
	return db.postgres.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return use(ctx, conn.Conn()) })
}
