package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

// Since reads a length of time back from now, a date in UTC, or an RFC 3339 time. Empty is the zero time.
func Since(typed string, now time.Time) (time.Time, error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return time.Time{}, nil
	}
	if ago, err := policy.ParseDuration(typed); err == nil {
		return now.Add(-ago.Std()).UTC(), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, typed); err == nil {
			return at.UTC(), nil
		}
	}
	return time.Time{}, reason.InvalidRequest.Refuse(`Nothing was read: "since" is not a time. Write it like 30d, 12h, 2026-01-31 or 2026-01-31T09:00:00Z.`)
}

// ExportAudit writes the matching rows as JSON Lines. The filter's repository may be in any letter case.
func ExportAudit(q store.Querier, filter store.AuditFilter, out io.Writer) error {
	if filter.Repo != "" {
		// A name that is unknown today can still be in the audit, from before a rename.
		repo, err := state.RepoByName(q, filter.Repo)
		if err != nil {
			return err
		}
		if repo != nil {
			filter.Repo = repo.Name
		}
	}
	encoder := json.NewEncoder(out)
	return store.EachAudit(q, filter, func(row store.AuditRow) error {
		if !json.Valid(row.Data) {
			return reason.AuditAltered.Refuse("The export stops here: the data of audit row %d is no longer JSON. Run approvebot audit verify.", row.Seq)
		}
		return encoder.Encode(row)
	})
}

// Verification is the result of walking the audit's chain.
type Verification struct {
	Intact bool `json:"intact"`
	// Rows counts the rows that are as they were written, and Head is the hash of the last of them.
	Rows int64  `json:"rows"`
	Head string `json:"head"`
	// FirstAltered is the number of the first row that is altered or missing.
	FirstAltered int64  `json:"first_altered,omitempty"`
	Problem      string `json:"problem,omitempty"`
}

// VerifyAudit fails only when the audit cannot be read. A broken chain is a result.
func VerifyAudit(q store.Querier) (Verification, error) {
	last, err := store.VerifyAudit(q)
	result := Verification{Intact: err == nil, Rows: last.Seq, Head: last.Hash}
	if altered, ok := errors.AsType[*store.AlteredError](err); ok {
		result.FirstAltered = altered.Seq
		result.Problem = reason.AuditAltered.Line(fmt.Sprintf("The chain is broken: %v. Compare that row and those after it with a backup or an earlier export.", altered))
		return result, nil
	}
	return result, err
}
