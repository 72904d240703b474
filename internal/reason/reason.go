// Package reason declares the stable codes that end every refusal and
// explanation. A released code never changes its spelling or its meaning.
package reason

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Code names why something happened or did not.
type Code string

// Entry is a code with its meaning, for the manual.
type Entry struct {
	Code    Code
	Meaning string
}

var registry []Entry

func define(code Code, meaning string) Code {
	registry = append(registry, Entry{code, meaning})
	return code
}

// All lists every code in alphabetical order.
func All() []Entry {
	return slices.SortedFunc(slices.Values(registry), func(a, b Entry) int { return cmp.Compare(a.Code, b.Code) })
}

// Line renders text as the one line that every surface shows.
func (c Code) Line(text string) string {
	return strings.Join(strings.Fields(text), " ") + " reason=" + string(c)
}

// Refuse builds a refusal. The text says what was refused, why, and what to do instead.
func (c Code) Refuse(format string, args ...any) *Refusal {
	return &Refusal{Code: c, Text: fmt.Sprintf(format, args...)}
}

// Refusal is an error that is safe to show to whoever asked.
type Refusal struct {
	Code Code
	Text string
}

func (r *Refusal) Error() string { return r.Code.Line(r.Text) }
