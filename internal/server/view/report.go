package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

// DefaultReportSince is how far back a report looks unless told.
const DefaultReportSince = "7d"

const holdersShown = 10

// Report says what approvebot has done since a time, and what it left to people.
type Report struct {
	Since time.Time `json:"since"`
	// Merged includes Automatic, which needed no person. WouldMerge counts what a dry run let pass.
	Merged     int `json:"merged"`
	Automatic  int `json:"merged_automatically"`
	WouldMerge int `json:"would_merge"`
	// NeededPerson counts pull requests and other requests, each once however often it was asked about.
	NeededPerson int `json:"needed_person"`
	Answered     int `json:"answered"`
	StillWaiting int `json:"still_waiting"`
	// MedianWait and Wait90 are percentiles of the seconds from the first asking to the answer.
	MedianWait int `json:"median_wait_seconds"`
	Wait90     int `json:"p90_wait_seconds"`
	// HeldBy lists the rules and findings that held the most.
	HeldBy []Holder `json:"held_by"`
}

// Holder is a rule or a finding, with how many requests it sent to a person and how many pull requests it denied.
type Holder struct {
	Name   string `json:"name"`
	Asked  int    `json:"asked"`
	Denied int    `json:"denied"`
}

// ReportOn sums up the repositories that included admits.
func ReportOn(q store.Querier, since time.Time, included func(repoID int64) bool) (*Report, error) {
	r, holders := &Report{Since: since, HeldBy: []Holder{}}, map[string]Holder{}
	for _, sum := range []struct {
		read func(store.Querier, time.Time) ([]state.PullCount, error)
		add  func(state.PullCount)
	}{
		{state.CountLanded, func(c state.PullCount) {
			if r.Merged += c.Count; c.Name != string(desk.OperatorApprove) {
				r.Automatic += c.Count
			}
		}},
		{state.CountWouldMerge, func(c state.PullCount) { r.WouldMerge += c.Count }},
		{state.CountDenied, func(c state.PullCount) {
			holders[c.Name] = Holder{Name: c.Name, Denied: holders[c.Name].Denied + c.Count}
		}},
	} {
		counts, err := sum.read(q, since)
		if err != nil {
			return nil, err
		}
		for _, c := range counts {
			if included(c.RepoID) {
				sum.add(c)
			}
		}
	}
	askings, err := state.Askings(q, since)
	if err != nil {
		return nil, err
	}
	var waited []int
	for _, a := range askings {
		if !included(a.RepoID) {
			continue
		}
		r.NeededPerson++
		holders[a.HeldBy] = Holder{a.HeldBy, holders[a.HeldBy].Asked + 1, holders[a.HeldBy].Denied}
		// One that was answered and then asked about again is still waiting.
		if a.Pending {
			r.StillWaiting++
		} else if a.Answered {
			waited = append(waited, int(a.Took.Seconds()))
		}
	}
	if r.Answered = len(waited); r.Answered > 0 {
		slices.Sort(waited)
		r.MedianWait, r.Wait90 = percentile(waited, 50), percentile(waited, 90)
	}
	r.HeldBy = slices.AppendSeq(r.HeldBy, maps.Values(holders))
	slices.SortFunc(r.HeldBy, func(a, b Holder) int { return cmp.Or(b.Asked+b.Denied-a.Asked-a.Denied, cmp.Compare(a.Name, b.Name)) })
	r.HeldBy = r.HeldBy[:min(len(r.HeldBy), holdersShown)]
	return r, nil
}

// percentile takes the nearest rank.
func percentile(sorted []int, percent int) int { return sorted[(len(sorted)*percent+99)/100-1] }
