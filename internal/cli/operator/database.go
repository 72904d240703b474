package operator

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/store"
)

const (
	databaseFlag     = "database"
	databaseVariable = "APPROVEBOT_DATABASE"
	sources          = "It needs no server when it can read the database: the one in --database or " + databaseVariable + ",\nor the default file in this directory if " +
		client.URLVariable + " is unset. Otherwise, and with --server, it asks the server."
)

func addDatabaseFlag(command *cobra.Command) {
	command.PersistentFlags().String(databaseFlag, "", "read this SQLite file or postgres:// URL, and not the server")
}

// openDatabase returns nil when the command is to ask the server. A flag comes before a variable.
func openDatabase(cmd *cobra.Command) (*store.DB, error) {
	if flag := cmd.Flag(databaseFlag); flag.Changed {
		if cmd.Flags().Changed("server") || flag.Value.String() == "" {
			return nil, errors.New("give either --database with a path or URL, or --server")
		}
		return store.OpenReadOnly(cmd.Context(), flag.Value.String())
	}
	if cmd.Flags().Changed("server") {
		return nil, nil
	}
	getenv, err := config.Environment()
	if err != nil {
		return nil, err
	}
	location, err := config.Database(getenv)
	if err != nil {
		return nil, err
	}
	isSet := func(name string) bool { return getenv(name) != "" || getenv(name+"_FILE") != "" }
	switch {
	case isSet(databaseVariable):
	case client.Named(cmd, getenv) != "":
		return nil, nil
	case exists(location):
	case isSet(client.OwnerToken):
		return nil, nil
	default:
		return nil, reason.InvalidRequest.Refuse("Nothing was read: this directory has no %s. Name a database with --database or %s, or a server with %s and %s.",
			location, databaseVariable, client.URLVariable, client.OwnerToken)
	}
	return store.OpenReadOnly(cmd.Context(), location)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
