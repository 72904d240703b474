package decide

import (
	"testing"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/state/stored"
)

func TestACheckWriteIsAsUrgentAsWhatHangsOnIt(t *testing.T) {
	for name, c := range map[string]struct {
		shown, report checks.Conclusion
		open          bool
		asked, want   stored.Rank
	}{
		"taking a success back":       {checks.Success, checks.InProgress, true, stored.RankAutomatic, stored.RankStop},
		"the answer to a click":       {checks.ActionRequired, checks.Success, true, stored.RankPerson, stored.RankPerson},
		"asking without a button":     {"", checks.ActionRequired, true, stored.RankAutomatic, stored.RankButton},
		"a success that may be due":   {"", checks.Success, true, stored.RankUpkeep, stored.RankAutomatic},
		"a failure":                   {checks.InProgress, checks.Failure, true, stored.RankButton, stored.RankUpkeep},
		"removing a button once shut": {checks.ActionRequired, checks.Cancelled, false, stored.RankButton, stored.RankUpkeep},
		"waiting for CI":              {"", checks.InProgress, true, stored.RankButton, stored.RankCourtesy},
		"merged":                      {checks.InProgress, checks.Success, false, stored.RankAutomatic, stored.RankCourtesy},
	} {
		if got := WriteRank(checks.Written{Conclusion: c.shown}, checks.Report{Conclusion: c.report}, c.open, c.asked); got != c.want {
			t.Errorf("%s has rank %d, want %d", name, got, c.want)
		}
	}
}
