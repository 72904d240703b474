// Package dbtest gives a test a database of its own.
package dbtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Location is a SQLite file, or a PostgreSQL schema when APPROVEBOT_TEST_DATABASE is "postgres".
func Location(t testing.TB) string {
	if os.Getenv("APPROVEBOT_TEST_DATABASE") == "postgres" {
		return Postgres(t)
	}
	return SQLite(t)
}

// Each runs a test on both databases.
func Each(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite is the path of a file that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "approvebot.db") }

// Postgres is the URL of an empty schema on the server in APPROVEBOT_TEST_POSTGRES.
func Postgres(t testing.TB) string {
	t.Helper()
	server := os.Getenv("APPROVEBOT_TEST_POSTGRES")
	if server == "" {
		t.Skip("needs PostgreSQL: set APPROVEBOT_TEST_POSTGRES to its URL")
	}
	location, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	query := location.Query()
	query.Set("search_path", schema)
	location.RawQuery = query.Encode()
	return location.String()
}

func execute(t testing.TB, server, statement string) {
	t.Helper()
	ctx := context.Background()
	connection, err := pgx.Connect(ctx, server)
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close(ctx)
	if _, err := connection.Exec(ctx, statement); err != nil {
		t.Fatal(err)
	}
}
