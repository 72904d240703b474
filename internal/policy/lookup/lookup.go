// Package lookup finds the policy that governs a repository: its own file,
// else its owner's, else the server's default.
package lookup

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
	"github.com/approvebot/approvebot/store"
)

// maxParsed bounds the cache. Repositories with the same text share an entry.
const maxParsed = 1024

// Governing is the policy in force for a repository, under the server's limits.
type Governing struct {
	// Effective has the defaults when there is no policy, or a broken one.
	config.Effective
	// Source names the file for people, and URL links to it. URL is empty for the server's default.
	Source, URL string
	// Broken says what is wrong with the file. Nothing may be permitted while it is set.
	Broken string
}

// Enabled reports whether the App works in the repository, or was meant to.
func (g Governing) Enabled() bool { return g.Broken != "" || g.Policy.ToolApproval.Enabled }

// Revision changes with the policy's meaning, and with what is wrong with it.
func (g Governing) Revision() string { return g.Desk.Revision }

// Finder parses each policy text once.
type Finder struct {
	settings config.Settings
	mu       sync.Mutex
	parsed   map[[sha256.Size]byte]func() (*policy.Policy, error)
}

// NewFinder returns a Finder for a server's settings.
func NewFinder(settings config.Settings) *Finder {
	return &Finder{settings: settings, parsed: map[[sha256.Size]byte]func() (*policy.Policy, error){}}
}

// Of picks among files that were just read. A broken file never falls back to the next.
func (f *Finder) Of(repo string, own, shared stored.PolicyFile) Governing {
	file, holder := own, repo
	if file.Path == "" {
		file, holder = shared, sharedRepo(repo)
	}
	if file.Path == "" {
		return Governing{Effective: f.effective(repo, f.settings.Server.DefaultPolicy), Source: "the server's default policy"}
	}
	g := Governing{
		Source: holder + "/" + file.Path, Broken: file.Problem,
		URL: fmt.Sprintf("%s/%s/blob/%s/%s", f.settings.GitHubURL, holder, github.EscapePath(file.Branch), file.Path),
	}
	var parsed *policy.Policy
	if g.Broken == "" {
		var err error
		if parsed, err = f.parse(file.Text); err != nil {
			parsed, g.Broken = nil, scan.Redact(err.Error())
		}
	}
	g.Effective = f.effective(repo, parsed)
	if g.Broken != "" {
		g.Desk.Revision = fmt.Sprintf("broken-%.8x", sha256.Sum256([]byte(g.Broken)))
	}
	return g
}

// effective gives a repository outside the allowlist a revision of its own, so that what was permitted there is decided again.
func (f *Finder) effective(repo string, p *policy.Policy) config.Effective {
	e := f.settings.Effective(repo, p)
	if allowed := e.Desk.AllowedRepos; repo != "" && len(allowed) > 0 && !names.MatchAny(allowed, repo) {
		e.Desk.Revision += "-denied"
	}
	return e
}

// Stored uses the files as last read, which pushes and the sweep keep current. It asks nothing of GitHub.
// A nil repo gets the server's default. A repository whose file was never read counts as broken.
func (f *Finder) Stored(q store.Querier, name string, repo *stored.Repo) (Governing, error) {
	if repo == nil {
		return f.Of(name, stored.PolicyFile{}, stored.PolicyFile{}), nil
	}
	own := orUnread(repo.Policy)
	if own.Path != "" {
		return f.Of(repo.Name, own, stored.PolicyFile{}), nil
	}
	shared, err := state.SharedPolicy(q, repo.Owner())
	return f.Of(repo.Name, own, orUnread(shared)), err
}

func orUnread(file *stored.PolicyFile) stored.PolicyFile {
	if file == nil {
		return stored.PolicyFile{Branch: "HEAD", Path: policy.Paths[0], Problem: "it has not been read yet"}
	}
	return *file
}

func sharedRepo(repo string) string {
	owner, _, _ := strings.Cut(repo, "/")
	return owner + "/" + github.SharedRepo
}

func (f *Finder) parse(text string) (*policy.Policy, error) {
	key := sha256.Sum256([]byte(text))
	f.mu.Lock()
	parse := f.parsed[key]
	if parse == nil {
		for victim := range f.parsed {
			if len(f.parsed) < maxParsed {
				break
			}
			delete(f.parsed, victim)
		}
		parse = sync.OnceValues(func() (*policy.Policy, error) { return policy.Parse([]byte(text)) })
		f.parsed[key] = parse
	}
	f.mu.Unlock()
	return parse()
}
