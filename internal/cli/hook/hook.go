// Package hook owns `approvebot hook`, which puts a coding agent's tool calls before
// the desk and answers in that agent's protocol.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/text"
)

// grace is how long the hook may take beyond its wait for a person, whatever it is stuck on.
const grace = 5 * time.Second

// Command is `approvebot hook`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook AGENT",
		Short: "Answer a coding agent's tool hook, or install it",
		Long: `Read a coding agent's tool event on standard input, and answer in its protocol.
Before a call it asks the desk, waits and claims. After one it reports the outcome.
Whatever goes wrong blocks the call.`,
		Example: "  approvebot hook install claude-code",
		Args:    cobra.ArbitraryArgs,
		// A misspelt name in an agent's settings must not pass for consent.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return gate.Exit(exitBlock, "Name an agent, one of "+agentNames()+", or use: approvebot hook install AGENT")
			}
			return gate.Exit(exitBlock, unknownAgent(args[0]).Error())
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return gate.Exit(exitBlock, text.Plain(err.Error())) })
	for _, a := range agents {
		cmd.AddCommand(a.command())
	}
	cmd.AddCommand(installCommand())
	return cmd
}

func (a *agent) command() *cobra.Command {
	cmd := &cobra.Command{Use: a.name, Short: "Answer the tool hooks of " + a.title, Args: cobra.ArbitraryArgs}
	wait := addFlags(cmd, a.defaultWait)
	misused := func(cmd *cobra.Command, err error) error {
		return a.block(cmd, unjudged(reason.InvalidRequest.Refuse("The hook's command line is wrong: %v. Correct it in %s.", err, a.settings)))
	}
	cmd.SetFlagErrorFunc(misused)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return misused(cmd, fmt.Errorf("it takes no argument, and was given %q", args[0]))
		}
		return a.run(cmd, max(*wait, 0))
	}
	return cmd
}

func addFlags(cmd *cobra.Command, wait time.Duration) *time.Duration {
	client.AddFlags(cmd)
	cmd.Flags().String("repo", "", "the repository, as owner/name (default: the checkout's origin)")
	return cmd.Flags().Duration("wait", wait, "how long a call waits for a person; 0 does not wait")
}

// run answers in time even if its work hangs or panics: an agent lets a call through when its hook times out or crashes.
func (a *agent) run(cmd *cobra.Command, wait time.Duration) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, wait+grace)
	defer cancel()
	cmd.SetContext(ctx)

	read := make(chan event, 1)
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- unjudged(reason.Unavailable.Refuse("The hook broke: %v.", cause))
			}
		}()
		e, err := a.readEvent(cmd)
		switch read <- e; {
		case err != nil:
			done <- unjudged(err)
		case e.after:
			done <- a.report(cmd, e)
		default:
			done <- a.ask(cmd, e, wait)
		}
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = unjudged(reason.Unavailable.Refuse("The hook was stopped, or got no event or no answer in time. Check that the server runs."))
	}
	switch {
	case err == nil:
		return a.stayOut(cmd)
	case len(read) > 0 && (<-read).after:
		// The call has run, and to block now would only hide its result.
		return gate.Exit(1, "approvebot: the call ran, but its outcome may not be recorded. "+text.Plain(err.Error()))
	}
	return a.block(cmd, err)
}

func unjudged(err error) error {
	return fmt.Errorf("The desk could not judge it, so stop and tell the user. %w", err) //nolint:staticcheck // it is a sentence for the agent
}

// ask returns nil if the call may go ahead.
func (a *agent) ask(cmd *cobra.Command, e event, wait time.Duration) error {
	session, err := gate.Open(cmd, client.AgentToken)
	if err != nil {
		return unjudged(err)
	}
	request, err := e.request(cmd)
	if err != nil {
		return unjudged(err)
	}
	session.WaitSilently(wait)
	answer, err := session.Obtain(request, true)
	var exit interface{ ExitCode() int }
	switch {
	case errors.As(err, &exit) && exit.ExitCode() != gate.ExitUnreachable && !strings.HasSuffix(err.Error(), string(reason.Unauthorized)):
		return err
	case err != nil:
		return unjudged(err)
	case answer.Next != protocol.Act:
		return errors.New(answer.Message)
	case answer.Approval != nil:
		// Without the note no outcome is reported, and the record becomes uncertain, which is true.
		_ = a.claimOf(e).save(claim{answer.Approval.ID, answer.Approval.Used})
	}
	return nil
}

// report tells the server how a claimed call ended. Most calls had no claim, and then nothing is sent.
func (a *agent) report(cmd *cobra.Command, e event) error {
	file := a.claimOf(e)
	c, claimed := file.load()
	if !claimed {
		return nil
	}
	session, err := gate.Open(cmd, client.AgentToken)
	if err != nil {
		return err
	}
	report := protocol.Report{Use: c.Use, Outcome: protocol.Done, Note: a.title + " reported no error."}
	if e.failed {
		report.Outcome, report.Note = protocol.Failed, a.title+" reported an error."
	}
	if _, err := session.Report(c.Record, report); err != nil {
		return err
	}
	return os.Remove(string(file))
}

// stayOut gives no decision, so that the agent's own permission settings still apply.
func (a *agent) stayOut(cmd *cobra.Command) error {
	_, err := fmt.Fprint(cmd.OutOrStdout(), a.noDecision)
	return err
}

func (a *agent) block(cmd *cobra.Command, cause error) error {
	why := "approvebot blocked this call. " + text.Plain(cause.Error())
	if !a.blocksByJSON {
		return gate.Exit(exitBlock, why)
	}
	return json.NewEncoder(cmd.OutOrStdout()).Encode(denial{"deny", why})
}

// denial is how Copilot CLI is told to block a call.
type denial struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
}
