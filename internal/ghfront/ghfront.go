// Package ghfront owns `approvebot gh`: it makes the common reads compact,
// refuses blocking waits, and sends every other verb through the gate.
package ghfront

import (
	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/gate"
)

// Command is `approvebot gh`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:                "gh ARGUMENTS...",
		Short:              "Run gh: compact reads, and the gate for the rest",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return gate.Run(cmd, append([]string{"gh"}, args...))
		},
	}
}
