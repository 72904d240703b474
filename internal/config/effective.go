package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/text/names"
)

const revisionBytes = 8

// Effective is a policy under the server's limits.
type Effective struct {
	// Policy is as the repository wrote it. It is never nil.
	Policy *policy.Policy
	Desk   desk.Desk
	// Approvals has the floors applied. Use it, and not Policy.Approvals.
	Approvals policy.Approvals

	floors Floors
}

// Effective applies the server's level, guardrails and floors to a repository's policy.
// repo may be empty, and a nil policy is policy.Default. One that is not enabled has only its locked rules.
func (s Settings) Effective(repo string, p *policy.Policy) Effective {
	if p == nil {
		p = policy.Default()
	}
	server := s.Server
	if server == nil {
		server = new(Server)
	}
	d := desk.Desk{
		Level:          max(0, min(s.Level, server.levelOf(repo))),
		Locked:         p.LockedRules(),
		Floors:         server.Floors.compiled,
		AllowedRepos:   server.Guardrails.Repositories,
		DeniedTools:    server.Guardrails.DeniedTools,
		RelaxableKinds: server.Guardrails.RelaxableKinds,
	}
	if p.Level != nil {
		d.Level = min(d.Level, *p.Level)
	}
	if p.ToolApproval.Enabled {
		d.Rules = p.Rules()
	}
	digest := p.Digest()
	sum := sha256.Sum256(append(append(digest[:], byte(d.Level)), server.Floors.encode()...))
	d.Revision = hex.EncodeToString(sum[:revisionBytes])
	return Effective{Policy: p, Desk: d, Approvals: server.Floors.raise(p.Approvals), floors: server.Floors}
}

// For returns e as it binds one request: tightened by the terms of the rules that decided it.
func (e Effective) For(v desk.Verdict) Effective {
	if len(v.TermsOf) > 0 {
		e.Policy = e.Policy.For(v)
		e.Approvals = e.floors.raise(e.Policy.Approvals)
	}
	return e
}

func (s *Server) levelOf(repo string) int {
	exact, named, lowest := maxLevel, false, maxLevel
	for pattern, level := range s.Levels {
		if strings.EqualFold(pattern, repo) {
			exact, named = min(exact, level), true
		} else if level < lowest && strings.ContainsAny(pattern, "*?[") && names.Match(pattern, repo) {
			lowest = level
		}
	}
	if named {
		return exact
	}
	return lowest
}

func (f *Floors) raise(a policy.Approvals) policy.Approvals {
	a = a.Tightened(policy.Terms{Role: f.Role, Count: f.Count})
	if f.AllowSelf != nil && !*f.AllowSelf {
		a.AllowSelf, a.AllowCommitters = false, false
	}
	return a
}

func (f *Floors) encode() []byte {
	if f.encoded != nil {
		return f.encoded
	}
	// Every field is text, a number or a boolean, so encoding cannot fail.
	encoded, _ := json.Marshal(f)
	return encoded
}
