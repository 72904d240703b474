package operator

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

func auditCommand() *cobra.Command {
	command := group("audit", "Export or verify the audit", exportCommand(), verifyCommand())
	addDatabaseFlag(command)
	return command
}

func exportCommand() *cobra.Command {
	var filter store.AuditFilter
	var since string
	command := &cobra.Command{
		Use:   "export",
		Short: "Print the audit as JSON Lines",
		Long:  "Print the audit as JSON Lines, oldest first.\n" + sources,
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if filter.Since, err = view.Since(since, time.Now()); err != nil {
				return err
			}
			db, err := openDatabase(cmd)
			if err != nil {
				return err
			}
			if db == nil {
				return download(cmd, url.Values{"since": {since}, "repo": {filter.Repo}, "action": {filter.Action}, "approval": {filter.Approval}})
			}
			defer db.Close()
			out := bufio.NewWriter(cmd.OutOrStdout())
			return cmp.Or(view.ExportAudit(db.Reader(cmd.Context()), filter, out), out.Flush())
		},
	}
	flags := command.Flags()
	flags.StringVar(&since, "since", "", "only rows since this time, such as 30d or 2026-01-31")
	flags.StringVar(&filter.Repo, "repo", "", "only rows about this owner/name")
	flags.StringVar(&filter.Action, "action", "", "only rows with this action, such as approval_approved")
	flags.StringVar(&filter.Approval, "approval", "", "only rows about the record with this id")
	return command
}

func download(cmd *cobra.Command, query url.Values) error {
	c, err := client.New(cmd, client.OwnerToken)
	if err != nil {
		return err
	}
	rows, err := c.Open(cmd.Context(), http.MethodGet, "/api/audit?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	if _, err := io.Copy(cmd.OutOrStdout(), rows); err != nil {
		return fmt.Errorf("the export is incomplete (%w); see the server's log, and run it again", err)
	}
	return nil
}

func verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check the audit's hash chain, and name the first altered row",
		Long:  "Check the audit's hash chain. It prints the hash of the last row, or fails and names the first altered one.\n" + sources,
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := verify(cmd)
			if err != nil {
				return err
			}
			err = show(cmd, result, func(p *printer) {
				if result.Intact {
					p.line("The audit is intact: %s.", count(int(result.Rows), "row", "rows"))
					p.field("Head", result.Head)
				}
			})
			if !result.Intact {
				return errors.New(text.Plain(result.Problem))
			}
			return err
		},
	}
}

func verify(cmd *cobra.Command) (view.Verification, error) {
	db, err := openDatabase(cmd)
	if err != nil {
		return view.Verification{}, err
	}
	if db == nil {
		return call[view.Verification](cmd, http.MethodGet, "/api/audit/verify", nil)
	}
	defer db.Close()
	return view.VerifyAudit(db.Reader(cmd.Context()))
}
