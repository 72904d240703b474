package desk

import (
	"errors"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

var errTooCostly = errors.New("the rules cost too much to evaluate on a request this large")

// evaluator runs conditions on one request, within one budget.
type evaluator struct {
	view *view
	// paths has at least one entry: a request without files runs once, with an empty file_path.
	paths  []ref.Val
	sizes  sizes
	costs  map[*condition]uint64
	budget uint64
	// work sums up all budgets spent, and what CEL's units leave out.
	work uint64
}

func newEvaluator(r *Request) *evaluator {
	e := &evaluator{view: newView(r), sizes: sizesOf(r), costs: map[*condition]uint64{}, budget: decisionBudget}
	e.paths = make([]ref.Val, 0, len(r.Files)+1)
	for _, path := range r.Files {
		e.paths = append(e.paths, types.String(path))
	}
	if len(e.paths) == 0 {
		e.paths = append(e.paths, types.String(""))
	}
	return e
}

func (e *evaluator) path(file int) string { return string(e.paths[file].(types.String)) }

func (e *evaluator) holds(c *condition, file int) (bool, error) {
	cost := c.typicalCost
	if e.sizes != typicalSizes {
		if cost = e.costs[c]; cost == 0 {
			cost = c.cost(e.sizes)
			e.costs[c] = cost
			e.work += estimateOverhead
		}
	}
	if e.work += evaluationOverhead; cost > e.budget {
		return false, errTooCostly
	}
	e.budget -= cost
	e.work += cost
	e.view.values[filePathIndex] = e.paths[file]
	out, _, err := c.program.Eval(e.view)
	if _, isBool := out.(types.Bool); err == nil && !isBool {
		err = errors.New("the condition is neither true nor false")
	}
	return out == types.True, err
}

// possible evaluates the rule's shared or per-file conditions as CEL's && does: a false
// one outweighs an error. It is true with an error when nothing else rules the match out.
func (e *evaluator) possible(rule *compiledRule, perFile bool, file int) (bool, error) {
	var failure error
	for _, c := range rule.conditions {
		if c.perFile != perFile {
			continue
		}
		if ok, err := e.holds(c, file); err != nil {
			failure = err
		} else if !ok {
			return false, nil
		}
	}
	return true, failure
}

// match is what a list of rules made of one file.
type match struct {
	// rule is the first that matched, or nil.
	rule *compiledRule
	// broken is the strictest rule ahead of it that failed with err.
	broken *compiledRule
	err    error
}

// firstMatches runs rules in order, and returns a match for each path.
func (e *evaluator) firstMatches(rules []*compiledRule, applies func(*compiledRule) bool) []match {
	matches := make([]match, len(e.paths))
	undecided := len(matches)
	for _, rule := range rules {
		if undecided == 0 {
			break
		}
		if !applies(rule) {
			continue
		}
		ok, sharedErr := e.possible(rule, false, 0)
		if !ok {
			continue
		}
		for file := range matches {
			m := &matches[file]
			if m.rule != nil {
				continue
			}
			ok, err := e.possible(rule, true, file)
			if err == nil {
				err = sharedErr
			}
			switch {
			case !ok:
			case err == nil:
				m.rule = rule
				undecided--
			case m.broken == nil || rule.Action.stricterThan(m.broken.Action):
				m.broken, m.err = rule, err
			}
		}
	}
	return matches
}

// readsPath reports whether the rule's answer can differ between files.
func (r *compiledRule) readsPath() bool {
	for _, c := range r.conditions {
		if c.perFile {
			return true
		}
	}
	return false
}
