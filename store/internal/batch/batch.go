// Package batch sends many statements to PostgreSQL in one round trip, and
// shows each one's result as the sql.Rows that the queries are written for.
package batch

import (
	"context"
	"database/sql/driver"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// Statement is a query, and its result once it has been sent.
type Statement struct {
	Query string
	args  []any
	Result
}

// Result is what a statement answered.
type Result struct {
	Affected int64
	columns  int
	rows     [][]driver.Value
}

// New copies the arguments, since the statement is sent later.
func New(query string, args ...any) *Statement {
	s := &Statement{Query: query, args: slices.Clone(args)}
	for i, arg := range args {
		switch value, err := driver.DefaultParameterConverter.ConvertValue(arg); value := value.(type) {
		case int64:
			// pgx would refuse a number too large for its column by dropping the connection, and the other statements with it.
			s.args[i] = strconv.FormatInt(value, 10)
		case []byte:
			s.args[i] = slices.Clone(value)
		default:
			if err == nil {
				s.args[i] = value
			}
		}
	}
	return s
}

// Send runs statements in order. None runs after one that fails.
func Send(ctx context.Context, conn *pgx.Conn, statements ...*Statement) error {
	var batch pgx.Batch
	for _, s := range statements {
		batch.Queue(s.Query, s.args...).Query(func(rows pgx.Rows) (err error) {
			s.Result, err = collect(conn, rows)
			return err
		})
	}
	return conn.SendBatch(ctx, &batch).Close()
}

func collect(conn *pgx.Conn, rows pgx.Rows) (result Result, err error) {
	for rows.Next() {
		fields := rows.FieldDescriptions()
		row := make([]driver.Value, len(fields))
		for i, raw := range rows.RawValues() {
			kind, known := conn.TypeMap().TypeForOID(fields[i].DataTypeOID)
			switch {
			case raw == nil:
			case !known:
				row[i] = string(raw)
			default:
				if row[i], err = kind.Codec.DecodeDatabaseSQLValue(conn.TypeMap(), kind.OID, fields[i].Format, raw); err != nil {
					return result, err
				}
			}
		}
		result.columns, result.rows = len(row), append(result.rows, row)
	}
	result.Affected = rows.CommandTag().RowsAffected()
	return result, rows.Err()
}
