package desk

import (
	"maps"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"

	"github.com/approvebot/approvebot/internal/text/names"
)

// reads tells what an expression depends on.
type reads struct {
	perFile bool
	// caseless marks text that comes from a label, login or repository name.
	caseless bool
}

// scope holds the variables of the enclosing loops, and whether each is caseless.
type scope map[string]bool

// vocabulary lists the usual values of fields in which a typo would silently never match.
var vocabulary = map[string][]string{
	"kind":        {KindSelfMerge, KindQueuedMerge, KindAgentTool, KindPlanApproval, KindPlanFromLabel},
	"update_type": {"patch", "minor", "major", "prerelease", "digest", "lockfile", "unknown"},
}

var nodes = ast.NewExprFactory()

// prepare walks a checked expression once. It swaps in the caseless comparisons,
// and refuses the constructs whose cost cannot be told in advance.
func (c *compiler) prepare(e ast.Expr, loops scope) reads {
	var r reads
	switch e.Kind() {
	case ast.IdentKind:
		if e.AsIdent() == requestVariable {
			c.refuse(e, "request can only be used with a field, such as request.kind")
		}
		r.caseless = loops[e.AsIdent()]
	case ast.SelectKind:
		if name := requestField(e); fieldIndex(name) >= 0 {
			c.fields[name] = true
			r = reads{perFile: name == filePathField, caseless: fields[fieldIndex(name)].caseless}
		} else {
			r = c.prepare(e.AsSelect().Operand(), loops)
		}
	case ast.CallKind:
		r = c.prepareCall(e, loops)
	case ast.ListKind:
		r = c.prepareItems(e.AsList().Elements(), loops)
	case ast.MapKind:
		var items []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			items = append(items, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		r = c.prepareItems(items, loops)
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		if loop.IterVar() == requestVariable {
			c.refuse(e, "a loop variable cannot be named request")
		}
		r = c.prepare(loop.IterRange(), loops)
		inner := maps.Clone(loops)
		inner[loop.IterVar()] = r.caseless
		body := c.prepare(loop.LoopStep(), inner)
		r = reads{r.perFile || body.perFile, body.caseless}
	case ast.StructKind:
		c.refuse(e, "a rule cannot build an object")
	default:
	}
	switch c.tree.GetType(e.ID()).Kind() {
	case types.BoolKind, types.IntKind:
		r.caseless = false
	default:
	}
	return r
}

func (c *compiler) prepareAll(list []ast.Expr, loops scope) reads {
	var all reads
	for _, e := range list {
		r := c.prepare(e, loops)
		all = reads{all.perFile || r.perFile, all.caseless || r.caseless}
	}
	return all
}

func (c *compiler) prepareItems(items []ast.Expr, loops scope) reads {
	for _, item := range items {
		if c.mayBeCollection(item) {
			c.refuse(item, "a list or map can hold only text, numbers and booleans")
		}
	}
	return c.prepareAll(items, loops)
}

func (c *compiler) mayBeCollection(e ast.Expr) bool {
	return slices.Contains([]types.Kind{types.ListKind, types.MapKind, types.DynKind}, c.tree.GetType(e.ID()).Kind())
}

func (c *compiler) prepareCall(e ast.Expr, loops scope) reads {
	call := e.AsCall()
	name, operands := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	r := c.prepareAll(operands, loops)
	switch name {
	case operators.Add:
		// Joining in a loop can double a value at each level. The accumulator of map and filter only grows by one.
		accumulates := strings.HasPrefix(operands[0].AsIdent(), "@")
		if len(loops) > 0 && !accumulates && c.tree.GetType(e.ID()).Kind() != types.IntKind {
			c.refuse(e, "inside a loop, + can only add whole numbers")
		}
	case overloads.Matches:
		c.preparePattern(operands[1], r.caseless)
	case operators.Equals, operators.NotEquals, operators.In:
		c.compare(operands[0], operands[1])
		c.compare(operands[1], operands[0])
	}
	if r.caseless && caselessTwins[name] != nil {
		e.SetKindCase(nodes.NewCall(e.ID(), caselessPrefix+name, operands...))
		c.tree.SetReference(e.ID(), ast.NewFunctionReference(caselessPrefix+name))
	}
	return r
}

func (c *compiler) preparePattern(e ast.Expr, caseless bool) {
	pattern, ok := textLiteral(e)
	if !ok {
		c.refuse(e, "the pattern of matches must be written out in quotes")
		return
	}
	if c.fault != nil {
		return
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		c.refuse(e, "the pattern is not a regular expression (%s); for any text write .* rather than *", oneLine(err.Error()))
		return
	}
	size := patternSize(parsed)
	c.patterns[e.ID()] = size
	if c.patternTotal += size; c.patternTotal > maxPatternTotal {
		c.refuse(e, "the regular expressions are too large; use smaller repeat counts")
	}
	if caseless {
		e.SetKindCase(nodes.NewLiteral(e.ID(), types.String("(?i)"+pattern)))
	}
}

// compare notes the texts in e that a field is compared with, and refuses
// one that is nearly, but not quite, a value that the field takes.
func (c *compiler) compare(field, e ast.Expr) {
	if field.Kind() != ast.SelectKind {
		return
	}
	fieldName, known := field.AsSelect().FieldName(), vocabulary[requestField(field)]
	for _, item := range append([]ast.Expr{e}, e.AsList().Elements()...) {
		value, ok := textLiteral(item)
		if !ok {
			continue
		}
		line, column := c.position(item)
		c.comparisons = append(c.comparisons, Comparison{fieldName, value, line, column})
		if slices.Contains(known, value) {
			continue
		}
		// Dependabot's own metadata spells a patch "version-update:semver-patch".
		bare := strings.TrimPrefix(strings.TrimPrefix(value, "version-update:"), "semver-")
		if meant := names.Nearest(bare, known); meant != "" {
			c.refuse(item, "request.%s is never %q; did you mean %q?", fieldName, value, meant)
		}
	}
}

// requestField returns x when e is request.x, and otherwise "".
func requestField(e ast.Expr) string {
	if e.Kind() != ast.SelectKind || e.AsSelect().Operand().AsIdent() != requestVariable {
		return ""
	}
	return e.AsSelect().FieldName()
}

func textLiteral(e ast.Expr) (string, bool) {
	s, ok := e.AsLiteral().(types.String)
	return string(s), ok
}
