package store

import (
	"cmp"
	"database/sql"
	"errors"
	"iter"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/approvebot/approvebot/store/internal/batch"
)

const (
	// maxUnsent bounds a round trip, for a change that writes much and reads nothing.
	maxUnsent = 1000
	// The audit's head is locked after every task's row.
	taskLockOrder, auditLockOrder = "1 ", "2"

	// fence keeps a replica that was paused or cut off from writing over the one that took its task.
	// It renews the lease too, so that the call which follows a recorded intent has a whole one.
	// Without the lease it divides by zero, since a commit may follow it in the same round trip.
	fence = `WITH renewed AS (UPDATE tasks SET lease_until = ` + postgresNow + ` + $3 WHERE key = $1 AND lease_token = $2 RETURNING 1)
		SELECT 1 / count(*) FROM renewed`
	divisionByZero = "22012"
)

var errGroupLost = errors.New("the transaction was lost")

// member is a change in a pipeline. It is a coroutine, which pauses whenever it needs an answer.
type member struct {
	*write
	pipeline *pipeline
	resume   func() (struct{}, bool)
	pause    func(struct{}) bool
	stop     func()
}

func (p *pipeline) newMember(w *write) *member {
	m := &member{write: w, pipeline: p}
	if w.fence != nil {
		p.unsent = append(p.unsent, step{Statement: batch.New(fence, w.fence.Key, w.fence.token, lease.Milliseconds()), of: m})
	}
	m.resume, m.stop = iter.Pull(func(pause func(struct{}) bool) {
		m.pause = pause
		err := w.run(m)
		w.err = cmp.Or(w.err, err)
	})
	return m
}

func explain(failed step, err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && failed.Query == fence && refusal.Code == divisionByZero {
		return errLeaseLost
	}
	return err
}

func isSelect(query string) bool { return strings.HasPrefix(strings.TrimSpace(query), "SELECT") }

// send queues a step, and waits for its round trip if the change reads the result.
func (m *member) send(s step) error {
	if m.err != nil {
		return m.err
	}
	s.of = m
	m.pipeline.unsent = append(m.pipeline.unsent, s)
	if (s.awaited || len(m.pipeline.unsent) >= maxUnsent) && !m.pause(struct{}{}) {
		m.err = errGroupLost
	}
	return m.err
}

func (m *member) exec(query string, args ...any) error {
	return m.send(step{Statement: batch.New(query, args...)})
}

func (m *member) changed(query string, args ...any) (bool, error) {
	s := batch.New(query, args...)
	err := m.send(step{Statement: s, awaited: true})
	return err == nil && s.Affected > 0, err
}

func (m *member) insertNew(query string, args ...any) error {
	if m.pipeline.hasty {
		return m.exec(query, args...)
	}
	return insertUnlessTaken(m, query, args...)
}

func (m *member) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	s := batch.New(query, args...)
	if err := m.send(step{Statement: s, awaited: true}); err != nil {
		return err
	}
	return s.Each(scan)
}

// execShared is exec for a row that other scopes write too.
func (m *member) execShared(lockOrder, query string, args ...any) error {
	if m.scope == "" {
		return m.exec(query, args...)
	}
	m.pipeline.atCommit = append(m.pipeline.atCommit, step{Statement: batch.New(query, args...), of: m, lockOrder: lockOrder})
	return m.err
}

func (m *member) wake(task Task, query string, args ...any) error {
	if task.Lane == m.scope {
		return m.exec(query, args...)
	}
	return m.execShared(taskLockOrder+task.Key, query, args...)
}

// nextApprovalSeq moves the sequence past rows that came without it, as from an import or an older replica.
func (m *member) nextApprovalSeq() (int64, error) {
	return number(m, `SELECT CASE WHEN drawn > highest THEN drawn ELSE setval('approvals_seq', highest + 1) END
		FROM nextval('approvals_seq') AS drawn, (SELECT coalesce(max(seq), 0) AS highest FROM approvals) AS used`)
}
