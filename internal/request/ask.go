package request

import (
	"context"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/plans"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

const (
	// subjectPrefix keeps what callers ask for apart from what GitHub's events raise.
	subjectPrefix = "request:"
	// maxPending bounds what one agent can have waiting in the inbox.
	maxPending  = 100
	longestWait = 24 * time.Hour
)

func (a *api) ask(ctx context.Context, who caller, request protocol.Request) (protocol.Answer, error) {
	in, err := a.read(request)
	if err != nil {
		return protocol.Answer{}, err
	}
	if err := a.resume(a.DB.Reader(ctx), who, in); err != nil {
		return protocol.Answer{}, err
	}
	c, err := a.weigh(ctx, who, in)
	if err != nil {
		return protocol.Answer{}, err
	}
	if err := a.applyWindow(ctx, who, in, c); err != nil {
		return protocol.Answer{}, err
	}
	return a.record(ctx, in, c)
}

// record stores a verdict and answers with it.
func (a *api) record(ctx context.Context, in *asked, c *ruling.Case) (protocol.Answer, error) {
	if limit := c.Under.Approvals.Expires.Std(); in.lasts > limit && c.Lane() == desk.OperatorApprove {
		return protocol.Answer{}, invalid(`"expires_in" is longer than the policy's approvals.expires. Ask for at most %s.`, limit)
	}
	if agent := c.Draft.Request.Agent; agent != nil {
		c.Admit = func(tx *store.Tx) error { return hasRoom(tx, agent.Name) }
	}
	var record *stored.Approval
	err := a.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if in.Key != "" {
			if err := keyUnchanged(tx, c); err != nil {
				return err
			}
		}
		if c.Lane() == desk.AutoApprove {
			if err := approval.NotPaused(tx, c.Draft.Target); err != nil {
				return err
			}
		}
		if record, _, err = c.Record(tx); err != nil {
			return err
		}
		if record == nil && c.Unscanned() {
			err = c.OweScan(tx)
		}
		if err != nil || in.Kind != desk.KindPlanApproval {
			return err
		}
		return plans.Asked(tx, c, record)
	})
	if err != nil {
		return protocol.Answer{}, err
	}
	c.Count(a.Config)
	switch {
	case record != nil && c.Lane() != desk.Deny:
		return describe(record), nil
	case c.Unscanned():
		a.later(func() { c.ScanAfterwards(context.WithoutCancel(ctx), a.Config) })
	}
	return verdictAlone(c.Draft.Verdict), nil
}

func hasRoom(tx *store.Tx, agent string) error {
	pending, err := state.PendingUnder(tx, subjectsOf(agent))
	if err == nil && pending >= maxPending {
		return reason.TooManyPending.Refuse("Nothing was asked: agent %s already has %d requests waiting for a person. Ask again when some are answered or have expired.", agent, pending)
	}
	return err
}

// keyUnchanged looks in the audit, since an auto-approval leaves no record.
func keyUnchanged(tx *store.Tx, c *ruling.Case) error {
	last, err := state.LastVerdict(tx, c.Draft.Subject)
	if err == nil && last != nil && plans.RequestDigest(last.Digest) != plans.RequestDigest(c.Draft.Digest) {
		return reason.KeyReused.Refuse("Nothing was done: this key was used for a request with other arguments. Use a new key.")
	}
	return err
}

// draftOf is the part of a record that is the same in every repository.
func draftOf(who caller, in *asked) stored.Approval {
	key := subjectOf(who, in.Key, in.digest)
	files := make([]string, len(in.call.Files))
	for i, file := range in.call.Files {
		files[i] = note(file)
	}
	title := line(in.Title)
	draft := stored.Approval{
		Key: key, Subject: key, Kind: in.Kind, Requester: who.name, Channel: approval.ByAPI,
		Target: stored.Target{Name: line(in.Target)}, Digest: in.digest, Rollback: note(in.Rollback), Title: title, Uses: in.Uses,
		Request: desk.Request{
			Kind: in.Kind, Requester: who.name, Agent: who.limits, Author: who.person, Title: title, Doubts: in.doubts,
			Model: line(in.Model), Tool: line(in.Tool), Command: in.call.Command, Files: files,
			ReadOnly:   in.call.ReadOnly && (in.ReadOnly == nil || *in.ReadOnly),
			IssuesOnly: in.call.IssuesOnly, ReadsCredentials: in.call.ReadsCredentials, DirectPull: in.call.DirectPull,
		},
	}
	if in.Kind == desk.KindDeploy {
		draft.Request.Environment = draft.Target.Name
	}
	if in.lasts > 0 {
		draft.ExpiresAt = clock.Now().UTC().Add(min(in.lasts, longestWait))
	}
	return draft
}
