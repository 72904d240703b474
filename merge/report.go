package merge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

func pullPath(repo string, number int) string { return fmt.Sprintf("/pulls/%s/%d", repo, number) }

// summary builds Markdown from paragraphs. All that comes from users is escaped by the caller.
type summary []string

func (s *summary) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func (s *summary) list(heading string, items []string) {
	if len(items) > 0 {
		s.add("**%s**\n\n- %s", heading, strings.Join(items, "\n- "))
	}
}

// report words the check run. It holds nothing that changes by itself, so an unchanged verdict costs no write.
func report(v *view, s step, detailsURL string) checks.Report {
	r := checks.Report{
		Conclusion: s.conclusion, Title: s.title, Buttons: s.buttons, DetailsURL: detailsURL,
		ExternalID: text.Clip(fmt.Sprintf("%d:%s", v.pull.Number, v.pull.Base), 200),
	}
	var body summary
	if v.pull.Notice != "" && v.pull.Open {
		body.add("> %s", text.Markdown(v.pull.Notice))
	}
	body.add("%s", text.Markdown(s.Reason.Line(s.Text)))
	if v.live != nil && !s.permitted && slices.ContainsFunc(v.live.Reviews, func(r github.Review) bool {
		return r.ID != 0 && r.ID == v.pull.Undismissed && r.State == github.ReviewApproved
	}) {
		body.add("**The App's earlier approving review still stands,** because GitHub would not let it dismiss it. Dismiss it by hand, and let the App dismiss reviews on this branch.")
	}
	if v.verdict.Lane != "" {
		body.list(fmt.Sprintf("Pull request #%d", v.pull.Number), v.facts(s))
		body.list("Why no rule permits it", v.unmet())
		if scan := v.request.Scan; scan != nil {
			body.list("The scan found", findings(scan.Findings))
			r.Annotations = annotations(scan.Findings)
		}
	}
	if change := v.pull.Change; change != nil && change.Policy != nil && v.pull.Open {
		body.add("%s", change.Policy.Report)
		r.Annotations = append(r.Annotations, change.Policy.Annotations...)
	}
	r.Summary = strings.Join(body, "\n\n")
	return r
}

func (v *view) facts(s step) []string {
	facts := []string{fmt.Sprintf("Commit %s into %s", text.Code(v.pull.Head), text.Code(v.pull.Base))}
	if b := v.pull.Change.Bump; b != nil {
		facts = append(facts, fmt.Sprintf("Bump: %s (%s)", text.Code(b.Label()), b.UpdateType))
	}
	rule := "none"
	if v.verdict.Rule != "" {
		rule = text.Code(v.verdict.Rule)
	}
	source := text.Markdown(v.governing.Source)
	if v.governing.URL != "" {
		source = fmt.Sprintf("[%s](<%s>)", source, v.governing.URL)
	}
	facts = append(facts, fmt.Sprintf("Verdict: %s at level %d. Rule: %s, in %s", v.verdict.Lane, v.verdict.Level, rule, source))
	record := v.current()
	switch {
	case record == nil:
		if s.permitted || s.Reason == reason.Merged {
			facts = append(facts, text.Markdown(v.verdict.Rationale))
		}
	case record.State == desk.Pending:
		facts = append(facts, "Who may approve: "+text.Markdown(whoMayApprove(record)))
		if v.previous != nil && v.previous.State == desk.Superseded && len(v.previous.Votes) > 0 {
			facts = append(facts, "An earlier approval is void. "+text.Markdown(v.previous.Note.Text))
		}
	case len(record.Votes) > 0:
		facts = append(facts, "Approved by "+text.Markdown(strings.Join(record.Approvers(), ", ")))
		if record.CarriedFrom != "" {
			facts = append(facts, "The approval was carried over from an earlier commit that made the same change")
		}
	}
	return facts
}

func whoMayApprove(record *stored.Approval) string {
	terms := record.Terms
	who := fmt.Sprintf("anyone with the %s role", terms.Role)
	if terms.Count > 1 {
		who = fmt.Sprintf("%d people with the %s role", terms.Count, terms.Role)
	}
	if len(terms.Teams) > 0 {
		who += " in " + strings.Join(terms.Teams, " or ")
	}
	if len(terms.Excluded) > 0 {
		who += " who did not write or commit it"
	}
	who += ", by button or by an approving review"
	if len(record.Votes) > 0 {
		who += fmt.Sprintf(". %d of %d so far: %s", len(record.Votes), terms.Count, strings.Join(record.Approvers(), ", "))
	}
	return who
}

func (v *view) unmet() (lines []string) {
	if v.verdict.Reason != reason.NoRule || v.approved() || !v.pull.Open {
		return nil
	}
	for _, unmet := range v.governing.Desk.Unmet(v.request) {
		conditions := make([]string, len(unmet.Conditions))
		for i, condition := range unmet.Conditions {
			conditions[i] = text.Code(condition)
		}
		lines = append(lines, fmt.Sprintf("%s needs %s", text.Code(unmet.Rule), strings.Join(conditions, " and ")))
	}
	return lines
}

func findings(found []desk.Finding) (lines []string) {
	for _, finding := range found {
		lines = append(lines, text.Markdown(finding.Code.Line(finding.Message)))
	}
	return lines
}

func annotations(found []desk.Finding) (marks []checks.Annotation) {
	for _, finding := range found {
		if finding.Path != "" {
			marks = append(marks, checks.Annotation{Path: finding.Path, Line: finding.Line, Message: finding.Code.Line(finding.Message), Failure: finding.Deny})
		}
	}
	return marks
}
