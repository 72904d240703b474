package store

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/approvebot/approvebot/store/internal/batch"
)

const (
	markLocked   = `SAVEPOINT locked`
	backToLocked = `ROLLBACK TO locked`
	// No change starts after lastStart round trips, so that a busy scope does not keep the others from their commit.
	lastStart = 1
)

var errNotRepeated = errors.New("another change in the same commit failed, and this one could not be kept without it")

// pipeline runs a group of changes in one PostgreSQL transaction. Each change that follows no other runs until it
// needs an answer, and then all of their statements travel together. So a group takes about as many round
// trips as its longest change has reads.
//
// Changes that take turns cannot have a savepoint each. To undo one, the pipeline goes back
// to the start, which keeps the locks, and sends again what the others have written.
type pipeline struct {
	ctx  context.Context
	conn *pgx.Conn
	// hasty saves round trips by expecting no statement to fail. One that does fails the group, which then starts over.
	hasty bool
	// opening begins the transaction, if it has not begun. It travels ahead of the first statements.
	opening []*batch.Statement
	// atCommit holds the writes to rows that scopes share, so that those rows are locked only for a moment.
	unsent, atCommit, written []step
	// spoiled says that the transaction holds an error, or the writes of a change that failed.
	spoiled bool
}

// step is a statement of one change.
type step struct {
	*batch.Statement
	of *member
	// awaited says that the change reads the result.
	awaited bool
	// lockOrder is set on a step in atCommit. Every transaction keeps this order, so none waits for another in a circle.
	lockOrder string
}

// commit returns the changes that it ran. Its error is that of the whole group.
func (p *pipeline) commit(group []*write) (ran []*write, err error) {
	var current []*member
	defer func() {
		for _, m := range current {
			m.stop()
		}
	}()
	for trips := 0; ; trips++ {
		current = slices.DeleteFunc(current, func(m *member) bool { return !p.advance(m) })
		var later []*write
		for _, w := range group {
			if trips > lastStart || slices.ContainsFunc(later, w.follows) || slices.ContainsFunc(current, func(m *member) bool { return w.follows(m.write) }) {
				later = append(later, w)
				continue
			}
			ran = append(ran, w)
			if m := p.newMember(w); p.advance(m) {
				current = append(current, m)
			}
		}
		group = later
		if len(current) == 0 {
			break
		}
		if err := p.flush(); err != nil {
			return ran, err
		}
	}
	slices.SortStableFunc(p.atCommit, func(a, b step) int { return cmp.Compare(a.lockOrder, b.lockOrder) })
	p.unsent, p.atCommit = append(p.unsent, p.atCommit...), nil
	return ran, p.flush(batch.New(`COMMIT`))
}

// advance runs a change until it needs an answer, and reports whether it does.
func (p *pipeline) advance(m *member) (asks bool) {
	if _, asks = m.resume(); !asks && m.err != nil {
		p.undo(m)
	}
	return asks
}

func (p *pipeline) undo(m *member) {
	own := func(s step) bool { return s.of == m }
	p.spoiled = p.spoiled || slices.ContainsFunc(p.written, func(s step) bool { return own(s) && s.Query != fence })
	p.unsent, p.atCommit, p.written = slices.DeleteFunc(p.unsent, own), slices.DeleteFunc(p.atCommit, own), slices.DeleteFunc(p.written, own)
}

// flush sends what is unsent, and then last. Unless the pipeline is hasty, a statement's error fails only its own change.
func (p *pipeline) flush(last ...*batch.Statement) error {
	if err := p.repair(); err != nil {
		return err
	}
	failure := p.send(p.unsent, last...)
	if failure == nil || p.hasty {
		p.unsent = nil
		return failure
	}
	// A batch does not always say which statement failed, so they go again one by one.
	for len(p.unsent) > 0 {
		if p.repair() != nil {
			return failure
		}
		next := p.unsent[0]
		p.unsent = p.unsent[1:]
		switch err := p.send([]step{next}); {
		case err != nil && next.lockOrder != "":
			// Later changes of its scope may rest on what it wrote.
			return err
		case err != nil:
			next.of.err = explain(next, err)
			p.undo(next.of)
		}
	}
	if p.repair() != nil {
		return failure
	}
	return batch.Send(p.ctx, p.conn, last...)
}

func (p *pipeline) send(steps []step, last ...*batch.Statement) error {
	statements := make([]*batch.Statement, len(steps))
	for i, s := range steps {
		statements[i] = s.Statement
	}
	statements, p.opening = slices.Concat(p.opening, statements, last), nil
	if err := batch.Send(p.ctx, p.conn, statements...); err != nil {
		p.spoiled = true
		return err
	}
	for _, s := range steps {
		if !isSelect(s.Query) {
			p.written = append(p.written, s)
		}
	}
	return nil
}

// repair leaves a spoiled transaction with only the writes of the changes that have not failed.
func (p *pipeline) repair() error {
	if !p.spoiled {
		return nil
	}
	if _, err := p.conn.Exec(p.ctx, backToLocked); err != nil {
		return err
	}
	again := make([]*batch.Statement, len(p.written))
	for i, s := range p.written {
		again[i] = new(*s.Statement)
	}
	if err := batch.Send(p.ctx, p.conn, again...); err != nil {
		return err
	}
	for i, s := range p.written {
		// The change has acted on its first answer.
		if s.awaited && !reflect.DeepEqual(again[i].Result, s.Result) {
			return errNotRepeated
		}
	}
	p.spoiled = false
	return nil
}
