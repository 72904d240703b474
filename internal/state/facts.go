package state

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// One statement gives one consistent view, in one round trip.
const factsQuery = `SELECT 'signal', received_at, id, doc FROM signals WHERE repo_id = $1 AND number = $2
	UNION ALL SELECT 'review', 0, reviewer, doc FROM reviews WHERE repo_id = $1 AND number = $2
	UNION ALL SELECT 'record', seq, id, doc FROM approvals WHERE repo_id = $1 AND number = $2
	UNION ALL SELECT 'merge', at, head, doc FROM merges WHERE repo_id = $1 AND number = $2
	UNION ALL SELECT 'pause', 0, scope, doc FROM pauses
	UNION ALL SELECT 'blocks', 0, name, value FROM settings WHERE name = 'blocks'
	UNION ALL SELECT 'failure', run_id, '', doc FROM ci_failures WHERE repo_id = $1 AND head = $3
	UNION ALL SELECT 'unit', changed_at, unit, CASE WHEN running THEN 'running' ELSE '' END FROM ci_units WHERE repo_id = $1 AND head = $3 AND changed_at >= $4
	UNION ALL SELECT 'pushes', 0, name, value FROM settings WHERE name = $5
	UNION ALL SELECT 'shared pushes', 0, name, value FROM settings WHERE name = $6
	ORDER BY 1, 2, 3`

// LoadFacts reads all that others than its own task store about a pull request with a head.
func LoadFacts(q store.Querier, repo stored.Repo, number int, head string, since time.Time) (stored.Facts, error) {
	f, version := stored.Facts{Since: since}, sha256.New()
	err := q.Each(factsQuery, func(rows *sql.Rows) error {
		var kind, name string
		var order int64
		var doc sql.RawBytes
		if err := rows.Scan(&kind, &order, &name, &doc); err != nil {
			return err
		}
		fmt.Fprintf(version, "%s %d %q %s\n", kind, order, name, doc)
		switch kind {
		case "signal":
			return decodeOnto(&f.Signals, doc)
		case "review":
			return decodeOnto(&f.Reviews, doc)
		case "record":
			return decodeOnto(&f.Records, doc)
		case "pause":
			return decodeOnto(&f.Pauses, doc)
		case "blocks":
			f.BlocksVersion = string(doc)
			return nil
		case "failure":
			return decodeOnto(&f.Failures, doc)
		case "merge":
			f.Intent = new(stored.Merge)
			return json.Unmarshal(doc, f.Intent)
		case "pushes":
			return json.Unmarshal(doc, &f.PolicyPushes)
		case "shared pushes":
			return json.Unmarshal(doc, &f.SharedPushes)
		}
		f.Units = append(f.Units, stored.Unit{Name: name, Running: len(doc) > 0, At: time.UnixMilli(order)})
		return nil
	}, repo.ID, number, head, since.Add(-stored.TieLimit).UnixMilli(), policyPushesName(repo.Name), policyPushesName(repo.Owner()+"/"+ghdata.SharedRepo))
	// The column has only milliseconds.
	slices.SortStableFunc(f.Signals, func(a, b *stored.Signal) int { return a.At.Compare(b.At) })
	version.Sum(f.Version[:0])
	return f, err
}

func decodeOnto[T any](all *[]*T, doc []byte) error {
	value := new(T)
	*all = append(*all, value)
	return json.Unmarshal(doc, value)
}
