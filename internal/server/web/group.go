package web

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/state"
)

const (
	// pageRows is where a page ends, once the group that it has reached is whole.
	pageRows = 60
	// maxRows is the most that a page, and so one part of a group, holds.
	maxRows = 100
)

// batch is one record, or some of the records of one bump.
type batch struct {
	briefs []*state.Brief
	// total counts all the records of the bump.
	total int
}

// groupable reports whether records with the same label are the same bump. The label of several dependencies names no versions.
func groupable(b *state.Brief) bool {
	return !strings.Contains(b.Dependencies, "\n") && (strings.Contains(b.Bump, " to ") || strings.HasPrefix(b.Bump, state.RecallLabel))
}

func singly(briefs []*state.Brief) []batch {
	batches := make([]batch, len(briefs))
	for i := range briefs {
		batches[i] = batch{briefs[i : i+1], 1}
	}
	return batches
}

// grouped puts the groups first, largest first, and leaves the rest in their order.
func grouped(briefs []*state.Brief) []batch {
	type label struct{ ecosystem, bump string }
	// Each group is kept at the place of its first record.
	firsts, groups := make(map[label]int, len(briefs)), make([][]*state.Brief, len(briefs))
	for i, b := range briefs {
		if first, known := firsts[label{b.Ecosystem, b.Bump}]; known && groupable(b) {
			groups[first] = append(groups[first], b)
		} else if groups[i] = briefs[i : i+1 : i+1]; groupable(b) {
			firsts[label{b.Ecosystem, b.Bump}] = i
		}
	}
	groups = slices.DeleteFunc(groups, func(group []*state.Brief) bool { return group == nil })
	slices.SortStableFunc(groups, func(a, b []*state.Brief) int { return len(b) - len(a) })
	batches := make([]batch, 0, len(groups))
	for _, group := range groups {
		for part := range slices.Chunk(group, maxRows) {
			batches = append(batches, batch{part, len(group)})
		}
	}
	return batches
}

// paged returns at least one page, which may be empty.
func paged(batches []batch) (pages [][]batch) {
	start, rows := 0, 0
	for i, b := range batches {
		if rows >= pageRows || rows+len(b.briefs) > maxRows {
			pages, start, rows = append(pages, batches[start:i:i]), i, 0
		}
		rows += len(b.briefs)
	}
	return append(pages, batches[start:])
}

// withKept adds the selected records that newer ones have pushed off the page.
func withKept(page []batch, briefs []*state.Brief, kept []string) []batch {
	missing := map[string]bool{}
	for _, id := range kept[:min(len(kept), maxRows)] {
		missing[id] = true
	}
	for _, b := range page {
		for _, brief := range b.briefs {
			delete(missing, brief.ID)
		}
	}
	for i, brief := range briefs {
		if missing[brief.ID] {
			page = append(page, batch{briefs[i : i+1], 1})
		}
	}
	return page
}
