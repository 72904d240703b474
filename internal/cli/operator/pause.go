package operator

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/state/stored"
)

const scopes = "SCOPE is an owner or an owner/name. Without one, it is everything."

func scopeOf(args []string) string {
	if len(args) == 0 {
		return stored.Everything
	}
	return strings.TrimSpace(args[0])
}

func pauseCommand() *cobra.Command {
	var body api.Switch
	command := &cobra.Command{
		Use:     "pause [SCOPE]",
		Short:   "Throw the kill switch",
		Long:    "Stop merges and every other approved action until resume. A pause outlasts a restart.\n" + scopes,
		Example: "  approvebot pause\n  approvebot pause acme/shop --revoke --why \"a release is compromised\"",
		Args:    takes(cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			body.Scope = scopeOf(args)
			paused, err := call[api.Paused](cmd, http.MethodPost, "/api/pause", body)
			if err != nil {
				return err
			}
			if paused.Repositories == 0 && body.Scope != stored.Everything {
				note(cmd, "Warning: %s covers no repository that approvebot knows. Check its spelling.", body.Scope)
			}
			return show(cmd, paused, func(p *printer) {
				p.line("Paused %s (%s).", stored.ScopeName(body.Scope), count(paused.Repositories, "repository", "repositories"))
				if body.Revoke {
					p.line("Revoked %s.", count(paused.Revoked, "record", "records"))
				}
			})
		},
	}
	command.Flags().BoolVar(&body.Revoke, "revoke", false, "also revoke all that is pending or approved there")
	command.Flags().StringVar(&body.Why, "why", "", "why, for other operators and the audit")
	return command
}

func resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume [SCOPE]",
		Short: "Lift a pause",
		Long:  "Lift the pause with exactly this scope. Other pauses stay.\n" + scopes,
		Args:  takes(cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			left, err := call[api.Pauses](cmd, http.MethodPost, "/api/resume", api.Switch{Scope: scopeOf(args)})
			if err != nil {
				return err
			}
			return show(cmd, left, func(p *printer) {
				p.line("Lifted the pause on %s.", stored.ScopeName(scopeOf(args)))
				if len(left.Pauses) > 0 {
					p.heading("Still paused:")
					printPauses(p, left)
				}
			})
		},
	}
}

func pausesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pauses",
		Short: "List the pauses in force",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := call[api.Pauses](cmd, http.MethodGet, "/api/pauses", nil)
			if err != nil {
				return err
			}
			return show(cmd, list, func(p *printer) { printPauses(p, list) })
		},
	}
}

func printPauses(p *printer, list api.Pauses) {
	if len(list.Pauses) == 0 {
		p.line("Nothing is paused.")
		return
	}
	p.row("SCOPE", "BY", "SINCE", "WHY")
	for _, pause := range list.Pauses {
		p.row(pause.Scope, pause.By, moment(pause.At), pause.Why)
	}
}
