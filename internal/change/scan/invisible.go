package scan

import (
	"strings"
	"unicode"

	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

const (
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
	keycap     = "\u20e3"
)

func (r *report) invisible(f diff.File) {
	if c, found := firstInvisible(f.Path); found {
		r.add(reason.InvisibleCharacter, f.Path, 0, "The file's name holds the invisible character %U. Rename it.", c)
	}
	for line := range f.Lines() {
		if line.Op != diff.Added {
			continue
		}
		text := strings.TrimSuffix(line.Text, "\r")
		if line.Number == 1 {
			text = strings.TrimPrefix(text, "\ufeff")
		}
		if c, found := firstInvisible(text); found {
			r.add(reason.InvisibleCharacter, f.Path, line.Number, "The line holds the invisible or bidirectional character %U. Remove it, or write it as an escape.", c)
		}
	}
}

// firstInvisible spares the joiners and selectors that emoji and some scripts are spelt with.
func firstInvisible(text string) (rune, bool) {
	var previous rune
	for i, c := range text {
		if hidden(c) {
			afterGlyph := previous > unicode.MaxASCII && !hidden(previous)
			spelling := false
			switch c {
			case joiner, nonJoiner:
				spelling = afterGlyph || previous == emojiStyle
			case textStyle, emojiStyle:
				spelling = afterGlyph || strings.HasPrefix(text[i+len(string(c)):], keycap)
			}
			if !spelling {
				return c, true
			}
		}
		previous = c
	}
	return 0, false
}

func hidden(c rune) bool {
	if c >= ' ' && c <= '~' || c == '\t' || c == '\f' {
		return false
	}
	return unicode.In(c, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
