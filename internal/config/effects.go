package config

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/request/effect"
)

// CommandEffect is a row that the server adds to the table of effects.
type CommandEffect effect.Command

// Check refuses a row that could match nothing.
func (c *CommandEffect) Check(at strictyaml.Place) {
	if known := append(effect.Names(), effect.Evidence); !slices.Contains(known, c.Effect) {
		at.Key("effect").Errorf("%q is no effect; use one of %s", c.Effect, strings.Join(known, ", "))
	}
	if len(c.Programs) == 0 && (len(c.Tools) == 0 || len(c.Verbs)+len(c.Except) > 0) {
		at.Errorf("name the programs, or tools alone")
	}
	for key, list := range map[string][]string{"programs": c.Programs, "tools": c.Tools} {
		for i, name := range list {
			if name == "" || strings.ContainsAny(name, " /") || strings.Contains(name, "__") {
				at.Key(key).Index(i).Errorf("%q is not a bare name; leave out its folder or server, and put arguments under verbs", name)
			}
		}
	}
	for key, list := range map[string][]string{"verbs": c.Verbs, "except": c.Except} {
		for i, phrase := range list {
			if list[i] = strings.Join(strings.Fields(phrase), " "); list[i] == "" {
				at.Key(key).Index(i).Errorf("is empty; write one or more words, such as rollout start")
			}
		}
	}
}

// Commands returns Effects as the classifier takes them.
func (g *Guardrails) Commands() []effect.Command {
	rows := make([]effect.Command, len(g.Effects))
	for i, row := range g.Effects {
		rows[i] = effect.Command(row)
	}
	return rows
}
