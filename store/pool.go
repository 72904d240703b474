package store

import (
	"context"
	"database/sql"
	"time"
)

const networkTimeout = 20 * time.Second

// pool is a set of connections.
type pool struct {
	*sql.DB
	embedded bool
}

// bound limits a call over the network. SQLite's driver starts a goroutine for
// each statement that can be cancelled, so there a statement runs to its end.
func (p *pool) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.embedded {
		return context.WithoutCancel(ctx), func() {}
	}
	return context.WithTimeout(ctx, networkTimeout)
}

// begin names its isolation on PostgreSQL. A stricter default would take the snapshot before the lock is granted.
func (p *pool) begin(ctx context.Context) (*sql.Tx, error) {
	if p.embedded {
		return p.BeginTx(ctx, nil)
	}
	return p.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
}
