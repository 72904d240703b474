package store

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	auditChannel = "approvebot_audit"
	// watchFallback is for notifications that do not arrive, as behind a pooler in transaction mode.
	watchFallback = 2 * time.Second
)

// watchers wait for audit rows. One goroutine reads the new rows for all of them, whenever it hears that there are any.
type watchers struct {
	start    sync.Once
	appended chan struct{}

	mu         sync.Mutex
	byApproval map[string]map[chan struct{}]bool
}

// WatchAudit signals after any replica appends a row about an approval record, and now and then
// without one. Watch first and read the record afterwards, so that nothing is missed. It needs a database from Open.
func (db *DB) WatchAudit(approval string) (woken <-chan struct{}, cancel func()) {
	w, c := &db.watchers, make(chan struct{}, 1)
	w.start.Do(func() { go db.followAudit() })
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.byApproval) == 0 {
		w.byApproval = map[string]map[chan struct{}]bool{}
		signal(w.appended)
	}
	if w.byApproval[approval] == nil {
		w.byApproval[approval] = map[chan struct{}]bool{}
	}
	w.byApproval[approval][c] = true
	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byApproval[approval], c); len(w.byApproval[approval]) == 0 {
			delete(w.byApproval, approval)
		}
	}
}

func (db *DB) followAudit() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if db.Shared() {
		go db.listen(ctx)
	}
	const nowhere = -1
	w, q, seen := &db.watchers, db.Reader(ctx), int64(nowhere)
	var fallback <-chan time.Time
	for {
		select {
		case <-db.closing:
			return
		case <-w.appended:
		case <-fallback:
		}
		var err error
		switch {
		case w.unused():
			seen = nowhere
		case seen == nowhere:
			var head AuditRow
			if head, err = auditHead(q); err == nil {
				seen = head.Seq
				// A row may have come between the first watcher's own read and this one.
				w.wakeAll()
			}
		default:
			err = q.Each(`SELECT seq, approval FROM audit WHERE seq > $1 ORDER BY seq`, func(rows *sql.Rows) error {
				var approval string
				err := rows.Scan(&seen, &approval)
				w.wake(approval)
				return err
			}, seen)
		}
		if fallback = nil; err != nil || db.Shared() {
			fallback = time.After(watchFallback)
		}
	}
}

// listen hears of other replicas' rows, on a connection of its own.
func (db *DB) listen(ctx context.Context) {
	for ; ctx.Err() == nil; sleep(ctx, watchFallback) {
		conn, err := pgx.ConnectConfig(ctx, db.postgres.Config().ConnConfig)
		if err != nil {
			continue
		}
		for _, err = conn.Exec(ctx, `LISTEN `+auditChannel); err == nil; err = conn.PgConn().WaitForNotification(ctx) {
			signal(db.watchers.appended)
		}
		_ = conn.Close(ctx)
	}
}

func (w *watchers) wake(approval string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.byApproval[approval] {
		signal(c)
	}
}

func (w *watchers) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watching := range w.byApproval {
		for c := range watching {
			signal(c)
		}
	}
}

func (w *watchers) unused() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.byApproval) == 0
}
