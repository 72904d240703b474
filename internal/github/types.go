package github

import "github.com/approvebot/approvebot/internal/github/ghdata"

// The answers that package ghdata declares.
type (
	Pull       = ghdata.Pull
	Surface    = ghdata.Surface
	Protection = ghdata.Protection
	Landed     = ghdata.Landed
	Refusal    = ghdata.Refusal
)
