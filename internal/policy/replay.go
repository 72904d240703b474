package policy

import (
	"math"
	"time"

	"github.com/approvebot/approvebot/desk"
)

// maxWork bounds a run of the tests, or a replay, of a policy that a pull request proposes.
// It is in the units of desk.Metered, and comes to about a second.
const maxWork = 50_000_000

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
	changes, _ := replay(recorded, deskFor, math.MaxUint64)
	return changes
}

// ReplayBounded is Replay for a policy that anyone may have written. It stops
// when its work is used up, and tells how many decisions it has replayed.
func ReplayBounded(recorded []Recorded, deskFor func(repo string) desk.Desk) (changes []Change, replayed int) {
	return replay(recorded, deskFor, maxWork)
}

func replay(recorded []Recorded, deskFor func(repo string) desk.Desk, limit uint64) (changes []Change, replayed int) {
	changes = []Change{}
	desks := map[string]desk.Desk{}
	var spent uint64
	for ; replayed < len(recorded) && spent < limit; replayed++ {
		r := recorded[replayed]
		d, known := desks[r.Request.Repo]
		if !known {
			d = deskFor(r.Request.Repo)
			desks[r.Request.Repo] = d
		}
		now, work := d.Metered(r.Request)
		if spent += work; now.Lane != r.Verdict.Lane {
			changes = append(changes, Change{r, now})
		}
	}
	return changes, replayed
}
