// Package admin owns the commands of whoever runs the server: setup, doctor, selftest, backup and version.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/doctor"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/store"
)

// Commands returns the commands, to be added to the root.
func Commands() []*cobra.Command {
	return []*cobra.Command{setupCommand(), doctorCommand(), selfTestCommand(), backupCommand(), versionCommand()}
}

// errReported fails a command whose output has already said why.
var errReported = errors.New("")

func doctorCommand() *cobra.Command {
	var asJSON bool
	var repo string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the App on GitHub, the policies and the database",
		Long:  "Check the settings, the App on GitHub, the policies and the database.\nWith --repo, also run the server's reads in that repository, and name each field that fails.\nIt changes nothing, and exits 1 on a problem and 0 on mere warnings.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("repo") {
				if repo, err = repoName(repo); err != nil {
					return err
				}
			}
			return show(cmd, doctor.Run(cmd.Context(), repo), asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	cmd.Flags().StringVar(&repo, "repo", "", "try the server's reads in `OWNER/NAME`, and leave out other repositories")
	return cmd
}

// show prints a report, and fails if it has a problem.
func show(cmd *cobra.Command, report doctor.Report, asJSON bool) (err error) {
	if asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		report.Print(cmd.OutOrStdout())
	}
	if err == nil && report.Problems > 0 {
		return errReported
	}
	return err
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy the SQLite database to a new file, also while serving",
		Long:    "Copy the SQLite database to a new file, also while serving, and verify the copy's audit.\nRun it in the server's folder. For PostgreSQL, use pg_dump.",
		Example: "  approvebot backup approvebot-backup.db",
		Args: func(cmd *cobra.Command, args []string) error {
			// A copy is verified after it is written, so it cannot go to standard output.
			if len(args) != 1 || args[0] == "" || args[0] == "-" {
				return fmt.Errorf("name the one new file to write, as in: %s approvebot-backup.db", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			getenv, err := config.Environment()
			if err != nil {
				return err
			}
			location, err := config.Database(getenv)
			if err != nil {
				return err
			}
			db, err := store.OpenReadOnly(cmd.Context(), location)
			if err != nil {
				return fmt.Errorf("%w; check APPROVEBOT_DATABASE and the working folder", err)
			}
			defer db.Close()
			switch err := db.Backup(cmd.Context(), args[0]); {
			case errors.Is(err, fs.ErrExist):
				return fmt.Errorf("%s exists, and a backup replaces nothing; name a new file", args[0])
			case err != nil:
				return fmt.Errorf("no backup was written: %w", err)
			}
			copied, err := store.OpenReadOnly(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer copied.Close()
			last, err := store.VerifyAudit(copied.Reader(cmd.Context()))
			if err != nil {
				return fmt.Errorf("%s was written, but %w; run `approvebot doctor`", args[0], err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Its audit is unbroken up to row %d.\n", args[0], last.Seq)
			return nil
		},
	}
}
