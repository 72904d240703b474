package merge

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

var (
	ownTrailers = regexp.MustCompile(`(?im)^[ \t]*approvebot-[a-z-]+:.*$`)
	credits     = regexp.MustCompile(`(?im)^(co-authored-by|signed-off-by): .+$`)
	// A breaking change's note runs to the end of its paragraph.
	breaking = regexp.MustCompile(`(?m)^BREAKING[ -]CHANGE: .*(\n.+)*`)
	// skipsCI matches the markers with which a commit keeps CI from running.
	skipsCI = regexp.MustCompile(`(?i)\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|skip-checks: ?true|\*\*\*NO_CI\*\*\*`)
)

func (p *pass) mergeCall(m stored.Merge) github.MergeCall {
	call := github.MergeCall{SHA: m.Head, Method: m.Method}
	if m.Method == policy.MethodRebase {
		return call
	}
	fields := policy.CommitFields{
		Title: p.Pull.Title, Body: quoted(p.Read.Pull.Body), Author: p.Pull.Author, Head: m.Head, Base: m.Base,
		Rule: m.Rule, Approvers: strings.Join(m.Approvers, ", "), Number: m.Number,
	}
	var notes, trailers []string
	if m.Method == policy.MethodSquash {
		notes, trailers = squashedFooters(p.Read.Pull)
	}
	if len(trailers) > 0 {
		trailers = []string{quoted(strings.Join(trailers, "\n"))}
	}
	trailers = append(trailers, m.Trailer())
	for _, approver := range m.Approvers {
		trailers = append(trailers, "Approvebot-Approved-By: "+approver)
	}
	if m.Rule != "" {
		trailers = append(trailers, "Approvebot-Rule: "+text.Plain(m.Rule))
	}
	// A description must not be able to speak in approvebot's name.
	templates := p.Read.Policy.For(*p.Pull.Verdict).Policy.Merge
	body := strings.TrimSpace(templates.CommitBody.Render(fields)) + "\n\n" + quoted(strings.Join(notes, "\n\n"))
	body = ownTrailers.ReplaceAllString(body, "")
	call.Title = text.Plain(templates.CommitTitle.Render(fields))
	call.Message = strings.TrimSpace(strings.TrimSpace(body) + "\n\n" + strings.Join(trailers, "\n"))
	return call
}

// quoted makes another's text fit for the base's history: no secret, and nothing that would keep the base's CI from running.
func quoted(s string) string {
	return skipsCI.ReplaceAllString(scan.Redact(strings.ReplaceAll(s, "\r", "")), "(a marker that skips CI)")
}

// squashedFooters returns what GitHub's own squash message would have kept of the commits: notes of breaking changes, and credit.
func squashedFooters(live *ghdata.Pull) (notes, trailers []string) {
	for _, commit := range live.Commits {
		message := strings.ReplaceAll(commit.Message, "\r", "")
		trailers = append(trailers, credits.FindAllString(message, -1)...)
		for _, note := range breaking.FindAllString(message, -1) {
			notes = append(notes, strings.TrimSpace(credits.ReplaceAllString(note, "")))
		}
		if commit.Address != "" && !strings.EqualFold(commit.Author, live.Author.Login()) && !strings.HasPrefix(message, "Merge ") {
			name, _, _ := strings.Cut(commit.Address, "@")
			trailers = append(trailers, text.Plain(fmt.Sprintf("Co-authored-by: %s <%s>", cmp.Or(commit.Author, name), commit.Address)))
		}
	}
	return distinct(notes), distinct(trailers)
}

func distinct(all []string) (kept []string) {
	for _, s := range all {
		if !slices.Contains(kept, s) {
			kept = append(kept, s)
		}
	}
	return kept
}
