package desk

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"

	"github.com/approvebot/approvebot/internal/text/names"
)

const maxExprLength = 16 << 10

// Rule puts the requests for which Expr holds in the lane Action.
type Rule struct {
	Name, Expr string
	Action     Lane
	// The highest Priority wins, and the earlier rule among equals.
	// A rule is ignored below its MinLevel.
	Priority, MinLevel int
	// HasTerms lists the rule in Verdict.TermsOf when it decides.
	HasTerms bool
	// Allows is nil unless the rule allows effects.
	Allows *Allowance
}

// Rules is a compiled list of rules, safe for concurrent use. A nil *Rules is an empty list.
type Rules struct{ ranked []*compiledRule }

// RuleError is a fault in one rule.
type RuleError struct {
	// Index is the rule's place in the list, from 0.
	Index int
	Name  string
	// Line and Column count from 1, within the expression.
	Line, Column int
	Message      string
}

func (e *RuleError) Error() string {
	return fmt.Sprintf("rule %q, at %d:%d of its expression: %s", e.Name, e.Line, e.Column, e.Message)
}

type compiledRule struct {
	Rule
	// conditions are the operands of the top-level &&. Apart, those that do
	// not read file_path run once, and Unmet can name the ones that failed.
	conditions  []*condition
	comparisons []Comparison
}

type condition struct {
	text    string
	perFile bool
	// fields holds the names of the request's fields that it reads.
	fields  map[string]bool
	program cel.Program
	tree    *ast.AST
	// patterns gives the size of each regular expression, by the id of its literal.
	patterns    map[int64]uint64
	typicalCost uint64
}

// Compile checks and compiles rules. Its error joins one *RuleError for each faulty rule.
func Compile(rules []Rule) (*Rules, error) {
	env, err := language()
	if err != nil {
		return nil, fmt.Errorf("set up the rule language: %w", err)
	}
	c := compiler{env: env, patterns: map[int64]uint64{}}
	compiled := &Rules{}
	var faults []error
	for i, rule := range rules {
		conditions, fault := c.compile(rule)
		if fault != nil {
			fault.Index, fault.Name = i, rule.Name
			faults = append(faults, fault)
		}
		compiled.ranked = append(compiled.ranked, &compiledRule{rule, conditions, c.comparisons})
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	slices.SortStableFunc(compiled.ranked, func(a, b *compiledRule) int { return cmp.Compare(b.Priority, a.Priority) })
	return compiled, nil
}

// Only returns the rules that keep accepts.
func (r *Rules) Only(keep func(Rule) bool) *Rules {
	return &Rules{slices.DeleteFunc(slices.Clone(r.list()), func(rule *compiledRule) bool { return !keep(rule.Rule) })}
}

func (r *Rules) list() []*compiledRule {
	if r == nil {
		return nil
	}
	return r.ranked
}

type compiler struct {
	env *cel.Env
	// The totals cover all rules so far.
	patternTotal   uint64
	operationTotal int

	// The rest belongs to the rule in hand.
	tree        *ast.AST
	patterns    map[int64]uint64
	fields      map[string]bool
	comparisons []Comparison
	fault       *RuleError
}

func ruleFault(format string, args ...any) *RuleError {
	return &RuleError{Line: 1, Column: 1, Message: fmt.Sprintf(format, args...)}
}

func firstIssue(issues *cel.Issues) *RuleError {
	first := issues.Errors()[0]
	return &RuleError{Line: max(first.Location.Line(), 1), Column: max(first.Location.Column(), 0) + 1, Message: explain(first.Message)}
}

func (c *compiler) compile(rule Rule) ([]*condition, *RuleError) {
	switch {
	case !slices.Contains(lanes, rule.Action):
		return nil, ruleFault("unknown action %q; use auto-approve, security-scan, operator-approve or deny", rule.Action)
	case strings.TrimSpace(rule.Expr) == "":
		return nil, ruleFault(`the expression is empty; write "true" to match every request`)
	case len(rule.Expr) > maxExprLength:
		return nil, ruleFault("the expression is over %d KB; split it into several rules", maxExprLength>>10)
	}
	parsed, issues := c.env.Parse(rule.Expr)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	operations := countOperations(parsed.NativeRep().Expr())
	if operations > maxOperations {
		return nil, ruleFault("the expression has over %d operations; compare with a list using \"in\", or split the rule", maxOperations)
	}
	if c.operationTotal += operations; c.operationTotal > maxOperationTotal {
		return nil, ruleFault("the rules up to here have over %d operations in all; use fewer or simpler ones", maxOperationTotal)
	}
	checked, issues := c.env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if !checked.OutputType().IsExactType(cel.BoolType) {
		return nil, ruleFault("the expression gives a %s; it must be true or false, so compare it with something", checked.OutputType())
	}
	c.tree, c.patterns, c.comparisons, c.fault = checked.NativeRep(), map[int64]uint64{}, nil, nil
	var conditions []*condition
	for _, operand := range conjuncts(c.tree.Expr()) {
		conditions = append(conditions, c.condition(operand))
		if c.fault != nil {
			return nil, c.fault
		}
	}
	return conditions, nil
}

func (c *compiler) condition(e ast.Expr) *condition {
	text, err := parser.Unparse(e, c.tree.SourceInfo())
	if err != nil {
		c.refuse(e, "%v", err)
	}
	c.fields = map[string]bool{}
	cond := &condition{text: oneLine(text), fields: c.fields, perFile: c.prepare(e, scope{}).perFile, patterns: c.patterns}
	if c.fault != nil {
		return nil
	}
	cond.tree = ast.NewCheckedAST(ast.NewAST(e, c.tree.SourceInfo()), c.tree.TypeMap(), c.tree.ReferenceMap())
	if cond.typicalCost = cond.cost(typicalSizes); cond.typicalCost > maxConditionCost {
		c.refuse(e, "the expression would take too long to evaluate; use fewer nested loops or simpler patterns")
		return nil
	}
	if cond.program, err = c.env.PlanProgram(cond.tree, cel.EvalOptions(cel.OptOptimize)); err != nil {
		c.refuse(e, "%v", err)
	}
	return cond
}

// refuse records the rule's first fault.
func (c *compiler) refuse(at ast.Expr, format string, args ...any) {
	if c.fault != nil {
		return
	}
	c.fault = ruleFault(format, args...)
	c.fault.Line, c.fault.Column = c.position(at)
}

func (c *compiler) position(e ast.Expr) (line, column int) {
	if start := c.tree.SourceInfo().GetStartLocation(e.ID()); start.Line() > 0 {
		return start.Line(), start.Column() + 1
	}
	return 1, 1
}

func conjuncts(e ast.Expr) []ast.Expr {
	if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.LogicalAnd {
		return []ast.Expr{e}
	}
	var all []ast.Expr
	for _, operand := range e.AsCall().Args() {
		all = append(all, conjuncts(operand)...)
	}
	return all
}

var (
	undefinedField = regexp.MustCompile(`^undefined field '(.*)'`)
	undeclaredName = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	knownNames     = []string{requestVariable, hasLabelFunction, lowerFunction, "true", "false",
		"size", "contains", "startsWith", "endsWith", "matches"}
)

// explain rewords the CEL errors that a slip of the hand causes.
func explain(message string) string {
	if m := undefinedField.FindStringSubmatch(message); m != nil {
		if meant := names.Nearest(m[1], slices.Sorted(maps.Keys(updateFields))); meant != "" && names.Nearest(m[1], fieldNames()) == "" {
			return fmt.Sprintf("there is no field %q here; each of request.updates has %q", m[1], meant)
		}
		return fmt.Sprintf("request has no field %q; %s", m[1], names.Hint(m[1], fieldNames()))
	}
	if m := undeclaredName.FindStringSubmatch(message); m != nil {
		meant := names.Nearest(m[1], knownNames)
		if fieldIndex(m[1]) >= 0 {
			meant = requestVariable + "." + m[1]
		}
		if meant == "" {
			return fmt.Sprintf("unknown name %q; put text in quotes, and start a field with \"request.\"", m[1])
		}
		return fmt.Sprintf("unknown name %q; did you mean %q?", m[1], meant)
	}
	switch {
	case strings.ContainsAny(message, "“”‘’"):
		return "the expression has typographic quotes; use straight ones"
	case strings.Contains(message, "\u00a0"):
		return "the expression has a no-break space; replace it with a plain space"
	case strings.Contains(message, "token recognition error at: '="):
		return `a single "=" does not compare; write "=="`
	case strings.Contains(message, "input 'and'"), strings.Contains(message, "input 'or'"):
		return `write "&&" for and, and "||" for or`
	}
	return oneLine(message)
}
