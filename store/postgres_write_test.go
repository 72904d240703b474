package store

import (
	"slices"
	"testing"
)

func TestNoChangePassesAnOlderOneOfItsScope(t *testing.T) {
	first, task, later, elsewhere := &write{scope: "repo:1"}, &write{scope: "repo:1", byTask: true}, &write{scope: "repo:1"}, &write{scope: "repo:2"}
	group, rest := nextGroup([]*write{first, task, later, elsewhere}, nil, nil)
	if !slices.Equal(group, []*write{first, elsewhere}) || !slices.Equal(rest, []*write{task, later}) {
		t.Errorf("%d changes start and %d wait", len(group), len(rest))
	}
	// Nor while the older one's kind has no room.
	if group, _ = nextGroup(rest, nil, map[kind]int{ofTask: groupsInFlight[ofTask]}); len(group) > 0 {
		t.Error("a delivery passed the task")
	}
}
