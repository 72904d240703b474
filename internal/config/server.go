package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/text/names"
)

// Server is the file that APPROVEBOT_CONFIG names. Treat it as read-only.
// The Check methods in this package implement strictyaml.Checker.
type Server struct {
	// Levels lowers the level by repository. An exact name wins, and otherwise the lowest pattern that matches.
	Levels     map[string]int `json:"levels" jsonschema:"minimum=0,maximum=6"`
	Guardrails Guardrails     `json:"guardrails"`
	Floors     Floors         `json:"floors"`
	// Owners are the GitHub logins that have every role.
	Owners  []string `json:"owners"`
	Agents  []Agent  `json:"agents"`
	Targets []Target `json:"targets"`
	// DefaultPolicy applies where neither a repository nor its owner has one. It is nil when absent.
	DefaultPolicy *policy.Policy `json:"default_policy"`

	reloaded atomic.Pointer[Server]
}

// Current is the configuration as last reloaded. Only its agents and targets count.
func (s *Server) Current() *Server { return cmp.Or(s.reloaded.Load(), s) }

// Guardrails are the limits that no rule overrides.
type Guardrails struct {
	// Repositories are glob patterns. With none, every repository is allowed.
	Repositories   []string `json:"repositories"`
	DeniedTools    []string `json:"denied_tools"`
	RelaxableKinds []string `json:"relaxable_kinds"`
	// ProtectedBranches are patterns of branches that an agent's push must ask for, besides the default one and the usual names.
	ProtectedBranches []string `json:"protected_branches"`
	// RequireDetails are the kinds of request that are denied if they leave out a detail.
	RequireDetails []string `json:"require_details"`
	// Effects add to the table of commands with an effect outside the checkout.
	Effects []CommandEffect `json:"effects" jsonschema:"maxItems=500"`
}

// Floors are the least that every policy must ask for.
type Floors struct {
	Rules []policy.Rule `json:"rules,omitempty" jsonschema:"maxItems=500"`
	Role  policy.Role   `json:"role,omitempty" jsonschema:"enum=read,enum=triage,enum=write,enum=maintain,enum=admin"`
	Count int           `json:"count,omitempty" jsonschema:"minimum=1,maximum=20"`
	// AllowSelf is whether a policy may use allow_self. Nil is true.
	AllowSelf *bool `json:"allow_self,omitempty"`

	compiled *desk.Rules
	// encoded is the floors' part of a revision.
	encoded []byte
}

// ParseServer reads the server's configuration, and the files that its targets name. Its error is a policy.Errors.
func ParseServer(src []byte) (*Server, error) {
	s := new(Server)
	if err := strictyaml.Decode(src, maxFileSize, s); err != nil {
		return nil, err
	}
	return s, nil
}

// IsOwner reports whether login has every role.
func (s *Server) IsOwner(login string) bool { return names.Contains(s.Owners, login) }

// Check refuses names that clash or lead nowhere.
func (s *Server) Check(at strictyaml.Place) {
	for _, pattern := range slices.Sorted(maps.Keys(s.Levels)) {
		policy.CheckRepoPattern(at.Key("levels").Key(pattern), pattern)
	}
	for i, login := range s.Owners {
		s.Owners[i] = checkLogin(at.Key("owners").Index(i), login)
	}
	agents, hashes, targets := unique{}, unique{}, unique{}
	for i, agent := range s.Agents {
		agents.add(at.Key("agents").Index(i).Key("name"), agent.Name)
		hashes.add(at.Key("agents").Index(i).Key("token_hash"), agent.TokenHash)
	}
	for i, target := range s.Targets {
		targets.add(at.Key("targets").Index(i).Key("name"), target.Name)
	}
	if s.DefaultPolicy == nil {
		return
	}
	if s.DefaultPolicy.Extends != "" || len(s.DefaultPolicy.Locked) > 0 {
		at.Key("default_policy").Errorf("the default policy has no owner, so it takes neither extends nor locked; use floors")
	}
	for i, hook := range s.DefaultPolicy.Hooks {
		if _, known := s.Target(hook.Params.Target); hook.Action == policy.ActionNotify && !known {
			at.Key("default_policy").Key("hooks").Index(i).Key("params").Key("target").Errorf("no target is named %q; add it under targets", hook.Params.Target)
		}
	}
}

// Check refuses a pattern that would match nothing.
func (g *Guardrails) Check(at strictyaml.Place) {
	checkPatterns(at, g.Repositories, g.DeniedTools)
	for i, branch := range g.ProtectedBranches {
		if g.ProtectedBranches[i] = strings.TrimPrefix(strings.TrimSpace(branch), "refs/heads/"); branch == "" || strings.ContainsAny(g.ProtectedBranches[i], " ?[") {
			at.Key("protected_branches").Index(i).Errorf(`%q matches no branch; write it like live or "hotfix/*"`, branch)
		}
	}
	for i, kind := range g.RequireDetails {
		if !slices.Contains(details.Requirable, kind) {
			at.Key("require_details").Index(i).Errorf("%q has no details to require; use %s", kind, strings.Join(details.Requirable, ", "))
		}
	}
}

// Check compiles the rules, which must hold at every level: a policy can lower its own.
func (f *Floors) Check(at strictyaml.Place) {
	for i, rule := range f.Rules {
		if rule.Action == desk.AutoApprove {
			at.Key("rules").Index(i).Key("action").Errorf("a floor can only make a verdict stricter; use security-scan, operator-approve or deny")
		}
		if rule.With != nil {
			at.Key("rules").Index(i).Key("with").Errorf("a floor has no terms of its own; use floors.role and floors.count")
		}
		if len(rule.AllowEffects) > 0 {
			at.Key("rules").Index(i).Key("allow_effects").Errorf("a floor cannot allow an effect; remove this key")
		}
		if rule.MinLevel != 0 {
			at.Key("rules").Index(i).Key("min_acmm_level").Errorf("a floor applies at every level; remove this key")
		}
	}
	f.compiled = policy.CompileRules(at.Key("rules"), f.Rules)
	f.encoded = f.encode()
}

func checkPatterns(at strictyaml.Place, repositories, deniedTools []string) {
	for i, pattern := range repositories {
		policy.CheckRepoPattern(at.Key("repositories").Index(i), pattern)
	}
	for i, pattern := range deniedTools {
		if !names.ValidPattern(pattern) {
			at.Key("denied_tools").Index(i).Errorf("%q is not a glob pattern; close its brackets", pattern)
		}
	}
}

// checkLogin returns the login without the @ of a mention.
func checkLogin(at strictyaml.Place, typed string) string {
	login := strings.TrimPrefix(strings.TrimSpace(typed), "@")
	if login == "" || strings.ContainsAny(login, " /@,*") {
		at.Errorf("%q is not one person's GitHub login", typed)
	}
	return login
}

// unique maps each value, in lower case, to its line.
type unique map[string]int

func (seen unique) add(at strictyaml.Place, value string) {
	if line, taken := seen[strings.ToLower(value)]; taken {
		at.Errorf("is the same as on line %d; each must differ", line)
	}
	seen[strings.ToLower(value)] = at.Line()
}
