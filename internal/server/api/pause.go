package api

import (
	"net/http"
	"strings"

	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Switch is the body of pause and of resume, which reads only Scope.
type Switch struct {
	Scope  string `json:"scope"`
	Why    string `json:"why,omitempty"`
	Revoke bool   `json:"revoke,omitempty"`
}

// Pauses lists the pauses in force.
type Pauses struct {
	Pauses []view.Pause `json:"pauses"`
}

// Paused is the answer to a pause.
type Paused struct {
	Pauses
	// Repositories counts those that the scope covers, so that a misspelt one is noticed.
	Repositories int `json:"repositories"`
	Revoked      int `json:"revoked"`
}

func (a api) inForce(r *http.Request) (Pauses, error) {
	pauses, err := state.Pauses(a.DB.Reader(r.Context()))
	shown := make([]view.Pause, len(pauses))
	for i, pause := range pauses {
		shown[i] = view.PauseOf(pause)
	}
	return Pauses{shown}, err
}

func (a api) pauses(w http.ResponseWriter, r *http.Request) error {
	pauses, err := a.inForce(r)
	return ok(w, pauses, err)
}

func (a api) pause(w http.ResponseWriter, r *http.Request) (err error) {
	var body Switch
	if err := httpjson.Read(w, r, maxBody, &body); err != nil {
		return err
	}
	var answer Paused
	if answer.Revoked, err = a.Inbox.Pause(r.Context(), actor(r), body.Scope, body.Why, body.Revoke); err != nil {
		return err
	}
	repos, err := state.Repos(a.DB.Reader(r.Context()))
	if err != nil {
		return err
	}
	scope := stored.Pause{Scope: strings.TrimSpace(body.Scope)}
	for _, repo := range repos {
		if scope.Covers(repo.Target()) {
			answer.Repositories++
		}
	}
	answer.Pauses, err = a.inForce(r)
	return ok(w, answer, err)
}

func (a api) resume(w http.ResponseWriter, r *http.Request) error {
	var body Switch
	if err := httpjson.Read(w, r, maxBody, &body); err != nil {
		return err
	}
	if err := a.Inbox.Resume(r.Context(), actor(r), body.Scope); err != nil {
		return err
	}
	return a.pauses(w, r)
}
