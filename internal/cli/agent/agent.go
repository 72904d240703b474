// Package agent owns the commands that a coding agent runs, and the one that makes its token.
package agent

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/cli/hook"
	"github.com/approvebot/approvebot/internal/config"
)

const tokenPrefix = "abt_"

// Commands returns gate, hook, pr, request and token.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		gateCommand(),
		hook.Command(),
		group("pr", "Propose a change as an agent", openCommand()),
		requestCommand(),
		group("token", "Make tokens for agents", tokenCommand()),
	}
}

// group is runnable, so that a misspelt verb is an error and not a page of help with status 0.
func group(name, short string, child *cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(child)
	return cmd
}

func gateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate [flags] -- COMMAND [ARG...]",
		Short: "Ask whether a command may run, wait if need be, and run it once",
		Long: fmt.Sprintf(`Ask whether a command may run, wait if need be, and run it once.
This gates an agent that cooperates. It is not a sandbox.

The exit status is the command's own. When the command did not run, it is
%d (denied), %d (no answer from the server), %d (still waiting) or %d (not found).`,
			gate.ExitDenied, gate.ExitUnreachable, gate.ExitPending, gate.ExitNotFound),
		Example: "  approvebot gate -- terraform apply plan.out",
		RunE:    gate.Run,
	}
	gate.AddFlags(cmd)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func tokenCommand() *cobra.Command {
	var person, mode string
	var repositories, readOnly []string
	cmd := &cobra.Command{
		Use:     "new [NAME]",
		Short:   "Print a new token for an agent, and its entry for the server's configuration",
		Example: "  approvebot token new builder --person maintainer --mode issues-and-prs --repo 'acme/*'",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			token := tokenPrefix + rand.Text()
			entry := fmt.Sprintf("agents:\n  - name: %q\n    token_hash: %s\n    person: %q\n    mode: %q\n    repositories: [%s]\n",
				append(args, "agent")[0], config.HashToken(token), person, mode, quoted(repositories))
			if len(readOnly) > 0 {
				entry += fmt.Sprintf("    read_repositories: [%s]\n", quoted(readOnly))
			}
			if person != "" {
				if _, err := config.ParseServer([]byte(entry)); err != nil {
					return fmt.Errorf("the server would refuse this agent: %w", err)
				}
			} else {
				entry = strings.Replace(entry, `person: ""`, `person: "" # the GitHub login of whoever answers for the agent`, 1)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "# Give this to the agent. It is shown once, and stored nowhere.\nAPPROVEBOT_AGENT_TOKEN=%s\n\n"+
				"# Add this to the file that APPROVEBOT_CONFIG names, and send the server SIGHUP.\n%s", token, entry)
			return err
		},
	}
	cmd.Flags().StringVar(&person, "person", "", "the GitHub login of whoever answers for the agent")
	cmd.Flags().StringVar(&mode, "mode", string(desk.ModeReadOnly), "read-only, issues or issues-and-prs")
	cmd.Flags().StringSliceVar(&repositories, "repo", nil, "a repository that the agent may act on, or a pattern such as 'acme/*'; repeat for more")
	cmd.Flags().StringSliceVar(&readOnly, "read-repo", nil, "a repository that the agent may only read, or a pattern")
	return cmd
}

func quoted(items []string) string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = fmt.Sprintf("%q", strings.TrimSpace(item))
	}
	return strings.Join(all, ", ")
}
