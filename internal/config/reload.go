package config

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Reload reads the server's YAML again, and puts its agents and targets in force. After an error the old ones stay.
// needsRestart reports that other keys have changed too: approvals are bound to those, so they wait for a restart.
func (s *Server) Reload(getenv func(string) string) (needsRestart bool, err error) {
	r := &reader{getenv: getenv}
	if r.text(serverFile) == "" {
		return false, errors.New(serverFile.Name + " is not set, so there is no file to read")
	}
	fresh := r.server()
	if r.err != nil {
		return false, r.err
	}
	s.reloaded.Store(fresh)
	return !bytes.Equal(s.fixedKeys(), fresh.fixedKeys()), nil
}

// fixedKeys encodes the keys that are read once.
func (s *Server) fixedKeys() []byte {
	// Every field is text, a number or a boolean, so encoding cannot fail.
	encoded, _ := json.Marshal(&Server{Levels: s.Levels, Guardrails: s.Guardrails, Floors: s.Floors, Owners: s.Owners, DefaultPolicy: s.DefaultPolicy})
	return encoded
}
