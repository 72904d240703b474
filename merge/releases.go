package merge

import (
	"context"

	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/merge/internal/decide"
)

// decide adds the releases' facts by itself when they are asked for, since they are in the database.
func (p *pass) decide(ctx context.Context) (decide.Decision, error) {
	for {
		d := decide.Decide(p.Snapshot)
		need, missing := d.Need.(decide.NeedReleases)
		if !missing {
			return d, nil
		}
		facts, err := fleet.Load(p.DB.Reader(ctx), p.Repo.ID, p.Pull.Number, need.Case)
		if err != nil {
			return d, err
		}
		p.Releases = &decide.Releases{Key: need.Key, Facts: facts}
	}
}
