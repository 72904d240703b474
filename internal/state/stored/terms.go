package stored

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/policy"
)

// TeamLists returns the lists of teams that an approver must be in one team of each.
func (t Terms) TeamLists() [][]string {
	if len(t.Teams) == 0 {
		return nil
	}
	return slices.Concat([][]string{t.Teams}, t.AlsoTeams)
}

// TeamsInWords says which teams an approver must be in. It is empty if that does not matter.
func (t Terms) TeamsInWords() string {
	var lists []string
	for _, teams := range t.TeamLists() {
		lists = append(lists, strings.Join(teams, " or "))
	}
	return strings.Join(lists, ", and also ")
}

// WithApprovers returns t with who may approve, and how many must, as approvals has it.
func (t Terms) WithApprovers(approvals policy.Approvals) Terms {
	t.Role, t.Teams, t.AlsoTeams, t.Count = approvals.Role, approvals.Teams, approvals.AlsoTeams, approvals.Count
	return t
}

// SameApprovers reports whether the same people may approve under both, and as many must.
func (t Terms) SameApprovers(other Terms) bool {
	return t.Role == other.Role && t.Count == other.Count && slices.EqualFunc(t.TeamLists(), other.TeamLists(), slices.Equal)
}
