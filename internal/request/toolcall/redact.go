package toolcall

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/approvebot/approvebot/internal/change/scan"
)

const (
	redacted = "[redacted]"

	// Only a name's end counts, so that secret_name and max_tokens stay readable.
	secretName = `(?:passw(?:or)?ds?|passphrase|secrets?|token|credentials?|authorization|cookie|` +
		`(?:api|access|private|secret|signing)[_-]?key|secret[_-]?(?:value|string))`
	// A value never takes in shell syntax, or redaction could hide a command from its approver.
	secretValue = `(?:'[^'\n;&|(` + "`" + `]+'|"[^"\n;&|$` + "`" + `]+"|[^-\s'"$;&|<>()` + "`" + `][^\s'"$;&|<>()` + "`" + `]*)`
)

var (
	secretKey    = lazyRegexp(`(?i)` + secretName + `$`)
	secretInText = lazyRegexp(`(?i)(` + secretName + `=|(?:--|\s-)[\w-]*` + secretName + ` +|authorization: *(?:bearer|basic|token) +)` + secretValue)
	// secretInPlace matches where well-known programs take a secret without naming it.
	secretInPlace = lazyRegexp(`\b(` + strings.ReplaceAll(strings.Join([]string{
		`(?:mysql\w*|mariadb[\w-]*)… -p`, `sshpass -p *`, `login… -p +`, `redis-cli… -a +`, `curl… (?:-u *|--user[ =])[\w.@-]*:`,
		`secret set… (?:-b *|--body[ =])`, `config(?:ure)? set \S*(?i:` + secretName + `) +`,
	}, "|"), "…", `(?: [^;&|\n]*?)??`) + `)` + secretValue)
	passwordInURL = lazyRegexp(`(://[\w.%+-]*:)[^\s/@'"$;&|<>()` + "`" + `]+@`)
)

// RedactText removes secrets from text such as a Call's Command: those that the
// scanner knows by their form, and those given away by a name, as in --password=x.
func RedactText(text string) string {
	text = secretInText().ReplaceAllString(text, "${1}"+redacted)
	text = secretInPlace().ReplaceAllString(text, "${1}"+redacted)
	return scan.Redact(passwordInURL().ReplaceAllString(text, "${1}"+redacted+"@"))
}

// Redact returns the arguments as valid JSON without their secrets. Arguments
// that would be refused are replaced whole.
func Redact(args json.RawMessage) json.RawMessage {
	unreadable := json.RawMessage(`"` + redacted + `"`)
	value, err := canonical(args)
	if err != nil {
		return unreadable
	}
	var out bytes.Buffer
	// Two keys that were secrets are the same once redacted.
	encoder := jsontext.NewEncoder(&out, jsontext.AllowDuplicateNames(true))
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	label := ""
	for decoder.PeekKind() != 0 {
		if kind := decoder.PeekKind(); secretKey().MatchString(label) && strings.ContainsRune(`"0{[`, rune(kind)) {
			if decoder.SkipValue() != nil || encoder.WriteToken(jsontext.String(redacted)) != nil {
				return unreadable
			}
			label = ""
			continue
		}
		token, err := decoder.ReadToken()
		if err != nil {
			return unreadable
		}
		next := ""
		if token.Kind() == '"' {
			text := redactLabelled(label, token.String())
			token, next = jsontext.String(text), labelOf(decoder, text)
		}
		if label = next; encoder.WriteToken(token) != nil {
			return unreadable
		}
	}
	return redactVectors(bytes.TrimSpace(out.Bytes()))
}

// redactVectors replaces an argument vector by its command, if only that shows a word to be a secret.
func redactVectors(args json.RawMessage) json.RawMessage {
	var members fields
	if json.Unmarshal(args, &members) != nil {
		return args
	}
	unquoted, program, changed := strings.NewReplacer("'", "").Replace, members.text("command"), false
	for key, member := range members {
		var argv []string
		if json.Unmarshal(member, &argv) != nil {
			continue
		}
		command := strings.TrimSpace(program + " " + quote(argv))
		if clean := RedactText(command); unquoted(clean) != unquoted(command) {
			members[key], _ = json.Marshal(strings.TrimPrefix(clean, program+" ")) // a string always encodes
			changed = true
		}
	}
	if changed {
		args, _ = json.Marshal(members) // each member is valid JSON
	}
	return args
}

// labelOf returns the string just read if it names the next value: a key, or a flag in a list.
func labelOf(decoder *jsontext.Decoder, text string) string {
	kind, _ := decoder.StackIndex(decoder.StackDepth())
	if readKey(decoder) || kind == '[' && strings.HasPrefix(text, "--") && !strings.ContainsAny(text, "= ") {
		return text
	}
	return ""
}

// labelled joins a value to its name, since some secrets are known only by the name before them.
func labelled(label, text string) string {
	if label == "" {
		return text
	}
	return label + ": " + text
}

func redactLabelled(label, text string) string {
	if rest, ok := strings.CutPrefix(RedactText(labelled(label, text)), labelled(label, "")); ok {
		return rest
	}
	return redacted
}

// plainText is every string of the arguments, decoded, on lines of its own.
func plainText(value jsontext.Value) string {
	var text strings.Builder
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	label := ""
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return text.String()
		}
		next := ""
		if token.Kind() == '"' {
			text.WriteString(labelled(label, token.String()) + "\n")
			next = labelOf(decoder, token.String())
		}
		label = next
	}
}
