package stored

import "time"

// Facts are what webhooks, people and the clock have stored about one pull request.
type Facts struct {
	// Version changes whenever any of them does.
	Version [32]byte

	// Signals and Records are oldest first, and Intent is the newest merge or attempt at one.
	Signals []*Signal
	Reviews []*Review
	Records []*Approval
	Intent  *Merge
	Pauses  []*Pause
	// BlocksVersion changes whenever a release is blocked or unblocked.
	BlocksVersion string
	// Failures and Units are the head's. Units has what webhooks said from TieLimit before Since.
	Failures []*Failure
	Units    []Unit
	Since    time.Time
	// PolicyPushes are the repository's own, and SharedPushes those of its owner's policy.
	PolicyPushes, SharedPushes []PolicyPush
}
