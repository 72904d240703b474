package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/text/names"
)

// ExtendsOwner is the value of extends that names the file in the owner's .github repository.
const ExtendsOwner = "owner"

var (
	rulesPath   = strictyaml.Path{"tool_approval", "rules"}
	hooksPath   = strictyaml.Path{"hooks"}
	testsPath   = strictyaml.Path{"tests"}
	extendsPath = strictyaml.Path{"extends"}
	lockedPath  = strictyaml.Path{"locked"}
	// namedLists combine by their items' names.
	namedLists = []strictyaml.Path{rulesPath, hooksPath, testsPath}
)

// ParseOwner reads the file in an owner's .github repository. Its error is an Errors.
func ParseOwner(src []byte) (*Policy, error) {
	p, err := Parse(src)
	if err == nil && p.Extends != "" {
		return nil, Errors{p.faultAt(extendsPath, "this is the owner's file, which has nothing to extend; remove the key")}
	}
	return p, err
}

// IsOwners reports whether a file shows itself to be an owner's: it extends nothing and has the key locked, even if empty.
func (p *Policy) IsOwners() bool { return p.Extends == "" && p.own.Find(lockedPath) != nil }

// DependsOn reports whether a repository's own policy means something else under its owner's, which may be nil.
func (p *Policy) DependsOn(owner *Policy) bool {
	return p.Extends != "" || owner != nil && len(owner.Locked) > 0
}

// Under combines a repository's own policy with its owner's, which is nil if there is none.
// Both are as Parse read them. The error is an Errors, with places in the repository's file.
func (p *Policy) Under(owner *Policy) (*Policy, error) {
	switch {
	case len(p.Locked) > 0:
		return nil, Errors{p.faultAt(lockedPath, "only the file in the owner's .github repository can lock keys; remove the key")}
	case !p.DependsOn(owner):
		return p, nil
	case owner == nil:
		return nil, Errors{p.faultAt(extendsPath, "the owner's .github repository has no "+Paths[0])}
	}
	overlay := strictyaml.Overlay{
		Base: owner.own, Inherit: p.Extends != "", Fixed: append(owner.lockedPaths(), lockedPath), ByName: namedLists, Line: p.faultAt(extendsPath, "").Line,
	}
	combined, err := decode(p.own.Over(overlay))
	if err != nil {
		return nil, err
	}
	combined.own, combined.owner = p.own, owner.own
	combined.warnings = append(combined.warnings, p.overruled(combined)...)
	combined.dropTermsThatReplaceLocks()
	combined.nameInheritedTests(owner)
	return combined, nil
}

// dropTermsThatReplaceLocks closes the ways in which a rule's terms can replace a key, and not only tighten it.
func (p *Policy) dropTermsThatReplaceLocks() {
	for _, rule := range p.ToolApproval.Rules {
		path := rulesPath.Child(rule.Name)
		if rule.With == nil || p.sourceOf(path) != fromOwnFile {
			continue
		}
		for key, value := range map[string]*string{
			"method": &rule.With.Method, "commit_title": (*string)(&rule.With.CommitTitle), "commit_body": (*string)(&rule.With.CommitBody),
		} {
			if *value != "" && p.isLocked(strictyaml.Path{"merge", key}) {
				*value = ""
				p.warnings = append(p.warnings, p.faultAt(path.Child("with").Child(key), "the owner has locked merge."+key+", so this has no effect"))
			}
		}
	}
	p.seal()
}

// nameInheritedTests corrects the names that were made up from lines. The owner's tests come last.
func (p *Policy) nameInheritedTests(owner *Policy) {
	if p.Extends == "" && !p.isLocked(testsPath) {
		return
	}
	inherited := p.Tests[max(0, len(p.Tests)-len(owner.Tests)):]
	for i := range inherited {
		if owner.Tests[i].unnamed {
			inherited[i].Name = fmt.Sprint("the owner's test on line ", owner.Tests[i].line)
		}
	}
}

// overruled lists what p sets in vain.
func (p *Policy) overruled(combined *Policy) (warnings []*Error) {
	for _, path := range combined.lockedPaths() {
		if p.own.Find(path) != nil {
			warnings = append(warnings, p.faultAt(path, "the owner has locked this, so the owner's value applies; remove it here"))
		}
	}
	return warnings
}

// faultAt places a message at a key of the repository's file, or else at its top.
func (p *Policy) faultAt(path strictyaml.Path, message string) *Error {
	fault := &Error{Line: 1, Column: 1, Message: strings.Join(path, ".") + ": " + message}
	if node := p.own.Find(path); node != nil {
		fault.Line, fault.Column = node.Line, node.Column
	}
	return fault
}

// parseLock splits an entry of locked. An item's name may hold dots.
func parseLock(lock string) strictyaml.Path {
	for _, list := range namedLists {
		if name, ok := strings.CutPrefix(lock, strings.Join(list, ".")+"."); ok {
			return list.Child(name)
		}
	}
	return strings.Split(lock, ".")
}

func (p *Policy) lockedPaths() []strictyaml.Path {
	paths := make([]strictyaml.Path, len(p.Locked))
	for i, lock := range p.Locked {
		paths[i] = parseLock(lock)
	}
	return paths
}

func (p *Policy) isLocked(path strictyaml.Path) bool {
	return slices.ContainsFunc(p.lockedPaths(), path.Within)
}

// isFloor reports whether a rule holds requests back and is locked. Where the whole list is locked there are no
// other rules, and its priorities count as written, unless the policy is turned off and only floors are left.
func (p *Policy) isFloor(name string, action desk.Lane) bool {
	return action != desk.AutoApprove && (p.locksRuleByName(name) || !p.ToolApproval.Enabled && p.isLocked(rulesPath))
}

func (p *Policy) locksRuleByName(name string) bool {
	return slices.Contains(p.Locked, strings.Join(rulesPath.Child(name), "."))
}

// LockedRules returns the rules that act as floors. They bind even where the policy is not enabled.
func (p *Policy) LockedRules() *desk.Rules { return p.floors }

// checkLocks refuses a lock that would bind nothing.
func (p *Policy) checkLocks(at strictyaml.Place) {
	if len(p.Locked) == 0 {
		return
	}
	lockable := p.lockable()
	for i, lock := range p.Locked {
		if p.Locked[i] = strings.TrimSpace(lock); slices.Contains(lockable, p.Locked[i]) {
			continue
		}
		hint := "name a key, such as dry_run or merge.method, or a rule of this file, as in tool_approval.rules.NAME"
		if meant := names.Nearest(lock, lockable); meant != "" {
			hint = fmt.Sprintf("did you mean %q?", meant)
		}
		at.Key("locked").Index(i).Errorf("there is no %q to lock; %s", lock, hint)
	}
	for i, rule := range p.ToolApproval.Rules {
		if rule.Action != desk.AutoApprove && p.locksRuleByName(rule.Name) && rule.MinLevel != 0 {
			at.Key("tool_approval").Key("rules").Index(i).Key("min_acmm_level").Errorf("a locked rule holds at every level, since a repository can lower its own; remove this key")
		}
	}
}

// lockable lists every section, key and named item.
func (p *Policy) lockable() (all []string) {
	var walk func(path strictyaml.Path, t reflect.Type)
	walk = func(path strictyaml.Path, t reflect.Type) {
		keys, fields := strictyaml.Keys(t)
		for i, key := range keys {
			if key == extendsPath[0] || key == lockedPath[0] {
				continue
			}
			all = append(all, strings.Join(path.Child(key), "."))
			if fields[i].Type.Kind() == reflect.Struct {
				walk(path.Child(key), fields[i].Type)
			}
		}
	}
	walk(nil, reflect.TypeFor[Policy]())
	for _, rule := range p.ToolApproval.Rules {
		all = append(all, "tool_approval.rules."+rule.Name)
	}
	for _, hook := range p.Hooks {
		all = append(all, "hooks."+hook.Name)
	}
	for _, test := range p.Tests {
		if !test.unnamed {
			all = append(all, "tests."+test.Name)
		}
	}
	return all
}
