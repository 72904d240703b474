package store

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

const (
	networkTimeout = 20 * time.Second
	maxStatements  = 256
)

// pool is a set of connections. On SQLite it also keeps prepared statements,
// since parsing costs more than most queries; pgx does that by itself.
type pool struct {
	*sql.DB
	embedded bool

	mu         sync.RWMutex
	statements map[string]*sql.Stmt
}

// bound limits a call over the network. SQLite's driver starts a goroutine for
// each statement that can be cancelled, so there a statement runs to its end.
func (p *pool) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.embedded {
		return context.WithoutCancel(ctx), func() {}
	}
	return context.WithTimeout(ctx, networkTimeout)
}

func (p *pool) prepared(query string) (statement *sql.Stmt, room bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.statements[query], p.embedded && len(p.statements) < maxStatements
}

// prepare returns nil when the query should be run unprepared, which also reports its errors.
func (p *pool) prepare(ctx context.Context, query string) *sql.Stmt {
	statement, room := p.prepared(query)
	if statement != nil || !room {
		return statement
	}
	statement, err := p.PrepareContext(ctx, query)
	if err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if first := p.statements[query]; first != nil {
		_ = statement.Close()
		return first
	}
	if p.statements == nil {
		p.statements = make(map[string]*sql.Stmt)
	}
	p.statements[query] = statement
	return statement
}
