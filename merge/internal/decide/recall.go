package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// The sweep reads only a pull request's surface. Where that has changed, it recalls the rest of
// the last read and asks Decide whether the change matters.

// Signature changes with a surface. The App's own check is left out, and so is what only a full read asks for.
func Signature(s ghdata.Surface, appID int64) string {
	parts := append([]string{fmt.Sprint(s.Draft, s.InQueue, s.ReviewDecision, s.Reviews), s.Title}, s.Labels...)
	for _, r := range s.Results {
		if r.ID == 0 || r.IsCI(appID) {
			parts = append(parts, fmt.Sprint(r.ID, r.Name, r.Outcome, r.SuiteRunning))
		}
	}
	slices.Sort(parts)
	return stored.Key(parts...)[:24]
}

// clockSlack allows for GitHub's whole seconds and another clock.
const clockSlack = 2 * time.Second

// Certain drops an update time so recent that a later change could carry the same second.
func Certain(updatedAt, readAt time.Time) time.Time {
	if readAt.Sub(updatedAt) < clockSlack {
		return time.Time{}
	}
	return updatedAt
}

// trim leaves out the results, and the texts that have gone into the stored change.
func trim(live ghdata.Pull) *ghdata.Pull {
	live.MoreResults = len(live.Results) > live.PageSize
	live.Results, live.Body, live.Paths, live.Next = nil, "", nil, ghdata.Cursors{}
	live.Policy, live.Shared, live.Commits = stored.PolicyFile{}, stored.PolicyFile{}, slices.Clone(live.Commits)
	for i := range live.Commits {
		live.Commits[i].Message = ""
	}
	return &live
}

// Recall is the last read of a pull request with a new surface. It is nil if none is stored.
func Recall(pull stored.Pull, surface ghdata.Surface, under Policy, at time.Time) *Read {
	if pull.Read == nil {
		return nil
	}
	live := *pull.Read
	live.Surface = surface
	return &Read{At: at, Pull: &live, Policy: under, Recalled: true}
}

// Keeps reports whether a decision leaves a pull request waiting as it was. Its next look is due then, or never if that is zero.
func (d Decision) Keeps(was stored.Pull, due time.Time) bool {
	if d.Pull == nil || d.Effect != nil || len(d.Changes) > 0 || !earliest(due, d.Wake.At).Equal(due) {
		return false
	}
	now := d.Pull
	if was.CI == checks.Absent && now.CI == checks.Pending {
		// CI that has only started is not worth a read.
		if was.CI = now.CI; was.Status.Reason == reason.NoCI {
			was.Status.Reason = reason.CIPending
		}
	}
	return now.Signature != "" && now.Status.Reason == was.Status.Reason && now.CI == was.CI && now.Title == was.Title && now.Group == was.Group &&
		slices.Equal(now.Failed, was.Failed)
}
