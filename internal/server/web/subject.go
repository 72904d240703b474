package web

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/request/effect"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// change is what a merge would bring.
type change struct {
	Bump *bump.Bump
	CI   ciBadge
	// Failed and Running name checks.
	Failed, Running []string
	// Releases has advisories, age and other repositories. Partial is set while some of those may be missing.
	Releases []*fleet.Release
	Partial  bool
	// Outdated is set when the pull request has another head by now.
	Outdated bool
}

// changeOf describes a head. recorded is the bump as a record has it, and pull may be nil.
func changeOf(head string, recorded *bump.Bump, pull *stored.Pull) *change {
	c := &change{Bump: recorded, Outdated: pull != nil && pull.Head != head}
	if pull == nil || c.Outdated {
		return c
	}
	if c.CI, c.Failed = badge(pull.CI), pull.Failed; pull.CI != checks.Green {
		c.Running = pull.Running
	}
	if c.Bump == nil && pull.Change != nil {
		c.Bump = pull.Change.Bump
	}
	return c
}

// call is what an agent, a deployment or a plan asks for.
type call struct {
	Command, Directory string
	// Effects complete "The call …". They leave out what a finding says already.
	Effects []string
	Details details.Details
	// Arguments are those that the fields above do not show.
	Arguments []argument
	Rollback  string
	// Window is set for a maintenance window that names paths or tests.
	Window bool
}

type argument struct{ Name, Value string }

// directoryKeys are the arguments in which agents' tools name where a command runs.
var directoryKeys = []string{"cwd", "workdir", "working_directory", "directory"}

func callOf(a *stored.Approval) *call {
	c := &call{Command: a.Request.Command, Details: details.Of(a.Kind, a.Arguments, a.Rollback), Rollback: a.Rollback}
	for _, name := range a.Request.Effects {
		found := func(f desk.Finding) bool { return f.Effect == name }
		if e, known := effect.Named(name); known && !slices.ContainsFunc(view.Findings(&a.Request), found) {
			c.Effects = append(c.Effects, e.Does)
		}
	}
	var detailed []string
	for _, d := range c.Details {
		if len(d.Values) > 0 {
			detailed, c.Window = append(detailed, d.Key), a.Kind == details.MaintenanceWindow
		}
	}
	if slices.Contains(detailed, details.Rollback) {
		c.Rollback = ""
	}
	for _, arg := range argumentsOf(a.Arguments) {
		switch {
		case arg.Name == "command":
			// The request's own copy may be cut short.
			c.Command = arg.Value
		case c.Directory == "" && slices.Contains(directoryKeys, arg.Name):
			c.Directory = arg.Value
		case !slices.Contains(detailed, arg.Name):
			c.Arguments = append(c.Arguments, arg)
		}
	}
	return c
}

// argumentsOf lays out an object field by field, with strings as they would be used and not as JSON spells them.
func argumentsOf(raw json.RawMessage) (all []argument) {
	var fields map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &fields) != nil {
		fields = map[string]json.RawMessage{"value": raw}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var value string
		if field := fields[name]; field[0] != '"' || json.Unmarshal(field, &value) != nil {
			var indented bytes.Buffer
			_ = json.Indent(&indented, field, "", "  ") // it was read as JSON with the record
			value = indented.String()
		}
		all = append(all, argument{name, value})
	}
	return all
}
