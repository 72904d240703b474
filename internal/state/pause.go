package state

import (
	"strings"
	"time"

	"github.com/approvebot/approvebot/store"
)

// Everything is the scope that covers all requests.
const Everything = "*"

// Pause is the kill switch, thrown for a scope: Everything, "owner" or "owner/name".
type Pause struct {
	Scope string `json:"scope"`
	// Installation or RepoID keeps the pause in force over a rename.
	Installation int64  `json:"installation,omitempty"`
	RepoID       int64  `json:"repo_id,omitempty"`
	By           string `json:"by"`
	// ByOwner marks a pause that only an owner of the server can lift.
	ByOwner bool      `json:"by_owner,omitempty"`
	Why     string    `json:"why,omitempty"`
	At      time.Time `json:"at"`
}

// Covers reports whether the pause stops a target.
func (p *Pause) Covers(t Target) bool {
	owner, _, _ := strings.Cut(t.Repo, "/")
	return p.Scope == Everything || strings.EqualFold(p.Scope, t.Repo) || strings.EqualFold(p.Scope, owner) ||
		p.RepoID != 0 && p.RepoID == t.RepoID || p.Installation != 0 && p.Installation == t.Installation
}

// Pauses lists the pauses in force.
func Pauses(q store.Querier) ([]*Pause, error) {
	return docs[Pause](q, `SELECT doc FROM pauses ORDER BY scope`)
}

// PauseOn returns a pause that stops a target, or nil.
func PauseOn(q store.Querier, t Target) (*Pause, error) {
	pauses, err := Pauses(q)
	for _, pause := range pauses {
		if pause.Covers(t) {
			return pause, err
		}
	}
	return nil, err
}

// SavePause throws the switch. It never weakens a pause that has the same scope.
func SavePause(tx *store.Tx, p *Pause) error {
	known, err := first(docs[Pause](tx, `SELECT doc FROM pauses WHERE scope = $1`, p.Scope))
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
	p.ByOwner = p.ByOwner || known != nil && known.ByOwner
	return putDoc(tx, p, `INSERT INTO pauses (doc, scope) VALUES ($1, $2) ON CONFLICT (scope) DO UPDATE SET doc = excluded.doc`, p.Scope)
}

// DeletePause lifts a pause.
func DeletePause(tx *store.Tx, scope string) error {
	return tx.Exec(`DELETE FROM pauses WHERE scope = $1`, scope)
}

// Target binds to the repository as a whole.
func (r Repo) Target() Target {
	return Target{Installation: r.Installation, RepoID: r.ID, Repo: r.Name}
}
