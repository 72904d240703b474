package operator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	pageSize = 500
	// completionTime bounds how long a shell waits for the server.
	completionTime = 2 * time.Second
)

func approvalsCommand() *cobra.Command {
	return group("approvals", "List and decide what waits for a person",
		listCommand(), showCommand(),
		decideCommand(approval.Approve, "Approve pending records"), decideCommand(approval.Reject, "Reject pending records"),
		revokeCommand(), askAgainCommand(), settleCommand())
}

func listCommand() *cobra.Command {
	var limit uint
	var quiet bool
	filters := map[string]*string{}
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List records, by default the pending ones",
		Example: "  approvebot approvals list --dependency lodash\n  approvebot approvals list --repo acme/shop --state all --json",
		Args:    takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := url.Values{}
			for name, value := range filters {
				// An unset shell variable must not widen a list that is piped into approve.
				if cmd.Flags().Changed(name) && strings.TrimSpace(*value) == "" {
					return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
				}
				query.Set(name, *value)
			}
			list, err := fetch(cmd, query, int(limit))
			if err != nil {
				return err
			}
			return show(cmd, list, func(p *printer) {
				if !quiet {
					printList(p, list)
					return
				}
				for _, a := range list.Approvals {
					p.row(a.ID)
				}
			})
		},
	}
	flags := command.Flags()
	filters["state"] = flags.String("state", string(desk.Pending), "one of "+strings.Join(api.States, ", "))
	filters["repo"] = flags.String("repo", "", "only this owner/name, or this owner's repositories")
	filters["rule"] = flags.String("rule", "", "only what this rule holds")
	filters["dependency"] = flags.String("dependency", "", "only bumps of this dependency")
	filters["kind"] = flags.String("kind", "", "only this kind of request, such as self-merge or agent-tool")
	flags.UintVar(&limit, "limit", 0, "list at most this many; 0 is all")
	flags.BoolVarP(&quiet, "quiet", "q", false, "print only the ids")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(api.States, cobra.ShellCompDirectiveNoFileComp)))
	return command
}

// fetch joins the pages of a list, up to limit records when that is not 0.
func fetch(cmd *cobra.Command, query url.Values, limit int) (list api.Page, err error) {
	c, err := client.New(cmd, client.OwnerToken)
	if err != nil {
		return list, err
	}
	records := []*view.Approval{}
	for {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(records))
		}
		query.Set("limit", strconv.Itoa(size))
		if list, err = client.Do[api.Page](cmd.Context(), c, http.MethodGet, "/api/approvals?"+query.Encode(), nil); err != nil {
			return list, err
		}
		records = append(records, list.Approvals...)
		if list.Next == nil || limit > 0 && len(records) >= limit {
			list.Approvals = records
			return list, nil
		}
		query.Set("after", *list.Next)
	}
}

func printList(p *printer, list api.Page) {
	if len(list.Approvals) == 0 {
		p.line("No records match.")
		return
	}
	p.row("ID", "STATE", "TARGET", "HEAD", "AGE", "WHY", "TITLE")
	for _, a := range list.Approvals {
		p.row(a.ID, standing(a), text.Clip(cmp.Or(a.Target, a.Kind), titleWidth), cmp.Or(text.Short(a.Head), "-"),
			age(time.Since(a.CreatedAt)), cmp.Or(a.Rule, string(a.Reason)), text.Clip(a.Title, titleWidth))
	}
	if list.Next != nil {
		p.heading(fmt.Sprintf("These are the first %d of %d.", len(list.Approvals), list.Total))
	}
	if list.PolicyBugCount > 0 {
		p.heading(fmt.Sprintf("A rule keeps %s waiting at level 6, which is probably a bug in the policy.", count(list.PolicyBugCount, "record", "records")))
	}
}

// standing is a record's state, with its votes where it needs several.
func standing(a *view.Approval) string {
	if a.State == desk.Pending && a.ApprovalsNeeded > 1 {
		return fmt.Sprintf("%s (%d of %d)", a.State, len(a.Approvers), a.ApprovalsNeeded)
	}
	return string(a.State)
}

func showCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a record: what it binds, why it was asked, and its history",
		Args:              takes(cobra.ExactArgs(1)),
		ValidArgsFunction: idsIn(desk.Pending, desk.Approved, desk.Uncertain),
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.Trim(args[0], ". ") == "" {
				return fmt.Errorf("%q is not an id; find it with approvebot approvals list", args[0])
			}
			d, err := call[view.Detail](cmd, http.MethodGet, "/api/approvals/"+url.PathEscape(args[0]), nil)
			if err != nil {
				return err
			}
			return show(cmd, d, func(p *printer) { printDetail(p, d) })
		},
	}
}

func printDetail(p *printer, d view.Detail) {
	p.field("ID", d.ID)
	p.field("State", standing(&d.Approval))
	p.field("Kind", d.Kind)
	p.field("Target", d.Target)
	p.field("Title", d.Title)
	p.field("URL", d.URL)
	p.field("Head", d.Head)
	p.field("Base", strings.TrimSpace(d.Base+" "+d.BaseCommit))
	p.field("Update", strings.TrimSpace(d.Ecosystem+" "+d.UpdateType))
	p.field("Tool", d.Tool)
	p.field("Arguments", string(d.Arguments))
	p.field("Rollback", d.Rollback)
	p.field("Requester", d.Requester)
	p.field("Why", d.Reason.Line(d.Rationale))
	p.field("Policy", fmt.Sprintf("revision %s, level %d", d.PolicyRevision, d.Level))
	p.field("Role", string(d.Role))
	p.field("Teams", strings.Join(d.Teams, ", "))
	p.field("Approvers", strings.Join(d.Approvers, ", "))
	if d.Uses > 1 {
		p.field("Used", fmt.Sprintf("%d of %d times", d.Used, d.Uses))
	}
	if d.State == desk.Pending || d.State == desk.Approved {
		p.field("Expires", moment(d.ExpiresAt))
	}
	if d.Waiting != nil {
		p.field("Waiting", d.Waiting.Reason.Line(d.Waiting.Text))
	}
	printRetry(p, d.Retry)
	printDecision(p, d.Layers, d.Findings)
	p.heading("History")
	for _, e := range d.History {
		p.row("", moment(e.At), e.Action, strings.TrimSuffix(e.Actor+" by "+e.Channel, " by "), e.Text)
	}
}

// idsIn completes the ids of records in some states, each with what it is about.
func idsIn(states ...desk.State) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		cmd.SetContext(ctx)
		for _, in := range states {
			list, err := fetch(cmd, url.Values{"state": {string(in)}}, pageSize)
			if err != nil {
				break
			}
			for _, a := range list.Approvals {
				if strings.HasPrefix(a.ID, typed) && !slices.Contains(args, a.ID) {
					offers = append(offers, cobra.CompletionWithDesc(text.Plain(a.ID), text.Clip(text.Plain(a.Target+" "+a.Title), titleWidth)))
				}
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}
