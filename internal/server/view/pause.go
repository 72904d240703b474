package view

import (
	"time"

	"github.com/approvebot/approvebot/internal/state/stored"
)

// Pause is the kill switch, thrown for "*", "owner" or "owner/name".
type Pause struct {
	Scope string    `json:"scope"`
	By    string    `json:"by"`
	Why   string    `json:"why,omitempty"`
	At    time.Time `json:"at"`
}

// PauseOf shows a pause.
func PauseOf(p *stored.Pause) Pause { return Pause{p.Scope, p.By, p.Why, p.At} }
