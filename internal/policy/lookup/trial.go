package lookup

import (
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

// Replay decides recorded requests again with a valid policy text in place, and reports whether
// that enables the App anywhere. A text with the key locked replaces the owner's file, and any other
// each repository's own. It refuses a text that cannot be combined with the other file.
func (f *Finder) Replay(q store.Querier, text string, recorded []policy.Recorded) (changes []policy.Change, enabled bool, err error) {
	tried := stored.PolicyFile{Branch: "HEAD", Path: policy.Paths[0], Text: text}
	alone, err := policy.Parse([]byte(text))
	if err != nil {
		return nil, false, err
	}
	enabled = alone.ToolApproval.Enabled || alone.Extends != "" && len(recorded) == 0
	desks := map[string]desk.Desk{}
	for _, r := range recorded {
		name := r.Request.Repo
		if _, known := desks[name]; known {
			continue
		}
		g, err := f.trying(q, name, tried, alone)
		if err != nil {
			return nil, false, err
		}
		if g.Broken != "" && !alone.IsOwners() {
			return nil, false, reason.PolicyInvalid.Refuse("Nothing was replayed: for %s, %s cannot be used: %s. Fix it, or name another repository.", name, g.Source, g.Broken)
		}
		desks[name], enabled = g.Desk, enabled || g.Policy.ToolApproval.Enabled
	}
	return policy.Replay(recorded, func(repo string) desk.Desk { return desks[repo] }), enabled, nil
}

func (f *Finder) trying(q store.Querier, name string, tried stored.PolicyFile, alone *policy.Policy) (Governing, error) {
	repo, err := state.RepoByName(q, name)
	switch {
	case err != nil:
		return Governing{}, err
	case alone.IsOwners():
		var own stored.PolicyFile
		if repo != nil && repo.Policy != nil && !IsShared(name) {
			own = *repo.Policy
		}
		return f.Of(name, own, tried), nil
	case alone.Extends != "" && (repo == nil || IsShared(name)):
		// There is no owner's file above these, so the text could not be theirs.
		return f.Stored(q, name, repo)
	}
	return f.Fresh(q, name, tried, nil)
}
