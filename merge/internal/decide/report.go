package decide

import (
	"fmt"
	"strings"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// report words the check run. It holds nothing that changes by itself, so an unchanged verdict costs no write.
func (e *evaluation) report(s step) checks.Report {
	r := checks.Report{
		Conclusion: s.conclusion, Title: s.title, Buttons: s.buttons, DetailsURL: e.detailsURL(),
		ExternalID: text.Clip(fmt.Sprintf("%d:%s", e.pull.Number, e.pull.Base), 200),
	}
	var body text.Paragraphs
	if e.pull.Notice != "" && e.pull.Open {
		body.Add("> %s", text.Markdown(e.pull.Notice))
	}
	body.Add("%s", text.Markdown(s.Reason.Line(s.Text)))
	if e.Server.NoButtons && len(r.Buttons) > 0 {
		r.Buttons = nil
		body.Add("**Answer in approvebot's inbox,** or with `approvebot approvals`. This App gets no webhooks, so a button here would not work.")
	}
	if e.live != nil && !s.permitted && e.undismissed() {
		body.Add("**The App's earlier approving review still stands,** because GitHub would not let it dismiss it. Dismiss it by hand, and let the App dismiss reviews on this branch.")
	}
	if e.verdict.Lane != "" {
		body.List(fmt.Sprintf("Pull request #%d", e.pull.Number), e.facts(s))
		body.List("Why no rule permits it", e.unmet())
		if scan := e.request.Scan; scan != nil {
			body.List("The scan found", findings(scan.Findings))
			r.Annotations = annotations(scan.Findings)
		}
	}
	if change := e.pull.Change; change != nil && change.Policy != nil && e.pull.Open {
		body.Add("%s", change.Policy.Report)
		r.Annotations = append(r.Annotations, change.Policy.Annotations...)
	}
	r.Summary = body.String()
	return r
}

func (e *evaluation) facts(s step) []string {
	facts := []string{fmt.Sprintf("Commit %s into %s", text.Code(e.pull.Head), text.Code(e.pull.Base))}
	if b := e.pull.Change.Bump; b != nil {
		facts = append(facts, fmt.Sprintf("Bump: %s (%s)", text.Code(b.Label()), b.UpdateType))
	}
	rule := "none"
	if e.verdict.Rule != "" {
		rule = text.Code(e.verdict.Rule)
	}
	source := text.Markdown(e.policy.Source)
	if e.policy.URL != "" {
		source = fmt.Sprintf("[%s](<%s>)", source, e.policy.URL)
	}
	facts = append(facts, fmt.Sprintf("Verdict: %s at level %d. Rule: %s, in %s", e.verdict.Lane, e.verdict.Level, rule, source))
	record := e.current()
	switch {
	case record == nil:
		if s.permitted || s.Reason == reason.Merged {
			facts = append(facts, text.Markdown(e.verdict.Rationale))
		}
	case record.State == desk.Pending:
		facts = append(facts, "Who may approve: "+text.Markdown(whoMayApprove(record)))
		if e.previous != nil && e.previous.State == desk.Superseded && len(e.previous.Votes) > 0 {
			facts = append(facts, "An earlier approval is void. "+text.Markdown(e.previous.Note.Text))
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
	if teams := terms.TeamsInWords(); teams != "" {
		who += " in " + teams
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

func (e *evaluation) unmet() (lines []string) {
	if e.verdict.Reason != reason.NoRule || e.approved() || !e.pull.Open {
		return nil
	}
	for _, unmet := range e.policy.Desk.Unmet(e.request) {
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
