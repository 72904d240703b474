package stored

// Rank orders work when there is more than GitHub's limits allow. The zero value is RankButton.
type Rank int

// The ranks, most urgent first.
const (
	// RankStop is for whatever stops a merge.
	RankStop Rank = iota - 2
	// RankPerson is for a click, the merge that it approves, and a check that blocks a person.
	RankPerson
	// RankButton is for a check that asks a person, and for a first look, which may lead to one.
	RankButton
	RankAutomatic
	// RankUpkeep is for what must be done some time.
	RankUpkeep
	// RankCourtesy is for an update that is dropped when it would have to wait.
	RankCourtesy
)
