package release

import (
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

const malwareText = "It brings in %s, which is malware (%s). Close it."

// advisories denies malware, objects to new vulnerabilities, and finds the security fixes.
func (j *judge) advisories() {
	var unanswered []string
	for _, in := range j.Incoming.Releases {
		if !LooksUpAdvisories(j.Policy, in) {
			continue
		}
		// A new package replaces nothing, which has no advisories.
		known, replaced := j.known(Key(in.Release)), Known{Checked: j.Now}
		if id, found := Replaced(in); found {
			replaced = j.known(Key(id))
		}
		if malware := known.Malware(); malware != nil {
			j.deny(reason.Malware, malwareText, in, malware.ID)
			continue
		}
		if !j.answered(known, replaced) {
			unanswered = append(unanswered, in.String())
			j.Holds = append(j.Holds, Hold{Code: reason.AdvisoriesUnavailable, Title: "Waiting for advisories", waiver: FactsKey(in),
				Text: fmt.Sprintf("OSV has given no recent answer about %s. It is asked again, and this goes on once it answers.", in)})
		}
		j.vulnerabilities(in, known, replaced)
		if isFix(in, known, replaced) {
			j.fixes = append(j.fixes, Key(in.Release))
		}
	}
	if len(unanswered) > 0 && !j.Looking {
		j.notes = append(j.notes, fmt.Sprintf("OSV has given no recent answer about %s, so an approval goes ahead without knowing the advisories.", text.List(unanswered)))
	}
	j.SecurityFix = j.allNamedAreFixes()
}

// answered reports whether all have a recent answer, and notes when one is on its way.
func (j *judge) answered(all ...Known) bool {
	stale := slices.DeleteFunc(all, func(k Known) bool { return j.Now.Sub(k.Checked) <= j.Interval })
	j.Looking = j.Looking || slices.ContainsFunc(stale, func(k Known) bool { return !k.Failed.After(k.Checked) })
	return len(stale) == 0
}

// vulnerabilities leaves out those that the repository had already.
func (j *judge) vulnerabilities(in deps.Arrival, known, replaced Known) {
	if replaced.Checked.IsZero() && replaced.Failed.IsZero() {
		return
	}
	for _, advisory := range known.Advisories {
		if replaced.Has(advisory) {
			continue
		}
		name := advisory.ID
		if advisory.Severity != "" {
			name += " (" + advisory.Severity + ")"
		}
		j.object(reason.Vulnerability, Key(in.Release)+" "+advisory.ID, "It brings in %s, which has the vulnerability %s.", in, name)
	}
}

// isFix takes only the very version that an advisory names. A later one could be anything, and would skip its wait.
func isFix(in deps.Arrival, known, replaced Known) bool {
	isThis := func(version string) bool { return Key(deps.New(in.Ecosystem, in.Name, version)) == Key(in.Release) }
	return slices.ContainsFunc(replaced.Advisories, func(a Advisory) bool { return !known.Has(a) && slices.ContainsFunc(a.Fixed, isThis) })
}

func (j *judge) isFix(in deps.Arrival) bool {
	return !in.OtherHost && slices.Contains(j.fixes, Key(in.Release))
}

// allNamedAreFixes keeps one fix in a group from vouching for the rest of it.
func (j *judge) allNamedAreFixes() bool {
	named := slices.DeleteFunc(slices.Clone(j.Incoming.Releases), func(in deps.Arrival) bool { return !in.Named })
	return len(named) > 0 && !slices.ContainsFunc(named, func(in deps.Arrival) bool { return !j.isFix(in) })
}
