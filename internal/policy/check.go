package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/request/effect"
	"github.com/approvebot/approvebot/internal/text/names"
)

// The Check methods in this package implement strictyaml.Checker.

const maxNameLength = 100

// Check refuses what only the whole file shows to be wrong, and seals the digest.
func (p *Policy) Check(at strictyaml.Place) {
	p.checkHooks(at.Key("hooks"))
	p.checkLocks(at)
	p.floors = p.Rules().Only(func(rule desk.Rule) bool { return p.isFloor(rule.Name, rule.Action) })
	p.warnOfValues(at.Key("tool_approval").Key("rules"))
	p.seal()
}

// Check compiles the rules.
func (t *ToolApproval) Check(at strictyaml.Place) {
	t.compiled = CompileRules(at.Key("rules"), t.Rules)
}

// CompileRules compiles the rules read from at, and reports each fault at its place in the file.
func CompileRules(at strictyaml.Place, rules []Rule) *desk.Rules {
	seen := uniqueNames{}
	list := make([]desk.Rule, len(rules))
	for i, rule := range rules {
		seen.add(at.Index(i).Key("name"), rule.Name)
		// A block scalar ends in a newline, which should not change the digest.
		rules[i].Expr = strings.TrimSpace(rule.Expr)
		list[i] = desk.Rule{Name: rule.Name, Expr: rule.Expr, Action: rule.Action, Priority: rule.Priority, MinLevel: rule.MinLevel, HasTerms: rule.With != nil}
		if len(rule.AllowEffects) > 0 {
			list[i].Allows = &desk.Allowance{Effects: rule.AllowEffects}
		}
	}
	compiled, err := desk.Compile(list)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			if fault, ok := errors.AsType[*desk.RuleError](one); ok {
				at.Index(fault.Index).Key("expr").ErrorWithin(fault.Line, fault.Column, fault.Message)
			}
		}
	} else if err != nil {
		at.Errorf("%v", err)
	}
	return compiled
}

// Check refuses terms and effects that the rule's action leaves no use for.
func (r *Rule) Check(at strictyaml.Place) {
	if r.With != nil && r.Action == desk.Deny {
		at.Key("with").Errorf("what a rule denies is never approved or merged; remove the terms")
	}
	if len(r.AllowEffects) > 0 && (r.Action == desk.Deny || r.Action == desk.OperatorApprove) {
		at.Key("allow_effects").Errorf("only auto-approve and security-scan can allow an effect; remove the key")
	}
	for i, name := range r.AllowEffects {
		if !slices.Contains(effect.Names(), name) {
			at.Key("allow_effects").Index(i).Errorf("unknown effect %q; %s", name, names.Hint(name, effect.Names()))
		}
	}
}

// uniqueNames maps each name to its line.
type uniqueNames map[string]int

func (seen uniqueNames) add(at strictyaml.Place, name string) {
	if line, taken := seen[name]; taken {
		at.Errorf("%q is already used on line %d; choose another name", name, line)
	} else if utf8.RuneCountInString(name) > maxNameLength {
		at.Errorf("a name can have at most %d characters", maxNameLength)
	} else if i := strings.IndexFunc(name, notInName); i >= 0 {
		r, _ := utf8.DecodeRuneInString(name[i:])
		at.Errorf("a name must be one line of visible text, and this one has the character %U; remove it", r)
	}
	seen[name] = at.Line()
}

// notInName lets through any space, and the joiners and tags that emoji and some scripts are written with.
func notInName(r rune) bool {
	return !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r) && (r < 0xE0020 || r > 0xE007F)
}

var teamSlug = regexp.MustCompile(`^([\w.-]+/)?[\w.-]+$`)

// checkTeams accepts a team as it is mentioned on GitHub, with an @ in front.
func checkTeams(at strictyaml.Place, teams []string) {
	for i, team := range teams {
		teams[i] = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(team), "@"))
		if !teamSlug.MatchString(teams[i]) {
			at.Index(i).Errorf("%q is not a team's slug; write it as in the team's address, such as platform-team or acme/platform-team", team)
		}
	}
}

// Check refuses an approval that could never be used.
func (a *Approvals) Check(at strictyaml.Place) {
	checkTeams(at.Key("teams"), a.Teams)
	if a.Expires == 0 {
		at.Key("expires").Errorf("an approval would expire at once; give a time such as 72h")
	}
}

// Check refuses a check that is both required and ignored.
func (m *Merge) Check(at strictyaml.Place) {
	required := map[string]bool{}
	for _, name := range m.RequiredChecks {
		required[name] = true
	}
	for i, name := range m.IgnoreChecks {
		if required[name] {
			at.Key("ignore_checks").Index(i).Errorf("%q is also in required_checks; remove one of them", name)
		}
	}
	if strings.TrimSpace(string(m.CommitTitle)) == "" {
		at.Key("commit_title").Errorf("a commit needs a title; give one, or remove the key")
	}
}

// Check refuses a pattern that would match nothing.
func (s *Scan) Check(at strictyaml.Place) {
	checkPathPatterns(at.Key("protected_paths"), s.ProtectedPaths)
	checkPathPatterns(at.Key("bump_paths"), s.BumpPaths)
}

// checkPathPatterns rewrites each pattern in doublestar's form.
func checkPathPatterns(at strictyaml.Place, patterns []string) {
	for i, typed := range patterns {
		// CODEOWNERS and .gitignore spell the root "/" and a folder "name/".
		pattern := strings.TrimPrefix(strings.TrimPrefix(typed, "./"), "/")
		if strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		if pattern == "" || strings.HasPrefix(pattern, "!") || strings.Contains(pattern, `\`) || !doublestar.ValidatePattern(pattern) {
			at.Index(i).Errorf("%q is not a pattern of paths; write one such as deploy/** or **/*.sql", typed)
		}
		patterns[i] = pattern
	}
}

// Check refuses labels that could not tell a plan's states apart.
func (p *Plans) Check(at strictyaml.Place) {
	p.Label, p.ApprovedLabel, p.RejectedLabel = strings.TrimSpace(p.Label), strings.TrimSpace(p.ApprovedLabel), strings.TrimSpace(p.RejectedLabel)
	results := []string{p.ApprovedLabel, p.RejectedLabel}
	if slices.Contains(results, "") || strings.EqualFold(p.ApprovedLabel, p.RejectedLabel) || names.Contains(results, p.Label) {
		at.Errorf("label, approved_label and rejected_label must differ, and the last two cannot be empty")
	}
}

func notA(what string, text []byte, example string) error {
	return fmt.Errorf("%q is not %s; write it like %s", text, what, example)
}
