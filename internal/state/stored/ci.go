package stored

import (
	"time"

	"github.com/approvebot/approvebot/checks"
)

// Failure is a check that was seen failing on a commit. It still counts while a re-run hides it, or a read lags.
type Failure struct {
	checks.Result
	// Until is when it stops counting if no read lists it. It is zero once one has.
	Until time.Time `json:"until,omitzero"`
	// HeardAt is when its webhook came, if one did. EndedAt and StatusID place that among the same check's other results.
	HeardAt  time.Time `json:"heard_at,omitzero"`
	EndedAt  time.Time `json:"ended_at,omitzero"`
	StatusID int64     `json:"status_id,omitempty"`
}

// NoRun is the ID of the failure of a suite that had no run, which no list of the commit's checks shows.
const NoRun = -1
