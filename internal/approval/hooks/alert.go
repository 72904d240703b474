package hooks

import (
	"log/slog"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Alert logs and audits what a scan found after its request had been let through, and fires the hooks on the gravest finding.
func Alert(tx *store.Tx, log *slog.Logger, under config.Effective, about Event, detail stored.Detail, findings []desk.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	for _, finding := range findings {
		log.Warn("the scan did not clear a request that was already approved", "repo", about.Target.Repo, "subject", about.Subject, "reason", finding.Code)
		detail.Reason, detail.Text, detail.Target = finding.Code, finding.Message, about.Target
		if err := state.Audit(tx, stored.Entry{Action: policy.OnScanFinding, Actor: stored.Self, Subject: about.Subject, Detail: detail}); err != nil {
			return err
		}
	}
	about.On, about.Reason, about.Text = policy.OnScanFinding, findings[0].Code, "Found after it was approved: "+findings[0].Message
	return Fire(tx, under, about)
}
