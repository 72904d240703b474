package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

// runGroup runs one group, whose changes each have one read. It lists them as they start, and in capitals as they end.
func runGroup(t *testing.T, db *DB, scope string, parts ...string) (order string, left int) {
	t.Helper()
	var group []*write
	for i, part := range parts {
		name := string(rune('a' + i))
		w := newWrite(WithPart(WithScope(t.Context(), scope), part), func(tx *Tx) error {
			order += name
			_, err := number(tx, `SELECT 1`)
			order += strings.ToUpper(name)
			return err
		})
		w.repeatable, w.done = true, make(chan struct{})
		group = append(group, w)
	}
	left = len(db.commitGroup(group))
	if i := slices.IndexFunc(group, func(w *write) bool { return w.err != nil }); i >= 0 {
		t.Fatal(group[i].err)
	}
	return order, left
}

func TestOnlyChangesToDifferentPartsOfAScopeShareARead(t *testing.T) {
	db, err := Open(t.Context(), dbtest.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, c := range []struct {
		parts []string
		order string
		left  int
	}{
		{[]string{"one", "two", "three"}, "abcABC", 0},
		{[]string{"one", "one", "two"}, "acACbB", 0},
		{[]string{"", "one", "two"}, "aAbcBC", 0},
		{[]string{"", ""}, "aAbB", 0},
		// The last could start at once, but would pass an older change that it must follow.
		{[]string{"one", "", "two"}, "aAbB", 1},
	} {
		if order, left := runGroup(t, db, "repo:1", c.parts...); order != c.order || left != c.left {
			t.Errorf("the parts %q ran as %s and left %d, not %s and %d", c.parts, order, left, c.order, c.left)
		}
	}
	if order, _ := runGroup(t, db, "", "one", "two"); order != "aAbB" {
		t.Errorf("changes without a scope ran as %s", order)
	}
}
