package ruling

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// scanPatience is how long after an approval its scan is taken for lost.
const scanPatience = time.Minute

// alert is an objection to what was already approved. It is also the payload of state.TaskLostScan.
type alert struct {
	Event     hooks.Event `json:"event"`
	Involved  []string    `json:"involved,omitempty"`
	Requester string      `json:"requester"`
	Digest    string      `json:"digest"`
}

func (c *Case) alert(code reason.Code, text string) alert {
	e := c.Event(policy.OnScanFinding, code, text)
	return alert{e, e.Involved, c.Draft.Requester, c.Draft.Digest}
}

func (a alert) raise(tx *store.Tx, s *Config, under config.Effective) error {
	e := a.Event
	e.Involved = a.Involved
	s.Log.Warn("the scan did not clear a request that was already approved",
		"requester", a.Requester, "repo", e.Target.Repo, "subject", e.Subject, "reason", e.Reason)
	entry := stored.Entry{Action: policy.OnScanFinding, Actor: stored.Self, Subject: e.Subject,
		Detail: stored.Detail{Reason: e.Reason, Text: e.Text, Target: e.Target, Digest: a.Digest}}
	if err := state.Audit(tx, entry); err != nil {
		return err
	}
	return hooks.Fire(tx, under, e)
}

// Unscanned reports an auto-approval that the level let through without a scan.
func (c *Case) Unscanned() bool {
	const autonomous = 6
	return c.Lane() == desk.AutoApprove && c.Draft.Request.Scan == nil && c.Draft.Verdict.Level >= autonomous
}

// OweScan goes in the transaction of an approval that ScanAfterwards will follow. What is to be
// scanned may hold a secret and cannot be stored, so this stores the alert that the scan was lost.
func (c *Case) OweScan(tx *store.Tx) error {
	c.owed = state.TaskLostScan + ":" + rand.Text()
	lost := c.alert(reason.ScanLost, "It was approved, and the scan that should follow did not finish. Review the request in the audit.")
	// It must not pass for a repeat of a real finding on the same request, nor the other way round.
	lost.Event.Occasion = c.owed
	payload, err := json.Marshal(lost)
	if err != nil {
		return err
	}
	return tx.Wake(store.Task{Key: c.owed, Payload: string(payload), Priority: store.Low, Due: time.Now().Add(scanPatience)})
}

// ScanAfterwards does the scan that is owed, if one is, and raises an alert on a finding.
func (c *Case) ScanAfterwards(ctx context.Context, s *Config) {
	if c.owed == "" {
		return
	}
	findings := c.scan().Findings
	err := s.DB.Write(ctx, func(tx *store.Tx) error {
		if _, err := state.CancelTask(tx, c.owed); err != nil {
			return err
		}
		return c.Object(tx, s, findings)
	})
	if err != nil {
		s.Log.Error("the scan's result was not recorded", "subject", c.Draft.Subject, "findings", len(findings), "error", err)
	}
}

// Object raises an alert if the scan of an approved request has findings.
func (c *Case) Object(tx *store.Tx, s *Config, findings []desk.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	return c.alert(findings[0].Code, "Found after it was approved: "+findings[0].Message).raise(tx, s, c.Under.Effective)
}

// LostScanHandler runs state.TaskLostScan.
func LostScanHandler(s *Config) store.Handler {
	return func(ctx context.Context, task store.Task) (store.Again, error) {
		var lost alert
		if err := json.Unmarshal([]byte(task.Payload), &lost); err != nil {
			return store.Again{}, err
		}
		q, target := s.DB.Reader(ctx), lost.Event.Target
		repo, err := state.RepoByID(q, target.RepoID)
		if err != nil {
			return store.Again{}, err
		}
		under, err := s.Policies.Stored(q, target.Repo, repo)
		if err != nil {
			return store.Again{}, err
		}
		return store.Again{}, s.DB.Write(ctx, func(tx *store.Tx) error {
			if owed, err := state.CancelTask(tx, task.Key); err != nil || !owed {
				return err
			}
			return lost.raise(tx, s, under.Effective)
		})
	}
}
