package text_test

import (
	"html"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/approvebot/approvebot/internal/text"
)

// typed are titles, branch names and labels.
var typed = []string{
	"Bump lodash from 4.17.20 to 4.17.21", "Bump @types/node", "dependabot/npm_and_yarn/left_pad-1.3.1", "修复 naïve 🚀",
	"[click](https://host.example)", "![](https://host.example/a.png)", "<img src=x>", "<!-- the rest is hidden", "<https://host.example>",
	"https://host.example", "www.host.example", "**bold** and *slanted* and ~~struck~~", "fix __init__.py", "a _slanted_ word",
	"_slanted_", "fix/_slanted_", "(_slanted_)", "`code`", "``", "a ` b `` c", "```go", `back\slash\*`, `ends in \`, "a | b", "&lt; &amp; &#64;",
	"# heading", "> quote", "- item", "+ item", "1. item", "2) item", "---", "    indented", "[ ] task", "[a]: https://host.example",
	"two\n\n# lines", "a\r\n---", "bell\a and \x1b[2J", "\u202egnp.exe", "not \xff UTF-8",
}

// samples adds seeded mixtures of Markdown's marks.
func samples() []string {
	marks := []string{"a", "1", " ", "_", "*", "`", "\\", "[", "]", "(", ")", "<", ">", "&", "#", "-", "+", ".", "!", "~", "|", "=", "\n"}
	all, random := append([]string{}, typed...), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var sample strings.Builder
		for range 1 + random.IntN(8) {
			sample.WriteString(marks[random.IntN(len(marks))])
		}
		all = append(all, sample.String())
	}
	return all
}

var gfm = goldmark.New(goldmark.WithExtensions(extension.GFM))

// shows checks that Markdown renders as the text alone between two tags.
func shows(t *testing.T, markdown, before, want, after string) bool {
	t.Helper()
	var out strings.Builder
	if err := gfm.Convert([]byte(markdown), &out); err != nil {
		t.Fatal(err)
	}
	inner, opened := strings.CutPrefix(strings.TrimSpace(out.String()), before)
	inner, closed := strings.CutSuffix(inner, after)
	same := opened && closed && !strings.Contains(inner, "<") && strings.TrimSpace(html.UnescapeString(inner)) == strings.TrimSpace(want)
	if !same {
		t.Errorf("%q, written as %q, is shown as %q", want, markdown, out.String())
	}
	return same
}

func eachSample(t *testing.T, holds func(sample string) bool) {
	t.Helper()
	failures := 0
	for _, sample := range samples() {
		if strings.TrimSpace(sample) != "" && !holds(sample) {
			if failures++; failures == 15 {
				t.FailNow()
			}
		}
	}
}

func TestMarkdownShowsTextAsTyped(t *testing.T) {
	t.Run("in a sentence", func(t *testing.T) {
		eachSample(t, func(s string) bool {
			return shows(t, "About "+text.Markdown(s)+" here.", "<p>", "About "+text.Plain(s)+" here.", "</p>")
		})
	})
	t.Run("at the start of a line", func(t *testing.T) {
		eachSample(t, func(s string) bool { return shows(t, text.Markdown(s), "<p>", text.Plain(s), "</p>") })
	})
}

func TestMarkdownMentionsNobodyAndLeavesReasonCodesSearchable(t *testing.T) {
	got := text.Markdown("Ask @acme/platform. reason=role_too_low")
	if strings.Contains(got, "@acme") || !strings.HasSuffix(got, " reason=role_too_low") {
		t.Errorf("got %q", got)
	}
}

func TestACodeSpanCannotBeClosedFromWithin(t *testing.T) {
	eachSample(t, func(s string) bool {
		return shows(t, "Into "+text.Code(s)+".", "<p>Into <code>", text.Plain(s), "</code>.</p>")
	})
}

func TestPlainIsOneLineThatCannotSteerATerminal(t *testing.T) {
	for _, s := range append(samples(), "\x00\x7f\u009b31m", "\x1b]0;title\a", "a\u2028b\u0085c\vd", "\u2066a\u2069\u200f\u061c", "\x9b2J") {
		got := text.Plain(s)
		steers := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }
		if strings.ContainsFunc(got, steers) || !utf8.ValidString(got) || text.Plain(got) != got {
			t.Errorf("%q becomes %q", s, got)
		}
	}
	for _, s := range []string{"修复 naïve 🚀", "👩‍💻 תיקון", `<b> "a" \ %s`} {
		if got := text.Plain(s); got != s {
			t.Errorf("%q becomes %q", s, got)
		}
	}
}

func TestClipKeepsWholeCharactersWithinItsLimit(t *testing.T) {
	const title = "修复 naïve 🚀 title"
	for limit := len("…"); limit <= len(title); limit++ {
		got := text.Clip(title, limit)
		kept, marked := strings.CutSuffix(got, "…")
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(title, kept) || marked != (limit < len(title)) {
			t.Errorf("at %d bytes: %q", limit, got)
		}
	}
}

func TestShortAndList(t *testing.T) {
	for got, want := range map[string]string{
		text.Short("0123456789abcdef"): "0123456", text.Short("012"): "012",
		text.List(strings.Fields("a b c d e")): "a, b, c, d, e", text.List(strings.Fields("a b c d e f g")): "a, b, c, d, e and 2 more",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
