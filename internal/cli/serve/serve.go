// Package serve owns the command that runs the server.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/admin"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server"
)

// Command returns approvebot serve.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server, with the settings in the environment or in " + config.EnvFile + ".\nIt logs JSON lines to standard error, and stops gracefully on SIGINT or SIGTERM.\nSIGHUP reloads the agents and targets.",
		Args:  cobra.NoArgs,
		RunE:  run,
	}
}

func run(cmd *cobra.Command, _ []string) error {
	getenv, err := config.Environment()
	if err != nil {
		return err
	}
	settings, err := config.Load(getenv)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	log := slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	go reloadOn(ctx, hangups, settings.Server, getenv, log)
	running, err := server.Open(ctx, settings, log)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return errors.Join(fmt.Errorf("APPROVEBOT_LISTEN: %w", err), running.DB.Close())
	}
	for _, warning := range append(settings.Warnings, config.Strays()...) {
		log.Warn(warning)
	}
	log.Info("serving", "address", listener.Addr().String(), "version", admin.Version(), "acmm_level", settings.Level, "github", settings.GitHubURL)
	defer log.Info("stopped")
	return running.Serve(ctx, listener)
}
