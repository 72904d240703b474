package desk

import (
	"math"
	"regexp/syntax"
	"strings"

	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
)

// Costs are in CEL's units, about one for each comparison. They are worked out
// before a condition runs, so the same request always gets the same verdict.
const (
	// maxConditionCost bounds one condition on a request of typical size, at load.
	maxConditionCost = 1_000_000
	// decisionBudget bounds one list of rules on one request, over all its files.
	decisionBudget = 50_000_000
	// evaluationOverhead and estimateOverhead are what it costs to start a condition, and to work out its cost.
	evaluationOverhead, estimateOverhead = 10, 500
	// maxPatternTotal bounds the memory that a list's regular expressions take.
	maxPatternTotal = 200_000
	// CEL's type checker takes time in the square of an expression's operations, so these bound the load.
	maxOperations, maxOperationTotal = 200, 10_000
)

// sizes are upper bounds on the lengths in a request.
type sizes struct {
	labels, files, dependencies uint64
	// names covers the other lists: checks, reviewers, teams and effects.
	names uint64
	// text covers every string but the command, which can be far longer.
	text, command uint64
}

var typicalSizes = sizes{labels: 20, files: 50, dependencies: 50, names: 50, text: 100, command: 1000}

// sizesOf never goes below typicalSizes, so that most requests reuse the cost found at load.
func sizesOf(r *Request) sizes {
	s := typicalSizes
	s.labels = max(s.labels, uint64(len(r.Labels)))
	s.files = max(s.files, uint64(len(r.Files)))
	s.dependencies = max(s.dependencies, uint64(len(r.Dependencies)), uint64(len(r.Updates)))
	s.names = max(s.names, uint64(max(len(r.ChecksPassed), len(r.ChecksFailed), len(r.ChecksSkipped), len(r.ReviewRequests), len(r.AuthorTeams), len(r.Effects))))
	s.command = max(s.command, uint64(len(r.Command)))
	others := []string{r.Kind, r.Tool, r.agentName(), r.Repo, r.Author, r.Title, r.Base, r.Ecosystem, r.UpdateType, r.Environment, r.Model, r.Head}
	for _, u := range r.Updates {
		others = append(others, u.Ecosystem, u.Name, u.From, u.To, u.UpdateType)
	}
	for _, list := range [][]string{r.Labels, r.Files, r.Dependencies, r.ChecksPassed, r.ChecksFailed, r.ChecksSkipped, r.ReviewRequests, r.AuthorTeams, r.Effects, others} {
		for _, text := range list {
			s.text = max(s.text, uint64(len(text)))
		}
	}
	return s
}

func (c *condition) cost(s sizes) uint64 {
	estimate, err := checker.Cost(c.tree, estimator{s, c.patterns})
	if err != nil {
		return math.MaxUint64
	}
	return max(estimate.Max, 1)
}

type estimator struct {
	sizes
	patterns map[int64]uint64
}

func (e estimator) EstimateSize(node checker.AstNode) *checker.SizeEstimate {
	size := e.text
	switch name := requestField(node.Expr()); {
	case name == "labels":
		size = e.labels
	case name == "files":
		size = e.files
	case name == "dependencies", name == "updates":
		size = e.dependencies
	case name == "command":
		size = e.command
	case node.Type().Kind() == types.ListKind, node.Type().Kind() == types.DynKind:
		size = max(e.labels, e.files, e.dependencies, e.names)
	}
	return &checker.SizeEstimate{Max: size}
}

func (e estimator) size(node checker.AstNode) checker.SizeEstimate {
	if size := node.ComputedSize(); size != nil {
		return *size
	}
	return *e.EstimateSize(node)
}

func (e estimator) EstimateCallCost(function, _ string, target *checker.AstNode, args []checker.AstNode) *checker.CallEstimate {
	if target != nil {
		args = append([]checker.AstNode{*target}, args...)
	}
	const perCharacter = 0.1
	switch {
	case function == overloads.Matches:
		steps := e.size(args[0]).Multiply(checker.FixedSizeEstimate(e.patterns[args[1].Expr().ID()]))
		return &checker.CallEstimate{CostEstimate: steps.MultiplyByCostFactor(perCharacter / 4)}
	case function == operators.LogicalAnd, function == operators.LogicalOr:
		// CEL counts these as free, which would let a loop over a long chain of them escape the budget.
		return &checker.CallEstimate{CostEstimate: checker.FixedCostEstimate(1)}
	case function == lowerFunction:
		size := e.size(args[0])
		return &checker.CallEstimate{CostEstimate: size.MultiplyByCostFactor(perCharacter), ResultSize: &size}
	case function == hasLabelFunction:
		return &checker.CallEstimate{CostEstimate: e.size(args[0]).MultiplyByCostFactor(1)}
	case function == caselessPrefix+operators.In:
		return &checker.CallEstimate{CostEstimate: e.size(args[1]).MultiplyByCostFactor(1)}
	case strings.HasPrefix(function, caselessPrefix):
		return &checker.CallEstimate{CostEstimate: e.size(args[0]).Add(e.size(args[1])).MultiplyByCostFactor(perCharacter)}
	}
	return nil
}

func countOperations(e ast.Expr) (n int) {
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(node ast.Expr) {
		if kind := node.Kind(); kind == ast.CallKind || kind == ast.ListKind || kind == ast.MapKind {
			n++
		}
	}))
	return n
}

// patternSize is about the number of instructions that a regular expression compiles to.
func patternSize(re *syntax.Regexp) uint64 {
	size := uint64(1)
	if re.Op == syntax.OpLiteral {
		size = uint64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		size += patternSize(sub)
	}
	return size * uint64(max(1, re.Min, re.Max))
}
