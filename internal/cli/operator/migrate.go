package operator

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/store"
)

// Migrate returns the command that moves an installation from SQLite to PostgreSQL.
func Migrate() *cobra.Command {
	var from, to string
	command := &cobra.Command{
		Use:   "migrate --to postgres://...",
		Short: "Copy a stopped SQLite installation to PostgreSQL",
		Long: "Copy every table of the SQLite database to an empty PostgreSQL database, and verify the audit there.\n" +
			"Stop the server first, and run this in its folder. The SQLite file is not changed.",
		Example: "  PGPASSWORD=... approvebot migrate --to postgres://approvebot@db.example/approvebot",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if to == "" {
				return errors.New("name the new database, as in: approvebot migrate --to postgres://approvebot@db.example/approvebot")
			}
			if from == "" {
				getenv, err := config.Environment()
				if err != nil {
					return err
				}
				if from, err = config.Database(getenv); err != nil {
					return err
				}
			}
			last, err := store.CopyToPostgres(cmd.Context(), from, to)
			if err != nil {
				return fmt.Errorf("nothing was copied: %w", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Copied %s. The audit is unbroken up to row %d.\nSet %s to the new URL, and start the server.\n", from, last.Seq, databaseVariable)
			return nil
		},
	}
	command.Flags().StringVar(&to, "to", "", "the postgres:// URL of an empty database")
	command.Flags().StringVar(&from, databaseFlag, "", "the SQLite file, in place of "+databaseVariable)
	return command
}
