package text

import (
	"fmt"
	"strings"
)

// Paragraphs builds Markdown. All that comes from users is escaped by the caller.
type Paragraphs []string

// Add adds a paragraph.
func (p *Paragraphs) Add(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

// List adds a list under a heading, unless it is empty.
func (p *Paragraphs) List(heading string, items []string) {
	if len(items) > 0 {
		p.Add("**%s**\n\n- %s", heading, strings.Join(items, "\n- "))
	}
}

func (p Paragraphs) String() string { return strings.Join(p, "\n\n") }
