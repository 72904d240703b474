// Command approvebot is a GitHub App that puts every request for a side effect before one desk.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/admin"
	"github.com/approvebot/approvebot/internal/cli/agent"
	"github.com/approvebot/approvebot/internal/cli/demo"
	"github.com/approvebot/approvebot/internal/cli/ghfront"
	"github.com/approvebot/approvebot/internal/cli/operator"
	"github.com/approvebot/approvebot/internal/cli/policycmd"
	"github.com/approvebot/approvebot/internal/cli/serve"
)

func main() {
	err := root().Execute()
	if err == nil {
		return
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, message)
	}
	var own interface{ ExitCode() int }
	if errors.As(err, &own) {
		os.Exit(own.ExitCode())
	}
	os.Exit(1)
}

func root() *cobra.Command {
	root := &cobra.Command{
		Use:           "approvebot",
		Short:         "Merge what is safe on green, and put the rest before one desk",
		Version:       admin.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	policy := &cobra.Command{Use: "policy", Short: "Write, check, test and replay a policy"}
	policy.AddCommand(append(policycmd.Commands(), operator.Replay())...)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run it:", append(admin.Commands(), serve.Command(), operator.Migrate(), demo.Command())},
		{"Operate it:", append(operator.Commands(), policy)},
		{"For agents:", append(agent.Commands(), ghfront.Command())},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			refuseUnknownVerbs(command)
			root.AddCommand(command)
		}
	}
	return root
}

// refuseUnknownVerbs makes a misspelt verb an error. Cobra would print help and succeed.
func refuseUnknownVerbs(command *cobra.Command) {
	if command.HasSubCommands() && !command.Runnable() {
		command.Args = cobra.NoArgs
		command.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}
