package operator

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/text"
)

func noteFlag(command *cobra.Command, into *string) {
	command.Flags().StringVar(into, "note", "", "why, for the record and the audit")
}

func decideCommand(decision approval.Decision, short string) *cobra.Command {
	answer := api.Answer{Decision: decision}
	command := &cobra.Command{
		Use:               string(decision) + " ID...",
		Short:             short,
		Example:           fmt.Sprintf("  approvebot approvals %s $(approvebot approvals list --dependency lodash --quiet)", decision),
		Args:              takes(cobra.MinimumNArgs(1)),
		ValidArgsFunction: idsIn(desk.Pending),
		RunE: func(cmd *cobra.Command, ids []string) error {
			if len(ids) == 1 {
				return each(cmd, "/api/approvals/resolve", answer, ids)
			}
			var results []api.Result
			for part := range slices.Chunk(ids, approval.MaxBulk) {
				done, err := call[api.Results](cmd, http.MethodPost, "/api/approvals/bulk", api.Answers{IDs: part, Decision: decision, Note: answer.Note})
				if err != nil {
					return report(cmd, results, err)
				}
				results = append(results, done.Results...)
			}
			return report(cmd, results, nil)
		},
	}
	noteFlag(command, &answer.Note)
	return command
}

func revokeCommand() *cobra.Command {
	var answer api.Answer
	command := &cobra.Command{
		Use:               "revoke ID...",
		Short:             "Withdraw approvals, at once",
		Args:              takes(cobra.MinimumNArgs(1)),
		ValidArgsFunction: idsIn(desk.Approved, desk.Pending),
		RunE:              func(cmd *cobra.Command, ids []string) error { return each(cmd, "/api/approvals/revoke", answer, ids) },
	}
	noteFlag(command, &answer.Note)
	return command
}

func askAgainCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ask-again ID...",
		Short:             "Open a new record after a rejection, revocation, expiry or failure",
		Args:              takes(cobra.MinimumNArgs(1)),
		ValidArgsFunction: idsIn(desk.Rejected, desk.Revoked, desk.Expired, desk.Failed),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return each(cmd, "/api/approvals/ask-again", api.Answer{}, ids)
		},
	}
}

func settleCommand() *cobra.Command {
	var done, notDone bool
	answer := api.Answer{Done: &done}
	command := &cobra.Command{
		Use:               "settle ID (--done | --not-done)",
		Short:             "Say whether an action with an uncertain outcome happened",
		Args:              takes(cobra.ExactArgs(1)),
		ValidArgsFunction: idsIn(desk.Uncertain),
		RunE: func(cmd *cobra.Command, ids []string) error {
			if done == notDone {
				return errors.New("find out whether the action happened, and give either --done or --not-done")
			}
			return each(cmd, "/api/approvals/settle", answer, ids)
		},
	}
	command.Flags().BoolVar(&done, "done", false, "it happened")
	command.Flags().BoolVar(&notDone, "not-done", false, "it did not happen")
	noteFlag(command, &answer.Note)
	return command
}

// each makes one call for each id. A refusal of one id does not stop the others.
func each(cmd *cobra.Command, path string, answer api.Answer, ids []string) error {
	c, err := client.New(cmd, client.OwnerToken)
	if err != nil {
		return err
	}
	var results []api.Result
	for _, answer.ID = range ids {
		result, err := client.Do[api.Result](cmd.Context(), c, http.MethodPost, path, answer)
		if refused, is := errors.AsType[*client.Error](err); is && json.Unmarshal(refused.Body, &result) == nil && result.ID != "" {
			err = nil
		}
		if err != nil {
			return report(cmd, results, err)
		}
		results = append(results, result)
	}
	return report(cmd, results, nil)
}

// report prints what was done, also when an error stopped the rest, and fails unless all was.
func report(cmd *cobra.Command, results []api.Result, stopped error) error {
	if len(results) == 0 {
		return stopped
	}
	err := show(cmd, api.Results{Results: results}, func(p *printer) {
		for _, result := range results {
			if a := result.Approval; result.OK && a != nil {
				p.row(a.ID, standing(a), a.Target, text.Clip(a.Title, titleWidth))
			}
		}
	})
	refused := slices.DeleteFunc(slices.Clone(results), func(result api.Result) bool { return result.OK })
	if len(results) == 1 && len(refused) == 1 && stopped == nil {
		return errors.New(text.Plain(refused[0].Error))
	}
	for _, result := range refused {
		note(cmd, "%s: %s", result.ID, result.Error)
	}
	switch {
	case stopped != nil:
		return stopped
	case len(refused) > 0:
		return fmt.Errorf("refused: %d of %d", len(refused), len(results))
	}
	return err
}
