package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/store"
)

// parsedRetention bounds the table. A file that is needed again later is fetched again.
const parsedRetention = 14 * 24 * time.Hour

// ParsedFile is a lock file or manifest that has been read before.
type ParsedFile struct {
	File deps.File `json:"file"`
	// SameAs is the key of another row that stands for this one.
	SameAs string `json:"same_as,omitempty"`
}

// Parsed returns the file remembered under a key, or nil.
func Parsed(q store.Querier, key string) (*deps.File, error) {
	packed, err := first(column[[]byte](q, `SELECT content FROM parsed_files WHERE key = $1`, key))
	if err != nil || packed == nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var row ParsedFile
	if err := json.NewDecoder(unpacked).Decode(&row); err != nil {
		return nil, err
	}
	if row.SameAs != "" {
		return Parsed(q, row.SameAs)
	}
	return &row.File, nil
}

// packers are reused, since each takes over a megabyte.
var packers = sync.Pool{New: func() any {
	packer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return packer
}}

// Pack encodes the row, which is too slow to do inside a transaction.
func (row ParsedFile) Pack() ([]byte, error) {
	var packed bytes.Buffer
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	packer.Reset(&packed)
	if err := json.NewEncoder(packer).Encode(row); err != nil {
		return nil, err
	}
	err := packer.Close()
	return packed.Bytes(), err
}

// SaveParsed remembers a packed row.
func SaveParsed(tx *store.Tx, key string, packed []byte) error {
	return tx.Exec(`INSERT INTO parsed_files (key, saved_at, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, key, clock.Now().UnixMilli(), packed)
}
