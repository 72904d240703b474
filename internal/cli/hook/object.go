package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object that keeps its members' order and spelling, so that a user's file changes little.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// readObject takes nothing, and null, for an empty object.
func readObject(text []byte) (o object, err error) {
	if text = bytes.TrimSpace(text); len(text) == 0 || string(text) == "null" {
		return nil, nil
	}
	whole := jsontext.Value(text).Clone()
	if err := whole.Format(); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			line += bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		}
		return nil, fmt.Errorf("line %d is not plain JSON, which has no comments, trailing commas or repeated keys", line)
	}
	if whole.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		o = append(o, member{key, json.RawMessage(value.Clone())})
	}
	return o, nil
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(key string, value json.RawMessage) {
	if i := o.index(key); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{key, value})
	}
}

func (o object) encode() json.RawMessage {
	members := make([][]byte, len(o))
	for i, m := range o {
		members[i] = slices.Concat(encode(m.key), []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// encode leaves the && and > of a command as they are.
func encode[T string | entry | []json.RawMessage](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types always encode
	return bytes.TrimSpace(out.Bytes())
}
