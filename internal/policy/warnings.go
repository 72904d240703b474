package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/request/effect"
	"github.com/approvebot/approvebot/internal/text/names"
)

var updateTypes = []string{"patch", "minor", "major", "prerelease", "digest", "lockfile", "unknown"}

// otherWords are what Dependabot's branches and Renovate's configuration call the values that rules see.
var otherWords = map[string]string{
	"npm_and_yarn": "npm", "yarn": "npm", "pnpm": "npm", "go_modules": "gomod", "go": "gomod", "golang": "gomod", "hex": "mix",
	"submodules": "gitsubmodule", "dockerfile": "docker", "poetry": "pip", "pypi": "pip", "pip_requirements": "pip", "rubygems": "bundler",
	"lockFileMaintenance": "lockfile", "pinDigest": "digest",
}

// Warnings lists what is valid and probably not meant, in the order of the lines.
// owner is the owner's policy if p is a repository's own and that is known, and otherwise nil.
func (p *Policy) Warnings(owner *Policy) []*Error {
	warnings := slices.Clone(p.warnings)
	leftOut := func(path ...string) bool { return p.sourceOf(path) == fromDefault && !p.isLocked(path) }
	// Until it is combined, a file that extends another does not show what it leaves out.
	if p.Extends == "" || p.owner != nil {
		if path := (strictyaml.Path{"tool_approval", "enabled"}); leftOut(path...) {
			remedy := `set it, or add "extends: owner" to change only some keys of the owner's policy`
			if p.Extends != "" {
				remedy = "set it here or in the owner's file"
			}
			warnings = append(warnings, p.faultAt(path, "leaving this key out turns approvebot off; "+remedy))
		}
		if owner != nil && owner.DryRun && p.ToolApproval.Enabled && leftOut("dry_run") {
			warnings = append(warnings, p.faultAt(strictyaml.Path{"dry_run"},
				`this file replaces the owner's whole policy, and ends its dry run; set the key, or add "extends: owner"`))
		}
		if leftOut("merge", "review") {
			warnings = append(warnings, p.reviewsForPeople()...)
		}
		if !p.Releases.Advisories && (desk.Desk{Rules: p.Rules()}).Reads("security_fix") {
			warnings = append(warnings, p.faultAt(rulesPath, "request.security_fix is always false without releases.advisories; turn that on"))
		}
	}
	slices.SortStableFunc(warnings, func(a, b *Error) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column)) })
	return warnings
}

// reviewsForPeople warns of a rule under which the App's review would be the only one on a person's change.
func (p *Policy) reviewsForPeople() []*Error {
	if !p.Merge.Enabled {
		return nil
	}
	request := desk.Request{Kind: desk.KindQueuedMerge, UpdateType: bump.Unknown, Author: "someone"}
	for _, rule := range p.ToolApproval.Rules {
		known := []string{"kind", "update_type", "ecosystem", "dependencies", "updates", "security_fix",
			"tool", "command", "effects", "model", "read_only", "side_effectful", "environment"}
		if p.namesOnlyBots(rule) {
			known = append(known, "author")
		}
		if (rule.Action == desk.AutoApprove || rule.Action == desk.SecurityScan) && p.Rules().MayMatch(rule.Name, request, known...) {
			return []*Error{p.faultAt(rulesPath.Child(rule.Name), "this can permit a person's pull request (queued-merge). "+
				"Where protection requires a review the App gives it, so an author could label their own change and have it merged unseen. "+
				"Set merge.review to never to leave reviews to people, or to when-required if this is meant")}
		}
	}
	return nil
}

func (p *Policy) namesOnlyBots(rule Rule) (named bool) {
	for _, c := range p.Rules().Comparisons(rule.Name) {
		if c.Field == "author" && !strings.HasSuffix(c.Value, "[bot]") {
			return false
		}
		named = named || c.Field == "author"
	}
	return named
}

// warnOfValues points at comparisons with values that no request has.
func (p *Policy) warnOfValues(at strictyaml.Place) {
	for i, rule := range p.ToolApproval.Rules {
		for _, c := range p.Rules().Comparisons(rule.Name) {
			if hint := p.neverOccurs(c.Field, c.Value); hint != "" {
				at.Index(i).Key("expr").Warning().ErrorWithin(c.Line, c.Column,
					fmt.Sprintf("in rule %q, %s is never %q, so the comparison can never match; %s", rule.Name, c.Field, c.Value, hint))
			}
		}
	}
}

// neverOccurs returns advice if the field cannot have the value, and otherwise "".
func (p *Policy) neverOccurs(field, value string) string {
	var known []string
	values := []string{value}
	switch field {
	case "ecosystem":
		// A bump that spans ecosystems has their names joined by commas.
		known, values = bump.Ecosystems(), strings.Split(value, ",")
	case "update_type":
		known = updateTypes
	case "effects":
		known = effect.Names()
	case "author":
		meant := strings.TrimPrefix(strings.ToLower(value), "app/") + "[bot]"
		if _, trusted := p.PullRequests.TrustedAccount(meant); trusted || strings.HasPrefix(value, "app/") ||
			slices.Contains(slices.Concat(p.PullRequests.Bots, Default().PullRequests.Bots, []string{"github-actions[bot]"}), meant) {
			return fmt.Sprintf("did you mean %q?", meant)
		}
		return ""
	default:
		return ""
	}
	for _, value := range values {
		switch {
		case value == "" || slices.Contains(known, value):
		case slices.Contains(known, otherWords[value]):
			return fmt.Sprintf("did you mean %q?", otherWords[value])
		default:
			return names.Hint(value, known)
		}
	}
	return ""
}
