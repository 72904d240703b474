package toolcall

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/approvebot/approvebot/internal/reason"
)

// MaxArguments is the most bytes of JSON that a call may carry.
const MaxArguments = 256 << 10

// canonical orders keys and drops white space, and leaves numbers as written.
// It refuses what readers of JSON disagree on: repeated keys and broken Unicode.
// No arguments at all are the empty object.
func canonical(args json.RawMessage) (jsontext.Value, error) {
	if len(args) > MaxArguments {
		return nil, reason.ArgumentsTooLarge.Refuse("The arguments are refused: they take %d bytes, and the limit is %d. Split the call into smaller ones.", len(args), MaxArguments)
	}
	if trimmed := bytes.TrimSpace(args); len(trimmed) == 0 || string(trimmed) == "null" {
		return jsontext.Value("{}"), nil
	}
	value := jsontext.Value(args).Clone()
	err := value.Format(jsontext.ReorderRawObjects(true))
	// The library's message quotes the input, which may be secret.
	var syntax *jsontext.SyntacticError
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, reason.ArgumentsInvalid.Refuse("The arguments are refused: an object has the same key twice. Send each key once.")
	case errors.As(err, &syntax):
		return nil, reason.ArgumentsInvalid.Refuse("The arguments are refused: the JSON is broken at byte %d. Send valid JSON in UTF-8.", syntax.ByteOffset)
	}
	return nil, reason.ArgumentsInvalid.Refuse("The arguments are refused: the JSON is broken. Send valid JSON in UTF-8.")
}

// Digest is the hex SHA-256 that binds an approval to one request. The order
// of keys, white space and the way a string is escaped do not change it.
func Digest(kind, tool, target string, args json.RawMessage) (string, error) {
	value, err := canonical(args)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, part := range []string{kind, tool, target, string(value)} {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// fields holds an object's members by folded key.
type fields map[string]json.RawMessage

// fold makes file_path, filePath and FILE-PATH one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

func readFields(args json.RawMessage) (fields, error) {
	value, err := canonical(args)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil {
		return nil, reason.ArgumentsInvalid.Refuse(`The arguments are refused: they are not a JSON object. Send one, such as {"command": "ls"}.`)
	}
	f := make(fields, len(members))
	for key, member := range members {
		if f[fold(key)] != nil {
			return nil, reason.ArgumentsInvalid.Refuse("The arguments are refused: two keys differ only in letter case or separators. Send each key once.")
		}
		f[fold(key)] = member
	}
	return f, nil
}

// text is a member if it is a string, and otherwise empty.
func (f fields) text(key string) string {
	var text string
	if value := f[key]; len(value) > 0 && value[0] == '"' {
		_ = json.Unmarshal(value, &text)
	}
	return text
}

// texts lists every string value within a member, at any depth.
func (f fields) texts(key string) []string {
	var texts []string
	if value := f[key]; len(value) > 0 && value[0] == '"' {
		return []string{f.text(key)}
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(f[key]))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return texts
		}
		if token.Kind() == '"' && !readKey(decoder) {
			texts = append(texts, token.String())
		}
	}
}

// readKey says whether the string just read was an object's key.
func readKey(decoder *jsontext.Decoder) bool {
	kind, length := decoder.StackIndex(decoder.StackDepth())
	return kind == '{' && length%2 == 1
}
