// Package details owns what some kinds of request should say about their scope.
// Details are members of a request's arguments, so its digest binds them.
package details

import (
	"encoding/json"
	"slices"
	"strings"
)

// The kinds that have details.
const (
	SecretRotation    = "secret-rotation"
	NetworkChange     = "network-change"
	MaintenanceWindow = "maintenance-window"
	Deploy            = "deploy"
)

// Requirable are the kinds whose details can be missing.
var Requirable = []string{SecretRotation, NetworkChange, MaintenanceWindow}

// The keys that code reads. Rollback stands beside the arguments, not among them.
const (
	Paths    = "paths"
	Tests    = "tests"
	Rollback = "rollback"
)

// A Detail is one thing that an approver should know.
type Detail struct {
	Key   string `json:"key"`
	Label string `json:"label"`
	// Values is empty if the request left the detail out.
	Values []string `json:"values,omitempty"`

	optional bool
}

var wayBack = Detail{Key: Rollback, Label: "Way back"}

var expected = map[string][]Detail{
	SecretRotation: {
		{Key: "secret", Label: "Secret's reference"}, {Key: "operation", Label: "Operation"}, {Key: "service", Label: "Receiving service"}, wayBack,
	},
	NetworkChange: {
		{Key: "object", Label: "Object"}, {Key: "source", Label: "Source"}, {Key: "destination", Label: "Destination"}, {Key: "ports", Label: "Ports"}, wayBack,
	},
	MaintenanceWindow: {{Key: Paths, Label: "Paths that may be edited"}, {Key: Tests, Label: "Tests that may be run"}},
	Deploy: {
		{Key: "artifacts", Label: "Artifacts", optional: true},
		{Key: "recovery_point", Label: "Recovery point", optional: true},
		{Key: "health_checks", Label: "Health checks", optional: true},
	},
}

// Details is what one request says, and what it should have said.
type Details []Detail

// Of reads a request's details. An optional one that was left out is not listed.
func Of(kind string, arguments json.RawMessage, rollback string) Details {
	if expected[kind] == nil {
		return nil
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(arguments, &members) // arguments of another shape have no details
	var all Details
	for _, d := range expected[kind] {
		if d.Values = values(members[d.Key]); d.Key == Rollback && strings.TrimSpace(rollback) != "" {
			d.Values = []string{rollback}
		}
		if len(d.Values) > 0 || !d.optional {
			all = append(all, d)
		}
	}
	return all
}

// values takes one value or a list of them. What is not a string, such as a port's number, stays JSON.
func values(member json.RawMessage) (texts []string) {
	var items []json.RawMessage
	if json.Unmarshal(member, &items) != nil {
		items = []json.RawMessage{member}
	}
	for _, item := range items {
		var text string
		if json.Unmarshal(item, &text) != nil {
			text = string(item)
		}
		if text = strings.TrimSpace(text); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Get returns one detail's values.
func (all Details) Get(key string) []string {
	if i := slices.IndexFunc(all, func(d Detail) bool { return d.Key == key }); i >= 0 {
		return all[i].Values
	}
	return nil
}

// Missing lists the keys of the details that were left out.
func (all Details) Missing() (keys []string) {
	for _, d := range all {
		if len(d.Values) == 0 {
			keys = append(keys, d.Key)
		}
	}
	return keys
}
