package store

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/approvebot/approvebot/internal/state/clock"
)

const auditPage = 500

// AuditRow is one entry of the audit. Its hash covers every field and the hash before it.
type AuditRow struct {
	Seq    int64     `json:"seq"`
	At     time.Time `json:"at"`
	Action string    `json:"action"`
	Actor  string    `json:"actor"`
	Repo   string    `json:"repo,omitempty"`
	// Subject names what the row is about, in a way that survives a rename.
	Subject  string          `json:"subject,omitempty"`
	Approval string          `json:"approval,omitempty"`
	Data     json.RawMessage `json:"data"`
	Hash     string          `json:"hash"`
}

func (row AuditRow) chain(previous string) string {
	sum := sha256.Sum256(append(withLengths(previous, strconv.FormatInt(row.Seq, 10)), row.content()...))
	return hex.EncodeToString(sum[:])
}

// content is what the hash covers besides the row's place in the chain.
func (row AuditRow) content() []byte {
	return withLengths(strconv.FormatInt(row.At.UnixMilli(), 10), row.Action, row.Actor, row.Repo, row.Subject, row.Approval, string(row.Data))
}

func withLengths(fields ...string) (joined []byte) {
	for _, field := range fields {
		joined = fmt.Appendf(joined, "%d:%s", len(field), field)
	}
	return joined
}

func auditHead(q Querier) (head AuditRow, err error) {
	err = q.Each(`SELECT seq, hash FROM audit_head`, func(rows *sql.Rows) error { return rows.Scan(&head.Seq, &head.Hash) })
	return head, err
}

// Audit appends a row in the transaction of the change it records, setting its Seq, At and Hash.
func (tx *Tx) Audit(row AuditRow) error {
	row.At, tx.watched = clock.Now(), tx.watched || row.Approval != ""
	return tx.session.audit(row)
}

func (s sqliteSession) audit(row AuditRow) error {
	head, err := auditHead(s)
	if err != nil {
		return err
	}
	row.Seq = head.Seq + 1
	row.Hash = row.chain(head.Hash)
	err = s.exec(`INSERT INTO audit (seq, at, action, actor, repo, subject, approval, data, hash) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		row.Seq, row.At.UnixMilli(), row.Action, row.Actor, row.Repo, row.Subject, row.Approval, string(row.Data), row.Hash)
	if err != nil {
		return err
	}
	return s.exec(`UPDATE audit_head SET seq = $1, hash = $2`, row.Seq, row.Hash)
}

// audit has PostgreSQL compute what chain does, so that the head's lock is never held over a round trip.
func (m *member) audit(row AuditRow) error {
	return m.execShared(auditLockOrder, `WITH head AS (
			UPDATE audit_head SET seq = seq + 1,
				hash = encode(sha256(convert_to(format('%s:%s%s:%s', length(hash), hash, length((seq + 1)::text), seq + 1), 'UTF8') || $8::bytea), 'hex')
			RETURNING seq, hash)
		INSERT INTO audit (seq, at, action, actor, repo, subject, approval, data, hash) SELECT seq, $1, $2, $3, $4, $5, $6, $7, hash FROM head
		RETURNING CASE WHEN approval <> '' THEN pg_notify('`+auditChannel+`', '') END`,
		row.At.UnixMilli(), row.Action, row.Actor, row.Repo, row.Subject, row.Approval, string(row.Data), row.content())
}

// AuditFilter selects rows. Zero fields select all.
type AuditFilter struct {
	Action, Repo, Subject, Approval string
	Since                           time.Time
}

// EachAudit visits matching rows in order. It reads in pages, so visit may be slow or use the database.
func EachAudit(q Querier, filter AuditFilter, visit func(AuditRow) error) error {
	query, args := `SELECT seq, at, action, actor, repo, subject, approval, data, hash FROM audit WHERE seq > $1`, []any{int64(0)}
	for _, term := range [][2]string{{"action", filter.Action}, {"repo", filter.Repo}, {"subject", filter.Subject}, {"approval", filter.Approval}} {
		if column, value := term[0], term[1]; value != "" {
			args = append(args, value)
			query += fmt.Sprintf(" AND %s = $%d AND %[1]s <> ''", column, len(args))
		}
	}
	if !filter.Since.IsZero() {
		args = append(args, filter.Since.UnixMilli())
		query += fmt.Sprintf(" AND at >= $%d", len(args))
	}
	query += " ORDER BY seq LIMIT " + strconv.Itoa(auditPage)
	for {
		var page []AuditRow
		err := q.Each(query, func(rows *sql.Rows) error {
			var row AuditRow
			var at int64
			err := rows.Scan(&row.Seq, &at, &row.Action, &row.Actor, &row.Repo, &row.Subject, &row.Approval, (*[]byte)(&row.Data), &row.Hash)
			row.At = time.UnixMilli(at).UTC()
			page = append(page, row)
			return err
		}, args...)
		if err != nil {
			return err
		}
		for _, row := range page {
			if err := visit(row); err != nil {
				return err
			}
			args[0] = row.Seq
		}
		if len(page) < auditPage {
			return nil
		}
	}
}

// AlteredError names the first audit row that is not as it was written.
type AlteredError struct {
	Seq     int64
	Missing bool
}

func (e *AlteredError) Error() string {
	if e.Missing {
		return fmt.Sprintf("audit row %d is missing", e.Seq)
	}
	return fmt.Sprintf("audit row %d was altered", e.Seq)
}

// VerifyAudit walks the chain and returns its last row, or an *AlteredError.
func VerifyAudit(q Querier) (last AuditRow, err error) {
	// The head is read first: a running server may append while the walk is under way.
	head, err := auditHead(q)
	if err != nil {
		return last, err
	}
	err = EachAudit(q, AuditFilter{}, func(row AuditRow) error {
		if row.Seq != last.Seq+1 {
			return &AlteredError{Seq: last.Seq + 1, Missing: true}
		}
		if row.Hash != row.chain(last.Hash) || row.Seq == head.Seq && row.Hash != head.Hash {
			return &AlteredError{Seq: row.Seq}
		}
		last = row
		return nil
	})
	if err == nil && last.Seq < head.Seq {
		err = &AlteredError{Seq: last.Seq + 1, Missing: true}
	}
	return last, err
}
