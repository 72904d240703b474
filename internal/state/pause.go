package state

import (
	"strings"

	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Pauses lists the pauses in force.
func Pauses(q store.Querier) ([]*stored.Pause, error) {
	return docs[stored.Pause](q, `SELECT doc FROM pauses ORDER BY scope`)
}

// PauseOn returns a pause that stops a target, or nil.
func PauseOn(q store.Querier, t stored.Target) (*stored.Pause, error) {
	pauses, err := Pauses(q)
	return stored.PauseOn(pauses, t), err
}

// SavePause throws the switch. It never weakens a pause that has the same scope.
func SavePause(tx *store.Tx, p *stored.Pause) error {
	known, err := first(docs[stored.Pause](tx, `SELECT doc FROM pauses WHERE scope = $1`, p.Scope))
	if err != nil {
		return err
	}
	if known != nil && known.RepoID != 0 && known.RepoID != p.RepoID {
		// The name has passed to another repository, and the pause stays with the one that had it.
		renamed, err := RepoByID(tx, known.RepoID)
		if err != nil {
			return err
		}
		if known.Scope = strings.ToLower(renamed.Name); known.Scope != p.Scope {
			if err := DeletePause(tx, p.Scope); err != nil {
				return err
			}
			if err := SavePause(tx, known); err != nil {
				return err
			}
		}
	}
	if known != nil && known.ByOwner && !p.ByOwner && known.Scope == p.Scope {
		return nil
	}
	return putDoc(tx, p, `INSERT INTO pauses (doc, scope) VALUES ($1, $2) ON CONFLICT (scope) DO UPDATE SET doc = excluded.doc`, p.Scope)
}

// DeletePause lifts a pause.
func DeletePause(tx *store.Tx, scope string) error {
	return tx.Exec(`DELETE FROM pauses WHERE scope = $1`, scope)
}
