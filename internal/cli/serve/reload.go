package serve

import (
	"context"
	"log/slog"
	"os"

	"github.com/approvebot/approvebot/internal/config"
)

// reloadOn reads the agents and targets again at each signal, until ctx ends.
func reloadOn(ctx context.Context, signals <-chan os.Signal, server *config.Server, getenv func(string) string, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		needsRestart, err := server.Reload(getenv)
		if err != nil {
			log.Error("cannot reload the configuration; the old agents and targets stay in force", "error", err)
			continue
		}
		log.Info("reloaded the configuration", "agents", len(server.Current().Agents), "targets", len(server.Current().Targets))
		if needsRestart {
			log.Warn("keys other than agents and targets have changed, and take effect at the next start")
		}
	}
}
