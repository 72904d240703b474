// Package policy owns a repository's policy file: its keys and defaults, the
// strict reading of it, its own tests, and the replay of past decisions under it.
package policy

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// MaxSize is the largest policy file, in bytes.
const MaxSize = 256 << 10

// Paths are the places of the policy in a repository. The first that exists counts.
var Paths = []string{".github/approvebot.yml", ".github/approvebot.yaml"}

// Starter is the policy that a new repository begins with.
//
//go:embed starter.yml
var Starter string

type (
	// Error is one fault in a policy file, with its line and column.
	Error = strictyaml.Error
	// Errors is the type of Parse's error: up to twenty faults, in the order of their lines.
	Errors = strictyaml.Errors
)

// Values of pull_requests.manage, merge.method, merge.update_branch and merge.review.
const (
	ManageRequested = "requested"
	ManageAll       = "all"

	MethodSquash = "squash"
	MethodMerge  = "merge"
	MethodRebase = "rebase"

	UpdateWhenRequired = "when-required"
	UpdateNever        = "never"

	ReviewWhenRequired = "when-required"
	ReviewNever        = "never"
)

// Policy is a policy file with its defaults filled in. Treat it as read-only.
// The help tags are the text of the JSON Schema and of the reference in the docs.
type Policy struct {
	Extends      string       `json:"extends,omitempty" jsonschema:"enum=owner" help:"Start from the file in the owner's .github repository, and change only the keys given here."`
	Locked       []string     `json:"locked,omitempty" jsonschema:"maxItems=200" help:"In the owner's file: the keys, and rules, hooks and tests by name, that bind every repository."`
	Level        *int         `json:"acmm_level,omitempty" jsonschema:"minimum=0,maximum=6" help:"The autonomy level. It can only lower the server's level, which applies when this is absent."`
	DryRun       bool         `json:"dry_run" help:"Decide, show and audit, but never merge."`
	ToolApproval ToolApproval `json:"tool_approval" help:"The switch and the rules."`
	PullRequests PullRequests `json:"pull_requests" help:"Which pull requests the App manages."`
	Approvals    Approvals    `json:"approvals" help:"Who may approve, and for how long an approval counts."`
	Merge        Merge        `json:"merge" help:"When and how a permitted pull request is merged."`
	Scan         Scan         `json:"scan" help:"Additions to the security scan."`
	Releases     Releases     `json:"releases,omitzero" help:"What must be known about the releases that a bump brings in."`
	Plans        Plans        `json:"plans" help:"Approval of plans written as issues."`
	Hooks        []Hook       `json:"hooks,omitempty" jsonschema:"maxItems=50" help:"What to do when something happens."`
	Tests        []Test       `json:"tests,omitempty" jsonschema:"maxItems=500" help:"Requests with the verdicts expected of this policy."`

	digest [sha256.Size]byte
	floors *desk.Rules
	// combined is what was decoded: own, or own laid over owner.
	own, owner, combined *strictyaml.Document
	warnings             []*Error
}

// ToolApproval holds the rules.
type ToolApproval struct {
	Enabled bool   `json:"enabled" help:"Unless this is true, the App does nothing in the repository."`
	Rules   []Rule `json:"rules,omitempty" jsonschema:"maxItems=500" help:"The rules. A request that none matches gets its kind's base verdict."`

	compiled *desk.Rules
}

// Rule is a desk.Rule as the file spells it.
type Rule struct {
	Name         string    `json:"name" jsonschema:"required" help:"A unique name, shown with each verdict that the rule decides."`
	Expr         string    `json:"expr" jsonschema:"required" help:"A CEL condition on the request."`
	Action       desk.Lane `json:"action" jsonschema:"required,enum=auto-approve,enum=security-scan,enum=operator-approve,enum=deny" help:"The lane of a request that matches."`
	Priority     int       `json:"priority" help:"The highest priority wins, and the earlier rule among equals."`
	MinLevel     int       `json:"min_acmm_level" jsonschema:"minimum=0,maximum=6" help:"The rule is ignored below this level."`
	With         *Terms    `json:"with,omitempty" help:"The rule's own terms. They only tighten the policy's."`
	AllowEffects []string  `json:"allow_effects,omitempty" help:"For a permitting rule, the effects of a tool call that need no person, such as publish."`
}

// Approvals says who may approve. Teams are in lower case.
type Approvals struct {
	Role            Role     `json:"role" jsonschema:"enum=read,enum=triage,enum=write,enum=maintain,enum=admin" help:"The least role in the repository that an approver needs."`
	Teams           []string `json:"teams,omitempty" help:"If set, an approver must also be in one of these teams, each written slug or org/slug."`
	Count           int      `json:"count" jsonschema:"minimum=1,maximum=20" help:"How many different people must approve."`
	Expires         Duration `json:"expires" help:"How long a granted approval lasts."`
	AllowSelf       bool     `json:"allow_self" help:"Let the author, an agent's person and committers approve their own pull request."`
	AllowCommitters bool     `json:"allow_committers,omitempty" help:"Let those who committed to a pull request approve it, but not its author or an agent's person."`
	PinBase         bool     `json:"pin_base" help:"Void an approval when the base branch moves."`
	CarryOver       bool     `json:"carry_over" help:"Keep an approval across a rebase or update that changes the same lines, or bumps the same versions."`

	// AlsoTeams comes from rules' terms. An approver must be in one team of each list, and in one of Teams.
	AlsoTeams [][]string `json:"-"`
}

// Merge says when and how to merge.
type Merge struct {
	Enabled        bool     `json:"enabled" help:"If false, the App only reports its check run, as a gate."`
	Method         string   `json:"method" jsonschema:"enum=squash,enum=merge,enum=rebase" help:"The merge method. It falls to one that the branch allows."`
	Settle         Duration `json:"settle" help:"Where the branch requires no checks, how old a head must be, so that slow CI can appear."`
	Cooldown       Duration `json:"cooldown" help:"How old a bump must be to merge without a person."`
	RequiredChecks []string `json:"required_checks,omitempty" help:"Checks that must report, besides those that the branch requires."`
	IgnoreChecks   []string `json:"ignore_checks,omitempty" help:"Checks that do not count as CI."`
	Windows        Windows  `json:"windows,omitempty" jsonschema:"maxItems=200" help:"When merges may happen, and freezes during which they may not. With no opening hours, always."`
	AllowNoChecks  bool     `json:"allow_no_checks" help:"Merge a head on which no CI ran."`
	UpdateBranch   string   `json:"update_branch" jsonschema:"enum=when-required,enum=never" help:"Whether to update a branch that protection requires to be up to date."`
	Review         string   `json:"review,omitempty" jsonschema:"enum=when-required,enum=never" help:"Whether the App gives the review that protection requires. With never, it must come from people."`
	DeleteBranch   bool     `json:"delete_branch" help:"Delete the branch after the merge, unless another pull request targets it."`
	HaltOnRed      bool     `json:"halt_on_red" help:"Stop automatic merges into a base that one of the App's merges turned red."`
	MaxUnverified  int      `json:"max_unverified" jsonschema:"minimum=0" help:"How many merges may run ahead of the base's own CI. 0 is no limit."`
	CommitTitle    Template `json:"commit_title" help:"Template of the merge commit's title."`
	CommitBody     Template `json:"commit_body" help:"Template of the merge commit's body."`
}

// Scan adds to the built-in scan.
type Scan struct {
	Checks         []string `json:"checks,omitempty" help:"Check runs of external scanners that must succeed for a scan to be green."`
	ProtectedPaths []string `json:"protected_paths,omitempty" help:"Glob patterns of paths whose change the scan sends to an operator, besides workflows, CODEOWNERS and OWNERS."`
	VersionSwaps   bool     `json:"version_swaps,omitempty" help:"Let a bump also swap its version in pin files, configuration, Makefiles, Dockerfiles and docs."`
	BumpPaths      []string `json:"bump_paths,omitempty" help:"Glob patterns of further files that a bump may change, such as vendor/**. They are still scanned for secrets, and never cover a protected path."`
}

// Plans names the labels of plan approval.
type Plans struct {
	Label         string `json:"label" help:"The label that submits an issue as a plan. Empty turns this off."`
	ApprovedLabel string `json:"approved_label" help:"The label put on an approved plan."`
	RejectedLabel string `json:"rejected_label" help:"The label put on a rejected plan."`
}

// Parse reads one policy file, on its own. Under combines it with the owner's. The error is an Errors.
func Parse(src []byte) (*Policy, error) {
	doc, err := strictyaml.Read(src, MaxSize)
	if err != nil {
		return nil, err
	}
	return decode(doc)
}

func decode(doc *strictyaml.Document) (*Policy, error) {
	p := new(Policy)
	warnings, err := doc.Decode(p)
	if err != nil {
		return nil, err
	}
	p.own, p.combined, p.warnings = doc, doc, warnings
	return p, nil
}

// Default is the policy of an empty file: not enabled, and without rules.
func Default() *Policy {
	p := new(Policy)
	p.SetDefaults()
	return p
}

// SetDefaults implements strictyaml.Defaulter.
func (p *Policy) SetDefaults() {
	*p = Policy{
		PullRequests: PullRequests{Bots: []string{"dependabot[bot]", "renovate[bot]"}, QueueLabels: Labels{"automerge"}, HoldLabel: "hold", Manage: ManageRequested},
		Approvals:    Approvals{Role: RoleWrite, Count: 1, Expires: Duration(72 * time.Hour)},
		Merge: Merge{Enabled: true, Method: MethodSquash, Settle: Duration(30 * time.Second), UpdateBranch: UpdateWhenRequired,
			Review: ReviewWhenRequired, HaltOnRed: true, CommitTitle: "{{title}} (#{{number}})"},
		Plans: Plans{ApprovedLabel: "plan-approved", RejectedLabel: "plan-rejected"},
	}
}

// Rules returns the rules as Parse compiled them.
func (p *Policy) Rules() *desk.Rules { return p.ToolApproval.compiled }

// seal works out the digest once, after the last change.
func (p *Policy) seal() {
	p.digest = [sha256.Size]byte{}
	p.digest = p.Digest()
}

// Digest identifies what the policy means. Comments, layout, the order of keys,
// the letter case of labels and logins, and tests do not change it.
// Stored approvals are bound to it, so a new key must be left out while it has its default.
func (p *Policy) Digest() [sha256.Size]byte {
	if p.digest != [sha256.Size]byte{} {
		return p.digest
	}
	meaning := *p
	// Where a value came from means nothing, but that a rule acts as a floor does.
	meaning.Extends, meaning.Locked, meaning.Tests = "", nil, nil
	for _, rule := range p.ToolApproval.Rules {
		if p.isFloor(rule.Name, rule.Action) {
			meaning.Locked = append(meaning.Locked, rule.Name)
		}
	}
	meaning.PullRequests.Bots = slices.Sorted(slices.Values(p.PullRequests.Bots))
	meaning.Approvals.Teams = slices.Sorted(slices.Values(p.Approvals.Teams))
	meaning.PullRequests.QueueLabels = nil
	for _, label := range p.PullRequests.QueueLabels {
		meaning.PullRequests.QueueLabels = append(meaning.PullRequests.QueueLabels, strings.ToLower(label))
	}
	slices.Sort(meaning.PullRequests.QueueLabels)
	if meaning.Merge.Review == ReviewWhenRequired {
		meaning.Merge.Review = ""
	}
	for _, label := range []*string{&meaning.PullRequests.HoldLabel,
		&meaning.Plans.Label, &meaning.Plans.ApprovedLabel, &meaning.Plans.RejectedLabel} {
		*label = strings.ToLower(*label)
	}
	// Every field is text, a number or a boolean, so encoding cannot fail.
	encoded, _ := json.Marshal(meaning)
	return sha256.Sum256(encoded)
}
