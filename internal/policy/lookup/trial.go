package lookup

import (
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Proposed reads a text as if it were a repository's own file. It returns the policy that
// would govern there, with its warnings. If the text is at fault, the error is a policy.Errors.
func (f *Finder) Proposed(q store.Querier, repo string, text []byte) (*policy.Policy, []*policy.Error, error) {
	if IsShared(repo) {
		p, err := policy.ParseOwner(text)
		if err != nil {
			return nil, nil, err
		}
		return p, p.Warnings(nil), nil
	}
	p, err := policy.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	o, err := f.storedOwner(q, repo)
	if err != nil {
		return nil, nil, err
	}
	if p.Extends != "" && o.valid() == nil {
		return nil, nil, policy.Errors{{Line: 1, Column: 1, Message: "it extends " + sharedRepo(repo) + "/" + o.placed().Path + ", which cannot be used: " + o.problem()}}
	}
	if p, err = p.Under(o.policy); err != nil {
		return nil, nil, err
	}
	return p, p.Warnings(o.valid()), nil
}

// Trial is a policy text that stands in for the owner's file if it has the key locked, and else for each repository's own.
type Trial struct {
	finder *Finder
	file   stored.PolicyFile
	alone  *policy.Policy
	repos  map[string]*stored.Repo
	batch  *Batch
	desks  map[string]desk.Desk
	// Enabled reports whether the text enables the App in any repository that has been replayed.
	Enabled bool
}

// Try prepares to replay decisions under a policy text.
func (f *Finder) Try(q store.Querier, text string) (*Trial, error) {
	alone, err := policy.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	t := &Trial{
		finder: f, file: stored.PolicyFile{Branch: "HEAD", Path: policy.Paths[0], Text: text}, alone: alone,
		repos: map[string]*stored.Repo{}, batch: f.Batch(q), desks: map[string]desk.Desk{}, Enabled: alone.ToolApproval.Enabled,
	}
	known, err := state.KnownRepos(q)
	for _, repo := range known {
		// A name may have passed from a retired repository to another.
		if name := strings.ToLower(repo.Name); repo.Active || t.repos[name] == nil {
			t.repos[name] = repo
		}
	}
	return t, err
}

// Replay decides recorded requests again. It refuses a text that cannot be combined with the other file.
func (t *Trial) Replay(recorded []policy.Recorded) ([]policy.Change, error) {
	for _, r := range recorded {
		name := r.Request.Repo
		if _, known := t.desks[name]; known {
			continue
		}
		g, err := t.governing(name)
		if err != nil {
			return nil, err
		}
		if g.Broken != "" && !t.alone.IsOwners() {
			return nil, reason.PolicyInvalid.Refuse("Nothing was replayed: for %s, %s cannot be used: %s. Fix it, or name another repository.", name, g.Source, g.Broken)
		}
		t.desks[name], t.Enabled = g.Desk, t.Enabled || g.Policy.ToolApproval.Enabled
	}
	return policy.Replay(recorded, func(repo string) desk.Desk { return t.desks[repo] }), nil
}

func (t *Trial) governing(name string) (Governing, error) {
	switch repo := t.repos[strings.ToLower(name)]; {
	case t.alone.IsOwners():
		var own stored.PolicyFile
		if repo != nil && repo.Policy != nil && !IsShared(name) {
			own = *repo.Policy
		}
		return t.finder.Of(name, own, t.file), nil
	case t.alone.Extends != "" && (repo == nil || IsShared(name)):
		// There is no owner's file above these, so the text could not be theirs.
		return t.batch.Stored(name, repo)
	}
	o, err := t.batch.owner(name)
	return t.finder.combine(name, t.file, o), err
}
