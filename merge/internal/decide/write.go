package decide

import (
	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// WriteRank says how urgent it is to replace what a check run shows. asked is the rank of whatever led to the report.
func WriteRank(shown checks.Written, report checks.Report, open bool, asked stored.Rank) stored.Rank {
	passes := report.Conclusion == checks.Success
	switch {
	case !passes && (shown.Conclusion == checks.Success || shown.Unsure):
		return stored.RankStop
	case open && asked <= stored.RankPerson:
		return stored.RankPerson
	case open && (len(report.Buttons) > 0 || report.Conclusion == checks.ActionRequired):
		// Without webhooks it has no button, and points to the inbox.
		return stored.RankButton
	case open && passes:
		// Protection may require it.
		return min(asked, stored.RankAutomatic)
	case (passes || report.Conclusion != checks.Failure) && (shown.Conclusion == "" || shown.Conclusion == checks.InProgress):
		return stored.RankCourtesy
	}
	return stored.RankUpkeep
}
