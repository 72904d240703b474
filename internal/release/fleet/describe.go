package fleet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

const (
	// maxEvidence bounds the releases shown for one pull request.
	maxEvidence = 10
	// bringsSample is how many of a release's pull requests are read for what it brings.
	bringsSample = 20
)

// Visible says which of some repositories a viewer may see. Nil is an owner, who sees all.
type Visible func(repoIDs []int64) func(repoID int64) bool

func (visible Visible) filter(seen []state.Sighting) []state.Sighting {
	if visible == nil {
		return seen
	}
	ids := make([]int64, len(seen))
	for i, s := range seen {
		ids[i] = s.Repo.ID
	}
	sees := visible(ids)
	return slices.DeleteFunc(seen, func(s state.Sighting) bool { return !sees(s.Repo.ID) })
}

// Describe returns one release. It is nil for a viewer who is no owner and may see no pull request with it.
func Describe(q store.Querier, id release.ID, visible Visible) (*Release, error) {
	seen, err := state.Sightings(q, release.Loosely(id))
	if seen = visible.filter(seen); err != nil || len(seen) == 0 && visible != nil {
		return nil, err
	}
	blocks, err := state.Blocks(q)
	if err != nil {
		return nil, err
	}
	return describe(q, id, seen, blocks, visible)
}

// Find lists the releases of every package with a name, the newest to be seen first.
func Find(q store.Querier, name string, visible Visible) ([]*Release, error) {
	// Python and Rust each take more spellings for one name.
	spellings := []release.Loose{{Name: strings.ToLower(name)}}
	for _, ecosystem := range []string{"pip", "cargo"} {
		if own := release.Loosely(release.ID{Ecosystem: ecosystem, Name: name}); own.Name != spellings[0].Name {
			spellings = append(spellings, own)
		}
	}
	byRelease := map[release.Loose][]state.Sighting{}
	for _, spelling := range spellings {
		seen, err := state.Sightings(q, spelling)
		if err != nil {
			return nil, err
		}
		for _, s := range visible.filter(seen) {
			byRelease[release.Loosely(s.ID)] = append(byRelease[release.Loosely(s.ID)], s)
		}
	}
	blocks, err := state.Blocks(q)
	if err != nil {
		return nil, err
	}
	found := []*Release{}
	for _, seen := range byRelease {
		r, err := describe(q, seen[0].ID, seen, blocks, visible)
		if err != nil {
			return nil, err
		}
		found = append(found, r)
	}
	slices.SortFunc(found, func(a, b *Release) int {
		return cmp.Or(b.FirstSeen.Compare(a.FirstSeen), strings.Compare(b.String(), a.String()))
	})
	return found, nil
}

// Evidence describes the releases that matter in a pull request: first those with an advisory or a block, then those that its bot names.
func Evidence(q store.Querier, repoID int64, number int, visible Visible) (evidence []*Release, err error) {
	all, err := state.ReleasesOf(q, repoID, number)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	keys := make([]string, len(all))
	for i, r := range all {
		keys[i] = r.Key
	}
	known, err := state.KnownReleases(q, keys)
	if err != nil {
		return nil, err
	}
	blocks, err := state.Blocks(q)
	if err != nil {
		return nil, err
	}
	var flagged, named []release.ID
	for _, r := range all {
		if len(known[r.Key].Advisories) > 0 || release.BlockOn(blocks, r.ID) != nil {
			flagged = append(flagged, r.ID)
		} else if r.Role == stored.RoleNamed {
			named = append(named, r.ID)
		}
	}
	for _, id := range append(flagged, named...)[:min(len(flagged)+len(named), maxEvidence)] {
		r, err := Describe(q, id, visible)
		if err != nil {
			return nil, err
		}
		if r != nil {
			evidence = append(evidence, r)
		}
	}
	return evidence, nil
}

// Pulls lists the pull requests that bring a release in, or without a version any release of a package.
func Pulls(q store.Querier, id release.ID) ([]Pull, error) {
	seen, err := state.Sightings(q, release.Loosely(id))
	return pullsOf(slices.CompactFunc(seen, func(a, b state.Sighting) bool { return a.Repo.ID == b.Repo.ID && a.Pull.Number == b.Pull.Number })), err
}

func describe(q store.Querier, id release.ID, seen []state.Sighting, blocks []release.Block, visible Visible) (*Release, error) {
	// The public release's facts come first, where a private one has its name.
	key := release.Key(id)
	if len(seen) > 0 && !slices.ContainsFunc(seen, func(s state.Sighting) bool { return s.Key == key }) {
		key = seen[0].Key
	}
	facts, err := state.KnownReleases(q, []string{key})
	if err != nil {
		return nil, err
	}
	known := facts[key]
	r := &Release{
		ID: deps.New(id.Ecosystem, id.Name, id.Version), Published: known.Published, FirstSeen: known.FirstSeen, Checked: known.Checked,
		Advisories: known.Advisories, Block: release.BlockOn(blocks, id), Pulls: pullsOf(seen),
	}
	if r.Block != nil && visible != nil {
		r.Block = &release.Block{ID: r.Block.ID, At: r.Block.At, Advisory: r.Block.Advisory}
	}
	named := slices.DeleteFunc(slices.Clone(seen), func(s state.Sighting) bool { return s.Role != stored.RoleNamed })
	if r.Waves, err = wavesOf(named); err != nil {
		return nil, err
	}
	r.Brings, err = brings(q, named)
	return r, err
}

func brings(q store.Querier, named []state.Sighting) ([]release.ID, error) {
	along := map[string]release.ID{}
	for _, s := range named[:min(len(named), bringsSample)] {
		all, err := state.ReleasesOf(q, s.Repo.ID, s.Pull.Number)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(r stored.PullRelease) bool { return r.Role == stored.RoleNamed && r.Key != s.Key }) {
			continue
		}
		for _, r := range all {
			if r.Role == stored.RoleAlong {
				along[r.Key] = r.ID
			}
		}
	}
	return slices.SortedFunc(maps.Values(along), func(a, b release.ID) int { return strings.Compare(a.String(), b.String()) }), nil
}

func wavesOf(named []state.Sighting) (waves []Wave, err error) {
	uses, common := map[string]int{}, ""
	var peers []release.Peer
	for _, s := range named {
		if s.Pull.Waves != "" {
			if uses[s.Pull.Waves]++; uses[s.Pull.Waves] > uses[common] {
				common = s.Pull.Waves
			}
		}
		peers = append(peers, release.Peer{RepoID: s.Repo.ID, Repo: s.Repo.Name, State: s.Pull.State, Reverted: s.Reverted, Base: s.Base})
	}
	if common == "" {
		return nil, nil
	}
	var p policy.Releases
	if err := json.Unmarshal([]byte(common), &p.Waves); err != nil {
		return nil, err
	}
	for _, wave := range release.Waves(p, peers) {
		shown := Wave{Repositories: wave.Repositories, Soak: wave.Soak, Pulls: len(wave.Peers)}
		for _, peer := range wave.Peers {
			if peer.State == release.Merged {
				shown.Merged++
			}
			if wave.Soaked(peer) {
				shown.Soaked++
			}
		}
		waves = append(waves, shown)
	}
	return waves, nil
}
