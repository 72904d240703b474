// Package strictyaml reads a YAML file into a struct and refuses whatever it
// does not understand, with a line, a column and a suggestion.
//
// A key's name is its field's json tag. The jsonschema tag's required, enum,
// minimum, maximum and maxItems are enforced, so that the reader and a schema
// generated from the same struct cannot disagree.
package strictyaml

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// expansion is how many times its size limit a file may grow to through aliases.
const expansion = 4

// Defaulter is a struct that fills in its defaults before the file's keys are read.
type Defaulter interface{ SetDefaults() }

// Checker is a struct with rules of its own. Check runs once its keys have been read without a fault.
type Checker interface{ Check(at Place) }

// OneOrMany is a list type that a file may also give as a single value.
type OneOrMany interface{ AcceptOne() }

type decoder struct {
	lines    []string
	nodes    map[string]*yaml.Node
	errors   Errors
	warnings []*Error
	// faults also counts the errors past the limit.
	faults int
}

// Decode reads src, of at most maxSize bytes, into the struct that into points to. Its error is an Errors.
func Decode(src []byte, maxSize int, into any) error {
	doc, err := Read(src, maxSize)
	if err == nil {
		_, err = doc.Decode(into)
	}
	return err
}

// Document is a file that is valid YAML within its limits.
type Document struct {
	root  *yaml.Node
	lines []string
}

// Read parses src, of at most maxSize bytes. Its error is an Errors.
func Read(src []byte, maxSize int) (*Document, error) {
	d := new(decoder)
	root := d.parse(src, maxSize)
	if root == nil {
		return nil, d.errors
	}
	return &Document{root, d.lines}, nil
}

// Decode fills the struct that into points to. Its error is an Errors.
func (doc *Document) Decode(into any) (warnings []*Error, err error) {
	d := &decoder{lines: doc.lines, nodes: map[string]*yaml.Node{}}
	d.value(Place{d: d}, doc.root, reflect.ValueOf(into).Elem(), limits{})
	if len(d.errors) == 0 {
		return d.warnings, nil
	}
	slices.SortStableFunc(d.errors, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	return nil, d.errors
}

// parse returns the file's one document, or nil after reporting why there is none.
func (d *decoder) parse(src []byte, maxSize int) *yaml.Node {
	if len(src) > maxSize {
		d.failAt(1, 1, fmt.Sprintf("the file is over the limit of %d KB; make it smaller", maxSize>>10))
		return nil
	}
	d.lines = strings.Split(strings.TrimPrefix(string(src), "\uFEFF"), "\n")
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag, Line: 1, Column: 1}
	for documents := yaml.NewDecoder(bytes.NewReader(src)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			budget := expansion * maxSize
			if at := overBudget(root, &budget); at != nil {
				d.failAt(at.Line, at.Column, "aliases make the file grow past its limit; write the values out, or use fewer aliases")
				return nil
			}
			return root
		case err != nil:
			d.syntaxError(err)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case !isNull(root):
			d.failAt(document.Line, document.Column, `a second document starts here; remove the "---" and join the two`)
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// overBudget expands aliases, cyclic ones too, and returns the node at which the budget ran out.
func overBudget(node *yaml.Node, budget *int) *yaml.Node {
	const perNode = 8
	if *budget -= perNode + len(node.Value); *budget < 0 {
		return node
	}
	if node.Kind == yaml.AliasNode && overBudget(node.Alias, budget) != nil {
		return node
	}
	for _, child := range node.Content {
		if at := overBudget(child, budget); at != nil {
			return at
		}
	}
	return nil
}

func (d *decoder) line(n int) string {
	if n < 1 || n > len(d.lines) {
		return ""
	}
	return d.lines[n-1]
}

const oddSpaceMessage = "this line has a no-break space; replace it with a plain space"

var (
	tabIndent = regexp.MustCompile(`^[ -]*\t`)
	// oddSpace matches a no-break space where YAML needs a plain one, as text copied from a web page has.
	oddSpace = regexp.MustCompile(`(^[ -]*|:)[\x{A0}\x{2007}\x{202F}\x{3000}]`)
	// needsQuotes matches a value that YAML reads as something other than text.
	needsQuotes = regexp.MustCompile(`:\s+[!*@]|:\s+["'].*["']\s*[^\s#]|:\s+[^{\s].*: |[^"']\[bot\][^"']|\{\{|[-\[,]\s*\*`)
)

func notText(r rune) bool {
	return r == unicode.ReplacementChar || unicode.IsControl(r) && !unicode.IsSpace(r)
}

func (d *decoder) syntaxError(err error) {
	var fault *yaml.LoadError
	if !errors.As(err, &fault) {
		d.failAt(1, 1, "not valid YAML: "+err.Error())
		return
	}
	line, column, message := fault.Mark.Line, fault.Mark.Column, "not valid YAML: "+fault.Message
	switch text := d.line(line); {
	case fault.Stage == yaml.ReaderStage:
		// The library gives no line for a bad byte.
		line = 1 + slices.IndexFunc(d.lines, func(text string) bool { return strings.ContainsFunc(text, notText) })
		message += "; save the file as UTF-8 text"
	case tabIndent.MatchString(text):
		column, message = strings.IndexByte(text, '\t')+1, "a tab is used to indent; YAML allows only spaces"
	case strings.HasPrefix(text, "```"):
		message = "this line is a Markdown code fence; remove the lines of backticks"
	case oddSpace.MatchString(text):
		message = oddSpaceMessage
	case oddSpace.MatchString(d.line(line - 1)):
		line, column, message = line-1, 1, oddSpaceMessage
	case needsQuotes.MatchString(text):
		message += "; if a value on this line is text, put all of it in single quotes"
	case fault.ContextMark.Line > 0 && fault.ContextMark.Line != line:
		message += fmt.Sprintf(" (%s that starts on line %d); check the indentation, quotes and brackets", fault.ContextMsg, fault.ContextMark.Line)
	}
	d.failAt(line, column, message)
}
