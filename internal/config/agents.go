package config

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// Agent is a program that may ask the desk, and never decide.
type Agent struct {
	Name string `json:"name" jsonschema:"required"`
	// TokenHash is what HashToken gives for the agent's token.
	TokenHash string `json:"token_hash" jsonschema:"required"`
	// Person is the GitHub login of whoever answers for the agent.
	Person       string    `json:"person" jsonschema:"required"`
	Mode         desk.Mode `json:"mode" jsonschema:"enum=read-only,enum=issues,enum=issues-and-prs"`
	Repositories []string  `json:"repositories"`
	// ReadRepositories are further ones that it may read and not change.
	ReadRepositories []string `json:"read_repositories"`
	DeniedTools      []string `json:"denied_tools"`
}

// These are compiled on first use, since an agent's hook starts this program for every tool call.
var (
	agentName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]{1,100}$`) })
	tokenHash = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^sha256:[0-9a-f]{64}$`) })
)

// SetDefaults gives an agent the narrowest mode.
func (a *Agent) SetDefaults() { a.Mode = desk.ModeReadOnly }

// Check never repeats a bad hash, which may be the token itself.
func (a *Agent) Check(at strictyaml.Place) {
	if !agentName().MatchString(a.Name) || strings.EqualFold(a.Name, "owner") {
		at.Key("name").Errorf(`use letters, digits, ".", "_" and "-", and a name other than "owner"`)
	}
	if a.TokenHash = strings.ToLower(strings.TrimSpace(a.TokenHash)); !tokenHash().MatchString(a.TokenHash) {
		at.Key("token_hash").Errorf("expected sha256: and 64 hex digits, never the token itself; `approvebot token new` prints both")
	}
	a.Person = checkLogin(at.Key("person"), a.Person)
	checkPatterns(at, a.Repositories, a.DeniedTools)
	for i, pattern := range a.ReadRepositories {
		policy.CheckRepoPattern(at.Key("read_repositories").Index(i), pattern)
	}
}

// Limits is the agent as the desk sees it.
func (a Agent) Limits() *desk.Agent {
	return &desk.Agent{Name: a.Name, Mode: a.Mode, Repos: a.Repositories, ReadRepos: a.ReadRepositories, DeniedTools: a.DeniedTools}
}

// HashToken gives the form in which the configuration holds a token.
func HashToken(token string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(token))) }

// AgentByToken finds the agent that holds token, in a time that does not depend on the token's hash.
func (s *Server) AgentByToken(token string) (Agent, bool) {
	s = s.Current()
	hash, found := []byte(HashToken(token)), -1
	for i := range s.Agents {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash, []byte(s.Agents[i].TokenHash)), i, found)
	}
	if found < 0 || token == "" {
		return Agent{}, false
	}
	return s.Agents[found], true
}

// AgentNamed finds an agent by name, in any letter case.
func (s *Server) AgentNamed(name string) (Agent, bool) {
	for _, agent := range s.Current().Agents {
		if strings.EqualFold(agent.Name, name) {
			return agent, true
		}
	}
	return Agent{}, false
}
