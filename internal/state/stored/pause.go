package stored

import (
	"slices"
	"strings"
	"time"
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

// Target binds to the repository as a whole.
func (r Repo) Target() Target {
	return Target{Installation: r.Installation, RepoID: r.ID, Repo: r.Name}
}

// ScopeName is a scope for people.
func ScopeName(scope string) string {
	if scope == Everything {
		return "everything"
	}
	return scope
}

// PauseOn returns a pause that stops a target, or nil.
func PauseOn(pauses []*Pause, t Target) *Pause {
	if i := slices.IndexFunc(pauses, func(p *Pause) bool { return p.Covers(t) }); i >= 0 {
		return pauses[i]
	}
	return nil
}
