package requests

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/inbox"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/requests/protocol"
	"github.com/approvebot/approvebot/internal/requests/ruling"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/toolcall"
	"github.com/approvebot/approvebot/store"
)

const (
	// subjectPrefix keeps what callers ask for apart from what GitHub's events raise.
	subjectPrefix = "request:"
	// maxCommand bounds a command in the audit. A record has it whole, in its arguments.
	maxCommand  = 16 << 10
	longestWait = 24 * time.Hour
)

func (a *api) ask(ctx context.Context, who caller, request protocol.Request) (protocol.Answer, error) {
	in, err := read(request)
	if err != nil {
		return protocol.Answer{}, err
	}
	c, err := a.weigh(a.DB.Reader(ctx), who, in)
	if err != nil {
		return protocol.Answer{}, err
	}
	return a.record(ctx, in, c)
}

// record stores a verdict and answers with it.
func (a *api) record(ctx context.Context, in *asked, c *ruling.Case) (protocol.Answer, error) {
	if limit := c.Under.Approvals.Expires.Std(); in.lasts > limit && c.Lane() == desk.OperatorApprove {
		return protocol.Answer{}, invalid(`"expires_in" is longer than the policy's approvals.expires. Ask for at most %s.`, limit)
	}
	var record *state.Approval
	err := a.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if in.Key != "" {
			if err := keyUnchanged(tx, c); err != nil {
				return err
			}
		}
		if c.Lane() == desk.AutoApprove {
			if err := inbox.NotPaused(tx, c.Draft.Target); err != nil {
				return err
			}
		}
		if record, _, err = c.Record(tx); err != nil || in.Kind != desk.KindPlanApproval {
			return err
		}
		return c.AnnouncePlan(tx, record)
	})
	switch {
	case err != nil:
		return protocol.Answer{}, err
	case record != nil && c.Lane() != desk.Deny:
		return describe(record), nil
	case c.Unscanned():
		a.later(func() { c.ScanAfterwards(context.WithoutCancel(ctx), a.Services) })
	}
	return verdictAlone(c.Draft.Verdict), nil
}

// keyUnchanged looks in the audit, since an auto-approval leaves no record.
func keyUnchanged(tx *store.Tx, c *ruling.Case) error {
	last, err := state.LastVerdict(tx, c.Draft.Subject)
	if err == nil && last != nil && last.Digest != c.Draft.Digest {
		return reason.KeyReused.Refuse("Nothing was done: this key was used for a request with other arguments. Use a new key.")
	}
	return err
}

// weigh decides a request under each repository that it touches, and returns the strictest case.
func (a *api) weigh(q store.Querier, who caller, in *asked) (*ruling.Case, error) {
	draft := draftOf(who, in)
	var cases []*ruling.Case
	var revisions []string
	for _, name := range in.repos {
		c, err := a.caseIn(q, name, draft, in)
		if err != nil {
			return nil, err
		}
		c.Decide()
		cases, revisions = append(cases, c), append(revisions, c.Under.Revision())
	}
	c := slices.MaxFunc(cases, func(a, b *ruling.Case) int { return cmp.Compare(strictness(a), strictness(b)) })
	d := &c.Draft
	d.Verdict.Revision = strings.Join(revisions, "+")
	// Rules saw the command as it was sent.
	d.Request.Command = text.Clip(toolcall.RedactText(in.call.Command), maxCommand)
	if d.Title == "" {
		d.Title = text.Clip(text.Plain(cmp.Or(d.Request.Command, strings.Join(strings.Fields(
			cmp.Or(d.Request.Tool, d.Kind)+" "+d.Target.Name+" "+text.List(d.Request.Files)), " "))), maxLine)
	}
	if c.Lane() != desk.OperatorApprove {
		return c, nil
	}
	d.Arguments = toolcall.Redact(in.Arguments)
	for _, other := range cases {
		if other != c && other.Lane() == desk.OperatorApprove {
			// One repository's approvers cannot speak for another, so it is left to the server's owners.
			d.Target.RepoID, d.Terms.Count = 0, max(d.Terms.Count, other.Draft.Terms.Count)
		}
	}
	return c, nil
}

func strictness(c *ruling.Case) int {
	return slices.Index([]desk.Lane{desk.AutoApprove, desk.OperatorApprove, desk.Deny}, c.Lane())
}

// draftOf is the part of a record that is the same in every repository.
func draftOf(who caller, in *asked) state.Approval {
	key := inbox.Key(who.name, "digest", in.digest)
	if in.Key != "" {
		key = inbox.Key(who.name, "key", in.Key)
	}
	files := make([]string, len(in.call.Files))
	for i, file := range in.call.Files {
		files[i] = note(file)
	}
	title := line(in.Title)
	draft := state.Approval{
		Key: subjectPrefix + key, Subject: subjectPrefix + key, Kind: in.Kind, Requester: who.name, Channel: inbox.ByAPI,
		Target: state.Target{Name: line(in.Target)}, Digest: in.digest, Rollback: note(in.Rollback), Title: title, Uses: in.Uses,
		Request: desk.Request{
			Kind: in.Kind, Requester: who.name, Agent: who.limits, Author: who.person, Title: title, Doubts: in.doubts,
			Tool: line(in.Tool), Command: in.call.Command, Files: files,
			ReadOnly:   in.call.ReadOnly && (in.ReadOnly == nil || *in.ReadOnly),
			IssuesOnly: in.call.IssuesOnly, ReadsCredentials: in.call.ReadsCredentials, DirectPull: in.call.DirectPull,
		},
	}
	if in.Kind == desk.KindDeploy {
		draft.Request.Environment = draft.Target.Name
	}
	if in.lasts > 0 {
		draft.ExpiresAt = time.Now().UTC().Add(min(in.lasts, longestWait))
	}
	return draft
}

// caseIn reads what one repository adds to a request. It asks nothing of GitHub.
func (a *api) caseIn(q store.Querier, name string, draft state.Approval, in *asked) (c *ruling.Case, err error) {
	var repo *state.Repo
	if name != "" {
		if repo, err = state.RepoByName(q, name); err != nil {
			return nil, err
		}
	}
	holder := *cmp.Or(repo, &state.Repo{Name: name})
	under, err := a.Policies.Stored(q, holder.Name, repo)
	if err != nil {
		return nil, err
	}
	draft.Target.Installation, draft.Target.RepoID, draft.Target.Repo = holder.Installation, holder.ID, holder.Name
	pause, err := state.PauseOn(q, draft.Target)
	if err != nil {
		return nil, err
	}
	draft.Request.Repo, draft.Request.Paused = holder.Name, pause != nil
	// Nobody is excluded: an agent's person is the one to supervise it. Its pull requests are another matter.
	draft.Terms = inbox.TermsOf(under.Approvals)
	draft.Terms.Lasts = cmp.Or(in.lasts, draft.Terms.Lasts)
	if in.Kind == desk.KindPlanApproval {
		draft.Task = holder.Task(state.TaskPlan, draft.Subject)
	}
	c = &ruling.Case{Under: under, Draft: draft, Repeatable: true, Scan: func() desk.Scan { return a.scanOf(in, under.Policy.Scan.ProtectedPaths) }}
	if in.Key == "" {
		c.Spent = func(a *state.Approval) bool {
			return a.State == desk.Executed || a.State == desk.Failed || a.State == desk.Expired
		}
	}
	return c, nil
}

func (a *api) scanOf(in *asked, protected []string) desk.Scan {
	result := a.scan(in.call, in.Arguments, protected)
	if in.Target+in.Title+in.Rollback != "" {
		words, _ := json.Marshal([]string{in.Target, in.Title, in.Rollback}) // strings always encode
		result.Findings = append(result.Findings, a.scan(toolcall.Call{}, words, nil).Findings...)
	}
	return result
}
