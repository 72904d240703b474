package checks_test

import (
	"strings"
	"testing"

	"github.com/approvebot/approvebot/checks"
)

func TestASharedCommitSucceedsOnlyIfEveryPullRequestDoes(t *testing.T) {
	all := []checks.Conclusion{checks.Success, checks.InProgress, checks.ActionRequired, checks.Failure, checks.Cancelled}
	for _, a := range all {
		for _, b := range all {
			reports := []checks.Report{
				{Conclusion: a, Summary: "about #1", ExternalID: "1", Buttons: []checks.Button{{Verb: checks.Approve, On: "1"}}},
				{Conclusion: b, Summary: "about #2", ExternalID: "2", Buttons: []checks.Button{{Verb: checks.Approve, On: "2"}}},
			}
			got := checks.Combine(reports)
			switch {
			case (got.Conclusion == checks.Success) != (a == checks.Success && b == checks.Success):
				t.Errorf("%s and %s make %s", a, b, got.Conclusion)
			case (got.Conclusion == checks.ActionRequired) != (a == checks.ActionRequired || b == checks.ActionRequired):
				t.Errorf("%s and %s make %s, but one that waits for a person comes first", a, b, got.Conclusion)
			case !strings.HasPrefix(got.Summary, "about #"+got.ExternalID) || len(got.Buttons) != 1 || got.Buttons[0].On != got.ExternalID:
				t.Errorf("%s and %s: the buttons are not those of the pull request shown first: %+v", a, b, got)
			case strings.Count(got.Summary, "about #") != 2 || reports[0].Summary+reports[1].Summary != "about #1about #2":
				t.Errorf("%s and %s: the summary is %q, from %+v", a, b, got.Summary, reports)
			}
		}
	}
	if alone := (checks.Report{Conclusion: checks.Success, Summary: "alone"}); checks.Combine([]checks.Report{alone}).Digest() != alone.Digest() {
		t.Error("a report alone was changed")
	}
}

func TestButtonsFitGitHubsLimitsAndNameTheirRecord(t *testing.T) {
	const recordID = "abcdefghijklmnop"
	labels := map[string]bool{}
	for _, verb := range []checks.Verb{checks.Approve, checks.Reject, checks.Revoke, checks.AskAgain, checks.TryAgain} {
		button := checks.Button{Verb: verb, On: recordID}
		label, description := button.Face()
		if label == "" || labels[label] || len(label) > 20 || description == "" || len(description) > 40 || len(button.Identifier()) > 20 {
			t.Errorf("GitHub would refuse %q, %q, %q", label, description, button.Identifier())
		}
		labels[label] = true
		if got, ok := checks.ParseButton(button.Identifier()); !ok || got != button {
			t.Errorf("%q is read as %+v", button.Identifier(), got)
		}
	}
	for _, identifier := range []string{"", "a", "a:", ":" + recordID, "x:" + recordID, "approve", "lgtm|26764"} {
		if got, ok := checks.ParseButton(identifier); ok {
			t.Errorf("%q is read as %+v", identifier, got)
		}
	}
}

func TestACheckIsWrittenAgainOnlyWhenItsContentChanges(t *testing.T) {
	report := func() checks.Report {
		return checks.Report{Conclusion: checks.ActionRequired, Buttons: []checks.Button{{Verb: checks.Approve, On: "one"}}, Annotations: []checks.Annotation{{Line: 1}}}
	}
	written := checks.Written{RunID: 1, Conclusion: checks.ActionRequired, Digest: report().Digest()}
	if !written.Shows(report()) {
		t.Error("an equal report would be written again")
	}
	for what, change := range map[string]func(*checks.Report){
		"conclusion": func(r *checks.Report) { r.Conclusion = checks.Success },
		"title":      func(r *checks.Report) { r.Title = "new" },
		"summary":    func(r *checks.Report) { r.Summary = "new" },
		"link":       func(r *checks.Report) { r.DetailsURL = "new" },
		"record":     func(r *checks.Report) { r.Buttons[0].On = "two" },
		"annotation": func(r *checks.Report) { r.Annotations[0].Line = 2 },
	} {
		changed := report()
		if change(&changed); written.Shows(changed) {
			t.Errorf("a new %s would not be written", what)
		}
	}
	if written.Editable(checks.Report{Conclusion: checks.InProgress}) {
		t.Error("a completed run cannot go back to in progress")
	}
	if written.Unsure = true; written.Shows(report()) {
		t.Error("a write that was not answered is taken as shown")
	}
}
