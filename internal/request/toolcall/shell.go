package toolcall

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These bound the work on one call. A command past them is opaque.
const (
	maxSteps  = 20_000
	maxDepth  = 12
	maxFrames = 2000
)

func (a *analysis) step() bool {
	a.fuel--
	a.call.Opaque = a.call.Opaque || a.fuel < 0
	return a.fuel >= 0
}

// stepPath is a step whose cost grows with a path's length.
func (a *analysis) stepPath(dir, file string) bool {
	a.fuel -= (len(dir) + len(file)) / 64
	return a.step()
}

// A shallowReader stops the parser, which recurses without a limit, once the
// stack is deep. The parser reads a kilobyte at a time.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.Reader.Read(p)
}

// script analyses shell source.
func (a *analysis) script(source string) {
	// The parser and the shells disagree about these.
	a.effectIf(strings.ContainsAny(source, "\x00\r"))
	file, err := syntax.NewParser().Parse(shallowReader{strings.NewReader(source)}, "")
	if err == nil {
		syntax.Walk(file, a.visit)
		return
	}
	// A shell still runs the lines before an error, so take what can be seen.
	a.call.Opaque = true
	for line := range strings.FieldsFuncSeq(source, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		var words []word
		for field := range strings.FieldsSeq(line) {
			words = append(words, word{text: strings.Trim(field, `"'`), glob: hasWildcard(field)})
		}
		a.run(words)
	}
}

func (a *analysis) visit(node syntax.Node) bool {
	if node == nil || !a.step() {
		return false
	}
	switch n := node.(type) {
	case *syntax.Stmt:
		a.effectIf(n.Background || n.Coprocess)
		a.stdin = ""
		for _, redirect := range n.Redirs {
			a.redirect(redirect)
		}
	case *syntax.CallExpr:
		// Its own variables are visited only after it.
		for _, variable := range n.Assigns {
			a.inProduction = a.inProduction || production().MatchString(literal(variable.Value).text)
		}
		a.run(a.words(n.Args...))
	case *syntax.Assign:
		if n.Name != nil && !n.Naked {
			a.effectIf(n.Index != nil || n.Array != nil || n.Append)
			a.assign(n.Name.Value, literal(n.Value))
		}
	case *syntax.Subshell:
		dir := a.dir
		for _, statement := range n.Stmts {
			syntax.Walk(statement, a.visit)
		}
		a.dir = dir
		return false
	case *syntax.WhileClause:
		a.effects = true
		sleeps, readsCI := a.sleeps, a.readsCI
		for _, statement := range slices.Concat(n.Cond, n.Do) {
			syntax.Walk(statement, a.visit)
		}
		if a.sleeps > sleeps && a.readsCI > readsCI {
			a.waitsOnCI()
		}
		return false
	case *syntax.ParamExp:
		a.effectIf(!isHome(n))
		a.credentialIf(n.Param != nil && secretVariable().MatchString(n.Param.Value))
	case *syntax.DeclClause:
		a.effects = true
		// With no name to set, these print variables.
		a.credentialIf(n.Variant.Value != "local" && !slices.ContainsFunc(n.Args, func(arg *syntax.Assign) bool {
			return arg.Name != nil && (!arg.Naked || n.Variant.Value == "export" || !secretVariable().MatchString(arg.Name.Value))
		}))
	case *syntax.WordIter:
		for _, item := range a.words(n.Items...) {
			a.mention(item, names)
		}
	case *syntax.File, *syntax.BinaryCmd, *syntax.Block, *syntax.IfClause, *syntax.TimeClause, *syntax.Redirect,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
	default:
		a.effects = true
	}
	return true
}

func (a *analysis) redirect(r *syntax.Redirect) {
	a.effectIf(r.N != nil && strings.HasPrefix(r.N.Value, "{"))
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		a.stdin = literal(r.Hdoc).text
		return
	case syntax.WordHdoc:
		a.stdin = literal(r.Word).text
		return
	}
	for _, target := range a.words(r.Word) {
		switch {
		case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(target.text, "0123456789-") == "":
		case r.Op == syntax.RdrIn:
			// Bash opens /dev/tcp/HOST/PORT as a connection.
			a.effectIf(strings.HasPrefix(target.text, "/dev/") && target.text != "/dev/null")
			a.read(target, contents)
		case r.Op == syntax.RdrInOut:
			a.read(target, contents)
			a.write(target)
		default:
			if a.write(target); r.Op != syntax.AppOut && r.Op != syntax.AppAll {
				a.overwrites(target)
			}
		}
	}
}

var harmlessVariables = setOf("LANG LC_ALL LC_COLLATE LC_CTYPE TZ NO_COLOR CLICOLOR TERM COLUMNS CI GH_PROMPT_DISABLED")

// assign handles NAME=value. Most variables can make a reader run other code.
func (a *analysis) assign(name string, value word) {
	a.inProduction = a.inProduction || production().MatchString(value.text)
	switch {
	case name == "GH_REPO":
		a.repoArgument(value.text)
	case name == "PAGER" || name == "GIT_PAGER" || name == "GH_PAGER":
		a.effectIf(value.text != "" && value.text != "cat")
	case !harmlessVariables[name]:
		a.effects = true
		a.mention(value, names)
	}
}
