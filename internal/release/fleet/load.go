package fleet

import (
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

// Load gathers the facts for a pull request's case. It reads the database alone.
func Load(q store.Querier, repoID int64, number int, c release.Case) (release.Facts, error) {
	return newLoader(q).load(repoID, number, c)
}

// loader reads what pull requests share only once.
type loader struct {
	q      store.Querier
	blocks []release.Block
	peers  map[string][]release.Peer
}

func newLoader(q store.Querier) *loader { return &loader{q: q, peers: map[string][]release.Peer{}} }

func (l *loader) load(repoID int64, number int, c release.Case) (facts release.Facts, err error) {
	recall, err := state.RecallBy(l.q, repoID, number)
	if recall != nil {
		facts.Recall = &recall.Release
	}
	if err != nil || isEmpty(c.Incoming) {
		return facts, err
	}
	if l.blocks == nil {
		if l.blocks, err = state.Blocks(l.q); err != nil {
			return facts, err
		}
	}
	if facts.Blocks, facts.Peers = l.blocks, l.peers; !release.Judges(c.Policy) {
		return facts, nil
	}
	var keys []string
	for _, in := range c.Incoming.Releases {
		key := release.FactsKey(in)
		if keys = append(keys, key); in.Replaces != "" {
			replaced, _ := release.Replaced(in)
			keys = append(keys, release.Key(replaced))
		}
		if _, read := l.peers[key]; !read && in.Named && c.Policy.WaveOf(c.Repo) > 0 {
			if l.peers[key], err = state.Peers(l.q, key); err != nil {
				return facts, err
			}
		}
	}
	facts.Known, err = state.KnownReleases(l.q, keys)
	return facts, err
}

func isEmpty(in deps.Incoming) bool { return len(in.Releases)+len(in.Unread) == 0 }
