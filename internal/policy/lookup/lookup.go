// Package lookup finds the policy that governs a repository: its own file,
// under its owner's locks; else the owner's file; else the server's default.
package lookup

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
)

// maxParsed bounds the cache. Repositories with the same text share an entry.
const maxParsed = 4096

// Governing is the policy in force for a repository, under the server's limits.
type Governing struct {
	// Effective has the defaults when there is no policy, or a broken one.
	config.Effective
	// Source names the file for people, and URL links to it. URL is empty for the server's default.
	// If the owner's file is what stops merging, they name that one.
	Source, URL string
	// Broken says what is wrong with the file. Nothing may be permitted while it is set.
	Broken string
	// Extends names the owner's file if the repository's own starts from it.
	Extends string
	// Locked lists what the owner has locked.
	Locked []string
	// UsesOwner reports that the owner's file bears on the policy, so that a stale copy of it will not do.
	UsesOwner bool

	owner *policy.Policy
}

// Enabled reports whether the App works in the repository, or was meant to.
func (g Governing) Enabled() bool { return g.Broken != "" || g.Policy.ToolApproval.Enabled }

// Revision changes with the policy's meaning, and with what is wrong with it.
func (g Governing) Revision() string { return g.Desk.Revision }

// For returns g tightened by the terms of the rules that decided a request.
func (g Governing) For(v desk.Verdict) Governing {
	g.Effective = g.Effective.For(v)
	return g
}

// Warnings lists what is valid in the file and probably not meant.
func (g Governing) Warnings() (lines []string) {
	if g.Broken != "" || g.URL == "" {
		return nil
	}
	for _, warning := range g.Policy.Warnings(g.owner) {
		lines = append(lines, scan.Redact(warning.Error()))
	}
	return lines
}

// Finder parses each policy text once.
type Finder struct {
	settings config.Settings
	parsed   *lru.Cache[cacheKey, func() (*policy.Policy, error)]
}

// cacheKey names a repository's text, an owner's, or both combined.
type cacheKey struct{ own, owner [sha256.Size]byte }

// NewFinder returns a Finder for a server's settings.
func NewFinder(settings config.Settings) *Finder {
	// New fails only on a size below one.
	parsed, _ := lru.New[cacheKey, func() (*policy.Policy, error)](maxParsed)
	return &Finder{settings, parsed}
}

// Of picks among files that were just read, for a caller without a database. It knows no earlier locks.
func (f *Finder) Of(repo string, own, shared stored.PolicyFile) Governing {
	return f.combine(repo, own, f.ownerOf(shared))
}

// combine never lets a broken file fall back to the next.
func (f *Finder) combine(repo string, own stored.PolicyFile, o owner) Governing {
	var g Governing
	var p *policy.Policy
	switch {
	case own.Path == "" && o.file.Path == "":
		g, p = Governing{Source: "the server's default policy", UsesOwner: true}, f.settings.Server.DefaultPolicy
	case own.Path == "":
		g, p = f.at(sharedRepo(repo), o.file, o.broken), o.valid()
		g.UsesOwner = true
	case IsShared(repo):
		self := f.ownerOf(own)
		g, p = f.at(repo, own, self.broken), self.valid()
	default:
		g, p = f.under(repo, own, o)
	}
	g.Effective = f.settings.Effective(repo, p)
	g.Locked = g.Policy.Locked
	if allowed := g.Desk.AllowedRepos; repo != "" && len(allowed) > 0 && !names.MatchAny(allowed, repo) {
		// What was permitted before the repository left the allowlist is then decided again.
		g.Desk.Revision += "-denied"
	}
	if g.Broken != "" {
		g.Desk.Revision = fmt.Sprintf("broken-%.8x", sha256.Sum256([]byte(g.Broken)))
	}
	return g
}

// under reads a repository's own file under its owner's. The policy is nil if either stops merging.
func (f *Finder) under(repo string, own stored.PolicyFile, o owner) (Governing, *policy.Policy) {
	if own.Problem != "" {
		return f.at(repo, own, own.Problem), nil
	}
	key := cacheKey{own: sha256.Sum256([]byte(own.Text))}
	alone, err := f.once(key, func() (*policy.Policy, error) { return policy.Parse([]byte(own.Text)) })
	if err != nil {
		return f.at(repo, own, err.Error()), nil
	}
	g := f.at(repo, own, "")
	if alone.Extends != "" && o.valid() == nil {
		g = f.at(sharedRepo(repo), o.placed(), fmt.Sprintf("%s (%s extends it)", o.problem(), g.Source))
		g.UsesOwner = true
		return g, nil
	}
	var p *policy.Policy
	if alone.DependsOn(o.policy) {
		key.owner = o.sum
		p, err = f.once(key, func() (*policy.Policy, error) { return alone.Under(o.policy) })
	} else {
		p, err = alone.Under(nil)
	}
	if err != nil {
		g = f.at(repo, own, err.Error())
	} else if alone.Extends != "" {
		g.Extends = sharedRepo(repo) + "/" + o.file.Path
	}
	g.UsesOwner, g.owner = alone.DependsOn(o.policy), o.valid()
	return g, p
}

func (f *Finder) at(holder string, file stored.PolicyFile, broken string) Governing {
	g := Governing{Source: holder + "/" + file.Path, URL: f.settings.GitHubURL + "/" + holder + "/blob/" + github.EscapePath(file.Branch) + "/" + file.Path}
	if broken != "" {
		g.Broken = scan.Redact(broken)
	}
	return g
}

// IsShared reports whether repo is the one that holds its owner's policy.
func IsShared(repo string) bool { return strings.EqualFold(repo, sharedRepo(repo)) }

func sharedRepo(repo string) string { return ownerName(repo) + "/" + github.SharedRepo }

func ownerName(repo string) string {
	name, _, _ := strings.Cut(repo, "/")
	return name
}

func (f *Finder) once(key cacheKey, parse func() (*policy.Policy, error)) (*policy.Policy, error) {
	if known, ok := f.parsed.Get(key); ok {
		return known()
	}
	parse = sync.OnceValues(parse)
	if known, ok, _ := f.parsed.PeekOrAdd(key, parse); ok {
		return known()
	}
	return parse()
}
