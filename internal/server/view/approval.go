// Package view owns the public shapes of what approvebot knows: a record, its
// history, and why a pull request has not merged. It changes nothing.
package view

import (
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Approval is a record as the API and the command line show it.
type Approval struct {
	ID    string     `json:"id"`
	State desk.State `json:"state"`
	Kind  string     `json:"kind"`
	// Target names what is asked about, for people.
	Target      string `json:"target"`
	Repo        string `json:"repo,omitempty"`
	Number      int    `json:"number,omitempty"`
	Head        string `json:"head,omitempty"`
	Base        string `json:"base,omitempty"`
	BaseCommit  string `json:"base_commit,omitempty"`
	Environment string `json:"environment,omitempty"`
	Title       string `json:"title"`
	URL         string `json:"url,omitempty"`
	Requester   string `json:"requester"`
	Channel     string `json:"channel"`

	Tool      string          `json:"tool,omitempty"`
	Digest    string          `json:"digest"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Rollback  string          `json:"rollback,omitempty"`
	// Details are what this kind of request should say of its scope, and Missing the keys of those that it does not.
	Details      details.Details   `json:"details,omitempty"`
	Missing      []string          `json:"missing,omitempty"`
	Model        string            `json:"model,omitempty"`
	Effects      []string          `json:"effects,omitempty"`
	Ecosystem    string            `json:"ecosystem,omitempty"`
	UpdateType   string            `json:"update_type,omitempty"`
	Dependencies []bump.Dependency `json:"dependencies,omitempty"`

	// Rule to PolicyRevision say why a person was asked.
	Rule           string      `json:"rule"`
	Reason         reason.Code `json:"reason"`
	Rationale      string      `json:"rationale"`
	Level          int         `json:"level"`
	CeilingBit     bool        `json:"ceiling_bit"`
	PolicyBug      bool        `json:"policy_bug"`
	PolicyRevision string      `json:"policy_revision"`

	Role            policy.Role `json:"role"`
	Teams           []string    `json:"teams,omitempty"`
	AlsoTeams       [][]string  `json:"also_teams,omitempty"`
	ApprovalsNeeded int         `json:"approvals_needed"`
	Approvers       []string    `json:"approvers"`
	Uses            int         `json:"uses"`
	Used            int         `json:"used"`
	// Outcome says who or what brought the record to its state.
	Outcome     *stored.Note `json:"outcome,omitempty"`
	CarriedFrom string       `json:"carried_from,omitempty"`
	Reopens     string       `json:"reopens,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Of shows a record. It returns nil for nil.
func Of(a *stored.Approval) *Approval {
	if a == nil {
		return nil
	}
	t, v := a.Target, a.Verdict
	shown := &Approval{
		ID: a.ID, State: a.State, Kind: a.Kind, Target: t.String(),
		Repo: t.Repo, Number: t.Number, Head: t.Head, Base: t.Base, BaseCommit: t.BaseCommit, Environment: t.Environment,
		Title: a.Title, URL: a.URL, Requester: a.Requester, Channel: a.Channel,
		Tool: a.Request.Tool, Digest: a.Digest, Arguments: a.Arguments, Rollback: a.Rollback,
		Rule: v.Rule, Reason: v.Reason, Rationale: v.Rationale, Level: v.Level, CeilingBit: v.CeilingBit, PolicyBug: v.PolicyBug, PolicyRevision: v.Revision,
		Role: a.Terms.Role, Teams: a.Terms.Teams, AlsoTeams: a.Terms.AlsoTeams, ApprovalsNeeded: max(a.Terms.Count, 1), Approvers: a.Approvers(), Uses: a.Uses, Used: a.Used,
		Outcome: a.Note, CarriedFrom: a.CarriedFrom, Reopens: a.Reopens,
		CreatedAt: a.CreatedAt, UpdatedAt: a.UpdatedAt, ExpiresAt: a.ExpiresAt,
	}
	shown.Details, shown.Model, shown.Effects = details.Of(a.Kind, a.Arguments, a.Rollback), a.Request.Model, a.Request.Effects
	shown.Missing = shown.Details.Missing()
	if a.Bump != nil {
		shown.Ecosystem, shown.UpdateType, shown.Dependencies = a.Bump.Ecosystem, a.Bump.UpdateType, a.Bump.Dependencies
	}
	return shown
}
