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

// sameBump is the label that groups a record. The label of several dependencies
// names no versions, so equal labels would not mean the same bump.
func sameBump(b *state.Brief) string {
	if strings.Contains(b.Dependencies, "\n") || !strings.Contains(b.Bump, " to ") && !strings.HasPrefix(b.Bump, state.RecallLabel) {
		return ""
	}
	return b.Ecosystem + " " + b.Bump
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
	var labels []string
	members, labelOf := map[string][]*state.Brief{}, make([]string, len(briefs))
	for i, b := range briefs {
		if label := sameBump(b); label != "" {
			labelOf[i] = label
			if members[label] = append(members[label], b); len(members[label]) == 1 {
				labels = append(labels, label)
			}
		}
	}
	labels = slices.DeleteFunc(labels, func(label string) bool { return len(members[label]) == 1 })
	slices.SortStableFunc(labels, func(a, b string) int { return len(members[b]) - len(members[a]) })
	var batches []batch
	for _, label := range labels {
		for part := range slices.Chunk(members[label], maxRows) {
			batches = append(batches, batch{part, len(members[label])})
		}
	}
	for i, label := range labelOf {
		if len(members[label]) < 2 {
			batches = append(batches, batch{briefs[i : i+1], 1})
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
