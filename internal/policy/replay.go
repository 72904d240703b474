package policy

import (
	"time"

	"github.com/approvebot/approvebot/desk"
)

// Recorded is a past decision with its inputs.
type Recorded struct {
	At time.Time `json:"at"`
	// Subject names what was decided, such as owner/name#12.
	Subject string       `json:"subject"`
	Request desk.Request `json:"request"`
	Verdict desk.Verdict `json:"verdict"`
}

// Change is a past decision that would now go another way.
type Change struct {
	Recorded
	Now desk.Verdict `json:"now"`
}

// Replay decides each recorded request again, and returns those whose lane
// changes. A request that was never scanned and now needs a scan shows as security-scan.
func Replay(recorded []Recorded, deskFor func(repo string) desk.Desk) []Change {
	changes := []Change{}
	desks := map[string]desk.Desk{}
	for _, r := range recorded {
		d, known := desks[r.Request.Repo]
		if !known {
			d = deskFor(r.Request.Repo)
			desks[r.Request.Repo] = d
		}
		if now := d.Resolve(r.Request); now.Lane != r.Verdict.Lane {
			changes = append(changes, Change{r, now})
		}
	}
	return changes
}
