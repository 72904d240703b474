package request

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
)

// The limits of a request.
const (
	maxUses  = 100
	maxRepos = 20
	maxLine  = 500
	maxNote  = 4000
)

var (
	kindPattern = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	toolPattern = regexp.MustCompile(`^[\w.:/-]+$`)
	repoPattern = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)

	reservedKinds = []string{desk.KindSelfMerge, desk.KindQueuedMerge, desk.KindPlanFromLabel, stored.KindHook}
)

// asked is a request that has been checked and classified. Its text may still hold secrets.
type asked struct {
	protocol.Request
	call   toolcall.Call
	digest string
	lasts  time.Duration
	// identity is the arguments without the description.
	identity    json.RawMessage
	description toolcall.Description
	// missing lists the details that it should have given.
	missing []string
	// repos are all that it touches: those in the call, then the one that it is made from.
	repos  []string
	doubts []desk.Finding
	scans  map[string]desk.Scan
}

func invalid(format string, args ...any) error {
	return reason.InvalidRequest.Refuse("Nothing was done: "+format, args...)
}

func (a *api) read(r protocol.Request) (*asked, error) {
	r.Kind = cmp.Or(strings.ToLower(strings.TrimSpace(r.Kind)), desk.KindAgentTool)
	r.Repo, r.Uses = strings.TrimSpace(r.Repo), cmp.Or(r.Uses, 1)
	if err := check(r); err != nil {
		return nil, err
	}
	in := &asked{Request: r, scans: map[string]desk.Scan{}}
	var err error
	if in.lasts, err = duration("expires_in", r.ExpiresIn); err != nil {
		return nil, err
	}
	in.Checkout = cmp.Or(r.Checkout, new(protocol.Checkout))
	guardrails := &a.Settings.Server.Guardrails
	if at := in.Checkout; r.Kind == desk.KindAgentTool {
		setting := toolcall.Setting{Root: at.Root, Dir: at.Dir, Branch: at.Branch, Upstream: at.Upstream, Commands: guardrails.Commands(), ServerURL: a.Settings.PublicURL}
		if in.call, err = toolcall.Classify(r.Tool, r.Arguments, setting); err != nil {
			return nil, err
		}
	}
	if err := in.identify(); err != nil {
		return nil, err
	}
	in.missing = details.Of(r.Kind, r.Arguments, r.Rollback).Missing()
	if len(in.missing) > 0 && slices.Contains(guardrails.RequireDetails, r.Kind) {
		in.doubts = []desk.Finding{{Code: reason.DetailsMissing, Deny: true,
			Message: fmt.Sprintf("This server requires a %s to say what it covers. Ask again with: %s.", r.Kind, strings.Join(in.missing, ", "))}}
	}
	if in.call.Opaque {
		in.doubts = []desk.Finding{{Code: reason.CommandUnreadable, Message: "What the call would do cannot be told from its text, so a person decides."}}
	}
	if len(in.call.Repos) > maxRepos {
		return nil, reason.TooMany.Refuse("Nothing was done: the call names more than %d repositories. Split it.", maxRepos)
	}
	for _, name := range append(slices.Clone(in.call.Repos), r.Repo) {
		if name = line(name); name != "" && !names.Contains(in.repos, name) {
			in.repos = append(in.repos, name)
		}
	}
	if len(in.repos) == 0 {
		in.repos = []string{""}
	}
	return in, nil
}

func check(r protocol.Request) error {
	tool := r.Kind == desk.KindAgentTool
	switch {
	case len(r.Kind) > 50 || !kindPattern.MatchString(r.Kind) || !tool && scan.Redact(r.Kind) != r.Kind:
		return invalid(`"kind" must be a short name of letters, digits and dashes, such as maintenance-window.`)
	case slices.Contains(reservedKinds, r.Kind):
		return reason.KindReserved.Refuse("Nothing was done: only GitHub's events raise %q. Use approvebot pr open for a change, or the kind plan-approval for a plan.", r.Kind)
	case tool && (len(r.Tool) > 200 || !toolPattern.MatchString(r.Tool)):
		return invalid(`a tool call needs "tool", a name without spaces. For anything else, set "kind".`)
	case !tool && r.Tool != "":
		return invalid(`only the kind agent-tool takes "tool". Leave one of them out.`)
	case !tool && r.Kind != desk.KindPlanApproval && strings.TrimSpace(r.Target) == "":
		return invalid(`a request of kind %q needs a target, which names what it acts on.`, r.Kind)
	case r.Repo != "" && (len(r.Repo) > 201 || !repoPattern.MatchString(r.Repo)):
		return invalid(`the repository must be written owner/name.`)
	case r.Number != 0 && (r.Kind != desk.KindPlanApproval || r.Repo == "" || r.Number < 0 || r.Number > math.MaxInt32):
		return invalid(`"number" is an issue's number, and goes with the kind plan-approval and a repository.`)
	case r.Uses < 1 || r.Uses > maxUses:
		return invalid(`"uses" must be from 1 to %d.`, maxUses)
	case r.Checkout != nil && max(len(r.Checkout.Root), len(r.Checkout.Dir), len(r.Checkout.Branch), len(r.Checkout.Upstream), len(r.Checkout.DefaultBranch)) > maxNote:
		return invalid(`each member of "checkout" takes at most %d bytes.`, maxNote)
	case max(len(r.Target), len(r.Title), len(r.Key), len(r.Model)) > maxLine || len(r.Rollback) > maxNote:
		return invalid(`"target", "title", "key" and "model" take at most %d bytes, and "rollback" %d. Put the rest in "arguments".`, maxLine, maxNote)
	}
	return nil
}

// duration is zero when nothing was typed.
func duration(field, typed string) (time.Duration, error) {
	if typed == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(strings.TrimSpace(typed))
	if err != nil || d <= 0 {
		return 0, invalid("%q must be a length of time with its unit, such as 90s or 2h.", field)
	}
	return d, nil
}

// note makes a caller's text safe to store and show, and line also makes it short.
func note(s string) string {
	if s == "" {
		return ""
	}
	return text.Plain(toolcall.RedactText(s))
}

func line(s string) string { return text.Clip(note(s), maxLine) }
