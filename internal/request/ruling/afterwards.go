package ruling

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// scanPatience is how long after an approval its scan is taken for lost.
const scanPatience = time.Minute

// lostScan is the payload of state.TaskLostScan.
type lostScan struct {
	Event    hooks.Event `json:"event"`
	Involved []string    `json:"involved,omitempty"`
	Digest   string      `json:"digest"`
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
	lost := lostScan{c.Event(policy.OnScanFinding, "", ""), c.Draft.Terms.Excluded, c.Draft.Digest}
	// It must not pass for a repeat of a real finding on the same request, nor the other way round.
	lost.Event.Occasion = c.owed
	payload, err := json.Marshal(lost)
	if err != nil {
		return err
	}
	return tx.Wake(store.Task{Key: c.owed, Payload: string(payload), Priority: store.Low, Due: clock.Now().Add(scanPatience)})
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
	return hooks.Alert(tx, s.Log, c.Under.Effective, c.Event(policy.OnScanFinding, "", ""), stored.Detail{Digest: c.Draft.Digest}, c.objections(findings))
}

// LostScanHandler runs state.TaskLostScan.
func LostScanHandler(s *Config) store.Handler {
	return func(ctx context.Context, task store.Task) (store.Again, error) {
		var lost lostScan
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
			lost.Event.Involved = lost.Involved
			return hooks.Alert(tx, s.Log, under.Effective, lost.Event, stored.Detail{Digest: lost.Digest},
				[]desk.Finding{{Code: reason.ScanLost, Message: "The scan that should follow did not finish. Review the request in the audit."}})
		})
	}
}
