package toolcall

import (
	"encoding/json"
	"maps"
	"strings"
)

// describingKeys are the fields of a shell tool that say why it is called, and change nothing that it does.
var describingKeys = setOf("description explanation justification")

// Description holds a call's describing fields, by their keys as written.
type Description map[string]json.RawMessage

// Identity splits a call's arguments into those that identify it and those that only describe it.
// With no describing field, or with arguments that would be refused, they come back as they are.
func Identity(tool string, args json.RawMessage) (json.RawMessage, Description) {
	var members map[string]json.RawMessage
	// On another server a tool may mean anything by these words.
	if _, err := readFields(args); err != nil || !shellTools[fold(strings.ToLower(tool))] || json.Unmarshal(args, &members) != nil {
		return args, nil
	}
	description := Description{}
	for key, value := range members {
		if describingKeys[fold(key)] {
			description[key] = value
			delete(members, key)
		}
	}
	if len(description) == 0 {
		return args, nil
	}
	return encode(members), description
}

// With puts the describing fields back among the arguments that Identity returned.
func (d Description) With(identity json.RawMessage) json.RawMessage {
	members := map[string]json.RawMessage{}
	if len(d) == 0 || json.Unmarshal(identity, &members) != nil || members == nil {
		return identity
	}
	maps.Copy(members, d)
	return encode(members)
}

// encode does not escape HTML, which could take the arguments past their limit.
func encode(members map[string]json.RawMessage) json.RawMessage {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(members) // each member is valid JSON
	return json.RawMessage(strings.TrimSpace(out.String()))
}
