package store

import (
	"database/sql"
	"errors"
	"slices"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

func TestAFailedRepeatableChangeTakesNoOtherWithIt(t *testing.T) {
	db, err := Open(t.Context(), dbtest.SQLite(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	refused := errors.New("refused")
	insert := func(id string, repeatable bool, outcome error) *write {
		return &write{repeatable: repeatable, change: func(tx *Tx) error {
			return errors.Join(tx.Exec(`INSERT INTO deliveries (id, received_at) VALUES ($1, 0)`, id), outcome)
		}}
	}
	group := []*write{insert("a", true, nil), insert("b", true, refused), insert("c", false, nil), insert("d", true, nil)}
	_, err = db.commit(group)
	_, later := db.commit([]*write{insert("e", true, nil), insert("f", true, nil)})
	if err = errors.Join(err, later, group[0].err, group[2].err, group[3].err); err != nil || !errors.Is(group[1].err, refused) {
		t.Fatalf("the others got %v, and the failing one %v", err, group[1].err)
	}
	var kept []string
	err = db.Reader(t.Context()).Each(`SELECT id FROM deliveries ORDER BY id`, func(rows *sql.Rows) error {
		kept = append(kept, "")
		return rows.Scan(&kept[len(kept)-1])
	})
	if err != nil || !slices.Equal(kept, []string{"a", "c", "d", "e", "f"}) {
		t.Errorf("kept %v, %v", kept, err)
	}
}

func TestAChangeThatArrivesDuringAnotherSharesItsCommit(t *testing.T) {
	opened, err := Open(t.Context(), dbtest.SQLite(t))
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	// No writer of its own takes from this queue.
	db := &DB{file: opened.file, writes: make(chan *write, 1)}
	refused := errors.New("refused")
	late := &write{change: func(tx *Tx) error {
		return errors.Join(tx.Exec(`DELETE FROM deliveries`), refused)
	}}
	first := &write{change: func(tx *Tx) error {
		db.writes <- late
		return tx.Exec(`INSERT INTO deliveries (id, received_at) VALUES ('first', 0)`)
	}}
	group, err := db.commit([]*write{first})
	if err != nil || len(group) != 2 || !errors.Is(late.err, refused) {
		t.Fatalf("a group of %d got %v, and the late change %v", len(group), err, late.err)
	}
	if err := opened.readers.QueryRowContext(t.Context(), `SELECT id FROM deliveries`).Scan(new(string)); err != nil {
		t.Errorf("the late change's failure took the first with it: %v", err)
	}
}
