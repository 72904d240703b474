package strictyaml

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

const (
	maxErrors        = 20
	maxMessageLength = 600
)

// Error is one fault in a file. Line and Column count from 1, and Message is one line.
type Error struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Errors lists a file's faults in the order of their lines. It is never empty.
type Errors []*Error

// Error gives the first fault, on one line.
func (e Errors) Error() string {
	if len(e) == 1 {
		return e[0].Error()
	}
	return fmt.Sprintf("%v (and %d more)", e[0], len(e)-1)
}

// Unwrap lets errors.As find the first *Error.
func (e Errors) Unwrap() []error {
	list := make([]error, len(e))
	for i, fault := range e {
		list[i] = fault
	}
	return list
}

func (d *decoder) failAt(line, column int, message string) {
	d.faults++
	d.errors = appendError(d.errors, line, column, message)
}

func appendError(list []*Error, line, column int, message string) []*Error {
	if len(list) == maxErrors {
		return list
	}
	text := []rune(strings.Map(printable, message))
	if len(text) > maxMessageLength {
		text = append(text[:maxMessageLength], '…')
	}
	return append(list, &Error{max(line, 1), max(column, 1), string(text)})
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// Place is a position in the document, such as merge.windows[0].
type Place struct {
	d    *decoder
	path string
	// node is the value here, or the nearest enclosing one when the file leaves this one out.
	node *yaml.Node
	warn bool
}

// Warning returns p such that what is reported there is a warning, and not a fault.
func (p Place) Warning() Place {
	p.warn = true
	return p
}

// Key is the place of a key under p.
func (p Place) Key(name string) Place {
	if p.path == "" {
		return p.at(name)
	}
	return p.at(p.path + "." + name)
}

// Index is the place of an item of the list at p.
func (p Place) Index(i int) Place { return p.at(p.path + "[" + strconv.Itoa(i) + "]") }

func (p Place) at(path string) Place {
	p.path = path
	if node, ok := p.d.nodes[path]; ok {
		p.node = node
	}
	return p
}

// Line is the line on which the value starts.
func (p Place) Line() int { return p.node.Line }

// Errorf reports a fault in the value at p.
func (p Place) Errorf(format string, args ...any) {
	p.failAt(p.node.Line, p.node.Column, fmt.Sprintf(format, args...))
}

// ErrorWithin reports a fault at a line and column of the text at p. Where
// escapes or folding hide the spot in the file, it points at the value's start.
func (p Place) ErrorWithin(line, column int, message string) {
	const searchLines = 200
	lines := strings.Split(p.node.Value, "\n")
	if line <= len(lines) {
		text := []rune(lines[line-1])
		before := string(text[:min(column-1, len(text))])
		// Folding joins the file's lines, so look for the one that holds the spot.
		for n := p.node.Line; n < p.node.Line+searchLines && n <= len(p.d.lines); n++ {
			if found, ok := locate(p.d.line(n), string(text), len(before)); ok {
				p.failAt(n, found, message)
				return
			}
			if p.node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
				break
			}
		}
	}
	p.Errorf("%s", message)
}

// locate finds the column in source of the byte at offset in text, when one holds the other.
func locate(source, text string, offset int) (column int, ok bool) {
	if start := strings.LastIndex(source, text); start >= 0 {
		return len([]rune(source[:start+offset])) + 1, true
	}
	part := strings.TrimSpace(source)
	if start := strings.Index(text, part); part != "" && start >= 0 && start <= offset && offset <= start+len(part) {
		return len([]rune(source[:strings.Index(source, part)+offset-start])) + 1, true
	}
	return 0, false
}

func (p Place) failAt(line, column int, message string) {
	if p.path != "" {
		message = p.path + ": " + message
	}
	if p.warn {
		p.d.warnings = appendError(p.d.warnings, line, column, message)
		return
	}
	p.d.failAt(line, column, message)
}
