package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

func TestAReplicaGoesByTheDatabasesClock(t *testing.T) {
	t.Parallel()
	for _, lead := range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
		t.Run(lead.String(), func(t *testing.T) {
			t.Parallel()
			// A function in the test's schema hides PostgreSQL's own once the catalog is searched last.
			location := dbtest.Postgres(t) + ",pg_catalog"
			conn, err := pgx.Connect(t.Context(), location)
			must(t, err)
			defer conn.Close(t.Context())
			_, err = conn.Exec(t.Context(), fmt.Sprintf(`CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql
				AS $$ SELECT pg_catalog.clock_timestamp() + interval '%.0f seconds' $$`, lead.Seconds()))
			must(t, err)
			github, began := simulator(t), time.Now()
			serve(t, github, location)

			prs := openBumps(github, 2, 4)
			passCI(prs)

			expectMergedOnce(t, prs...)
			var first, last int64
			must(t, conn.QueryRow(t.Context(), `SELECT min(at), max(at) FROM
				(SELECT at FROM audit UNION ALL SELECT received_at FROM deliveries UNION ALL SELECT saved_at FROM pulls) AS stored`).Scan(&first, &last))
			from, to := began.Add(lead-time.Minute), time.Now().Add(lead+time.Minute)
			if first < from.UnixMilli() || last > to.UnixMilli() {
				t.Errorf("stored times run from %v to %v, and the database's clock from %v to %v", time.UnixMilli(first), time.UnixMilli(last), from, to)
			}
		})
	}
}
