// Package ghfront owns `approvebot gh`: it makes the common reads compact,
// refuses blocking waits, and sends every other verb through the gate.
package ghfront

import (
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/reason"
)

const description = `Run gh, with the arguments that gh takes.

pr view, pr list, pr checks, issue view, issue list and run view print compact
JSON, and need no server. With --full, --json, --jq, --template, --web,
--comments, --log or --log-failed, they print what gh prints.

  --full     do not make this read compact; APPROVEBOT_GH_FULL=1 does the same
  --fields   print the fields of each read

Every other verb goes through the gate. pr checks --watch and run watch are
refused. APPROVEBOT_GH names the real gh, if it is not the one on PATH.`

// Command is `approvebot gh`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:                   "gh ARGUMENTS...",
		Short:                 "Run gh: compact reads, and the gate for the rest",
		Long:                  description,
		Example:               "  approvebot gh pr view 12\n  approvebot gh issue comment 7 --body 'Fixed in #12.'",
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE:                  run,
	}
}

func run(cmd *cobra.Command, args []string) error {
	call := parse(args)
	if full, _ := strconv.ParseBool(strings.TrimSpace(os.Getenv(fullVariable))); full && !call.has("full") {
		call.flags["full"] = ""
	}
	action := call.action()
	switch action {
	case showHelp:
		return cmd.Help()
	case showFields:
		return printFields(cmd.OutOrStdout())
	case refuseWait:
		return gate.Failure(reason.BlockingWait.Refuse(
			"gh %s did not run: it would block until CI ends. Read the state once with approvebot gh %s, and come back after other work.",
			waits[call.verb].typed, waits[call.verb].instead))
	}
	gh, err := find(cmd, call.verb)
	switch {
	case err != nil:
		return err
	case action == passThrough:
		return gh.run(call.args)
	case action == askGate:
		return gh.gated(call.args)
	}
	return reads[call.verb].print(gh, call)
}
