package batch

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync"
)

// Each calls scan for every row.
func (r Result) Each(scan func(*sql.Rows) error) error {
	if len(r.rows) == 0 {
		return nil
	}
	rows, err := echoes().Query("", &cursor{r})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Only a driver can make sql.Rows, so echo is one that answers a query with its argument.
type echo struct{}

var echoes = sync.OnceValue(func() *sql.DB { return sql.OpenDB(echo{}) })

func (e echo) Connect(context.Context) (driver.Conn, error) { return e, nil }
func (e echo) Open(string) (driver.Conn, error)             { return e, nil }
func (e echo) Driver() driver.Driver                        { return e }
func (echo) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (echo) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (echo) Close() error                                   { return nil }
func (echo) CheckNamedValue(*driver.NamedValue) error       { return nil }

func (echo) QueryContext(_ context.Context, _ string, args []driver.NamedValue) (driver.Rows, error) {
	return args[0].Value.(*cursor), nil
}

type cursor struct{ left Result }

func (c *cursor) Columns() []string { return make([]string, c.left.columns) }
func (c *cursor) Close() error      { return nil }

func (c *cursor) Next(row []driver.Value) error {
	if len(c.left.rows) == 0 {
		return io.EOF
	}
	copy(row, c.left.rows[0])
	c.left.rows = c.left.rows[1:]
	return nil
}
