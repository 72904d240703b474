package release

import (
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// youngRounds is how many times min_age a pull request may stay too young before a person is asked.
const youngRounds = 3

type youngRelease struct {
	deps.Arrival
	known Known
	ripe  time.Time
}

// ages holds the pull request until its youngest release has reached min_age.
func (j *judge) ages() {
	young := j.young()
	if len(young) == 0 {
		return
	}
	minAge := j.Policy.MinAge
	overdue := j.Opened.Add(youngRounds * minAge.Std())
	var listed []string
	for _, y := range young {
		born := "was published at " + moment(y.known.Published)
		if y.known.Published.IsZero() {
			born = "has no known publication time, and was first seen at " + moment(y.known.FirstSeen)
		}
		listed = append(listed, fmt.Sprintf("%s (%s)", y, born))
		j.Holds = append(j.Holds, Hold{Code: reason.ReleaseYoung, Title: "Waiting for a release to age", waiver: FactsKey(y.Arrival),
			Text: fmt.Sprintf("It brings in %s, which %s. It goes on at %s, when that is %s old.", y, born, moment(y.ripe), minAge), Until: y.ripe})
		if !j.Now.Before(overdue) && (y.known.AgeAsked || !LooksUpAge(j.Policy, y.Arrival)) {
			j.objectUnless(FactsKey(y.Arrival), reason.ReleaseStaysYoung, "It has been open for %d times releases.min_age, and still brings in a younger release: %s.", youngRounds, y)
		}
	}
	j.notes = append(j.notes, fmt.Sprintf("An approval waives releases.min_age (%s) for %s.", minAge, text.List(listed)))
	j.wakeAt(young[0].ripe)
	j.wakeAt(overdue)
}

// young lists the releases that are under min_age, youngest first.
func (j *judge) young() (young []youngRelease) {
	if j.Policy.MinAge == 0 {
		return nil
	}
	for _, in := range j.Incoming.Releases {
		if j.Policy.Trusts(in.Name) || j.isFix(in) {
			continue
		}
		known := j.known(FactsKey(in))
		j.Looking = j.Looking || LooksUpAge(j.Policy, in) && !known.AgeAsked
		if ripe := known.Born().Add(j.Policy.MinAge.Std()); j.Now.Before(ripe) {
			young = append(young, youngRelease{in, known, ripe})
		}
	}
	slices.SortStableFunc(young, func(a, b youngRelease) int { return b.ripe.Compare(a.ripe) })
	return young
}
