package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/cli/input"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/text"
)

// asker holds the flags that request and request report share.
type asker struct{ owner, json bool }

func requestCommand() *cobra.Command {
	var (
		as        asker
		request   protocol.Request
		arguments string
		claim     bool
	)
	cmd := &cobra.Command{
		Use:   "request --kind KIND [flags]",
		Short: "Ask for any other kind of approval, such as a plan or a maintenance window",
		Long: `Ask for any other kind of approval, and wait for the answer. The exit statuses are those of gate.
Just before acting, run the same command with --claim. Afterwards, run "request report".`,
		Example: `  approvebot request --kind maintenance-window --target "CI repair" --expires-in 2h \
    --arguments '{"paths": [".github/workflows/**"], "tests": ["make test"]}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if path, inFile := strings.CutPrefix(arguments, "@"); inFile {
				if arguments, err = input.Read(cmd, path, toolcall.MaxArguments); err != nil {
					return err
				}
			}
			if !json.Valid([]byte(arguments)) {
				return errors.New(`nothing was asked: --arguments is not JSON; write it like '{"scope": "vacuum"}', or @FILE`)
			}
			request.Arguments, request.Repo = json.RawMessage(arguments), gate.Repo(cmd)
			return as.call(cmd, func(s *gate.Session) (protocol.Answer, error) { return s.Obtain(request, claim) })
		},
	}
	gate.AddFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&request.Kind, "kind", "", "the kind of request, such as plan-approval or secret-rotation")
	flags.StringVar(&request.Target, "target", "", "what it acts on")
	flags.IntVar(&request.Number, "issue", 0, "for plan-approval, the number of the issue to bind and label")
	flags.StringVar(&request.Title, "title", "", "one line for the inbox")
	flags.StringVar(&arguments, "arguments", "{}", "the details as JSON, or @FILE, or @- for standard input")
	flags.StringVar(&request.Rollback, "rollback", "", "how to undo it")
	flags.IntVar(&request.Uses, "uses", 1, "how often the approval may be claimed")
	flags.StringVar(&request.ExpiresIn, "expires-in", "", "how long it waits for an answer, and then how long the approval lasts, such as 2h")
	flags.StringVar(&request.Model, "model", "", "the model that asks, for rules and the audit")
	flags.StringVar(&request.Key, "key", "", "an idempotency key")
	flags.BoolVar(&claim, "claim", false, "spend one use of the approval")
	cmd.PersistentFlags().BoolVar(&as.owner, "owner", false, "use "+client.OwnerToken+" in place of "+client.AgentToken)
	cmd.PersistentFlags().BoolVar(&as.json, "json", false, "print the server's answer as JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("kind"))
	cmd.AddCommand(reportCommand(&as))
	return cmd
}

func reportCommand(as *asker) *cobra.Command {
	var report protocol.Report
	cmd := &cobra.Command{
		Use:   "report ID done|failed",
		Short: "Report the outcome of a claim",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			report.Outcome = args[1]
			return as.call(cmd, func(s *gate.Session) (protocol.Answer, error) { return s.Report(args[0], report) })
		},
	}
	cmd.Flags().IntVar(&report.Use, "use", 1, "which use of the approval, as the claim said")
	cmd.Flags().StringVar(&report.Note, "note", "", "what happened")
	return cmd
}

func (as *asker) call(cmd *cobra.Command, step func(*gate.Session) (protocol.Answer, error)) error {
	token := client.AgentToken
	if as.owner {
		token = client.OwnerToken
	}
	session, err := gate.Open(cmd, token)
	if err != nil {
		return err
	}
	answer, err := step(session)
	switch {
	case as.json && answer.Next != "":
		return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(answer))
	case err != nil:
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Plain(answer.Message))
	return err
}
