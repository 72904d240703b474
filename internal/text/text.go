// Package text keeps what users typed as text when it is shown or stored.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes s one line without control or direction characters, safe for a terminal or a database column.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, s)
}

// Markdown escapes s so that GitHub shows it as typed, on one line, with no markup or mention.
func Markdown(s string) string {
	escaped := looseUnderscores.ReplaceAllStringFunc(markdown.Replace(Plain(s)), func(match string) string {
		return strings.ReplaceAll(match, "_", `\_`)
	})
	if strings.HasPrefix(escaped, " ") {
		return "&#32;" + escaped[1:]
	}
	return blockMark.ReplaceAllString(escaped, `$2\$1$3`)
}

var (
	// An underscore after a letter opens no emphasis, and reason codes are full of them.
	looseUnderscores = regexp.MustCompile(`(^|[^\pL\pN_])_+|__+`)
	// blockMark would start a heading, a list or a rule.
	blockMark = regexp.MustCompile(`^([#+=-])|^(\d+)([.)])`)
)

var markdown = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "&#64;", "://", `\://`, "www.", `www\.`,
)

// Code sets s in a Markdown code span that it cannot close.
func Code(s string) string {
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if fence != "`" {
		return fence + " " + Plain(s) + " " + fence
	}
	return fence + Plain(s) + fence
}

// Clip shortens s to at most limit bytes, on a character boundary.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const ellipsis = "…"
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Short abbreviates a commit SHA.
func Short(sha string) string { return sha[:min(len(sha), 7)] }

// List names the first few items and counts the rest.
func List(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
