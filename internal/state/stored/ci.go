package stored

import (
	"fmt"
	"strconv"
	"strings"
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

// Unit is a webhook's word that a suite, a status or a run of a commit is running or has finished.
type Unit struct {
	Name    string
	Running bool
	At      time.Time
}

// UnitOf names the suite or status that a result finishes with.
func UnitOf(r checks.Result) string {
	if r.Suite == 0 {
		return "status:" + withoutNUL(r.Name)
	}
	return "suite:" + strconv.FormatInt(r.Suite, 10)
}

// NamedUnit stands for a required check that has not reported, whose suite is not known yet.
func NamedUnit(name string) string { return "name:" + withoutNUL(name) }

// RunUnit names a single run.
func RunUnit(r checks.Result) string { return fmt.Sprintf("run:%d:%d", r.Suite, r.ID) }

// Has reports whether a result belongs to the unit.
func (u Unit) Has(r checks.Result) bool { return u.Name == UnitOf(r) || u.Name == RunUnit(r) }

// IsResult reports whether a read would list the unit itself. A suite may be empty.
func (u Unit) IsResult() bool {
	return strings.HasPrefix(u.Name, "run:") || strings.HasPrefix(u.Name, "status:")
}

// Title names the unit for people.
func (u Unit) Title() string {
	if name, isStatus := strings.CutPrefix(u.Name, "status:"); isStatus {
		return name
	}
	return "a check that has just started"
}

func withoutNUL(s string) string { return strings.ReplaceAll(s, "\x00", "") }
