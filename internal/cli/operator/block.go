package operator

import (
	"cmp"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/api"
)

const releaseForm = "RELEASE is ECOSYSTEM:NAME@VERSION, such as npm:lodash@4.17.21."

// onRelease runs a command whose one argument is a release.
func onRelease(run func(*cobra.Command, release.ID) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		id, err := release.Parse(args[0])
		if err != nil {
			return err
		}
		return run(cmd, id)
	}
}

func blockedName(id release.ID) string {
	if id.Version == "" {
		return "every version of " + id.String()
	}
	return id.String()
}

func blockCommand() *cobra.Command {
	var why string
	command := &cobra.Command{
		Use:     "block RELEASE",
		Short:   "Keep a release from merging in any repository",
		Long:    "Keep a release from merging, over every rule and approval, and list where it has landed.\n" + releaseForm + " Without a version it is every version.",
		Example: "  approvebot block npm:lodash@4.17.21 --why \"steals tokens\"\n  approvebot block pip:ctx",
		Args:    takes(cobra.ExactArgs(1)),
		RunE: onRelease(func(cmd *cobra.Command, id release.ID) error {
			blocked, err := call[api.Blocked](cmd, http.MethodPost, "/api/blocks", api.Order{ID: id, Why: why})
			if err != nil {
				return err
			}
			return show(cmd, blocked, func(p *printer) { printBlocked(p, blocked) })
		}),
	}
	command.Flags().StringVar(&why, "why", "", "why, for other owners and the audit")
	return command
}

func printBlocked(p *printer, blocked api.Blocked) {
	p.line("Blocked %s.", blockedName(blocked.ID))
	if len(blocked.Pulls) == 0 {
		p.line("No pull request that approvebot has seen brings it in. If you expected one, check the spelling.")
		return
	}
	byState := map[release.State][]fleet.Pull{}
	for _, pull := range blocked.Pulls {
		byState[pull.State] = append(byState[pull.State], pull)
	}
	open, landed := len(byState[release.Open]), byState[release.Merged]
	p.line("It stops %s, and has landed in %d.", count(open, "open pull request", "open pull requests"), len(landed))
	if len(landed) > 0 {
		p.row()
		printReleasePulls(p, landed)
		p.heading("To revert them: approvebot recall " + release.ID{Ecosystem: blocked.Ecosystem, Name: blocked.Name, Version: cmp.Or(blocked.Version, "VERSION")}.String())
	}
	p.line(fleet.Limit)
}

func unblockCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unblock RELEASE",
		Short: "Lift a block",
		Long:  "Lift the block on exactly this release. Other blocks stay, and a policy with releases.advisories still denies malware.\n" + releaseForm,
		Args:  takes(cobra.ExactArgs(1)),
		RunE: onRelease(func(cmd *cobra.Command, id release.ID) error {
			left, err := call[api.Blocks](cmd, http.MethodPost, "/api/unblock", api.Order{ID: id})
			if err != nil {
				return err
			}
			return show(cmd, left, func(p *printer) {
				p.line("Lifted the block on %s.", blockedName(id))
				if wider := release.BlockOn(left.Blocks, id); wider != nil {
					p.line("The block on %s still stops it.", blockedName(wider.ID))
				}
			})
		}),
	}
}

func blocksCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "blocks",
		Short: "List the blocks in force",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := call[api.Blocks](cmd, http.MethodGet, "/api/blocks", nil)
			if err != nil {
				return err
			}
			return show(cmd, list, func(p *printer) {
				if len(list.Blocks) == 0 {
					p.line("Nothing is blocked.")
					return
				}
				p.row("RELEASE", "BY", "SINCE", "WHY")
				for _, block := range list.Blocks {
					p.row(block.String(), block.By, moment(block.At), block.Why)
				}
			})
		},
	}
}
