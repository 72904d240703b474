package toolcall

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A word is one argument, with its quoting removed.
type word struct {
	text string
	// dynamic means that part is known only at run time. That part reads as "$".
	dynamic bool
	glob    bool
}

var unknownWord = word{text: "$", dynamic: true}

const maxBraces = 256

// words expands braces and removes quotes.
func (a *analysis) words(list ...*syntax.Word) []word {
	words := make([]word, 0, len(list))
	for _, original := range list {
		braces := 0
		for _, part := range original.Parts {
			if lit, ok := part.(*syntax.Lit); ok {
				braces += strings.Count(lit.Value, "{")
			}
		}
		if braces == 0 || braces > maxBraces {
			a.call.Opaque = a.call.Opaque || braces > 0
			words = append(words, literal(original))
			continue
		}
		w := *original // SplitBraces changes its argument, which has yet to be walked
		syntax.SplitBraces(&w)
		count := 0
		for expanded, err := range expand.BracesSeq(nil, &w) {
			if count++; err != nil || count > maxBraces || !a.step() {
				a.call.Opaque = true
				break
			}
			words = append(words, literal(expanded))
		}
	}
	return words
}

func isHome(p *syntax.ParamExp) bool {
	// Anything more than the name would make the expansion longer than this.
	length := int(p.End().Offset() - p.Pos().Offset())
	return p.Param != nil && p.Param.Value == "HOME" && (p.Short && length == len("$HOME") || !p.Short && length == len("${HOME}"))
}

func literal(source *syntax.Word) word {
	var w word
	if source == nil {
		return w
	}
	var text strings.Builder
	var add func(parts []syntax.WordPart, quoted bool)
	add = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				w.glob = w.glob || !quoted && hasWildcard(p.Value)
				unescape(&text, p.Value, quoted)
			case *syntax.SglQuoted:
				value := p.Value
				if p.Dollar {
					// Shells differ over these escapes, so the result is a guess.
					value, _, _ = expand.Format(&expand.Config{}, value, nil)
					w.dynamic = w.dynamic || strings.Contains(p.Value, `\`)
				}
				text.WriteString(value)
			case *syntax.DblQuoted:
				add(p.Parts, true)
			default:
				if param, ok := p.(*syntax.ParamExp); ok && isHome(param) {
					text.WriteString("~")
					w.dynamic = w.dynamic || text.Len() > 1
				} else {
					text.WriteString("$")
					w.dynamic = true
				}
			}
		}
	}
	add(source.Parts, false)
	w.text = text.String()
	return w
}

func unescape(text *strings.Builder, value string, quoted bool) {
	for i := 0; i < len(value); i++ {
		if value[i] == '\\' && i+1 < len(value) && (!quoted || strings.IndexByte("$`\"\\", value[i+1]) >= 0) {
			i++
		}
		text.WriteByte(value[i])
	}
}

// quote writes an argument vector as the command that would produce it.
func quote(argv []string) string {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		quoted[i] = arg
		if arg == "" || i == 0 && (syntax.IsKeyword(arg) || strings.Contains(arg, "=")) || strings.ContainsFunc(arg, needsQuotes) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_./:=@%+,", r)
}

func joinWords(words []word) word {
	var joined word
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i], joined.dynamic = w.text, joined.dynamic || w.dynamic
	}
	joined.text = strings.Join(texts, " ")
	return joined
}

// options is a command line split in the manner of getopt.
type options struct {
	flags    []flag
	operands []word
}

type flag struct {
	// name is "-x" or "--long".
	name  string
	value word
}

// parseOptions splits arguments. valued lists the flags that take a value.
func parseOptions(args []word, valued string) options {
	var o options
	for len(args) > 0 {
		if args[0].text == "--" {
			o.operands = append(o.operands, args[1:]...)
			break
		}
		if isFlag(args[0]) {
			args = o.takeFlag(args, valued)
		} else {
			o.operands, args = append(o.operands, args[0]), args[1:]
		}
	}
	return o
}

// parseLeading is parseOptions for a program whose flags end at its first operand.
func parseLeading(args []word, valued string) options {
	var o options
	for len(args) > 0 && isFlag(args[0]) {
		if args[0].text == "--" {
			args = args[1:]
			break
		}
		args = o.takeFlag(args, valued)
	}
	o.operands = args
	return o
}

func isFlag(w word) bool { return len(w.text) > 1 && w.text[0] == '-' }

func listed(list, name string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == name {
			return true
		}
	}
	return false
}

func (o *options) takeFlag(args []word, valued string) []word {
	w, rest := args[0], args[1:]
	add := func(name, value string, attached bool) {
		f := flag{name, word{value, w.dynamic, w.glob}}
		if !attached && listed(valued, name) && len(rest) > 0 {
			f.value, rest = rest[0], rest[1:]
		}
		o.flags = append(o.flags, f)
	}
	if strings.HasPrefix(w.text, "--") {
		add(strings.Cut(w.text, "="))
		return rest
	}
	var seen [256]bool
	for i := 1; i < len(w.text); i++ {
		if seen[w.text[i]] {
			continue
		}
		seen[w.text[i]] = true
		name := "-" + w.text[i:i+1]
		if listed(valued, name) {
			add(name, strings.TrimPrefix(w.text[i+1:], "="), i+1 < len(w.text))
			break
		}
		add(name, "", true)
	}
	return rest
}

// is accepts the abbreviations that getopt does, such as --out for --output.
func (f flag) is(list string) bool {
	for name := range strings.FieldsSeq(list) {
		if f.name == name || len(f.name) > 2 && strings.HasPrefix(name, f.name) {
			return true
		}
	}
	return false
}

func (o options) has(list string) bool {
	return slices.ContainsFunc(o.flags, func(f flag) bool { return f.is(list) })
}

// only says whether every flag is in the list, spelt in full.
func (o options) only(list string) bool {
	return !slices.ContainsFunc(o.flags, func(f flag) bool { return !listed(list, f.name) })
}

func (o options) values(list string) []word {
	var values []word
	for _, f := range o.flags {
		if f.is(list) {
			values = append(values, f.value)
		}
	}
	return values
}

// operand is the text of an operand, or empty if there are too few.
func (o options) operand(i int) string {
	if i < len(o.operands) {
		return o.operands[i].text
	}
	return ""
}

// mayHave looks for flags in every argument, even one that seems to be a value
// or to follow "--", since that depends on knowing all of a program's flags. A
// pattern counts too if a file named like a flag would match it.
func mayHave(args []word, valued, list string) bool {
	return list != "" && slices.ContainsFunc(args, func(w word) bool {
		return mayExpandToFlag(w) || isFlag(w) && parseOptions([]word{w}, valued).has(list)
	})
}

func mayExpandToFlag(w word) bool {
	name, _, _ := strings.Cut(w.text, "=")
	return w.glob && name != "" && (hasWildcard(name[:1]) || name[0] == '-' && hasWildcard(name))
}
