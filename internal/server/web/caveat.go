package web

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// warning gives the first objection to a record, and counts the others. That a revert belongs to a recall is what makes it a group, and no objection.
func warning(record *stored.Approval) string {
	findings := slices.DeleteFunc(view.Findings(&record.Request), func(f desk.Finding) bool { return f.Code == reason.Recall })
	switch len(findings) {
	case 0:
		return ""
	case 1:
		return findings[0].Message
	}
	return findings[0].Message + " Its page has " + count(len(findings)-1, "more finding", "more findings") + "."
}

// waiver is the part of a pending record's rationale that names the young releases which an approval lets in.
// It must stand before every Approve, since the approval counts as having been shown them.
func waiver(record *stored.Approval) string {
	if record == nil || record.State != desk.Pending {
		return ""
	}
	if at := strings.Index(record.Verdict.Rationale, "An approval waives "); at >= 0 {
		return record.Verdict.Rationale[at:]
	}
	return ""
}

// splitWaiver takes a record's waiver out of a status that quotes it, so that it shows once, and whatever the status is.
func splitWaiver(status string, record *stored.Approval) (rest, waives string) {
	waives = waiver(record)
	return strings.TrimSpace(strings.Replace(status, waives, "", 1)), waives
}

// withWaiver adds a record's waiver to a list, unless it has none or the list has it.
func withWaiver(all []string, record *stored.Approval) []string {
	if w := waiver(record); w != "" && !slices.Contains(all, w) {
		return append(all, w)
	}
	return all
}
