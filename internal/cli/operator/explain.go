package operator

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// pullName matches owner/repo#12, and a pull request's address with any tab, query or fragment.
var pullName = regexp.MustCompile(`^(?:(?:https?://)?[^/]+/)?([\w-]+/[\w.-]+)(?:#|/pulls?/)(\d+)(?:[/?#].*)?$`)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "explain OWNER/REPO#NUMBER",
		Short:   "Say why a pull request has not merged",
		Example: "  approvebot explain acme/shop#12\n  approvebot explain https://github.com/acme/shop/pull/12",
		Args:    takes(cobra.RangeArgs(1, 2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			typed := strings.TrimSpace(args[0])
			if len(args) == 2 {
				typed += "#" + strings.TrimPrefix(args[1], "#")
			}
			parts := pullName.FindStringSubmatch(typed)
			if parts == nil {
				return fmt.Errorf("%q does not name a pull request; write it like acme/shop#12, or give its URL", typed)
			}
			e, err := call[view.Explanation](cmd, http.MethodGet, "/api/explain/"+parts[1]+"/"+parts[2], nil)
			if err != nil {
				return err
			}
			return show(cmd, e, func(p *printer) { printExplanation(p, e) })
		},
	}
}

func printExplanation(p *printer, e view.Explanation) {
	p.row(strings.TrimSpace(fmt.Sprintf("%s#%d %s", e.Repo, e.Number, e.Title)))
	p.row(e.Reason.Line(e.Text))
	if e.Policy == nil && !e.Seen && e.Retry == nil {
		return
	}
	p.row()
	p.field("Author", e.Author)
	p.field("Head", e.Head)
	p.field("Base", e.Base)
	p.field("CI", string(e.CI))
	if e.Policy != nil {
		p.field("Policy", fmt.Sprintf("%s, revision %s, level %d", e.Policy.Source, e.Policy.Revision, e.Policy.Level))
	}
	if v := e.Verdict; v != nil {
		p.field("Verdict", string(v.Lane)+": "+v.Reason.Line(v.Rationale))
	}
	if a := e.Approval; a != nil {
		p.field("Record", a.ID+" is "+standing(a))
	}
	for _, hold := range e.Holds {
		p.field("Held by", hold.ID+": "+hold.Rationale)
	}
	for _, pause := range e.Pauses {
		p.field("Paused", strings.TrimSpace(fmt.Sprintf("%s, by %s at %s. %s", stored.ScopeName(pause.Scope), pause.By, moment(pause.At), pause.Why)))
	}
	p.field("Refused", e.Notice)
	printRetry(p, e.Retry)
	if e.Verdict != nil {
		printDecision(p, e.Verdict.Layers, e.Findings)
	}
	for _, unmet := range e.Unmet {
		p.heading(fmt.Sprintf("Rule %q would permit it, but needs", unmet.Rule))
		for _, condition := range unmet.Conditions {
			p.row("", condition)
		}
	}
	if a := e.Approval; a != nil && e.Open && a.State == desk.Pending {
		p.heading("To approve it: approvebot approvals approve " + a.ID)
	}
}

func printRetry(p *printer, retry *view.Retry) {
	if retry == nil {
		return
	}
	p.field("Next look", moment(retry.At))
	if retry.Failures > 0 {
		p.field("Last error", fmt.Sprintf("%s (%s in a row)", retry.Why, count(retry.Failures, "failure", "failures")))
	} else {
		p.field("Waits for", retry.Why)
	}
}

func printDecision(p *printer, layers []desk.Layer, findings []desk.Finding) {
	if len(layers) > 0 {
		p.heading("Decision")
	}
	for _, layer := range layers {
		p.row("", layer.Name, string(layer.Lane), layer.Note)
	}
	if len(findings) > 0 {
		p.heading("Findings")
	}
	for _, f := range findings {
		where := f.Path
		if f.Line > 0 {
			where += fmt.Sprintf(":%d", f.Line)
		}
		p.row("", strings.TrimSpace(where+" "+f.Code.Line(f.Message)))
	}
}
