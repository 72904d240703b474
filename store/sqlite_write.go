package store

import (
	"database/sql"
	"fmt"
	"slices"
)

// sqliteSession is the one transaction that all changes of a group run in, one after the other.
type sqliteSession struct{ tx *sql.Tx }

func (db *DB) commitSerially(group []*write) {
	group, err := db.commit(group)
	if err == nil {
		err = db.file.inPlace()
	}
	db.answer(group, err)
}

// commit returns the changes that it took on. Syncing the disk costs as much as
// many changes, so one that arrives while the others run still joins them.
func (db *DB) commit(group []*write) ([]*write, error) {
	tx, err := db.file.writer.Begin()
	if err != nil {
		return group, err
	}
	defer func() { _ = tx.Rollback() }()
	s := sqliteSession{tx}
	for done := 0; done < len(group); done, group = len(group), gather(db.writes, group) {
		if len(group) == 1 {
			// Nothing else is lost if it fails.
			err = group[0].run(s)
		} else {
			err = s.runApart(group[done:])
		}
		if err != nil {
			return group, err
		}
	}
	return group, tx.Commit()
}

// runApart runs changes so that one's failure spares the others.
func (s sqliteSession) runApart(group []*write) error {
	// The repeatable changes share one savepoint, and get their own only if one of them fails.
	together := &write{change: func(*Tx) error { return s.runRepeatable(group) }}
	if slices.ContainsFunc(group, func(w *write) bool { return w.repeatable }) {
		if err := s.isolate(together); err != nil {
			return err
		}
	}
	for _, w := range group {
		if w.repeatable && together.err == nil {
			continue
		}
		if err := s.isolate(w); err != nil {
			return err
		}
	}
	return nil
}

func (s sqliteSession) runRepeatable(group []*write) error {
	for _, w := range group {
		if !w.repeatable {
			continue
		}
		if err := w.run(s); err != nil {
			return err
		}
	}
	return nil
}

// isolate undoes a failed change alone. Its error means that the whole group is lost.
func (s sqliteSession) isolate(w *write) error {
	if err := s.exec("SAVEPOINT change"); err != nil {
		return err
	}
	if w.err = w.run(s); w.err != nil {
		if err := s.exec("ROLLBACK TO change"); err != nil {
			return fmt.Errorf("the transaction was lost after %q: %w", w.err.Error(), err)
		}
	}
	return s.exec("RELEASE change")
}

func (s sqliteSession) exec(query string, args ...any) error {
	_, err := s.tx.Exec(query, args...)
	return err
}

func (s sqliteSession) changed(query string, args ...any) (bool, error) {
	result, err := s.tx.Exec(query, args...)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

func (s sqliteSession) insertNew(query string, args ...any) error {
	return insertUnlessTaken(s, query, args...)
}

func (s sqliteSession) Each(query string, scan func(*sql.Rows) error, args ...any) error {
	rows, err := s.tx.Query(query, args...)
	if err != nil {
		return err
	}
	return drain(rows, scan)
}

func (s sqliteSession) wake(_ Task, query string, args ...any) error { return s.exec(query, args...) }

func (s sqliteSession) nextApprovalSeq() (int64, error) {
	return number(s, `SELECT coalesce(max(seq), 0) + 1 FROM approvals`)
}
