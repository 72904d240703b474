package store

import (
	"fmt"
	"testing"
)

func TestAKeptStatementIsNeverSharedAndOutlivesErrors(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := sqlitePool(t.TempDir()+"/a.db", 1, "")
	check(err)
	defer db.Close()
	tx, err := db.Begin()
	check(err)
	_, err = tx.Exec("CREATE TABLE numbers (n INTEGER PRIMARY KEY); INSERT INTO numbers VALUES (1), (2);\n")
	check(err)
	const insert, from = "INSERT INTO numbers VALUES ($1);\n", "SELECT n FROM numbers WHERE n >= $1 ORDER BY n"
	if _, err := tx.Exec(insert, 1); err == nil {
		t.Fatal("a second 1 was taken")
	}
	_, err = tx.Exec(insert, 3)
	check(err)

	var outer, inner, sum int
	check(tx.QueryRow(from, 1).Scan(&inner))
	rows, err := tx.Query(from, 1)
	check(err)
	defer rows.Close()
	for rows.Next() {
		check(rows.Scan(&outer))
		check(tx.QueryRow(from, 3).Scan(&inner))
		sum += outer * inner
		// More statements than are kept, while a result is open.
		for i := range maxStatements + 1 {
			check(tx.QueryRow(fmt.Sprint("SELECT ", i)).Scan(new(int)))
		}
	}
	if check(rows.Err()); sum != 18 {
		t.Errorf("the sum is %d, want (1 + 2 + 3) * 3", sum)
	}
	check(tx.Commit())
}
