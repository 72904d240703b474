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
