package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server"
)

// stage is the simulated services, and a server that knows them only by their addresses.
type stage struct {
	github          *fixtures.GitHub
	upstream        *upstream.Upstream
	server          *server.Server
	url, ownerToken string
	// owner and agent call the server's API, each with its own token.
	owner, agent *client.Client
	close        func() error
}

// openStage starts them all. It takes the listener over, even when it fails.
func openStage(ctx context.Context, listener net.Listener, errorLog io.Writer) (*stage, error) {
	dir, err := os.MkdirTemp("", "approvebot-demo-")
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s := &stage{url: "http://" + listener.Addr().String(), ownerToken: rand.Text(), upstream: upstream.New()}
	s.github = fixtures.New(fixtures.Options{WebhookURL: s.url + config.HookPath})
	remove := func() error {
		s.github.Close()
		s.upstream.Close()
		return os.RemoveAll(dir)
	}
	// The server outlives an interrupt, so that it stops after the story does.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	if err := s.openServer(ctx, dir, errorLog); err != nil {
		stop()
		return nil, errors.Join(err, listener.Close(), remove())
	}
	stopped := make(chan error, 1)
	go func() { stopped <- s.server.Serve(ctx, listener) }()
	s.close = func() error {
		s.github.SetWebhookURL()
		stop()
		return errors.Join(<-stopped, remove())
	}
	return s, nil
}

func (s *stage) openServer(ctx context.Context, dir string, errorLog io.Writer) error {
	app, agentToken, configPath := s.github.App(), rand.Text(), filepath.Join(dir, "config.yml")
	agents := fmt.Sprintf("agents:\n  - {name: %s, token_hash: %q, person: %s, mode: issues-and-prs, repositories: [acme/*]}\n",
		agentName, config.HashToken(agentToken), developer)
	if err := os.WriteFile(configPath, []byte(agents), 0o600); err != nil {
		return err
	}
	env := map[string]string{
		"APPROVEBOT_GITHUB_URL":     s.github.URL,
		"APPROVEBOT_APP_ID":         strconv.FormatInt(app.ID, 10),
		"APPROVEBOT_PRIVATE_KEY":    app.PrivateKey,
		"APPROVEBOT_WEBHOOK_SECRET": app.WebhookSecret,
		"APPROVEBOT_CLIENT_ID":      app.ClientID,
		"APPROVEBOT_CLIENT_SECRET":  app.ClientSecret,
		"APPROVEBOT_PUBLIC_URL":     s.url,
		"APPROVEBOT_OWNER_TOKEN":    s.ownerToken,
		"APPROVEBOT_DATABASE":       filepath.Join(dir, "approvebot.db"),
		"APPROVEBOT_CONFIG":         configPath,
		"APPROVEBOT_ACMM_LEVEL":     "3",
		// At the pace that suits GitHub, two dozen merges would take minutes.
		"APPROVEBOT_WRITES_PER_MINUTE": "0",
		"APPROVEBOT_CONTENT_PER_HOUR":  "0",
		// The story does not wait a quarter of an hour for its advisory.
		"APPROVEBOT_ADVISORY_INTERVAL": "3s",
	}
	maps.Copy(env, s.upstream.Env())
	settings, err := config.Load(func(name string) string { return env[name] })
	if err != nil {
		return err
	}
	if s.owner, err = client.At(s.url, s.ownerToken); err != nil {
		return err
	}
	if s.agent, err = client.At(s.url, agentToken); err != nil {
		return err
	}
	s.server, err = server.Open(ctx, settings, slog.New(slog.NewTextHandler(errorLog, &slog.HandlerOptions{Level: slog.LevelError})))
	return err
}
