package store

import (
	"context"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
)

// probeGap is the least time between two probes.
const probeGap = 250 * time.Millisecond

type readiness struct {
	mu sync.Mutex
	// next is the probe that callers are waiting for, and last is when the one before began.
	next *probe
	last time.Time
}

type probe struct {
	err  error
	done chan struct{}
}

// Ready fails unless the database can be written, which takes a write: a full disk still reads.
// Callers share a probe, so calling it in a loop costs four small writes a second.
func (db *DB) Ready(ctx context.Context) error {
	r := &db.readiness
	r.mu.Lock()
	if r.next == nil {
		r.next = &probe{done: make(chan struct{})}
		time.AfterFunc(clock.Until(r.last.Add(probeGap)), db.probe)
	}
	p := r.next
	r.mu.Unlock()
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) probe() {
	r := &db.readiness
	r.mu.Lock()
	p := r.next
	r.next, r.last = nil, clock.Now()
	r.mu.Unlock()
	defer close(p.done)
	// While the database hangs, probes must not pile up.
	ctx, cancel := context.WithTimeout(WithScope(context.Background(), "ready"), networkTimeout)
	defer cancel()
	p.err = db.Write(ctx, func(tx *Tx) error {
		return tx.Exec(`INSERT INTO settings (name, value) VALUES ('ready', $1) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, clock.Now().Format(time.RFC3339Nano))
	})
}
