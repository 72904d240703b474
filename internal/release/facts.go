package release

import (
	"cmp"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
)

// Facts is what the server has stored that bears on one pull request.
type Facts struct {
	// Known is by FactsKey, and also holds the replaced releases. One that is missing was never seen.
	Known map[string]Known
	// Blocks are those that could bear on it.
	Blocks []Block
	// Peers holds, by FactsKey, the pull requests in which a bot names the same release.
	Peers map[string][]Peer
	// Recall is set when the pull request is the revert that takes this release back.
	Recall *ID
}

// Known is what was learnt about a release. Zero times mean never.
type Known struct {
	FirstSeen time.Time
	// Published is from deps.dev. AgeAsked means that it has answered with that, or was asked lately.
	Published time.Time
	AgeAsked  bool
	// Advisories are as of Checked, OSV's last whole answer. Failed is when OSV last gave none.
	Advisories      []Advisory
	Checked, Failed time.Time
}

// Born is when the release's age counts from.
func (k Known) Born() time.Time {
	if k.Published.IsZero() {
		return k.FirstSeen
	}
	return k.Published
}

// Malware returns the advisory that calls the release malware, or nil.
func (k Known) Malware() *Advisory {
	if i := slices.IndexFunc(k.Advisories, func(a Advisory) bool { return a.Malware }); i >= 0 {
		return &k.Advisories[i]
	}
	return nil
}

// Has reports whether an advisory, under any of its names, affects the release.
func (k Known) Has(advisory Advisory) bool {
	return slices.ContainsFunc(k.Advisories, func(a Advisory) bool {
		return a.ID == advisory.ID || slices.Contains(a.Aliases, advisory.ID) || slices.Contains(advisory.Aliases, a.ID)
	})
}

// Advisory is a record of OSV, as far as it concerns one package. Its text is a stranger's.
type Advisory struct {
	ID       string   `json:"id"`
	Aliases  []string `json:"aliases,omitempty"`
	Summary  string   `json:"summary,omitempty"`
	Severity string   `json:"severity,omitempty"`
	Malware  bool     `json:"malware,omitempty"`
	// Fixed lists the versions in which it ends.
	Fixed []string `json:"fixed,omitempty"`
	// Modified tells whether the record must be fetched again.
	Modified time.Time `json:"modified,omitzero"`
}

// Block keeps a release, or a whole package, out of every repository.
type Block struct {
	ID
	By  string    `json:"by,omitempty"`
	Why string    `json:"why,omitempty"`
	At  time.Time `json:"at"`
	// Advisory is set when the release blocked itself as malware.
	Advisory string `json:"advisory,omitempty"`
}

// BlockOn returns a block that covers a release, or nil.
func BlockOn(blocks []Block, id ID) *Block {
	return indexBlocks(blocks).on(id)
}

type blockIndex map[Loose]*Block

func indexBlocks(blocks []Block) blockIndex {
	index := blockIndex{}
	for i, block := range blocks {
		loose := Loosely(block.ID)
		index[loose] = &blocks[i]
		// A version that is swapped in a Makefile has no ecosystem, so a block in any binds it.
		loose.Registry = ""
		index[loose] = &blocks[i]
	}
	return index
}

func (index blockIndex) on(id ID) *Block {
	loose := Loosely(id)
	return cmp.Or(index[loose], index[loose.Package()])
}

// State is where a pull request stands on GitHub.
type State string

// The states.
const (
	Open   State = "open"
	Merged State = "merged"
	Closed State = "closed"
)

// LooksUpAge reports whether a policy has deps.dev asked about a release.
func LooksUpAge(p policy.Releases, in deps.Arrival) bool {
	return p.MinAge > 0 && isPublic(p, in) && slices.Contains(datedRegistries, deps.Registry(in.Ecosystem))
}

// LooksUpAdvisories reports whether a policy has OSV asked about a release and those that it replaces.
func LooksUpAdvisories(p policy.Releases, in deps.Arrival) bool {
	return p.Advisories && isPublic(p, in) && slices.Contains(advisedRegistries, deps.Registry(in.Ecosystem))
}

func isPublic(p policy.Releases, in deps.Arrival) bool { return !in.OtherHost && !p.Trusts(in.Name) }

// Judges reports whether a policy asks anything of releases. Blocks hold without that.
func Judges(p policy.Releases) bool {
	return p.MinAge > 0 || p.Advisories || len(p.Trusted) > 0 || len(p.Waves) > 0
}
