package state

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// ApprovalFilter selects records, ignoring letter case. An empty field admits all.
type ApprovalFilter struct {
	State desk.State
	// Repo is a repository, or the owner of several.
	Repo, Rule, Dependency, Kind string
}

// where returns a condition that the inbox's index can answer alone.
func (f ApprovalFilter) where() (condition string, args []any) {
	const lines = "'\n' || lower(dependency) || '\n'"
	condition = "TRUE"
	for _, part := range []struct{ value, test string }{
		{string(f.State), `state = ?`},
		{f.Repo, `substr(lower(repo) || '/', 1, length(?) + 1) = lower(?) || '/'`},
		{f.Rule, `lower(rule) = lower(?)`},
		{f.Kind, `lower(kind) = lower(?)`},
		// The two databases have no function in common that finds plain text, but both can remove it.
		// A record with no known dependencies counts if its title has the name.
		{f.Dependency, "(replace(" + lines + ", '\n' || lower(?) || '\n', '') <> " + lines +
			" OR dependency = '' AND number > 0 AND replace(lower(words), ' ' || lower(?) || ' ', '') <> lower(words))"},
	} {
		if part.value != "" {
			args = append(args, part.value)
			condition += " AND " + strings.ReplaceAll(part.test, "?", fmt.Sprintf("CAST($%d AS TEXT)", len(args)))
		}
	}
	return condition, args
}

// Approvals lists the records that a filter admits, oldest first from after a Seq.
func Approvals(q store.Querier, f ApprovalFilter, after int64, limit int) ([]*stored.Approval, error) {
	where, args := f.where()
	query := fmt.Sprintf(`SELECT doc FROM approvals WHERE %s AND seq > $%d ORDER BY seq LIMIT $%d`, where, len(args)+1, len(args)+2)
	return docs[stored.Approval](q, query, append(args, after, limit)...)
}

// Totals sums up the records that a filter admits. PolicyBugs counts only pending ones.
type Totals struct {
	Records, PolicyBugs int
	Rules               []string
}

// ApprovalTotals has the database count, so that no record is read.
func ApprovalTotals(q store.Querier, f ApprovalFilter) (Totals, error) {
	totals := Totals{Rules: []string{}}
	where, args := f.where()
	query := `SELECT rule, count(*), count(*) FILTER (WHERE policy_bug AND state = 'pending') FROM approvals WHERE ` + where + ` GROUP BY rule`
	err := q.Each(query, func(rows *sql.Rows) error {
		var rule string
		var records, bugs int
		err := rows.Scan(&rule, &records, &bugs)
		totals.Records, totals.PolicyBugs = totals.Records+records, totals.PolicyBugs+bugs
		if rule != "" {
			totals.Rules = append(totals.Rules, rule)
		}
		return err
	}, args...)
	slices.Sort(totals.Rules)
	return totals, err
}
